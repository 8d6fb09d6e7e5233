import numpy as np
import pandas as pd
import pytest

from bevlens.demo_data import SETS
from bevlens.metrics import InputError, evaluate, load
from bevlens.metrics.analysis.checks.findings import toml_lines
from tests.projects import declared, warns
from tests.scenes import car, counts, scored

ROW = [car(x=10.0 * n) for n in range(1, 21)]
SIZES = {"car": (4.4, 1.9, 1.5), "bus": (11, 2.9, 3.4), "van": (5.5, 2.1, 2.4)}


def street(seed, noise=0.0):
    """Ninety synthetic vehicles in six frames. The same seed with noise gives a fair model's predictions."""
    rng, jitter = np.random.default_rng(seed), np.random.default_rng(seed + 1)
    boxes = []
    for n in range(90):
        name = list(SIZES)[n % 3]
        (x, y), (length, width, height) = rng.uniform(-60, 60, 2), SIZES[name]
        box = {"x": x, "y": y, "z": height / 2, "length": length, "width": width, "height": height}
        box = {key: value + jitter.normal(0, noise) for key, value in box.items()}
        boxes.append(car(frame=n % 6, cls=name, yaw=rng.uniform(-3, 3) + jitter.normal(0, noise / 2), **box))
    return boxes


def with_quaternion(box, order="xyzw"):
    parts = {"w": np.cos(box["yaw"] / 2), "x": 0, "y": 0, "z": np.sin(box["yaw"] / 2)}
    fields = {f"q{field}": parts[held] for field, held in zip("wxyz", order, strict=True)}
    return {name: value for name, value in box.items() if name != "yaw"} | fields


def older_mmdet3d(box):
    return box | {"length": box["width"], "width": box["length"], "yaw": -box["yaw"] - np.pi / 2}


SPOILED = [
    (lambda b: b | {"length": b["width"], "width": b["length"]}, {"size_order": "wlh"}),
    (lambda b: b | {"length": b["width"], "width": b["height"], "height": b["length"]}, {"size_order": "whl"}),
    (lambda b: b | {"yaw": -b["yaw"]}, {"yaw_sign": -1}),
    (lambda b: b | {"yaw": b["yaw"] - np.pi / 2}, {"yaw_offset_deg": 90}),
    (lambda b: b | {"yaw": b["yaw"] + np.pi}, {"yaw_offset_deg": 180}),
    (lambda b: b | {"yaw": np.degrees(b["yaw"])}, {"yaw_unit": "degrees"}),
    (lambda b: b | {"yaw": 90 - np.degrees(b["yaw"])}, {"yaw_unit": "degrees", "yaw_sign": -1, "yaw_offset_deg": 90}),
    (with_quaternion, {"quaternion_order": "xyzw"}),
    (lambda b: b | {"z": b["z"] - b["height"] / 2}, {"z": "floor"}),
    (lambda b: b | {"y": -b["y"], "yaw": -b["yaw"]}, {"axes": "x,-y"}),
    (lambda b: b | {"x": -b["y"], "y": b["x"], "yaw": b["yaw"] + np.pi / 2}, {"axes": "y,-x"}),
    (lambda b: b | {"class": list(SIZES).index(b["class"])}, {"classes": {"0": "car", "1": "bus", "2": "van"}}),
    (lambda b: older_mmdet3d(b) | {"z": 0}, {"size_order": "wlh", "yaw_sign": -1, "yaw_offset_deg": -90, "z": "floor"}),
]


@pytest.mark.parametrize(("spoil", "conventions"), SPOILED, ids=[" ".join(each) for _, each in SPOILED])
def test_a_mistake_is_found_and_its_lines_mend_it(tmp_path, spoil, conventions):
    labels, predictions = street(0), [spoil(box) for box in street(0, noise=0.08)]
    (finding,) = scored(labels, predictions).run.findings
    assert finding.conventions == conventions
    mended = declared(tmp_path, labels, predictions, *toml_lines(finding), measure="iou3d", angle=15)
    assert counts(mended["boxes"]) == (90, 0, 0)
    assert not mended.warnings


