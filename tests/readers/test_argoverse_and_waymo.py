import struct

import numpy as np
import pandas as pd
import pytest
from scenes import car, counts, labelled, predicted, scored

from bevlens.metrics import InputError, evaluate, load

TIME_NS = 315_971_916_960_141_001  # a float64 cannot hold it
CUBOID = {
    **{"log_id": "a", "timestamp_ns": TIME_NS, "category": "BUS", "tx_m": 10.0, "ty_m": 0.0, "tz_m": 1.0},
    **{"length_m": 4.0, "width_m": 2.0, "height_m": 2.0, "qw": 1.0, "qx": 0.0, "qy": 0.0, "qz": 0.0},
}


def bus(**changes):
    return car(cls="bus", **changes)


def test_argoverse_gives_no_second_choice_of_label():
    labels, predictions = [bus(), bus(x=11.5)], [bus(x=10.1, score=0.9), bus(x=10.5, score=0.8)]
    assert counts(scored(labels, predictions, protocol="av2")["boxes"]) == (1, 1, 1)
    assert counts(scored(labels, predictions, protocol="nuscenes")["boxes"]) == (2, 0, 0)


def test_argoverse_lets_a_far_prediction_use_a_label_up():
    part = scored([bus()], [bus(x=60.0, score=0.9), bus(score=0.8)], protocol="av2")["boxes"]
    assert counts(part) == (0, 2, 1)
    assert part.official.summary["mAP"] == 0


def test_argoverse_says_how_many_its_cap_dropped():
    evaluation = scored([bus()], [bus(x=50.0)] * 100 + [bus(score=0.1)] * 3, protocol="av2")
    assert counts(evaluation["boxes"]) == (0, 100, 1)
    assert "that dropped 3." in " ".join(evaluation.warnings)


@pytest.mark.parametrize(("protocol", "cls"), [("av2", "BUS"), ("waymo", "vehicle"), ("kitti", "Car")])
def test_plain_tables_score_under_each_benchmark(protocol, cls):
    boxes = [car(cls=cls.lower(), frame=f"f{n}") for n in range(41)]
    assert scored(boxes, boxes, protocol=protocol)["boxes"].official.classes.loc[cls, "AP"] == pytest.approx(1)
    assert scored(boxes, [], protocol=protocol)["boxes"].official.summary["mAP"] == 0


@pytest.mark.parametrize("protocol", ["av2", "waymo", "kitti"])
def test_benchmarks_in_3d_ask_for_heights(protocol):
    flat = (table.drop(columns=["z", "height"]) for table in (labelled(car()), predicted(car())))
    with pytest.raises(InputError, match="needs z and height"):
        evaluate(*flat, protocol=protocol)


@pytest.fixture
def feathers(tmp_path):
    def write(detections):
        (tmp_path / "a").mkdir(exist_ok=True)
        pd.DataFrame([CUBOID]).drop(columns="log_id").to_feather(tmp_path / "a" / "annotations.feather")
        detections.to_feather(tmp_path / "detections.feather")
        return tmp_path, tmp_path / "detections.feather"

    return write


@pytest.mark.parametrize(
    ("changes", "wanted"), [({}, (1, 0, 0)), ({"log_id": "b"}, (0, 1, 1)), ({"timestamp_ns": TIME_NS + 1}, (0, 1, 1))]
)
def test_an_argoverse_frame_is_a_log_and_an_exact_timestamp(feathers, changes, wanted):
    assert counts(evaluate(*feathers(pd.DataFrame([CUBOID | {"score": 0.5} | changes])))["boxes"]) == wanted


