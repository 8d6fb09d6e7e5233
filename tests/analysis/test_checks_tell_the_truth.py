"""A check reports the correction that fits best, and names only what it tried."""

import numpy as np
import pandas as pd
import pytest
from image_files import scattered, write_coco, write_folder
from PIL import Image

from bevlens.metrics import InputError, load
from bevlens.metrics.project.file import Inputs, Project
from tests.scenes import car, labelled, predicted


def run_of(task, labels, predictions, **conventions):
    return load(Project(Inputs({"path": labels}), {"run": Inputs({"path": predictions}, {task: conventions})})).run()


def cured(task, labels, predictions, conventions):
    """The summary once the only finding, which must be these conventions, is declared."""
    (finding,) = run_of(task, labels, predictions).findings
    assert finding.conventions == conventions
    run = run_of(task, labels, predictions, **conventions)
    assert not run.findings
    return run.tasks[task].score().summary()


@pytest.mark.parametrize("kind", ["png", "ids", "probabilities"])
def test_inverted_masks_are_not_called_mirrored(tmp_path, kind):
    """With the road in the lower half, a mirror mends much of an inversion."""
    labels, predictions = np.zeros((2, 20, 20), np.uint8)
    labels[11:, 2:], predictions[10:, 2:] = 1, 1
    for side, values in {"gt": labels, "run": 1 - predictions}.items():
        (tmp_path / side).mkdir()
        if kind == "png":
            Image.fromarray(values * 255).save(tmp_path / side / "a.png")
        else:
            np.save(
                tmp_path / side / "a.npy", values * 0.8 + 0.1 if (kind, side) == ("probabilities", "run") else values
            )
    task, (one, other) = ("masks", ("0", "255")) if kind == "png" else ("occupancy", ("free", "occupied"))
    summary = cured(task, tmp_path / "gt", tmp_path / "run", {"classes": {one: other, other: one}})
    assert summary["mIoU"] == pytest.approx((0.9 + 220 / 238) / 2 if kind == "png" else 0.9)


def road(feet=1.0, first_lane=1):
    rows = [(car, frame, 300 * car + 5 * frame, car % 3 + first_lane) for car in range(1, 7) for frame in range(1, 30)]
    table = pd.DataFrame(rows, columns=["Vehicle_ID", "Frame_ID", "Local_Y", "Lane_ID"])
    return table.assign(Local_Y=table["Local_Y"] * feet)


@pytest.mark.parametrize(
    ("mistake", "conventions"),
    [
        ({"feet": 0.3048}, {"unit": "metres"}),
        ({"first_lane": 0}, {"lane_offset": 1}),
        ({"feet": 0.3048, "first_lane": 0}, {"unit": "metres", "lane_offset": 1}),
    ],
)
def test_trajectories_in_metres_or_with_lanes_from_0(mistake, conventions):
    summary = cured("tracks", road(), road(**mistake), conventions)
    assert (summary["f1"], summary["mae_m"]) == pytest.approx((1, 0))


def mot(path, corners=False, first=1, cls=lambda track: -1):
    boxes = [(first + t, track, 100 * track + 12 * t, 200) for t in range(20) for track in (1, 2, 3)]
    rows = [(t, n, x, y, 30 + x * corners, 60 + y * corners, 1, cls(n), -1) for t, n, x, y in boxes]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


@pytest.mark.parametrize(
    ("mistake", "conventions"), [({"corners": True}, {"box_format": "xyxy"}), ({"first": 0}, {"frame_offset": 1})]
)
def test_image_tracks_with_corners_or_frames_from_0(tmp_path, mistake, conventions):
    assert cured("tracks", mot(tmp_path / "gt.txt"), mot(tmp_path / "run.txt", **mistake), conventions)["HOTA"] == 1


def test_a_convention_that_cannot_apply_to_tracks_is_refused(tmp_path):
    with pytest.raises(InputError, match="unit does not apply"):
        run_of("tracks", mot(tmp_path / "gt.txt"), mot(tmp_path / "run.txt"), unit="metres")


@pytest.mark.parametrize(
    ("cls", "found"), [(lambda n: -1, 60), (lambda n: n, 60), (lambda n: n - 1, 60), (lambda n: 1, 20)]
)
def test_tracks_of_named_classes(tmp_path, cls, found):
    mot(tmp_path / "seq/gt/gt.txt", cls=lambda track: track).with_name("labels.txt").write_text("car\ntruck\nbus\n")
    run = run_of("tracks", tmp_path / "seq", mot(tmp_path / "seq.txt", cls=cls))
    assert (run.tasks["tracks"].score().summary()["tp"], run.official("tracks")) == (found, None)


def records(scale=(1, 1, 1, 1)):
    return [
        {"image_id": int(image), "bbox": (np.array(box) / scale).tolist()} for image, _, *box in scattered(images=2)
    ]


def test_image_boxes_in_shares_of_the_image(tmp_path):
    shares = records((640, 480, 640, 480))
    assert cured("images", *write_coco(tmp_path, records(), shares), {"unit": "shares"})["mAP"] == 1
    (finding,) = run_of("images", *write_coco(tmp_path, shares, records())).findings
    assert 'unit = "shares" under [labels]' in finding.message


def test_image_classes_that_name_nothing_are_refused(tmp_path):
    folders = [write_folder(tmp_path / side, {"a.txt": "car 10 10 50 50"}) for side in ("gt", "run")]
    with pytest.raises(InputError, match="names none of the classes"):
        run_of("images", *folders, classes=["bus"])


@pytest.mark.parametrize(("z", "findings"), [(-0.8, 1), (1.0, 0)])
def test_predictions_without_z(z, findings):
    boxes = [car(x=10.0 * n, z=z) for n in range(8)]
    run = run_of("boxes", labelled(*boxes), predicted(*boxes).drop(columns="z"))
    assert ["no z column" in finding.message and "-1.8 m" in finding.message for finding in run.findings] == [
        True
    ] * findings


def test_only_what_was_tried_is_named():
    boxes = [car(x=10.0 * n) for n in range(8)]

    def tried(*predictions, without=()):
        return (
            run_of("boxes", labelled(*boxes), predicted(*predictions).drop(columns=[*without])).checked["boxes"].tried
        )

    assert tried(*boxes) == ("axes", "class order", "size order", "heading", "z at the floor or the centre")
    assert tried(*boxes, without=["height"]) == ("axes", "class order", "size order", "heading")
    assert tried(car(x=3.0, y=44.0)) == ("axes",)
    assert tried() == ()
