import pickle
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scenes import car, counts, labelled, predicted

from bevlens.demo_data import SETS
from bevlens.metrics import Evaluator, InputError, Subset, evaluate, load
from bevlens.metrics.project.one_side import project_to_view
from bevlens.metrics.settings import saved_subset

GEOMETRY = ["x", "y", "z", "length", "width", "height", "yaw"]
BOX = [10.0, 0, 1, 4, 2, 2, 0]


def random_table(seed, frames=12, scored=False):
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(0).uniform(-40, 40, (frames * 6, 2)) + random.normal(0, 0.4, (frames * 6, 2))
    table = labelled(
        *(car(frame=row // 6, x=x, y=y, cls=("bus", "car")[row % 2]) for row, (x, y) in enumerate(centres))
    )
    return (
        table.assign(score=random.random(len(table)).round(1))
        if scored
        else table.assign(points=random.integers(9, size=len(table)))
    )


def arrays(table):
    others = {
        ours: table[name].to_numpy() for ours, name in {"scores": "score", "points": "points"}.items() if name in table
    }
    return {"boxes": table[GEOMETRY].to_numpy(), "labels": (table["class"] == "car").to_numpy(int), **others}


def fed(frames, labels, predictions, **settings):
    evaluator = Evaluator("boxes", ["bus", "car"], **settings)
    for frame in frames:
        evaluator.update(*([arrays(table[table["frame"] == frame])] for table in (labels, predictions)), [frame])
    return evaluator


def one(labels, predictions, task="boxes", **settings):
    evaluator = Evaluator(task, **settings)
    evaluator.update([labels], [predictions])
    return evaluator.compute()


@pytest.mark.parametrize(
    "settings",
    [
        {"iou": 0.6, "score": 0.3},
        {"protocol": "nuscenes"},
        {"rules": {"boxes": {"range_m": 30, "ignore": [{"points": {"below": 3}}]}}},
        {"conventions": {"boxes": {"size_order": "wlh"}}},
        {"subset": Subset(classes="car"), "thresholds": {"boxes": {"classes": {"car": {"iou": 0.3}}}}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_arrays_give_the_metrics_of_tables(settings):
    labels, predictions = random_table(1), random_table(2, scored=True)
    ours, theirs = fed(range(12), labels, predictions, **settings).compute(), evaluate(labels, predictions, **settings)
    assert 0 < ours["boxes"].summary["tp"] < len(labels) or "conventions" in settings
    assert ours.flat() == theirs.flat()


def test_ranks_merge_and_a_repeated_frame_counts_once():
    labels, predictions = random_table(1), random_table(2, scored=True)
    ranks = [fed([*range(rank, 12, 5), 0], labels, predictions) for rank in range(5)]
    merged = ranks[3].merge(*(pickle.loads(pickle.dumps(rank)) for rank in ranks)).compute()
    assert (merged.flat(), merged.warnings) == (evaluate(labels, predictions).flat(), [])


def test_frames_without_ids_are_never_taken_for_repeats():
    ranks = [pickle.loads(pickle.dumps(Evaluator("boxes"))) for _ in range(2)]
    for rank in ranks:
        rank.update([{"boxes": [BOX], "labels": ["car"]}] * 2, [{"boxes": []}] * 2)
    assert counts(ranks[0].merge(ranks[1]).compute()["boxes"]) == (0, 0, 4)


def test_an_id_that_is_used_again_is_not_dropped_in_silence():
    evaluator, label = Evaluator("boxes"), {"boxes": [BOX], "labels": ["car"]}
    evaluator.update([label], [{"boxes": []}], ["a"])
    with pytest.raises(InputError, match="frame a: came before with other labels"):
        evaluator.update([label, {"boxes": []}], [{"boxes": []}] * 2, ["b", "a"])
    with pytest.raises(InputError, match="frame a: came before with other labels"):
        evaluator.update([label | {"labels": ["bus"]}], [{"boxes": []}], ["a"])
    evaluator.update([label], [label | {"scores": [1]}], ["a"])
    assert (len(evaluator), "reset()" in evaluator.compute().warnings[0]) == (1, True)
    with pytest.raises(InputError, match="cannot be merged"):
        evaluator.merge(Evaluator("boxes", iou=0.7))


class OnDevice:
    """Like a torch tensor on a GPU that needs a gradient: numpy cannot read it as it is."""

    dtype = "float32"

    def __init__(self, values, steps=("detach", "cpu")):
        self.values, self.steps = np.array(values), steps

    def __array__(self, *arguments, **named):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def detach(self):
        return OnDevice(self.values, [step for step in self.steps if step != "detach"])

    def cpu(self):
        return OnDevice(self.values, [step for step in self.steps if step != "cpu"])

    def numpy(self):
        assert not self.steps
        return self.values


def test_tensors_are_copied_from_their_device():
    boxes, evaluator = OnDevice([BOX]), Evaluator("boxes", {3: "car"})
    frame = {"boxes": boxes, "labels": OnDevice([3])}
    evaluator.update([frame], [{"boxes": [BOX], "labels": [3], "scores": OnDevice([0.5])}], [OnDevice(7)])
    boxes.values[:] = 0
    assert evaluator.compute().flat()["boxes/car/AP"] == 1


def test_lines_and_their_conditions():
    line = np.array([[0, 0], [5, 0], [9, 0]])
    evaluator = Evaluator("polylines", chamfer=0.5)
    predictions = [
        {"lines": (np.add(line, [0, shift]))[None], "labels": ["lane"], "scores": [1]} for shift in (0.4, 0.6)
    ]
    evaluator.update(
        [{"lines": [line[::2]], "labels": ["lane"], "weather": each} for each in ("dry", "rain")], predictions
    )
    assert counts(evaluator.compute()["polylines"]) == (1, 1, 1)
    assert list(evaluator.study().frames.extra["weather"]) == ["dry", "rain"]


def test_image_boxes_equal_the_coco_files(shared):
    paths = [shared / "coco_val2014_100" / name for name in ("gt.json", "results_bbox.json")]
    files = evaluate(*paths)["images"]
    task, evaluator = files.result.task, Evaluator("images", files.result.task.classes, protocol="coco")
    for frame, name in enumerate(task.frames.ids):
        labels, found = (
            side[side.by_frame[frame][np.argsort(side.row[side.by_frame[frame]])]]
            for side in (task.labels, task.predictions)
        )
        target = {
            "boxes": labels.corners,
            "labels": labels.cls,
            "iscrowd": labels.flagged("crowd"),
            "area": labels.extra["mask_area"],
        }
        evaluator.update(
            [target | {"image_id": [1]}], [{"boxes": found.corners, "labels": found.cls, "scores": found.score}], [name]
        )
    assert evaluator.compute()["images"].official.summary == pytest.approx(files.official.summary, abs=1e-6)


def test_a_pipeline_of_transformers_and_a_crowd():
    found = [{"score": 0.9, "label": "car", "box": {"xmin": x, "ymin": 0, "xmax": x + 10, "ymax": 10}} for x in (0, 20)]
    labels = {"boxes": [[0, 0, 10, 10], [20, 0, 30, 10]], "labels": ["car", "car"], "iscrowd": [0, 1]}
    assert counts(one(labels, found, "images")["images"]) == (1, 0, 0)


@pytest.mark.parametrize("box", [[0, 0, 10, 10], BOX], ids=["image", "3d"])
def test_tracks(box):
    evaluator = Evaluator("tracks")
    frames = [{"boxes": [box], "labels": ["car"], "scores": [1], "tracks": [track]} for track in (1, 1, 1, 2)]
    evaluator.update([frames[0]] * 4, frames)
    summary = evaluator.compute()["tracks"].summary
    assert (summary["IDSW"], summary["MOTA"]) == (1, 0.75)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ({"boxes": [BOX[:6]], "labels": [0], "scores": [1]}, r"predictions, frame 0.*boxes.*\(1, 6\)"),
        ({"boxes": [BOX], "labels": [0]}, "scores: this key is missing"),
        ({"boxes": [BOX], "labels": [0], "scores": [1, 2]}, "scores: has the shape"),
        ({"boxes": [BOX], "labels": [1], "scores": [1]}, "found the class 1"),
        ({"boxes": [BOX], "labels": [0], "scores": [np.nan]}, "frame 0, row 1, field score"),
        (np.array([BOX]), "each frame is a dict"),
        ({"boxes": [BOX] * 2, "outline": [[1], [1, 2]]}, "predictions, frame 0.*outline.*differ in length"),
        ({"boxes": [BOX], "labels": [b"car"], "scores": [1]}, "found the class b'car'"),
        ([{"box": BOX, "label": 0, "score": 1}], "box: must be a dict of xmin"),
    ],
)
def test_bad_arrays_are_named(predictions, message):
    with pytest.raises(InputError, match=message):
        one({"boxes": [BOX], "labels": [0]}, predictions, classes=["car"])


def test_labels_in_a_pipelines_form_need_no_score():
    objects = [{"box": {"xmin": 0, "ymin": 0, "xmax": 5, "ymax": 5}, "label": "car"}]
    evaluator = Evaluator("images")
    with pytest.raises(InputError, match="scores: this key is missing"):
        evaluator.update([objects], [objects])
    evaluator.update([objects], [[objects[0] | {"score": 0.9}]])
    assert evaluator.study().run().tasks["images"].score().classes()["tp"].tolist() == [1]


def test_a_ragged_grid_is_named():
    with pytest.raises(InputError, match=r"labels.*differ in length"):
        Evaluator("masks").update([[[0, 1], [0]]], [[[0, 1], [0, 1]]])


def test_flat_names_suit_loggers():
    flat = evaluate(labelled(car(), car(cls="a(b)", x=30)), predicted(car()), protocol="nuscenes").flat()
    assert all(
        re.fullmatch(r"[\w./ -]+", key) and type(value) is float and value == value for key, value in flat.items()
    )
    assert (flat["boxes/mAP"], flat["boxes/official/car/AP_at_0.5"]) == pytest.approx((1, 1))


def test_an_evaluation_is_pickled_and_shown():
    evaluation = evaluate(labelled(car(cls="<b>")), predicted(car(cls="<b>")), protocol="none")
    again = pickle.loads(pickle.dumps(evaluation))
    assert (again.to_dict(), repr(again)) == (evaluation.to_dict(), repr(evaluation))
    assert "boxes: mAP 1.000" in repr(evaluation)
    assert "&lt;b&gt;" in evaluation._repr_html_()
    assert "<b>" not in evaluation._repr_html_()


def test_runs_of_dataframes_have_names():
    labels, good, bad = labelled(car()), predicted(car()), predicted(car(x=30))
    for study in (load(labels, {"good": good, "bad": bad}), load(labels, good=good, bad=bad)):
        again = pickle.loads(pickle.dumps(study))
        assert [evaluate(again, run=name)["boxes"].summary["tp"] for name in ("good", "bad")] == [1, 0]


@pytest.mark.parametrize(("folder", "side"), [("labels", "label"), ("candidate", "prediction")])
def test_one_side_loads_alone_for_viewing(folder, side):
    path = SETS / "driving" / folder / "boxes.parquet"
    study = load(project_to_view(path))
    tables = study.run().tasks["boxes"].tables
    assert (study.alone, len(tables.of(side)), len(tables.opposite(side))) == (side, len(pd.read_parquet(path)), 0)
    assert study.run().warnings == []


@pytest.mark.parametrize(
    ("folder", "alone"), [("nuscenes_sensors", None), ("bev_layers", None), ("bev_layers/labels", "label")]
)
def test_one_folder_opens_with_all_the_sides_that_it_holds(shared, folder, alone):
    assert load(project_to_view(shared / folder)).alone == alone


def test_a_submission_without_poses_is_centred_on_its_boxes(shared):
    study = load(project_to_view(shared / "nuscenes_mini" / "results_fastbev.json"))
    assert np.median(study.run().tasks["boxes"].range_m.predictions) < 50


def test_the_subset_goes_with_the_study_to_the_dashboard():
    evaluator = fed(range(12), random_table(1), random_table(2, scored=True), subset=Subset(classes="car"))
    assert saved_subset(evaluator.study()) == Subset(classes="car")


def test_torchvisions_keypoints_are_passed_over_and_its_other_box_formats_refused():
    labels = {"boxes": OnDevice([[0, 0, 10, 10]]), "labels": [1]}
    found = labels | {"scores": [0.9], "keypoints": np.ones((1, 17, 3)), "keypoints_scores": np.ones((1, 17))}
    labels["boxes"].format = SimpleNamespace(name="XYXY")
    assert counts(one(labels, found, "images")["images"]) == (1, 0, 0)
    labels["boxes"].format.name = "XYWH"
    with pytest.raises(InputError, match="boxes: are in the format XYWH"):
        one(labels, found, "images")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"iou": 5}, "at `iou`"),
        ({"ioU": 0.5}, "unknown field `ioU`"),
        ({"rules": {"range": 5}}, "unknown field `range`"),
        ({"rules": 30}, "where a dict belongs"),
        ({"protocol": "nuscene"}, "no protocol 'nuscene'"),
        ({"protocol": ["nuscenes"]}, "one name"),
        ({"subset": {"classes": ["car"]}}, "where a Subset belongs"),
        ({"classes": {"car": 0}}, "from number to name"),
        ({"classes": {"car", "bus"}}, "in the order of their numbers"),
    ],
)
def test_a_slip_shows_before_any_frame_is_fed(settings, message):
    with pytest.raises(InputError, match=message):
        Evaluator("boxes", **settings)


