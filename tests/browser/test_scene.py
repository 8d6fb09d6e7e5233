import json
import re
import subprocess

import pytest
from driving import BEVLENS, address, expect

from bevlens.demo_data import DEMOS

DEMO = next(iter(DEMOS.values()))


def colours(viewer):
    """Each drawn object's outcome, and the outlines that are painted."""
    return {tuple(each["id"]): each["text"] for each in viewer.targets("scene")}, viewer.layout("scene")["shapes"]


def curves(viewer, task):
    return viewer.layout(f"pr-{task}")["shapes"]


def middle(target):
    xs, ys = zip(*target["points"], strict=True)
    return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2


def test_every_slider_changes_colours_metrics_and_curves_during_the_drag(visit, demo_url):
    viewer = visit(demo_url)
    drags = {
        "boxes.iou": 0.7,
        "boxes.angle": 0.02,
        "boxes.score": 0.8,
        "polylines.chamfer": 0.1,
        "polylines.angle": 0.01,
        "polylines.score": 0.85,
    }
    for key, share in drags.items():
        task = key.split(".")[0]
        outcomes, shapes = colours(viewer)
        f1, mean_ap = (viewer.metric(f"{task}.{name}").inner_text() for name in ("f1", "mAP"))
        curve = curves(viewer, task)
        with viewer.dragging(key, share):
            assert colours(viewer)[0] != outcomes and colours(viewer)[1] != shapes, key
            assert viewer.metric(f"{task}.f1").inner_text() != f1, key
            assert (viewer.metric(f"{task}.mAP").inner_text() == mean_ap) == key.endswith("score"), key
            assert curves(viewer, task) != curve, key


def test_zoom_selection_and_thresholds_last_through_moves_pages_and_the_address(visit, demo_url):
    viewer = visit(demo_url)
    page = viewer.page
    found = next(t for t in viewer.targets("scene") if re.fullmatch(r"car .* TP", t["text"]))
    page.mouse.move(*viewer.pixel("scene", *middle(found)))
    expect(page.locator(".chart-tip:visible")).to_contain_text("car")
    page.mouse.wheel(0, -400)
    page.wait_for_url(re.compile("zoom="))
    viewer.click_at("scene", *middle(found))
    expect(page.locator(".st-key-object-card")).to_contain_text(re.compile(r"BEV IoU 0\.\d\d, needs 0\.50"))
    zoom = viewer.layout("scene")["yaxis"]["range"]
    assert zoom[1] - zoom[0] < 80

    viewer.slider("boxes.iou").focus()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(page.locator(".st-key-object-card")).to_contain_text("needs 0.53")
    assert viewer.layout("scene")["yaxis"]["range"] == pytest.approx(zoom, abs=0.1)

    f1 = viewer.metric("boxes.f1").inner_text()
    page.wait_for_url(re.compile(r"boxes\.iou=0\.53"))
    other = visit(page.url)
    expect(other.page.locator(".st-key-object-card")).to_contain_text("needs 0.53")
    assert other.layout("scene")["yaxis"]["range"] == pytest.approx(zoom, abs=0.1)

    viewer.go("Metrics")
    expect(viewer.slider("boxes.iou")).to_have_value("0.53")
    score = viewer.slider("boxes.score").input_value()
    command = [BEVLENS, "eval", DEMO, "--iou", "0.53", "--score", score, "--json", "-"]
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["boxes"]["summary"]
    assert viewer.metric("boxes.f1").inner_text() == f1 == f"{summary['f1']:.3f}"
    assert viewer.metric("boxes.tp").inner_text() == f"{summary['tp']:,}"
    assert visit(demo_url).slider("boxes.iou").input_value() == "0.5"  # another viewer sees none of it


def test_frames_by_key_timeline_and_playback(visit, demo_url):
    viewer = visit(demo_url)
    page, where = viewer.page, viewer.page.locator(".transport output")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    expect(where).to_contain_text("intersection-005")
    viewer.click_at("timeline", 39, 0.5)
    expect(where).to_contain_text("intersection-039")
    page.keyboard.press("ArrowRight")
    expect(where).to_contain_text("highway-000")
    page.keyboard.press("Shift+ArrowRight")
    expect(where).to_contain_text("night-street-000")
    page.keyboard.press(" ")
    expect(where).to_contain_text(re.compile("night-street-0(0[4-9]|[1-3])"))


def test_layers_slices_filters_and_other_views(visit, demo_url):
    viewer = visit(f"{demo_url}/?boxes.iou=7&frame=nowhere&range=[9,1]&slice=x")  # a damaged address opens the defaults
    expect(viewer.slider("boxes.iou")).to_have_value("0.5")
    top = viewer.layout("scene")["images"][0]["source"]
    viewer.set("slice", 2)
    assert viewer.layout("scene")["images"][0]["source"] != top

    recall = viewer.metric("boxes.recall").inner_text()
    viewer.set("range", 3)
    expect(viewer.page.get_by_text("Only a subset is scored: range 0 to 20 m")).to_be_visible()
    assert viewer.metric("boxes.recall").inner_text() > recall

    viewer.page.get_by_role("button", name="Map lines").click()
    viewer.settle()
    assert {task for task, _, _ in colours(viewer)[0]} == {"boxes"}
    viewer.click("Display")
    viewer.click("x–z")
    assert viewer.layout("side-cut")["yaxis"]["range"] == pytest.approx([-0.4, 3.6])
    viewer.page.keyboard.press("Escape")

    viewer.chart("scene").hover()
    with viewer.page.expect_download() as download:
        viewer.chart("scene").locator(".modebar-btn").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    viewer.click("Present")
    expect(viewer.page.get_by_text(re.compile(r"It finds \d+ of every 100 cars"))).to_be_visible()
    expect(viewer.slider("boxes.iou")).to_be_visible()


@pytest.mark.parametrize("size", [(1440, 900), (1280, 720)])
def test_the_page_fits_without_scrolling(visit, demo_url, size):
    viewer = visit(demo_url, size=size)
    for part in (viewer.slider("frame"), viewer.slider("polylines.score"), viewer.chart("pr-polylines")):
        expect(part).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(("size", "has_room"), [((1920, 1200), True), ((1280, 720), False)])
def test_the_curve_under_a_failures_card_is_whole_or_absent(visit, demo_url, size, has_room):
    viewer = visit(f"{demo_url}/failures", size=size)
    viewer.page.locator("[data-pick]").first.click()
    expect(viewer.page.get_by_placeholder("Add a note")).to_be_in_viewport(ratio=1)
    viewer.settle()
    assert viewer.chart("pr-boxes").is_visible() == has_room
    if has_room:
        expect(viewer.chart("pr-boxes")).to_be_in_viewport(ratio=1)


def test_a_real_model_opens_at_its_benchmarks_measure_with_the_official_metric_pinned(visit, demo_url, shared):
    folder = shared / "nuscenes_mini"
    official = json.loads((folder / "expected.json").read_text())["results_fastbev.json"]["mean_ap"]
    viewer = visit(address(demo_url, folder, folder / "results_fastbev.json"))
    expect(viewer.slider("boxes.distance")).to_have_value("2")
    live = viewer.metric("boxes.mAP").inner_text()
    with viewer.dragging("boxes.distance", 0.1):
        assert viewer.metric("boxes.mAP").inner_text() < live
        expect(viewer.metric("boxes.official.mAP")).to_have_text(f"{official:.3f}")
