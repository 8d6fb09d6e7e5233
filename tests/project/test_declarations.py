"""Whatever a user declares takes effect or is refused."""

import pytest
from scenes import car, labelled, predicted, scored

from bevlens.demo_data import SETS
from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.data.class_names import is_named
from bevlens.metrics.gate import check_bounds

SIDES = '[labels]\nboxes = "labels.csv"\n{labels}\n[runs.model]\nboxes = "model.csv"\n{run}\n'


@pytest.fixture
def project(tmp_path):
    labelled(car(), car(x=30)).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car(x=11.5), car(x=30)).to_csv(tmp_path / "model.csv", index=False)

    def write(top="", labels="", run="", tables=""):
        (tmp_path / "bevlens.toml").write_text(f"{top}\n{SIDES.format(labels=labels, run=run)}{tables}\n")
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"tables": "[gates]\nmax_drop = 0.01"}, "field gates: .*Did you mean gate"),
        ({"tables": "[gaet]\nmax_drop = 0.01"}, "Did you mean gate"),
        ({"tables": "[Thresholds.boxes]\niou = 0.7"}, "Did you mean thresholds"),
        ({"tables": "[threshold.boxes]\niou = 0.7"}, "Did you mean thresholds"),
        ({"tables": "[thresholds.box]\niou = 0.7"}, "Did you mean boxes"),
        ({"tables": "[boxes]\niou = 0.7"}, "field boxes: .*belongs under"),
        ({"top": "max_drop = 0.01"}, r"belongs under \[gate\]"),
        ({"top": "iou = 0.7"}, r"belongs under \[thresholds.TASK\]"),
        ({"run": 'convention.boxes.z = "floor"'}, "field runs.model.convention: .*Did you mean conventions"),
        ({"run": 'protocol = "nuscenes"'}, "field runs.model.protocol: .*top level"),
        ({"run": 'size_order = "wlh"'}, "belongs under conventions"),
        ({"run": "latency = 50"}, "Did you mean latency_ms"),
        ({"labels": "fps = 10"}, r"belongs under \[runs.NAME\]"),
        ({"labels": 'pictures = "."'}, "field labels.pictures: this would have no effect"),
        ({"labels": 'stmap = "map.png"'}, "field labels.stmap: this would have no effect"),
        ({"run": 'conventions.polylines.axes = "y,x"'}, "field conventions.polylines"),
        ({"tables": "[thresholds.polylines]\nchamfer = 1"}, "field thresholds.polylines: this would have no effect"),
        ({"tables": "[stmap]\nmeters_per_row = 1"}, "field stmap.meters_per_row: .*Did you mean metres_per_row"),
        ({"tables": "[subset]\nrange = [0, 20]"}, "field subset.range: .*range_m"),
        ({"tables": "[thresholds.boxes]\nclasses.cars = {iou = 0.7}"}, "no class 'cars'. Did you mean 'car'"),
        ({"tables": "[thresholds.boxes]\nchamfer = 1"}, "chamfer does not apply"),
        ({"tables": "[thresholds.boxes]\nclasses.car = {distance = 1}"}, "distance has no effect"),
        ({"tables": '[thresholds.boxes]\nmeasure = "distance"\niou = 0.7'}, "iou has no effect"),
        ({"top": 'protocol = ["nuscenes", "kitti"]'}, "score the same task"),
    ],
)
def test_a_slip_is_refused(project, parts, message):
    with pytest.raises(InputError, match=message):
        evaluate(project(**parts))


def test_other_keys_open_with_a_warning_and_notes_in_silence(project):
    folder = project('owner = "me"\ndate = 2026-01-01', run='tracker = "x"\nnotes = "y"', tables="[notes]\niou = 1")
    warnings = evaluate(folder).warnings
    assert [text.split(" key ")[1].split(". ")[0] for text in warnings] == ["owner", "date", "runs.model.tracker"]


@pytest.mark.parametrize("saved", ['measure = "distance"', 'measure = "distance"\ndistance = 2\niou = 0.1'])
def test_a_threshold_overrides_the_files_measure(project, saved):
    folder = project(tables=f"[thresholds.boxes]\n{saved}")
    assert evaluate(folder)["boxes"].summary["tp"] == 2
    strict = evaluate(folder, iou=0.7)["boxes"]
    assert (strict.summary["tp"], strict.settings["measure"], strict.settings["iou"]) == (1, "iou", 0.7)