def test_rules_take_arrays_paths_and_the_usual_names_of_columns(tmp_path):
    zone = tmp_path / "zone.geojson"
    zone.write_text('{"type": "Polygon", "coordinates": [[[15, -5], [25, -5], [25, 5], [15, 5], [15, -5]]]}')
    rules = {"zones": zone, "region": {"x": np.array([0, 35])}, "ignore": [{"lidar_points": {"below": np.int64(5)}}]}
    first, second = (Evaluator("boxes", 1, rules=rules) for _ in range(2))
    labels = {"boxes": [[x, *BOX[1:]] for x in (10, 20, 30, 40)], "labels": [0] * 4, "num_lidar_pts": [9, 9, 1, 9]}
    second.update([labels], [{"boxes": []}], [b"a"])
    part = first.merge([first, second]).compute()["boxes"]
    assert (part.summary["fn"], list(part.rows.labels.left_out.values())) == (1, [1, 1, 1])


def tracks_against(predicted, labelled=None, **settings):
    """One box through 12 frames that have names, not numbers."""
    evaluator, track = Evaluator("tracks", **settings), {"boxes": [[20, 20, 30, 40]], "tracks": [1]}
    frames = [f"{step}.jpg" for step in range(12)]
    evaluator.update([track | (labelled or {})] * 12, [track | predicted] * 12, frames)
    return evaluator.compute()