@pytest.mark.parametrize(
    ("line", "conventions"),
    [
        ('size_order = "hwl"', {"size_order": "wlh"}),
        ('axes = "y,x"', {"axes": "x,y", "size_order": "wlh"}),
        ('yaw_unit = "degrees"', {"yaw_unit": "radians", "size_order": "wlh"}),
        ('classes = {car = "bus", bus = "car"}', {"classes": {"car": "car", "bus": "bus"}, "size_order": "wlh"}),
    ],
)
def test_a_finding_replaces_a_wrong_declaration(tmp_path, line, conventions):
    predictions = [SPOILED[0][0](box) for box in street(0)]
    (finding,) = declared(tmp_path, street(0), predictions, f"conventions.boxes.{line}").run.findings
    assert finding.conventions == conventions


@pytest.mark.parametrize("seed", range(4))
def test_a_poor_model_has_no_wrong_convention(seed):
    flipped = [box | {"yaw": box["yaw"] + np.pi * (n % 5 < 3)} for n, box in enumerate(street(seed, noise=0.3))]
    assert not scored(street(seed), flipped).run.findings
    assert not scored(street(seed), street(seed + 10)).run.findings


def test_swapped_sides_are_reported_and_not_repaired():
    predictions = [box | {"length": 2, "width": 4} for box in ROW]
    evaluation = scored(ROW, predictions)
    assert evaluation.warnings == [
        "Length and width look swapped: correcting that takes BEV mAP from 0.00 to 1.00. "
        'To declare it, add this to the run\'s table in bevlens.toml:\n  conventions.boxes.size_order = "wlh"'
    ]
    assert counts(evaluation["boxes"]) == (0, 20, 20)
    assert counts(scored(ROW, predictions, distance=2)["boxes"]) == (20, 0, 0)


@pytest.mark.parametrize(
    ("label", "prediction", "words"),
    [
        (car(yaw=0.3), older_mmdet3d(car(yaw=0.3)), ("swapped", "sign of yaw", "-90°")),
        (car(), car(z=0), ("half a height low", "3D mAP")),
        (car(yaw=np.pi / 2), car(yaw=90), ("degrees", "±2π")),
        (car(yaw=0.5), with_quaternion(car(yaw=0.5)), ("not upright", "xyzw")),
    ],
)
def test_one_box_is_enough_when_the_correction_is_exact(tmp_path, label, prediction, words):
    evaluation = scored([label], [prediction])
    assert warns(evaluation, *words)
    lines = toml_lines(evaluation.run.findings[0])
    mended = declared(tmp_path, [label], [prediction], *lines, measure="iou3d", iou=0.999, angle=0.01)
    assert counts(mended["boxes"]) == (1, 0, 0)


@pytest.mark.parametrize(("change", "line"), [({"z": 0}, 'z = "floor"'), ({"yaw": 360}, 'yaw_unit = "degrees"')])
def test_a_mistake_in_the_labels_is_not_put_on_the_predictions(change, line):
    (finding,) = scored([box | change for box in ROW], ROW).run.findings
    assert f"{line} under [labels]" in finding.message
    assert not finding.conventions


def test_velocities_follow_the_axes(tmp_path):
    label, prediction = car(y=3, yaw=0.2, vx=5, vy=1), car(x=3, y=10, yaw=np.pi / 2 - 0.2, vx=1, vy=5)
    summary = declared(tmp_path, [label], [prediction], 'conventions.boxes.axes = "Y, X"')["boxes"].summary
    assert [summary[name] for name in ("tp", "heading_error_deg", "velocity_error_mps")] == pytest.approx([1, 0, 0])


@pytest.mark.parametrize(
    "line",
    ['size_order = "llh"', "yaw_sign = 2", "yaw_sign = true", "yaw_offset_deg = nan", "axes = [1]", "classes = 3",
     'sizes = "wlh"', 'quaternion_order = "xyzw"'],
)  # fmt: skip
def test_a_bad_convention_is_named(tmp_path, line):
    with pytest.raises(InputError, match=f"conventions.boxes.{line.split()[0]}:"):
        declared(tmp_path, [car()], [car()], f"conventions.boxes.{line}")


