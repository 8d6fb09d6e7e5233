"""nuScenes tracking: AMOTA, AMOTP and the metrics at each class's best MOTA, as in tracking_nips_2019."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints, defined_mean, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import encode
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.nuscenes import TRACKED_CLASSES, crowding, label_roles, prediction_roles
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.protocols.tracks.nuscenes_matching import REACH_M, Fate, Matching, Points, Timeline, TrackPairs
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.roles import Roles
from bevlens.metrics.scoring.task import Sides
from bevlens.metrics.scoring.tracks.measured import TrackRules
from bevlens.metrics.scoring.tracks.task import TrackTask

RECALLS = np.linspace(0.1, 1, 40).round(12)[::-1]  # the highest first, which wins a tie
FRAME_S = 0.5
# For a class that reaches no recall level. Those left out here follow from its labels.
WORST = {
    **{"AMOTA": 0.0, "AMOTP": REACH_M, "MOTAR": 0.0, "MOTA": 0.0, "MOTP": REACH_M, "recall": 0.0, "MT": 0, "ML": 0},
    **{"FAF": 500.0, "TP": 0, "FP": np.nan, "FN": 0, "IDS": np.nan, "FRAG": np.nan, "TID": 20.0, "LGD": 20.0},
}
SUMMED = ("MT", "ML", "TP", "FP", "FN", "IDS", "FRAG")


def _tables(predictions: Boxes, labels: Boxes) -> tuple[Boxes, Boxes, int]:
    if not isinstance(labels, Boxes):
        raise InputError("the protocol nuscenes_tracking needs 3D boxes with track ids.", labels.origin.path)
    # A submission to both benchmarks may give a box another score or class for this one.
    if "tracking_score" in predictions.extra:
        predictions = replace(predictions, score=predictions.numbers("tracking_score", 1))
    if "tracking_name" in predictions.extra:
        cls, classes = encode(predictions.extra["tracking_name"])
        predictions = replace(predictions, cls=cls, classes=classes)
    predictions = predictions.with_classes(labels.with_classes(TRACKED_CLASSES).classes)
    return predictions, labels.with_classes(predictions.classes), len(TRACKED_CLASSES)


def _roles(predictions: Boxes, labels: Boxes) -> Sides[Roles]:
    return Sides(prediction_roles(predictions, labels), label_roles(labels))


def _score(task: TrackTask, subset: Subset) -> Official:
    progress.report("Matching tracks")
    counted, classes = task.counted({}, replace(subset, classes=())), len(TRACKED_CLASSES)
    timeline = Timeline.of(task.frames, task.time_ranks, subset.keeps_frames(task.frames))
    predictions, labels = (Points.of(side[kept], timeline) for side, kept in zip(task.tables, counted, strict=True))
    pairs = TrackPairs(predictions, labels, timeline, classes)
    uncut = pairs.matched(np.full((1, classes), -np.inf))
    thresholds = np.column_stack([_thresholds(pairs, uncut, labels.cls == cls) for cls in range(classes)])
    matching = pairs.matched(thresholds)
    rows = [_class_metrics(pairs, matching, cls, thresholds[:, cls]) for cls in range(classes)]
    table = pd.DataFrame(rows, pd.Index(TRACKED_CLASSES, name="class"))[subset.keeps_classes(TRACKED_CLASSES)]
    summary = {name: int(table[name].sum()) if name in SUMMED else defined_mean(table[name]) for name in WORST}
    for name in SUMMED:  # whole numbers, though some may be undefined
        table[name] = pd.Series([each if np.isnan(each) else int(each) for each in table[name]], table.index, object)
    summary["GT"] = defined_mean(table["labels"][table["labels"] > 0])
    notes = ["Gaps in tracks are filled as the devkit fills them, with more weight on the farther box."]
    if absent := list(table.index[table["labels"] == 0]):
        notes.append(f"Classes without labels ({', '.join(absent)}) stay out of the means.")
    return Official(summary, table, tuple(notes), crowding(task.predictions))


def _thresholds(pairs: TrackPairs, uncut: Matching, labels: Bools) -> Floats:
    """The score at each recall level; NaN where it is not reached."""
    hits = uncut.pair[0, labels & (uncut.fate[0] == Fate.MATCHED)]
    if not len(hits):
        return np.full(len(RECALLS), np.nan)
    scores = np.sort(pairs.predictions.score[pairs.prediction[hits]])[::-1]
    thresholds: Floats = np.interp(RECALLS, np.arange(1, len(hits) + 1) / labels.sum(), scores, right=np.nan)
    return thresholds


def _class_metrics(pairs: TrackPairs, matching: Matching, cls: int, thresholds: Floats) -> dict[str, float]:
    labels, predictions = np.flatnonzero(pairs.labels.cls == cls), pairs.predictions.cls == cls
    count, is_reached = len(labels), ~np.isnan(thresholds)
    track = pd.factorize(pairs.label_track[labels])[0]
    totals = {"score": np.nan, "labels": count, "predictions": int(predictions.sum())}
    if not count:
        return dict.fromkeys(WORST, np.nan) | totals
    if not is_reached.any():
        return WORST | {"FN": count, "ML": int(track.max()) + 1} | totals

    fate, scores = matching.fate[:, labels], pairs.predictions.score[predictions]
    tp, switches = ((fate == each).sum(axis=1) for each in (Fate.MATCHED, Fate.SWITCHED))
    found = tp + switches
    fp, fn = (scores >= thresholds[:, None]).sum(axis=1) - found, count - found
    motar = np.where(tp > 0, np.maximum(0, 1 - ratio(fp, tp)), np.nan)
    motp = ratio(np.append(pairs.distance, 0)[matching.pair[:, labels]].sum(axis=1), found)
    mota = np.where(is_reached, np.maximum(0, 1 - (fn + fp + switches) / count), np.nan)
    best = np.nanargmax(mota)
    frames = np.union1d(pairs.labels.moment[labels], pairs.predictions.moment[predictions][scores >= thresholds[best]])
    metrics = {
        "AMOTA": np.nan_to_num(motar, nan=WORST["AMOTA"]).mean(),
        "AMOTP": np.nan_to_num(motp, nan=WORST["AMOTP"]).mean(),
        **{"MOTAR": motar[best], "MOTA": mota[best], "MOTP": motp[best], "recall": found[best] / count},
        **{"FAF": 100 * fp[best] / len(frames), "TP": tp[best], "FP": fp[best], "FN": fn[best], "IDS": switches[best]},
        **_track_metrics(track, fate[best] != Fate.MISSED),
    }
    return {name: float(metrics[name]) for name in WORST} | totals | {"score": float(thresholds[best])}


def _track_metrics(track: Ints, is_found: Bools) -> dict[str, float]:
    """From the labels of one class, in order of time."""
    order = Groups(track, 0).order
    track, is_found = track[order], is_found[order]
    is_first = np.diff(track, prepend=-1) != 0
    share = np.bincount(track, is_found) / np.bincount(track)
    starts = np.flatnonzero(is_first | np.diff(is_found, prepend=False))  # of the runs, matched or missed
    missed_s = FRAME_S * np.diff(starts, append=len(track)) * ~is_found[starts]
    ever = share > 0
    return {
        "MT": (share >= 0.8).sum(),
        "ML": (share < 0.2).sum(),
        "FRAG": float(is_found[starts].sum() - ever.sum()),
        "TID": defined_mean(missed_s[is_first[starts]][ever]),
        "LGD": defined_mean(np.maximum.reduceat(missed_s, np.flatnonzero(is_first[starts]))[ever]),
    }


PROTOCOLS = (
    Protocol(
        name="nuscenes_tracking",
        title="nuScenes tracking",
        task="tracks",
        headline="AMOTA",
        rules=TrackRules(_tables, _roles, measure="distance", threshold=REACH_M),
        score=_score,
        explanations={
            "AMOTA": "Mean over seven classes and 40 recall levels from 0.1 of max(0, 1 − FP / TP), at under 2 m.",
            "AMOTP": "Mean distance between matched centres over the same levels, in metres; 2 where none is reached.",
            "MOTA": "1 less the misses, false boxes and identity switches per label, at each class's best threshold.",
            "MOTP": "Mean distance between matched centres at that threshold, in metres.",
            "recall": "Share of the labels that are matched, at that threshold.",
            "IDS": "How often a labelled track's partner differs from its last one, at that threshold.",
            "FRAG": "How often a labelled track is lost and found again, at that threshold.",
            "TID": "Mean seconds until a labelled track is first matched.",
            "LGD": "Mean of each labelled track's longest time without a match, in seconds.",
        },
        lower_is_better=("AMOTP", "MOTP", "ML", "FAF", "FP", "FN", "IDS", "FRAG", "TID", "LGD"),
    ),
)
