"""Argoverse 2 detection: AP by centre distance, three errors, and the composite detection score."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints, defined_mean
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.regions import RegionRaster
from bevlens.metrics.protocols.caps import cap_warning, capped
from bevlens.metrics.protocols.protocol import Official, Protocol, require_heights, unlabelled_note
from bevlens.metrics.readers.boxes.av2 import Log
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.curves import interpolated, pr_curve
from bevlens.metrics.scoring.objects.boxes import BOXES, distance
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Outcome, Roles

CLASSES = (
    *("ARTICULATED_BUS", "BICYCLE", "BICYCLIST", "BOLLARD", "BOX_TRUCK", "BUS", "CONSTRUCTION_BARREL"),
    *("CONSTRUCTION_CONE", "DOG", "LARGE_VEHICLE", "MESSAGE_BOARD_TRAILER", "MOBILE_PEDESTRIAN_CROSSING_SIGN"),
    *("MOTORCYCLE", "MOTORCYCLIST", "PEDESTRIAN", "REGULAR_VEHICLE", "SCHOOL_BUS", "SIGN", "STOP_SIGN", "STROLLER"),
    *("TRUCK", "TRUCK_CAB", "VEHICULAR_TRAILER", "WHEELCHAIR", "WHEELED_DEVICE", "WHEELED_RIDER"),
)
RANGE_M = 150.0
MOST_PER_CLASS = 100  # in one frame
DISTANCES_M = (0.5, 1.0, 2.0, 4.0)
ERRORS_AT_M = 2.0
WORST_ERRORS = {"ATE": ERRORS_AT_M, "ASE": 1.0, "AOE": np.pi}
CELLS_PER_M, REGION_CELLS = 10, 50  # the region of interest reaches 5 m past the drivable area
OUTSIDE_REGION = "outside the map's region of interest"
NO_REGION = "without the map's region filter"


def _in_range(boxes: Boxes) -> Roles:
    return Roles.counted(len(boxes)).dropped(boxes.range_3d_m >= RANGE_M, f"{RANGE_M:g} m away or more")


def _label_roles(labels: Boxes) -> Roles:
    roles = _in_range(labels).dropped(labels.numbers("lidar_points", np.inf) <= 0, "no lidar points")
    return roles.dropped(_outside_region(labels, labels, roles.plays), OUTSIDE_REGION)


def _prediction_roles(predictions: Boxes, labels: Boxes) -> Roles:
    # The cap comes first, so boxes outside the region use up places.
    roles = capped(predictions, _in_range(predictions), MOST_PER_CLASS)
    return roles.dropped(_outside_region(predictions, labels, roles.plays), OUTSIDE_REGION)


@memoized()
def _places_on_map(labels: Boxes) -> tuple[Floats, Bools]:
    """Each frame's pose in its city, and whether it has both a pose and a map."""
    frames, logs = labels.frames, labels.context.get("logs", {})
    poses, members = np.full((len(frames), 4, 4), np.nan), Groups(frames.scene_index, len(frames.scenes))
    for scene, name in enumerate(frames.scenes):
        if name in logs and logs[name].drivable_areas:
            poses[members[scene]] = logs[name].city_from_ego(frames.ids[members[scene]])
    return poses, np.asarray(np.isfinite(poses).all(axis=(1, 2)))


def _outside_region(boxes: Boxes, labels: Boxes, among: Bools) -> Bools:
    (poses, is_mapped), frames, outside = _places_on_map(labels), labels.frames, np.zeros(len(boxes), bool)
    if not is_mapped.any():
        return outside
    boxes, tested = boxes.in_space("ego"), np.flatnonzero(among & is_mapped[boxes.frame])
    rotation, by_log = boxes.rotation, Groups(frames.scene_index[boxes.frame[tested]], len(frames.scenes))

    def inside(scene: int) -> Bools:
        log: Log = labels.context["logs"][frames.scenes[scene]]
        region, rows = RegionRaster.around(log.drivable_areas, CELLS_PER_M, REGION_CELLS), tested[by_log[scene]]
        return region.touches(boxes.center[rows], boxes.size[rows], rotation[rows], boxes.frame[rows], poses)

    scenes = np.flatnonzero(np.diff(by_log.starts)).tolist()
    for scene, found in zip(scenes, thread_map(inside, scenes), strict=True):
        outside[tested[by_log[scene]]] = ~found
    return outside


def _by_log_and_time(predictions: Boxes) -> Ints:
    frames = predictions.frames
    keys = list(zip(frames.scene, map(len, frames.ids), frames.ids, strict=True))
    rank = np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).astype(np.int32)
    return np.argsort(rank[predictions.frame], kind="stable")