@pytest.mark.parametrize(
    ("column", "spoil", "conventions"),
    [
        ("points", lambda line: [[y, x] for x, y in line], {"axes": "y,x"}),
        ("points", lambda line: [[x, -y] for x, y in line], {"axes": "x,-y"}),
        (
            "class",
            lambda name: {"divider": "boundary", "boundary": "divider"}.get(name, name),
            {"classes": {"divider": "boundary", "boundary": "divider"}},
        ),
    ],
)
def test_mistakes_in_polylines(column, spoil, conventions):
    folder = SETS / "driving"
    predictions = pd.read_parquet(folder / "baseline/map.parquet")
    predictions[column] = predictions[column].map(spoil)
    (finding,) = load(folder / "labels/map.parquet", predictions).run().findings
    assert finding.conventions == conventions


@pytest.mark.parametrize("file", ["boxes.parquet", "map.parquet"])
def test_the_demo_raises_no_finding(file):
    study = load(*(SETS / "driving" / side / file for side in ("labels", "baseline", "candidate")))
    assert [run.findings for run in study.runs.values()] == [[], []]


@pytest.mark.parametrize(
    ("folder", "labels", "predictions"),
    [
        ("nuscenes_mini", "", "results_lidar.json"),
        ("nuscenes_mini", "", "results_fastbev.json"),
        ("nuscenes_synthetic", "", "results.json"),
        ("kitti_object", "label_2", "pred_pointpillars"),
        ("av2_detection", "", "detections.feather"),
        ("waymo_objects", "fake_ground_truths.bin", "fake_predictions.bin"),
        ("mmdet3d", "v0_nuscenes_infos_val.pkl", "v0_results_fastbev.pkl"),
        ("maptr-av2", "gt.json", "pred.json"),
        ("hdmap-av2", "annotations.json", "submission_vector.json"),
    ],
)
def test_correct_files_raise_no_finding(shared, folder, labels, predictions):
    assert not load(shared / folder / labels, shared / folder / predictions).run().findings


def test_a_real_floor_z_is_reported_only_where_z_can_count(shared):
    paths = shared / "nuscenes_mini", shared / "nuscenes_mini/results_lidar.json"
    assert [finding.conventions for finding in load(*paths, protocol="none").run().findings] == [{"z": "floor"}]
    study = load(*paths)
    for measure, count in (("distance", 0), ("iou", 0), ("iou3d", 1)):
        assert sum("half a height low" in text for text in evaluate(study, measure=measure).warnings) == count
    run = load(paths[0], paths[0] / "results_fastbev.json").run()
    assert not run.further_findings([run.tasks["boxes"].score({"measure": "iou3d"})])


def test_a_floor_z_is_reported_once_under_3d_iou():
    warnings = scored(ROW, [box | {"z": 0} for box in ROW], measure="iou3d").warnings
    assert sum("half a height low" in text for text in warnings) == 1


def test_a_real_kitti_mistake_is_mended_by_its_declaration(shared, tmp_path):
    def scored_with(folder, *lines):
        paths = (shared / "kitti_object" / name for name in ("label_2", folder))
        text = "[labels]\npath = '{}'\n[runs.model]\npath = '{}'\n".format(*paths) + "\n".join(lines)
        (tmp_path / "bevlens.toml").write_text(text)
        return evaluate(tmp_path).run

    (finding,) = scored_with("pred_wrong_size_order").findings
    assert finding.conventions == {"size_order": "whl"}
    mended = scored_with("pred_wrong_size_order", *toml_lines(finding)).tasks["boxes"].predictions
    right = scored_with("pred_pointpillars").tasks["boxes"].predictions
    right = right[np.isin(right.frames.ids[right.frame], mended.frames.ids)]
    np.testing.assert_allclose(np.c_[mended.center, mended.size], np.c_[right.center, right.size], atol=1e-9)