@pytest.mark.parametrize(("box_format", "box"), [("xywh", [20, 20, 10, 20]), ("cxcywh", [25, 30, 10, 20])])
def test_tracks_take_another_box_format(box_format, box):
    assert tracks_against({"boxes": [box]}, conventions={"box_format": box_format})["tracks"].summary["HOTA"] == 1


def test_poor_tracks_are_checked_as_corners_and_without_counting_named_frames():
    (warning,) = tracks_against({"boxes": [[20, 20, 30, 40]]}, {"boxes": [[20, 20, 50, 60]]}).warnings
    assert 'box_format = "xywh"' in warning


def test_the_classes_and_the_ignore_column_of_tracks():
    assert tracks_against({}, {"labels": ["car"]})["tracks"].summary["HOTA"] == 1
    assert "No predicted class (1)" in tracks_against({"labels": [1]}, {"labels": ["car"]}).warnings[0]
    assert counts(tracks_against({}, {"ignore": [True]})["tracks"]) == (0, 0, 0)
    with pytest.raises(InputError, match="'tracks' and 'ids' both mean track"):
        tracks_against({"ids": [2]})


def tracked(steps, name):
    """One car, whose predicted id changes once."""
    evaluator = Evaluator("tracks")
    for step in steps:
        sides = ([{"boxes": [[0, 0, 9, 9]], "tracks": [track]}] for track in (1, step // 6))
        evaluator.update(*sides, name and [name(step)])
    return evaluator


@pytest.mark.parametrize("name", [int, "frame_{}.jpg".format])
def test_tracks_from_interleaved_ranks_are_put_in_order(name):
    merged = tracked(range(0, 12, 2), name).merge(tracked(range(1, 12, 2), name))
    assert merged.compute()["tracks"].summary["IDSW"] == 1


@pytest.mark.parametrize("name", [None, "qwertyuiopas".__getitem__])
def test_tracks_from_several_ranks_without_an_order_are_refused(name):
    assert Evaluator("tracks").merge(tracked(range(12), name)).compute()["tracks"].summary["IDSW"] == 1
    with pytest.raises(InputError, match="tracks need their order"):
        tracked(range(0, 12, 2), name).merge(tracked(range(1, 12, 2), name)).compute()


@pytest.mark.parametrize("columns", [{"frame": [f"f{step}" for step in range(12)]}, {"time": range(12)}])
def test_tracks_in_a_table_do_not_depend_on_the_order_of_its_rows(columns):
    labels = labelled(*(car(frame=name) for name in "qwertyuiopas")).assign(track=1, **columns)
    predictions = labels.assign(score=1.0, track=np.arange(12) // 6)
    assert evaluate(labels.sample(frac=1, random_state=0), predictions)["tracks"].summary["IDSW"] == 1
