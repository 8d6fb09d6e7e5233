"""The Scene page as a viewer: its views, selection, keys and Present."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from driving import address, expect

from bevlens.demo_data import DEMOS

HALO = "#ffe066"


def in_address(viewer, key):
    viewer.page.wait_for_url(re.compile(rf"[?&]{key}="))
    return parse_qs(urlsplit(viewer.page.url).query)[key][0]


def middle(target):
    xs, ys = zip(*target["points"], strict=True)
    return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2


def nearest_car(viewer):
    cars = (each for each in viewer.targets("scene") if re.fullmatch(r"car .* TP", each["text"]))
    return min(map(middle, cars), key=lambda at: abs(complex(*at)))


def is_marked(viewer, chart):
    return any(shape.get("line", {}).get("color", "").startswith(HALO) for shape in viewer.layout(chart)["shapes"])


def camera(viewer):
    """As Plotly has it."""
    eye = viewer.chart("scene").evaluate("(chart) => chart._fullLayout.scene._scene.getCamera().eye")
    return pytest.approx([eye[name] for name in "xyz"], abs=0.01)


def test_selection_is_marked_in_every_view_and_lasts_until_playback(visit, demo_url):
    viewer = visit(f"{demo_url}/?zoom=[-25,25,-25,25]")
    page, card = viewer.page, viewer.page.locator(".st-key-object-card")
    assert len(viewer.layout("cameras")["images"]) == 7
    viewer.click_at("cameras", 100, 850)
    assert in_address(viewer, "camera") == "back_left"
    assert not is_marked(viewer, "scene") and not is_marked(viewer, "cameras")

    viewer.click_at("scene", *nearest_car(viewer))
    assert is_marked(viewer, "scene") and is_marked(viewer, "cameras")
    page.mouse.dblclick(*viewer.pixel("scene", 20, -20))
    viewer.settle()
    assert viewer.layout("scene")["yaxis"]["range"][1] > 35
    expect(card).to_be_visible()

    viewer.click_at("cameras", 500, 90)
    assert in_address(viewer, "projection") == "cameras"
    assert is_marked(viewer, "scene") and is_marked(viewer, "beside")
    viewer.chart("scene").hover()
    page.mouse.wheel(0, -300)
    assert in_address(viewer, "zoom_cameras")
    viewer.settle()
    zoom = viewer.layout("scene")["xaxis"]["range"]
    viewer.open(page.url)
    assert viewer.layout("scene")["xaxis"]["range"] == pytest.approx(zoom, abs=1)

    page.keyboard.press(" ")
    expect(card).to_have_count(0)
    expect(page.locator(".transport.playing")).to_be_visible()


def test_arrow_keys_step_frames_after_a_drag_and_a_click_and_an_id_finds_its_frame(visit, demo_url):
    viewer = visit(demo_url)
    page, where = viewer.page, viewer.page.locator(".transport output")
    with viewer.dragging("boxes.iou", 0.7):
        threshold = viewer.slider("boxes.iou").input_value()
    viewer.click_at("scene", 0, 0)
    page.keyboard.press("ArrowRight")
    expect(where).to_contain_text("intersection-001")
    assert viewer.slider("boxes.iou").input_value() == threshold

    for wanted, answer in (("highway-017", where), ("nowhere", page.get_by_test_id("stToast"))):
        page.get_by_label("Frame id").fill(wanted)
        page.keyboard.press("Enter")
        expect(answer).to_contain_text(wanted)
        viewer.settle()


def test_3d_selects_by_click_and_its_camera_holds(visit, demo_url):
    viewer = visit(f"{demo_url}/?projection=3d&off=[%22lidar%22,%22polylines%22,%22occupancy%22]", size=(1280, 720))
    page, box = viewer.page, viewer.chart("scene").bounding_box()
    opening, x, y = camera(viewer), box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y + 20, steps=3)
    page.mouse.up()
    in_address(viewer, "zoom_3d")
    viewer.settle()
    turned = camera(viewer).expected
    assert turned != opening
    page.keyboard.press("ArrowRight")
    viewer.set("boxes.score", 0.6)
    assert turned == camera(viewer)
    viewer.open(page.url)
    assert turned == camera(viewer)

    # Straight at a car, which then lies in the middle of the view. The camera's unit is 40 m.
    viewer.click("Above")
    across, ahead = (at / 40 for at in nearest_car(viewer))
    viewer.open(
        re.sub(r"zoom_3d=[^&]*|projection=\w*", "", page.url)
        + f"&projection=3d&zoom_3d=[{ahead - 0.05},{-across},0.5,{ahead},{-across},0]"
    )
    page.mouse.move(x, y, steps=3)
    expect(page.locator(".chart-tip:visible")).to_contain_text("car")
    page.mouse.click(x, y)
    expect(page.locator(".st-key-object-card")).to_contain_text("car")


def test_present_fills_the_window_keeps_the_view_and_loops(visit, demo_url):
    viewer = visit(f"{demo_url}/?projection=cameras&frame=intersection-038", size=(1280, 720))
    page = viewer.page
    viewer.click("Present")
    assert len(viewer.layout("scene")["images"]) == 7
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    for part in (viewer.slider("polylines.score"), viewer.slider("frame"), viewer.metric("occupancy.mIoU")):
        expect(part).to_be_in_viewport(ratio=1)
    claim = page.locator(".claim").inner_text()
    with viewer.dragging("boxes.score", 0.9):
        assert page.locator(".claim").inner_text() != claim
    viewer.choose("Playback", "2 frames/s")
    page.get_by_role("button", name="Play or pause").click()
    expect(page.locator(".transport output")).to_contain_text("intersection-00")


def test_a_pictures_zoom_is_in_the_address(visit, demo_url):
    viewer = visit(address(demo_url, next(path for path in DEMOS.values() if "camera" in str(path))))
    viewer.chart("scene").hover()
    viewer.page.mouse.wheel(0, -300)
    in_address(viewer, "zoom_picture")
    viewer.settle()
    zoom = viewer.layout("scene")["xaxis"]["range"]
    viewer.open(viewer.page.url)
    assert viewer.layout("scene")["xaxis"]["range"] == pytest.approx(zoom, abs=1)
