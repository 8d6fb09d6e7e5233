import pandas as pd
import pytest
from driving import address
from playwright.sync_api import expect

from bevlens.demo_data import SETS
from bevlens.metrics.evaluation import evaluate

TRAFFIC = SETS / "traffic"


@pytest.fixture
def traffic_url(demo_url):
    return address(demo_url, TRAFFIC, page="tracks")


def test_a_click_shows_a_vehicle_and_the_slider_scores_again(visit, traffic_url):
    viewer = visit(traffic_url)
    point = pd.read_csv(TRAFFIC / "labels.csv").query("Vehicle_ID == 16").iloc[-20]
    viewer.click_at("tracks", point["Frame_ID"] / 10, point["Local_Y"] * 0.3048)
    expect(viewer.page.get_by_text("The closest is")).to_be_visible()
    viewer.set("tracks.mae", 9)  # the tenth step of 0.1 ft
    expect(viewer.metric("tracks.tp")).to_have_text(str(evaluate(TRAFFIC, mae=0.3048)["tracks"].summary["tp"]))


def test_the_map_is_extracted_again_as_its_controls_move_and_can_be_uploaded(visit, traffic_url):
    viewer = visit(f"{traffic_url}&plot=map")
    expect(viewer.page.get_by_text("23 vehicles extracted")).to_be_visible()
    viewer.set("stmap.threshold", 0.5)
    expect(viewer.page.get_by_text("0 vehicles extracted", exact=True)).to_be_visible()
    viewer.click("DMD")
    expect(viewer.chart("eigenvalues")).to_be_visible()
    viewer.click("Upload a map")
    viewer.page.locator(".st-key-map-upload input").set_input_files(TRAFFIC / "stmap.png")
    expect(viewer.chart("stmap").get_by_text("Row of the map")).to_be_visible()


def test_an_identity_switch_in_the_failures_opens_marked_on_the_scene(visit, demo_url):
    viewer = visit(f"{demo_url}/failures?only.kind=switches")
    viewer.page.locator("[data-pick]").first.click()
    expect(viewer.chart("scene")).to_be_visible()
    viewer.settle()
    texts = viewer.chart("scene").evaluate("(chart) => chart.targets.map((target) => target.text)")
    assert any(text.startswith("identity switch") for text in texts)
