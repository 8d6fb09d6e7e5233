import numpy as np
import pytest
from scenes import car, counts, scored

from bevlens.metrics import InputError, Subset, evaluate, load


def row(kind="Car", x=0.0, *, occluded=0, left=100, tall=50, alpha=0.0, turn=0.0, score=None):
    """A box 1.5 m high, 2 m wide and 4 m long, standing 20 m ahead and 1.6 m below the camera."""
    text = f"{kind} 0.00 {occluded} {alpha} {left} 100 {left + 80} {100 + tall} 1.5 2.0 4.0 {x} 1.6 20.0 {turn}"
    return text if score is None else f"{text} {score}"


@pytest.fixture
def tree(tmp_path):
    def write(labels, predictions, name="000001"):
        for folder, rows in (("label_2", labels), ("results", predictions)):
            (tmp_path / folder).mkdir(exist_ok=True)
            content = rows if isinstance(rows, bytes) else "".join(f"{each}\n" for each in rows).encode()
            (tmp_path / folder / f"{name}.txt").write_bytes(content)
        return tmp_path / "label_2", tmp_path / "results"

    return write


def test_camera_coordinates_become_x_forward_and_z_at_the_middle(tree):
    labels = load(*tree([row(x=3.0, turn=0.25)], [])).labels["boxes"]
    assert labels.center[0] == pytest.approx([20, -3, -0.85])
    assert labels.size[0].tolist() == [4, 2, 1.5]
    assert labels.yaw[0] == pytest.approx(-0.25 - np.pi / 2)
    assert [labels.extra[name][0] for name in ("type", "left", "bottom")] == ["Car", 100, 150]


def test_one_tree_may_hold_both_sides(tree, tmp_path):
    tree([row()], [row(score=0.9)])
    assert counts(evaluate(tmp_path, tmp_path)["boxes"]) == (1, 0, 0)


def test_vans_hidden_cars_and_small_predictions_count_for_nothing(tree):
    labels = [row(), row("Van", 10), row(x=20, occluded=3), row(x=30, tall=25)]
    predictions = [row(score=0.5), row(x=10, score=0.9), row(x=40, tall=24, score=0.9), row("Van", 50, score=0.9)]
    assert counts(evaluate(*tree(labels, predictions))["boxes"]) == (1, 0, 0)


def test_cars_need_more_overlap_than_pedestrians(tree):
    # A shift of 1 m along the length of 4 m leaves an IoU of 0.6.
    paths = tree([row(), row("Pedestrian", 10)], [row(x=1, score=0.9), row("Pedestrian", 11, score=0.9)])
    assert evaluate(*paths)["boxes"].classes["tp"].to_dict() == {"Car": 0, "Pedestrian": 1, "Cyclist": 0}


def test_a_perfect_detector_of_few_labels_loses_r40_and_is_told_why(tree):
    paths = tree(
        [row(x=10 * n, left=100 * n) for n in range(3)], [row(x=10 * n, left=100 * n, score=1) for n in range(3)]
    )
    part = evaluate(*paths)["boxes"]
    assert part.summary["mAP"] == 1
    assert part.official.classes.loc["Car", "AP"] == pytest.approx(2 / 40)
    assert "Car moderate: 3" in " ".join(part.official.notes)


def test_dont_care_forgives_a_false_positive_in_the_image_only(tree):
    region = "DontCare -1 -1 -10 490 90 600 160 -1 -1 -1 -1000 -1000 -1000 -10"
    paths = tree([row(), region], [row(score=0.5), row(x=15, left=500, score=0.9)])
    metrics = evaluate(*paths)["boxes"].official.classes.loc["Car"]
    assert (metrics["2D R11 easy"], metrics["3D R11 easy"]) == pytest.approx((1 / 11, 0.5 / 11))


def test_a_small_prediction_of_any_class_uses_a_label_up(tree):
    paths = tree([row()], [row(score=0.5), row("Tram", tall=30, score=0.9)])
    metrics = evaluate(*paths)["boxes"].official.classes.loc["Car"]
    assert (metrics["3D R11 easy"], metrics["3D R11 moderate"]) == pytest.approx((0, 1 / 11))


