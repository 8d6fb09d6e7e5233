import io
import shutil

import pandas as pd
import pytest
from driving import serving
from playwright.sync_api import expect
from scenes import car, labelled, predicted

PROJECT = """format = 1
marks = "review.sqlite"
[labels]
boxes = "labels.csv"
[runs.old]
boxes = "old.csv"
[runs.new]
boxes = "new.csv"
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, private_home):
    """One car is found. One is missed in two frames, and two more once. The old run has a false positive."""
    folder = tmp_path_factory.mktemp("review")
    places = {"1": (5, 10, 20, 30), "2": (10,)}
    labels = (car(frame=frame, x=x, track=x) for frame, each in places.items() for x in each)
    labelled(*labels).to_csv(folder / "labels.csv", index=False)
    predicted(car(frame="1", x=5), car(frame="1", x=60)).to_csv(folder / "old.csv", index=False)
    predicted(car(frame="1", x=5, scene="town")).to_csv(folder / "new.csv", index=False)
    (folder / "bevlens.toml").write_text(PROJECT)
    with serving(folder / "bevlens.toml") as url:
        yield url, folder / "review.sqlite"


@pytest.fixture
def url(project):
    project[1].unlink(missing_ok=True)
    return project[0]


def rows(viewer):
    return viewer.page.locator(".failure")


def card(viewer):
    return viewer.page.locator(".st-key-object-card")


def reviewing(viewer, name):
    rows(viewer).first.click()
    viewer.page.get_by_label("Reviewer").fill(name)
    viewer.page.keyboard.press("Enter")
    viewer.settle()
    return viewer


def press(viewer, key, position):
    viewer.page.keyboard.press(key)
    expect(viewer.page.locator(".st-key-walk")).to_contain_text(f"Failure {position} of")
    viewer.settle()


def downloaded(viewer, label):
    with viewer.page.expect_download() as download:
        viewer.page.get_by_role("button", name=label).first.click()
    return download.value.path().read_bytes()


def test_two_reviewers_at_once_keep_their_marks_and_their_disagreement_is_listed(visit, url, project, tmp_path):
    ana, ben = reviewing(visit(f"{url}/failures"), "ana"), reviewing(visit(f"{url}/failures", has_token=False), "ben")
    press(ana, "2", 2)
    press(ben, "1", 2)
    press(ana, "2", 3)
    press(ben, "p", 1)
    expect(card(ben)).to_contain_text("Reviewers disagreeana: label error")
    expect(card(ben).get_by_role("button", name="model error")).to_have_attribute("aria-pressed", "true")

    ana.open(f"{url}/failures?only.kind=disputed")
    expect(rows(ana)).to_contain_text(["ana: label error; ben: model error"])
    ana.click("Export")
    listed = pd.read_csv(io.BytesIO(downloaded(ana, "This list")))
    assert listed[["rank", "x", "reviewer"]].values.tolist() == [[1, 10, "ana; ben"]]
    frames = pd.read_csv(io.BytesIO(downloaded(ana, "Worst frames")))
    assert frames[["frame", "fn", "marked_label_error"]].values.tolist() == [[1, 1, 2]]
    exported = downloaded(ana, "Review marks")

    ana.open(f"{url}/metrics")
    expect(ana.metric("boxes.recall")).to_contain_text("20")
    ana.click("Set label errors aside")
    ana.page.wait_for_function("() => location.search.includes('set_aside')")  # the address follows a moment later
    ana.page.reload()
    expect(ana.page.locator(".st-key-set-aside")).to_contain_text("ignore 1 label and 0 predictions")
    expect(ana.metric("boxes.recall")).to_contain_text("25")
    report = downloaded(ana, "Report").decode()
    assert "label errors are set aside" in report and ">Comparison<" not in report

    shutil.copy(__file__, project[1])
    ben.open(f"{url}/failures?only.kind=marked")
    ben.click("Export")
    expect(ben.page.get_by_text("These exports hold no marks")).to_be_visible()
    assert len(pd.read_csv(io.BytesIO(downloaded(ben, "Every object")))) == 7
    project[1].unlink()
    ben.page.keyboard.press("Escape")
    ben.click("Import")
    ben.page.locator("input[type=file]").set_input_files({"name": "m.csv", "mimeType": "text/csv", "buffer": exported})
    expect(ben.page.get_by_text("Read 3: 3 new")).to_be_visible()
    expect(rows(ben)).to_have_count(2)


def test_no_note_or_mark_goes_out_of_sight(visit, url):
    viewer = reviewing(visit(f"{url}/failures?boxes.score=0"), "ana")
    viewer.page.get_by_label("Note").press_sequentially("behind bus 12")
    viewer.click_at("scene", 3, 12)
    expect(card(viewer)).to_have_count(0)
    for frame, selected in (("2", '"label",4'), ("1", '"prediction",1')):
        viewer.open(f'{url}/?boxes.score=0&frame="{frame}"&object=["boxes",{selected}]')
        viewer.click("not important")
        expect(card(viewer)).to_contain_text("History (1)")

    viewer.open(f"{url}/failures?only.kind=marked&run=new")
    expect(rows(viewer)).to_contain_text(["behind bus 12", "not important"])
    expect(viewer.page.get_by_text("Not listed here: 1 on the boxes of old.")).to_be_visible()

    rows(viewer).first.click()
    viewer.page.get_by_label("Note").fill("")
    viewer.click("List")
    viewer.open(f"{url}/failures")
    expect(rows(viewer).first).to_contain_text("not important")  # in the track's other frame
    rows(viewer).first.click()
    expect(card(viewer).get_by_role("button", name="not important")).to_have_attribute("aria-pressed", "true")


def test_a_note_that_cannot_be_saved_stays_on_screen(visit, url, project):
    viewer = reviewing(visit(f"{url}/failures"), "ana")
    shutil.copy(__file__, project[1])
    viewer.page.get_by_label("Note").fill("worth keeping")
    viewer.click_at("scene", 3, 12)
    expect(viewer.page.locator(".unsaved")).to_contain_text("is not a database.worth keeping")