def test_argoverse_detections_may_be_empty_or_compact(feathers):
    table = pd.DataFrame([CUBOID | {"score": 0.5}]).astype({"category": "category", "tx_m": "float32"})
    assert counts(evaluate(*feathers(table))["boxes"]) == (1, 0, 0)
    assert counts(evaluate(*feathers(table[:0]))["boxes"]) == (0, 0, 1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="log_id"), "field log_id"),
        (lambda table: table.astype({"timestamp_ns": float}), "field timestamp_ns: a float cannot"),
        (lambda table: table.assign(score=[0.5, None]), "row 2, field score"),
        (lambda table: table.assign(width_m=[2, 0]), "row 2, field width_m"),
        (lambda table: table.assign(qw=[1, 0]), "row 2, field qw"),
        (lambda table: table.assign(tx_m="far"), "field tx_m"),
    ],
)
def test_bad_argoverse_columns_are_named(feathers, spoil, message):
    with pytest.raises(InputError, match=message):
        load(*feathers(spoil(pd.DataFrame([CUBOID | {"score": 0.5}] * 2))))


def test_a_feather_file_cut_short_is_refused(feathers):
    labels, path = feathers(pd.DataFrame([CUBOID | {"score": 0.5}]))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="not a complete Feather file"):
        load(labels, path)


def message(tag, content):
    return bytes([tag, len(content)]) + content


def waymo_object(x=10.0, *, yaw=0.0, points=50, score=None, no_label_zone=False):
    box = b"".join(struct.pack("<Bd", 8 * n + 1, value) for n, value in enumerate([x, 0, 1, 2, 4, 2, yaw], 1))
    label = message(0x0A, box) + bytes([0x18, 1, 0x38, points, 0x68, 3])  # the last field is unknown
    tail = (b"" if score is None else struct.pack("<Bf", 0x15, score)) + bytes([0x18, no_label_zone])
    return message(0x0A, message(0x0A, label) + tail + message(0x22, b"segment") + b"\x28\xac\x02")


@pytest.fixture
def protos(tmp_path):
    def write(labels, predictions):
        (tmp_path / "gt.bin").write_bytes(b"".join(labels))
        (tmp_path / "found.bin").write_bytes(b"".join(predictions))
        return tmp_path / "gt.bin", tmp_path / "found.bin"

    return write


def vehicles(paths):
    return evaluate(*paths)["boxes"].official.classes.loc["vehicle"]


def test_waymo_stores_the_width_before_the_length(protos):
    labels = load(*protos([waymo_object()], [])).labels["boxes"]
    assert (labels.center[0].tolist(), labels.size[0].tolist()) == ([10, 0, 1], [4, 2, 2])
    assert (labels.frames.scenes, labels.frames.ids[0], labels.classes) == (("segment",), "300", ("vehicle",))


def test_waymo_pairs_for_the_best_total_overlap(protos):
    # The better-scored prediction is nearest to the only label that the other can match.
    labels, predictions = (
        [waymo_object(), waymo_object(10.8)],
        [waymo_object(10.3, score=0.9), waymo_object(9.7, score=0.8)],
    )
    assert vehicles(protos(labels, predictions))["AP L2"] == pytest.approx(1)


def test_waymo_weights_by_heading_and_excuses_by_level_and_zone(protos):
    labels = [waymo_object(), waymo_object(20, points=5), waymo_object(40, points=0)]
    predictions = [waymo_object(yaw=0.1, score=0.5), waymo_object(60, score=0.9, no_label_zone=True)]
    metrics = vehicles(protos(labels, predictions))
    assert metrics[["AP L1", "AP L2", "APH L1"]].tolist() == pytest.approx([1, 0.5, 1 - 0.1 / np.pi])


def test_a_waymo_file_cut_short_names_the_object(protos):
    with pytest.raises(InputError, match=r"found.bin, row 2: .*cut short"):
        load(*protos([waymo_object()], [waymo_object(score=0.5), waymo_object(score=0.5)[:-4]]))


def test_a_damaged_waymo_file_is_read_or_refused(protos):
    rng, whole, refused = np.random.default_rng(0), waymo_object(score=0.5) * 3, 0
    for _ in range(40):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(len(whole) // 3, len(whole), 2)] = rng.integers(0, 256, 2)
        try:
            load(*protos([waymo_object()], [content.tobytes()]))
        except InputError:
            refused += 1
    assert 0 < refused < 40