def test_aos_is_undefined_without_viewing_angles(tree):
    assert np.isnan(evaluate(*tree([row()], [row(alpha=-10, score=0.5)]))["boxes"].official.summary["AOS"])


def test_a_subset_narrows_the_official_metrics(tree):
    paths = tree([row(), row(x=40)], [row(score=0.5), row(x=-40, score=0.9)])
    official = evaluate(*paths, subset=Subset(range_m=(0, 30), classes=("car",)))["boxes"].official
    assert official.summary["mAP_R11"] == pytest.approx(1 / 11)
    assert official.classes["labels"].to_dict() == {"Car": 1}


def test_plain_labels_fed_back_lose_nothing_to_kittis_rules():
    boxes = [car(), car(x=20.0)]
    part = scored(boxes, [box | {"score": 1.0} for box in boxes])["boxes"]
    assert (part.summary["mAP"], part.summary["position_error_m"], part.official) == (1, 0, None)


def test_boxes_without_image_boxes_are_not_ignored_as_small(tree):
    evaluation = evaluate(*tree([row(tall=0)], [row(tall=0, score=1)]))
    assert counts(evaluation["boxes"]) == (1, 0, 0)
    assert np.isnan(evaluation["boxes"].official.summary["mAP_2D"])
    assert "no image boxes" in " ".join(evaluation.warnings)


def test_only_frames_with_a_result_file_are_scored_and_an_empty_one_is_a_miss(tree, tmp_path):
    paths = tree([row()], [])
    (paths[0] / "000002.txt").write_text(row())
    evaluation = evaluate(*paths)
    assert counts(evaluation["boxes"]) == (0, 0, 1)
    assert "1 of 2 frames" in evaluation.warnings[0]


def test_files_saved_on_windows_read_the_same(tree):
    untidy = f"\ufeff\r\n {row('car', score=0.9)} \r\n\r\n".replace(" 1.5 ", "\t1.5  ").encode()
    assert counts(evaluate(*tree([row()], untidy))["boxes"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(), r"000001.txt, row 3: found 15 fields.*Is the score missing"),
        (row(score="0,9"), r"000001.txt, row 3, field score: found '0,9'"),
        (row(x="nan", score=1), r"000001.txt, frame 000001, row 3, field x: "),
        (row(alpha="nan", score=1), r"row 3, field alpha: "),
        (row(score=1).replace(" 2.0 ", " -2.0 "), r"row 3, field width: found -2.0"),
    ],
)
def test_a_bad_row_is_named(tree, bad, message):
    with pytest.raises(InputError, match=message):
        load(*tree([row()], [row(score=0.5), "", bad]))


def test_a_sequence_is_a_scene_as_long_as_the_seqmap_says(tree, tmp_path):
    (tmp_path / "evaluate_tracking.seqmap.training").write_text("0003 empty 000000 000005\n")
    paths = tree([f"0 7 {row()}", f"2 7 {row()}"], [f"0 1 {row(score=3)}", f"4 1 {row(score=3)}"], "0003")
    study = load(*paths)
    labels = study.labels["boxes"]
    assert (labels.origin.format, labels.frames.scenes, len(labels.frames)) == ("KITTI tracking", ("0003",), 5)
    assert labels.extra["track"].tolist() == [7, 7]
    assert counts(evaluate(study)["boxes"]) == (1, 1, 1)


def test_an_absurd_frame_number_is_refused(tree):
    with pytest.raises(InputError, match="frames; the limit"):
        load(*tree([f"999999999999 7 {row()}"], []))


def test_the_public_tracking_tree_opens_whole(shared):
    task = load(shared / "kitti_tracking", shared / "kitti_tracking").run().tasks["boxes"]
    assert np.bincount(task.frames.scene_index)[:3].tolist() == [154, 233, 314]
    assert len(task.frames.scenes) == 8
    assert task.warnings == []
