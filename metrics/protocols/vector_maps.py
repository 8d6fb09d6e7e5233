"""Chamfer AP, as MapTR, StreamMapNet and the CVPR 2023 HD map challenge compute it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.lines import Sampling, bounds, chamfer, lengths
from bevlens.metrics.geometry.strips import strips_touch
from bevlens.metrics.protocols.protocol import Official, Protocol, unlabelled_note
from bevlens.metrics.runtime.errors import some_of
from bevlens.metrics.runtime.limits import POINTS_PER_LINE
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.pairs import REACH_M
from bevlens.metrics.scoring.objects.polylines import POLYLINES, arrays_of, chamfer_m, have_z
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Roles

CLASSES = ("divider", "ped_crossing", "boundary")
OPTIONAL_CLASS = "centerline"  # some MapTRv2 settings have it
SYNONYMS = {"crossing": "ped_crossing", "centreline": OPTIONAL_CLASS}
THRESHOLDS_M = (0.5, 1.0, 1.5)
WIDE_THRESHOLDS_M = (1.0, 1.5, 2.0)  # StreamMapNet at 100 x 50 m
WIDE_FROM_M = 40.0  # labels end 30 m from the ego, or 50 m
STRIP_HALF_WIDTH_M = 2.0
GATED_M = 100.0
CHALLENGE_STEP_M = 0.3

Task = ObjectTask[Polylines]


def _maptr_chamfer(predictions: Polylines, labels: Polylines, i: Ints, j: Ints) -> Floats:
    # Only MapTRv2 reads z, and it does not resample a prediction of exactly 100 points.
    is_v2 = have_z(predictions, labels)
    lines = arrays_of(predictions), arrays_of(labels)
    distance = chamfer(*lines, i, j, Sampling(keeps_points=is_v2), with_z=is_v2)
    # Pairs that no slider reaches keep their true distance, which says more about a miss.
    near = np.flatnonzero(distance <= REACH_M)
    distance[near[~strips_touch(*lines, i[near], j[near], STRIP_HALF_WIDTH_M, is_v2)]] = GATED_M
    return distance


def _with_benchmark_names(lines: Polylines) -> Polylines:
    return lines.with_classes(CLASSES, {name: SYNONYMS.get(name.casefold(), name) for name in lines.classes})


def _short_enough_to_step(lines: Polylines) -> Polylines:
    length, most = lengths(*arrays_of(lines)), POINTS_PER_LINE.most * CHALLENGE_STEP_M
    lines.require(length <= most, length.round(), "points", f"a line of {most:,.0f} m at most")
    return _with_benchmark_names(lines)


def _maptr_classes(labels: Polylines) -> list[str]:
    optional = [name for name in labels.classes if name.casefold() == OPTIONAL_CLASS]
    return [*CLASSES, *optional] if labels.is_class(*optional).any() else list(CLASSES)


def _maptr_roles(lines: Polylines, labels: Polylines) -> Roles:
    return Roles.counted(len(lines)).dropped(~lines.is_class(*_maptr_classes(labels)), "not a class of this benchmark")


def _maptr_prediction_roles(predictions: Polylines, labels: Polylines) -> Roles:
    return _maptr_roles(predictions, labels).dropped(predictions.point_counts == 1, "a single point")


def _metrics(task: Task, subset: Subset, thresholds_m: tuple[float, ...], names: list[str]) -> Official:
    by_threshold = {
        f"AP@{metres:.1f}": task.match(task.settings({"chamfer": metres}), subset) for metres in thresholds_m
    }
    aps = {name: np.nan_to_num(matches.ap) for name, matches in by_threshold.items()}
    matches = next(iter(by_threshold.values()))
    predicted = np.bincount(task.predictions.cls[matches.prediction_roles.counts], minlength=len(task.classes))
    classes = pd.DataFrame(
        {"AP": np.mean(list(aps.values()), axis=0), **aps, "labels": matches.label_counts, "predictions": predicted},
        pd.Index(task.classes, name="class"),
    )[matches.chosen_classes & np.isin(task.classes, names)]
    summary = {f"m{name}": defined_mean(classes[name]) for name in ("AP", *aps)}
    unscored = [
        name
        for cls, name in enumerate(task.labels.classes)
        if name not in names and any((lines.cls == cls).any() for lines in (task.labels, task.predictions))
    ]
    warnings = (f"Not scored, since this benchmark has no such class: {some_of(unscored)}.",) if unscored else ()
    return Official(summary, classes, unlabelled_note(classes, "mAP"), warnings)


def _score_maptr(task: Task, subset: Subset) -> Official:
    official = _metrics(task, subset, THRESHOLDS_M, _maptr_classes(task.labels))
    if have_z(task.predictions, task.labels):
        return replace(official, notes=(*official.notes, "The lines have z, so distances are 3D, as in MapTRv2."))
    if any(len(lines) and have_z(lines) for lines in (task.predictions, task.labels)):
        return replace(official, notes=(*official.notes, "Only one side has z, so distances are seen from above."))
    return official


def _score_ungated(task: Task, subset: Subset, thresholds_m: tuple[float, ...] = THRESHOLDS_M) -> Official:
    official = _metrics(task, subset, thresholds_m, list(CLASSES))
    if points := np.count_nonzero(task.predictions.point_counts == 1):
        warning = f"{points:,} predictions have one point. They are scored; the benchmark would refuse the file."
        return replace(official, warnings=(*official.warnings, warning))
    return official


def _score_streammapnet(task: Task, subset: Subset) -> Official:
    if np.abs(bounds(*arrays_of(task.labels))).max(initial=0) < WIDE_FROM_M:
        return _score_ungated(task, subset)
    official = _score_ungated(task, subset, WIDE_THRESHOLDS_M)
    note = f"The labels reach past {WIDE_FROM_M:g} m, so the thresholds are those for 100 × 50 m: 1, 1.5 and 2 m."
    return replace(official, notes=(*official.notes, note))


def _rules(distance: Callable[[Polylines, Polylines, Ints, Ints], Floats]) -> Rules:
    measures = {"chamfer": replace(POLYLINES.measures["chamfer"], compute=distance)}
    return Rules(CLASSES, Claim.BEST_OR_NOTHING, measures=measures, prepare=_with_benchmark_names)


def _protocol(name: str, title: str, rules: Rules, score: Callable[[Task, Subset], Official], at: str) -> Protocol:
    explanation = f"Mean over classes and Chamfer distances of {at} of the area under the precision envelope."
    return Protocol(name, title, "polylines", "mAP", rules, score, {"mAP": explanation})


_MAPTR = replace(
    _rules(_maptr_chamfer),
    classes=(),  # they depend on the labels
    label_roles=lambda labels: _maptr_roles(labels, labels),
    prediction_roles=_maptr_prediction_roles,
)
_STREAMMAPNET = _rules(partial(chamfer_m, sampling=Sampling(200)))
_CHALLENGE = replace(
    _rules(partial(chamfer_m, sampling=Sampling(step_m=CHALLENGE_STEP_M))), prepare=_short_enough_to_step
)
_score_wide = partial(_score_ungated, thresholds_m=WIDE_THRESHOLDS_M)

PROTOCOLS = (
    _protocol("maptr", "MapTR", _MAPTR, _score_maptr, "0.5, 1 and 1.5 m"),
    _protocol(
        "streammapnet", "StreamMapNet", _STREAMMAPNET, _score_streammapnet, "0.5, 1 and 1.5 m (1 to 2 m at 100 × 50 m)"
    ),
    _protocol("streammapnet_100x50", "StreamMapNet, 100 × 50 m", _STREAMMAPNET, _score_wide, "1, 1.5 and 2 m"),
    _protocol("hdmap", "HD map challenge", _CHALLENGE, _score_ungated, "0.5, 1 and 1.5 m"),
)
