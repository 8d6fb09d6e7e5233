import json
import subprocess

import pytest
from driving import BEVLENS
from playwright.sync_api import expect


def value(viewer, key):
    return float(viewer.slider(key).input_value())


def test_a_click_on_any_chart_sets_the_sliders(visit, demo_url):
    viewer = visit(f"{demo_url}/tune")
    for chart, x, y, expected in [
        ("rates", 0.3, 0.4, {"score": 0.3}),
        ("false", 0.7, 1, {"score": 0.7}),
        ("match", 0.25, 0.2, {"iou": 0.25}),
        ("angle", 90, 0.2, {"angle": 90}),
        ("grid", 0.2, 0.6, {"score": 0.2, "iou": 0.6}),
    ]:
        viewer.click_at(chart, x, y)
        assert {key: value(viewer, f"boxes.{key}") for key in expected} == pytest.approx(expected, rel=0.02, abs=0.011)

    viewer.choose("Class to tune", "car")
    recall, precision = viewer.chart("pr").evaluate("(chart) => [chart.data[0].x[40], chart.data[0].y[40]]")
    viewer.click_at("pr", recall, precision)
    assert viewer.layout("pr")["shapes"][0]["xanchor"] == pytest.approx(recall, abs=0.015)
    assert value(viewer, "boxes.score") == pytest.approx(0.2, abs=0.011)
    expect(viewer.page.get_by_text("Score (except car)")).to_be_visible()


def test_solved_thresholds_are_exported_and_give_the_same_metrics_again(visit, demo_url, tmp_path):
    viewer = visit(f"{demo_url}/tune?run=candidate&range=[0,30]&tune=solver&goal=precision&per_class=true")
    viewer.click("Set the sliders")
    assert float(viewer.metric("boxes.precision").inner_text()) >= 0.9
    viewer.click("Suppression")
    before = int(viewer.metric("boxes.fp").inner_text())
    viewer.click("Apply on every page")
    shown = {key: viewer.metric(f"boxes.{key}").inner_text() for key in ("tp", "fp", "fn", "mAP")}
    assert int(shown["fp"]) < before

    viewer.click("Export")
    saved = tmp_path / "bevlens.toml"
    viewer.page.get_by_role("textbox", name="Or save it as").fill(str(saved))
    viewer.click("Save")
    with viewer.page.expect_download() as download:
        viewer.click("Download")
    assert download.value.path().read_text() == saved.read_text()
    summary = json.loads(subprocess.check_output([BEVLENS, "eval", saved, "--json", "-"]))["boxes"]["summary"]
    assert {key: f"{summary[key]:.3f}" if key == "mAP" else f"{summary[key]:,}" for key in shown} == shown
    viewer.open(f"{demo_url}/tune?files={json.dumps([str(saved)])}")
    assert {key: viewer.metric(f"boxes.{key}").inner_text() for key in shown} == shown


@pytest.mark.parametrize(
    ("page", "key", "following", "waiting"),
    [
        ("tune", "boxes.iou", ["rates", "false", "pr", "match", "grid"], ["angle"]),
        ("tune", "boxes.angle", ["rates", "false", "pr", "angle"], ["match", "grid"]),
        ("metrics", "boxes.iou", ["curves", "errors-position_error_m"], []),
    ],
)
def test_charts_follow_a_drag_and_end_as_a_fresh_page_shows_them(visit, demo_url, page, key, following, waiting):
    def shown(viewer):
        charts = {name: viewer.chart(name).evaluate("(chart) => chart.text") for name in (*following, *waiting)}
        return charts | {"words": viewer.page.locator("[data-live], .picker").all_inner_texts()}

    viewer = visit(f"{demo_url}/{page}")
    before = shown(viewer)
    with viewer.dragging(key, 0.1):
        assert [name for name, now in shown(viewer).items() if now != before[name]] == [*following, "words"]
        assert viewer.page.locator(".chart.outdated").count() == len(waiting)
    viewer.settle()
    assert viewer.page.locator(".chart.outdated").count() == 0
    after = shown(viewer)
    viewer.open(f"{demo_url}/{page}?{key}={viewer.slider(key).input_value()}")
    assert after == shown(viewer)


def test_a_late_live_answer_does_not_stay_on_the_next_page(visit, demo_url):
    viewer, held = visit(f"{demo_url}/metrics"), []
    viewer.page.route("**/live/*", lambda route: held.append((route, route.fetch())))
    viewer.slider("boxes.iou").fill("0.2")
    viewer.page.locator("header").get_by_role("link", name="Tune").click()
    expect(viewer.metric("boxes.fp_per_frame")).to_be_visible()
    held[0][0].fulfill(response=held[0][1])
    viewer.settle()
    assert viewer.metric("boxes.fp_per_frame").is_visible()