def _score(task: ObjectTask[Boxes], subset: Subset) -> Official:
    require_heights(task, "Argoverse 2")
    # Who claims whom does not depend on the threshold, so the widest matching holds all the others.
    matches = task.match(task.settings({"distance": max(DISTANCES_M)}), subset)
    hit, outcome = matches.pairs.prediction[matches.hits], matches.outcome
    starts, errors = np.searchsorted(hit, task.class_starts), _errors(task, matches)

    def metrics(cls: int) -> dict[str, float]:
        part, hits = matches.of_class(cls), slice(starts[cls], starts[cls + 1])
        own = {name: values[hits] for name, values in errors.items()}
        return _class_metrics(outcome[part], hit[hits] - part.start, own, int(matches.label_counts[cls]))

    rows = list(thread_map(metrics, range(len(CLASSES))))
    classes = pd.DataFrame(rows, pd.Index(CLASSES, name="class"))[matches.chosen_classes]
    means = {name: defined_mean(classes[name]) for name in ("AP", "CDS", *WORST_ERRORS)}
    summary = {name if name == "CDS" else f"m{name}": mean for name, mean in means.items()}
    unmapped = np.count_nonzero(~_places_on_map(task.labels)[1] & subset.keeps_frames(task.frames))
    note = (
        f"The region-of-interest filter is not applied to {unmapped:,} frames, which have no map or no pose. That is "
        "av2's eval_only_roi_instances=False. Keep `map` and the poses beside each log's annotations."
    )
    notes = (*([note] if unmapped else []), *unlabelled_note(classes, "mAP"))
    warnings = cap_warning(matches.prediction_roles, MOST_PER_CLASS, "Argoverse 2")
    return Official(summary, classes, notes, warnings, NO_REGION if unmapped else "")


def _errors(task: ObjectTask[Boxes], matches: Matches) -> dict[str, Floats]:
    pairs, hits = matches.pairs, matches.hits
    predicted = task.predictions.size.take(pairs.prediction[hits], axis=0)
    labelled = task.labels.size.take(pairs.label[hits], axis=0)
    return {
        "ATE": pairs["distance"][hits],
        # The box of the larger sides, not the union.
        "ASE": 1 - np.minimum(predicted, labelled).prod(axis=1) / np.maximum(predicted, labelled).prod(axis=1),
        "AOE": np.radians(pairs.measured("heading", hits)),
    }


def _class_metrics(outcome: Ints, hits: Ints, errors: dict[str, Floats], labels: int) -> dict[str, float]:
    aps, outcome = {}, outcome.copy()
    for metres in DISTANCES_M:
        outcome[hits] = np.where(errors["ATE"] < metres, Outcome.TP, Outcome.FP)
        curve = pr_curve(outcome, np.zeros(len(outcome)), labels, every_prediction=True)
        aps[f"AP@{metres:g}"] = float(interpolated(curve, curve.envelope).mean())
    ap, close = defined_mean(list(aps.values())), errors["ATE"] < ERRORS_AT_M
    means = {name: float(values[close].mean()) for name, values in errors.items()} if close.any() else WORST_ERRORS
    quality = defined_mean([1 - means[name] / worst for name, worst in WORST_ERRORS.items()])
    return {"AP": ap, "CDS": ap * quality, **aps, **means, "labels": labels, "predictions": len(curve.tp)}


PROTOCOLS = (
    Protocol(
        name="av2",
        title="Argoverse 2",
        task="boxes",
        headline="mAP",
        rules=Rules(
            classes=CLASSES,
            claim=Claim.NEAREST_FIRST,
            measure="distance",
            threshold=ERRORS_AT_M,
            measures={"distance": replace(BOXES.measures["distance"], compute=partial(distance, axes=3), strict=True)},
            tie_order=_by_log_and_time,
            label_roles=_label_roles,
            prediction_roles=_prediction_roles,
        ),
        score=_score,
        also_ranks_by=("CDS",),
        lower_is_better=tuple(f"m{name}" for name in WORST_ERRORS),
        explanations={
            "mAP": "Mean over 26 classes and 3D centre distances of 0.5, 1, 2 and 4 m of the precision "
            "at 101 recall levels.",
            "CDS": "The composite detection score: each class's AP, scaled down by the three errors of its matches.",
            "mATE": "Mean 3D distance between matched centres, in metres.",
            "mASE": "Mean size error of the matches, from 0 to 1.",
            "mAOE": "Mean heading error of the matches, in radians.",
        },
    ),
)
