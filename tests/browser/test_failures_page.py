import io
import os
import re

import pandas as pd
import pytest
from driving import serving
from playwright.sync_api import expect
from scenes import car, labelled, predicted

HOSTILE = "<img src=/injected>=1+1"


@pytest.fixture
def files(tmp_path):
    """Two misplaced cars, one more that is called something else, and a miss."""
    labelled(*(car(frame=f"f{i}", x=10 * i) for i in range(1, 6))).to_csv(tmp_path / "labels.csv", index=False)
    boxes = car(frame="f1", x=12), car(frame="f2", x=22), car(frame="f3", x=30, cls=HOSTILE), car(frame="f5", x=50)
    predicted(*boxes).to_csv(tmp_path / "run.csv", index=False)
    return tmp_path / "labels.csv", tmp_path / "run.csv"


def rows(viewer):
    return viewer.page.locator(".failure")


def press(viewer, key):
    viewer.page.keyboard.press(key)
    viewer.settle()


def downloaded(viewer, label):
    with viewer.page.expect_download() as download:
        viewer.page.get_by_role("button", name=label).first.click()
    return pd.read_csv(io.BytesIO(download.value.path().read_bytes()))


def test_from_a_cause_to_a_mark_that_outlives_the_server(visit, files, tmp_path):
    home = {"env": os.environ | {"XDG_DATA_HOME": str(tmp_path / "home")}}
    with serving(*files, **home) as url:
        viewer = visit(f"{url}/failures")
        expect(rows(viewer)).to_have_count(4)
        causes = [target["id"] for target in viewer.chart("causes").evaluate("(chart) => chart.targets")]
        viewer.click_at("causes", 0.1, causes.index("position"))
        expect(rows(viewer)).to_have_count(2)

        rows(viewer).first.click()
        card = viewer.page.locator(".st-key-object-card")
        expect(card).to_contain_text("BEV IoU 0.33, needs 0.50")
        viewer.settle()
        assert sum(viewer.layout("scene")["yaxis"]["range"]) / 2 == pytest.approx(10)
        press(viewer, "n")
        expect(card).to_contain_text("20.0 m")
        viewer.click("label error")
        card.get_by_label("Note").fill("plain label, placed badly")
        press(viewer, "Enter")
        viewer.click("List")
        expect(rows(viewer)).to_have_count(2)
        expect(rows(viewer).last).to_contain_text("label error: plain label, placed badly")

    with serving(*files, "--iou", 0.7, **home) as url:
        viewer = visit(f"{url}/failures?only.kind=marked")
        expect(rows(viewer)).to_contain_text(["label error: plain label, placed badly"])
        viewer.click("Export")
        assert downloaded(viewer, "Review marks")[["frame", "verdict"]].values.tolist() == [["f2", "label error"]]
        assert downloaded(viewer, "Every object")["outcome"].value_counts().to_dict() == {
            "FN": 4,
            "FP": 3,
            "TP": 2,
        }

        viewer.open(f"{url}/metrics")
        viewer.page.get_by_title(f"car predicted as {HOSTILE}: 1 (20.0% of the row)").click()
        expect(rows(viewer)).to_contain_text([f"Labelled car, predicted as {HOSTILE}"])
        viewer.click("Gallery")
        expect(viewer.page.locator(".crop")).to_have_count(1)
        assert not [address for address in viewer.requests if address.endswith("/injected")]


def test_a_jump_keeps_the_thresholds_in_the_address_and_back_returns(visit, demo_url):
    viewer = visit(f"{demo_url}/failures")
    viewer.set("boxes.score", 0.2)
    rows(viewer).first.click()
    expect(viewer.page.locator(".st-key-object-card")).to_be_visible()
    expect(viewer.page).to_have_url(re.compile(r"\d/\?.*boxes\.score=0\.2.*&object="))
    viewer.page.go_back()
    expect(rows(viewer).first).to_be_visible()
    expect(viewer.page).to_have_url(re.compile(r"/failures\?.*boxes\.score=0\.2"))


def test_a_weak_slice_leads_to_its_failures_and_a_bad_grid_to_its_frame(visit, demo_url):
    viewer = visit(f"{demo_url}/metrics?section=slices")
    viewer.click("Lidar points: 0")
    expect(viewer.page.locator(".st-key-list-bar")).to_contain_text("lidar points: 0")
    expect(rows(viewer).locator(".badge")).to_have_text(["FN"] * 12)
    viewer.click("Clear filters")
    viewer.choose("Show", "Identity switches")
    expect(rows(viewer).first).to_contain_text("from here on")

    viewer.click("Occupancy")
    worst = viewer.page.locator(".st-key-picker-frames td").first
    name = worst.inner_text()
    worst.click()
    expect(viewer.page.locator(".slider.transport output")).to_contain_text(name)


def test_the_chosen_task_is_highlighted_on_every_page_and_the_list_follows_a_drag(visit, demo_url):
    viewer = visit(f"{demo_url}/metrics")
    viewer.go("Failures")
    expect(viewer.page.locator(".st-key-widget-task").get_by_role("radio", name="Boxes")).to_be_checked()
    count = viewer.page.locator(".st-key-list-bar .heading b").first
    before = count.inner_text()
    with viewer.dragging("boxes.iou", 0.9):
        expect(count).not_to_have_text(before)


def test_score_to_keeps_the_misses_without_a_score(visit, demo_url):
    viewer = visit(f"{demo_url}/failures?only.causes=[%22missed%22]")
    viewer.click("More filters")
    viewer.set("score-to", 30)
    expect(viewer.page.locator(".st-key-list-bar")).to_contain_text("score to")
    expect(rows(viewer)).to_have_count(12)


def test_a_failure_of_the_tracker_is_one_click_from_its_place_in_the_diagram(visit, demo_url):
    viewer = visit(f"{demo_url}/tracks")
    for kind, side in (("Missed", "Labelled"), ("False", "Predicted"), ("Switches", "Labelled")):
        viewer.click(kind)
        row = viewer.page.locator(".st-key-picker-track-failures tbody tr").nth(1)
        _, class_name, track, _ = row.locator("td").all_inner_texts()
        row.click()
        expect(viewer.page.locator('[data-live="track"] .heading b')).to_have_text(f"{side} {class_name} {track}")
