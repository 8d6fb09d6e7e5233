import pandas as pd
import pytest
from playwright.sync_api import expect

from bevlens.demo_data import SETS
from bevlens.metrics.evaluation import evaluate

TRAFFIC = SETS / "traffic"


def field(viewer, label):
    return viewer.page.get_by_role("spinbutton", name=label)


def enter(viewer, label, value):
    field(viewer, label).fill(str(value))
    field(viewer, label).press("Enter")
    viewer.settle()


def saved_tracks(viewer):
    with viewer.page.expect_download() as download:
        viewer.page.get_by_role("button", name="Save tracks").locator("visible=true").click()
    return pd.read_csv(download.value.path())


def test_an_uploaded_map_and_its_fields_outlast_a_slider_and_another_page(visit, demo_url):
    viewer = visit(f"{demo_url}/tracks?plot=map")
    viewer.click("Upload a map")
    viewer.page.locator(".st-key-map-upload input").set_input_files(TRAFFIC / "stmap.png")
    expect(viewer.page.get_by_text("23 vehicles extracted")).to_be_visible()
    viewer.page.keyboard.press("Escape")
    viewer.set("stmap.join", 21)
    viewer.click("Scale and lane")
    enter(viewer, "Metres per row", 0.25)
    viewer.page.keyboard.press("Escape")
    viewer.click("Diagram")
    viewer.go("Data")
    viewer.go("Tracks")
    viewer.click("Spatial-temporal map")
    viewer.set("stmap.join", 20)
    viewer.click("Scale and lane")
    assert [field(viewer, label).input_value() for label in ("Metres", "First", "Lane")] == ["0.250", "1", "1"]
    viewer.page.keyboard.press("Escape")
    lanes = evaluate(TRAFFIC / "labels.csv", saved_tracks(viewer))["tracks"].classes
    assert lanes.loc["lane 1", ["tp", "fp"]].tolist() == [23, 0]
    viewer.click("Upload a map")
    viewer.click("Remove stmap.png")
    expect(viewer.chart("stmap")).to_have_count(0)


@pytest.mark.parametrize("way", ["path", "upload"])
def test_a_map_opens_on_its_own(visit, demo_url, way):
    viewer = visit(f"{demo_url}/data")
    if way == "path":
        viewer.page.get_by_label("Labels, or a bevlens.toml").fill(str(TRAFFIC / "stmap.png"))
        viewer.click("Open")
    else:
        viewer.click("By upload")
        viewer.page.locator("input[type=file]").first.set_input_files(TRAFFIC / "stmap.png")
        viewer.settle()
        viewer.click("Open the uploads")
    expect(viewer.page.get_by_text("23 vehicles extracted")).to_be_visible()
    expect(viewer.page.locator("[data-metric]")).to_have_count(0)
    viewer.click("Scale and lane")
    enter(viewer, "Lane", 4)
    viewer.go("Data")
    viewer.page.reload()
    expect(viewer.page.get_by_text("Open other files")).to_be_visible()
    viewer.go("Map")
    assert set(saved_tracks(viewer)["Lane_ID"]) == {4}
