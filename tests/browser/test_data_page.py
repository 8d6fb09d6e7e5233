import pytest
from driving import address, expect
from scenes import car, labelled, predicted

MARKUP = ["![x](http://127.0.0.2:9/a.png)", '<img src="http://127.0.0.2:9/b.png">', "<b>%{x}</b>"]


@pytest.fixture
def files(tmp_path):
    """Twenty cars, predicted with length and width exchanged."""
    labelled(*(car(x=10.0 * n) for n in range(20))).to_csv(tmp_path / "labels.csv", index=False)
    swapped = predicted(*(car(x=10.0 * n, length=2.0, width=4.0) for n in range(20)))
    swapped.to_csv(tmp_path / "swapped.csv", index=False)
    swapped.assign(width=-4.0).to_csv(tmp_path / "broken.csv", index=False)
    return tmp_path


def test_opening_by_path_names_a_fault_declares_a_convention_and_notices_a_change(visit, demo_url, files):
    viewer = visit(f"{demo_url}/data")
    page = viewer.page
    page.get_by_label("Labels, or a bevlens.toml").fill(str(files / "labels.csv"))
    for name in ("broken.csv", "swapped.csv"):
        page.get_by_role("textbox", name="Predictions").fill(str(files / name))
        viewer.click("Open")
        if name == "broken.csv":
            expect(page.get_by_role("alert")).to_contain_text("broken.csv, frame f1, row 2, field width")
    expect(page.get_by_text("Length and width look swapped")).to_be_visible()
    viewer.click("Declare this convention")
    expect(page.get_by_text('conventions.boxes.size_order = "wlh"')).to_be_visible()
    viewer.go("Scene")
    expect(viewer.metric("boxes.mAP")).to_have_text("1.000")

    labelled(*(car(x=10.0 * n) for n in range(40))).to_csv(files / "labels.csv", index=False)
    page.wait_for_timeout(3000)
    viewer.set("boxes.iou", 0.6)
    expect(page.get_by_text("has changed or gone")).to_be_visible()
    viewer.click("Reload the files")
    expect(viewer.metric("boxes.mAP")).to_have_text("0.500")


def test_names_stay_text_and_no_page_asks_another_host(visit, demo_url, tmp_path):
    cars = [
        car(
            cls=name,
            x=10.0 * n,
            frame=f"{MARKUP[n % 2]}{n}",
            scene=MARKUP[n % 3],
            track=name,
            **{MARKUP[0]: MARKUP[n % 3]},
        )
        for n in range(1, 9)
        for name in MARKUP
    ]
    labelled(*cars).to_csv(tmp_path / "labels.csv", index=False)
    predicted(*cars[::2], car(cls=MARKUP[0], frame=MARKUP[1], scene=MARKUP[0], track=MARKUP[2])).to_csv(
        tmp_path / "a.csv", index=False
    )
    predicted(*cars[1::2], car(cls=MARKUP[1], frame=MARKUP[1], scene=MARKUP[0], track=MARKUP[2])).to_csv(
        tmp_path / "b.csv", index=False
    )
    viewer = visit(address(demo_url, *(tmp_path / f"{name}.csv" for name in ("labels", "a", "b"))))
    for title in ("Metrics", "Failures", "Tune", "Compare", "Tracks", "Data"):
        viewer.go(title)
        if title == "Metrics":
            assert set(MARKUP) <= set(viewer.page.locator(".table td:first-child").all_inner_texts())
    assert [url for url in viewer.requests if not url.startswith((demo_url, "data:", "blob:"))] == []


def test_the_other_demos_open_from_the_data_page(visit, demo_url):
    viewer = visit(f"{demo_url}/data")
    files = viewer.page.locator(".table").first.locator("td:nth-child(4)").all_inner_texts()
    assert len(set(files)) == len(files) == 9  # three tasks, for the labels and for two runs
    viewer.click("Synthetic demos")
    viewer.page.get_by_role("button", name="camera").click()
    viewer.settle()
    viewer.click("Label sizes and anchor shapes")
    expect(viewer.page.get_by_text("mean best IoU")).to_be_visible()
    viewer.go("Scene")
    assert len(viewer.layout("scene")["images"]) == 2  # the picture and the mask's outcomes
    before = viewer.metric("masks.mean_BF").inner_text()
    viewer.set("masks.tolerance", 1)
    assert viewer.metric("masks.mean_BF").inner_text() < before