def test_a_threshold_beside_another_measure_is_refused():
    with pytest.raises(InputError, match=r"iou = 0\.7 does not apply .* matching by distance"):
        scored([car()], [car()], iou=0.7, distance=1, measure="distance")


def test_tracks_refuse_two_kinds_of_threshold():
    with pytest.raises(InputError, match="both given"):
        scored([car(track=1)], [car(track=1)], thresholds={"tracks": {"iou": 0.5, "distance": 1}})


def test_a_class_of_another_run_may_have_a_threshold():
    study = load(labelled(car()), predicted(car()), predicted(car(cls="bus")))
    settings = evaluate(study, thresholds={"boxes": {"classes": {"bus": {"iou": 0.1}}}})["boxes"].settings
    assert "classes" not in settings


@pytest.mark.parametrize("given", [{"subset": Subset(range_m=(0, 30))}, {"thresholds": {"images": {"angle": 10}}}])
def test_pictures_have_no_range_or_heading(given):
    with pytest.raises(InputError, match="does not apply"):
        evaluate(SETS / "camera", **given)


def test_suppression_across_classes_breaks_ties_in_file_order():
    for first, second in (("car", "bus"), ("bus", "car")):
        options = {"boxes": {"nms": 0.5, "nms_across_classes": True}}
        table = scored([car(cls="bus"), car()], [car(cls=first), car(cls=second)], thresholds=options)["boxes"].classes
        assert (table.loc[first, "tp"], table.loc[second, "tp"]) == (1, 0)


def test_a_path_that_another_file_replaces_whole_is_refused(project):
    with pytest.raises(InputError, match="field path: holds only boxes"):
        load(project(run='path = "model.csv"'))


def test_absent_sensors_are_named(project):
    camera = (
        'pictures = "front/{frame}.jpg"\nintrinsics = [9, 0, 5, 0, 9, 5, 0, 0, 1]\n'
        "camera_to_ego = [0, 0, 1, 0, -1, 0, 0, 0, 0, -1, 0, 0]"
    )
    folder = project(labels='lidar = "sweeps"', tables=f"[cameras.front]\n{camera}")
    assert evaluate(folder).warnings == [
        "labels.lidar shows nothing: there is no folder sweeps.",
        "cameras.front.pictures shows nothing: there is no folder front.",
    ]
    for name in ("sweeps", "front"):
        (folder / name).mkdir()
    assert not evaluate(folder).warnings


@pytest.mark.parametrize(
    ("name", "line"), [("stmap", "fps = 10"), ("occupancy", "voxel_size = 1"), ("masks", "ignore = 0")]
)
def test_a_layout_that_describes_no_file_is_named_and_opens_as_in_format_1(project, name, line):
    assert evaluate(project(tables=f"[{name}]\n{line}")).warnings == [f"[{name}] describes no file here."]


@pytest.mark.parametrize(
    ("rule", "message"), [('rnage = { "*" = 0.1 }', "slice 'rnage'"), ("sector = { ahead = 0.1 }", "sector 'ahead'")]
)
def test_eval_checks_the_slices_that_the_gate_names(project, rule, message):
    study = load(project(tables="[gate.boxes.slices]\nsector = { front = 0.1 }"))
    assert check_bounds(study, evaluate(study)) == []
    study = load(project(tables=f"[gate.boxes.slices]\n{rule}"))
    with pytest.raises(InputError, match=message):
        check_bounds(study, evaluate(study))


def test_a_misspelt_value_of_a_rule_is_named():
    labels, rules = (
        labelled(car(), car(x=30)).assign(state=["parked", "moving"]),
        [{"state": "parked"}, {"state": "mvoing"}],
    )
    evaluation = evaluate(labels, predicted(car()), rules={"boxes": {"ignore": rules}})
    assert evaluation.warnings == ["No label is left out by the rule state is mvoing."]


@pytest.mark.parametrize(
    "given", [{"rules": {"boxes": 30}}, {"thresholds": {"boxes": 0.5}}, {"subset": {"scenes": []}}]
)
def test_settings_of_the_wrong_type_are_refused(given):
    with pytest.raises(InputError, match="belongs"):
        evaluate(labelled(car()), predicted(car()), **given)


def test_only_the_star_is_a_wildcard():
    assert is_named("Sign [a]?.stop", "sign [A]?*") and is_named("vehicle.bus.rigid", "vehicle.**")
    assert not is_named("sign a.stop", "sign [a]*") and not is_named("sign a", "sign ?*")
