import numpy as np
import pytest
from driving import address, expect
from scenes import car, labelled, predicted

from bevlens.metrics import evaluate


def saved_export(viewer, path):
    viewer.go("Tune")
    viewer.click("Export")
    viewer.page.get_by_role("textbox", name="Or save it as").fill(str(path))
    viewer.click("Save")
    return evaluate(path).flat()


def test_columns_rules_and_class_names_are_set_on_the_page_and_exported(visit, demo_url, tmp_path):
    own = {"x": "ahead", "y": "aside"}
    labelled(*(car(x=10.0 * n) for n in range(1, 5))).rename(columns=own).to_csv(tmp_path / "labels.csv", index=False)
    found = predicted(car(x=10.0), car(x=20.0, cls="vehicle.car"))
    found.rename(columns=own).to_csv(tmp_path / "model.csv", index=False)
    viewer = visit(address(demo_url, tmp_path / "labels.csv", tmp_path / "model.csv", page="data"))
    page = viewer.page
    viewer.click("Read the table")
    expect(page.get_by_text("Choose a column for x, y")).to_be_visible()
    for name, header in own.items():
        page.get_by_role("combobox", name=name, exact=True).click()
        page.get_by_role("option", name=header).click()
    viewer.click("Read the table")
    expect(page.get_by_text("Which column is which in model.csv?")).to_be_visible()
    viewer.click("Read the table")  # the labels' choices are offered again

    viewer.go("Data")
    viewer.click("Rules and class names")
    page.get_by_label("Range limit (m)").fill("25")
    viewer.click("Add")
    expect(page.get_by_text("Range limit of 25 m for every class")).to_be_visible()
    viewer.click("Class names")
    page.get_by_label("Class in the files").fill("vehicle.*")
    page.get_by_label("Counts as").fill("car")
    viewer.click("Add")
    expect(page.get_by_text("vehicle.* counts as car")).to_be_visible()
    page.reload()
    viewer.settle()
    viewer.go("Scene")
    expect(viewer.metric("boxes.mAP")).to_have_text("1.000")
    exported = saved_export(viewer, tmp_path / "bevlens.toml")
    assert (exported["boxes/tp"], exported["boxes/fn"]) == (2, 0)


def test_layers_are_tuned_one_by_one_and_exported(visit, demo_url, tmp_path):
    labels = np.zeros((2, 40, 40), bool)
    labels[0, :20], labels[1, 10:30, :10] = True, True
    for side, arrays in {
        "labels": {"gt_masks_bev": labels},
        "model": {"masks_bev": labels * [[[0.8]], [[0.3]]]},
    }.items():
        (tmp_path / side).mkdir()
        np.savez(tmp_path / side / "1.npz", **arrays)
    viewer = visit(address(demo_url, tmp_path / "labels", tmp_path / "model", page="scene"))
    expect(viewer.metric("layers.mIoU")).to_have_text("0.500")
    expect(viewer.page.get_by_text("Page not found")).to_have_count(0)
    with viewer.dragging("layers.score", 0.95):
        expect(viewer.metric("layers.mIoU")).to_have_text("0.000")
    viewer.go("Tune")
    viewer.click("Use each layer's best")
    for title in ("Metrics", "Failures", "Scene"):
        viewer.go(title)
    expect(viewer.metric("layers.mIoU")).to_have_text("1.000")
    assert saved_export(viewer, tmp_path / "bevlens.toml")["layers/mIoU"] == pytest.approx(1)
