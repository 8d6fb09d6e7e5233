import pytest
from playwright.sync_api import expect


def test_the_page_finds_the_rain_and_shows_a_broken_object_in_both_runs(visit, demo_url):
    viewer = visit(f"{demo_url}/compare")
    expect(viewer.page.locator(".card").first).to_contain_text("Better overall")
    expect(viewer.page.locator(".card.worse .statement").first).to_contain_text("Weather: rain")
    viewer.click("Differences")
    assert "rain" in viewer.layout("by-slice")["yaxis"]["ticktext"]

    viewer.click("Side by side")
    first = viewer.layout("before")["xaxis"]["range"]
    viewer.page.locator(".st-key-changes button").nth(3).click()
    viewer.settle()
    opened = viewer.layout("before")["xaxis"]["range"]
    assert opened != first

    viewer.chart("before").hover()
    viewer.page.mouse.wheel(0, 400)
    viewer.page.wait_for_function(
        "(old) => document.querySelector('.st-key-chart-after .chart').layout.xaxis.range[0] < old", arg=opened[0] - 0.1
    )
    assert viewer.layout("after")["xaxis"]["range"] == pytest.approx(viewer.layout("before")["xaxis"]["range"], abs=0.1)


def test_the_leaderboard_and_the_verdict_follow_a_drag_and_the_weak_spots_wait(visit, demo_url):
    viewer = visit(f"{demo_url}/metrics")
    sliders = viewer.page.locator(".sliders input").element_handles()
    viewer.go("Compare")
    assert sliders and all(slider.evaluate("(node) => node.isConnected") for slider in sliders)
    board, verdict = (viewer.page.locator(f"[data-live={key}]") for key in ("leaderboard", "verdict"))
    before = verdict.inner_text()
    with viewer.dragging("boxes.iou", 0.1):
        during = board.inner_text()
        assert f"IoU ≥ {viewer.slider('boxes.iou').input_value()}" in during
        assert verdict.inner_text() != before
        expect(viewer.page.locator("[data-live=weak-spots]")).to_have_class("outdated")
    viewer.settle()
    assert board.inner_text() == during and verdict.inner_text() != before
    assert viewer.page.locator(".outdated").count() == 0


def test_a_weak_spot_opens_its_cases_which_outlast_a_reload_and_a_change_of_task(visit, demo_url):
    viewer = visit(f"{demo_url}/compare")
    viewer.click("Weather: rain")
    viewer.open(viewer.page.url)
    expect(viewer.page.locator(".heading", has_text="Frame ")).to_contain_text("Weather: rain")
    expect(viewer.page.locator(".changed .evidence .photograph")).to_have_count(2)
    viewer.click("Occupancy")
    expect(viewer.page.locator(".heading", has_text="Frame ")).to_contain_text("Weather: rain")

    viewer.click("Boxes")
    viewer.click("Differences")
    viewer.click_at("by-class", 0, viewer.layout("by-class")["yaxis"]["ticktext"].index("pedestrian"))
    listed = viewer.page.locator(".st-key-changes button")
    assert {text.split(" ·")[0] for text in listed.all_inner_texts()} == {"pedestrian"}
    viewer.click("Class: pedestrian")
    assert len({text.split(" ·")[0] for text in listed.all_inner_texts()}) > 1
