"""OpenLane-V2 lane detection: DET_l."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.lines import least_vertex_range, vertex_frechet
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.curves import Curve, envelope_at
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.polylines import POLYLINES, arrays_of, have_z
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask

CLASS = "centerline"
SYNONYMS = (CLASS, "centreline", "lane_centerline")
THRESHOLDS_M = (1.0, 2.0, 3.0)
DISCOUNT_PER_M = 0.005
LEAST_FACTOR = 0.5
RECALL_LEVELS = np.arange(11) / 10  # divided, as recall is, so that 7 of 10 reaches 0.7
UNPREPARED_POINTS = 201


def _distance(predictions: Polylines, labels: Polylines, i: Ints, j: Ints) -> Floats:
    # The benchmark also refuses pairs whose Chamfer distance is 3 or more. Fréchet is never less, so they fail anyway.
    points, span = arrays_of(labels)
    factor = np.maximum(LEAST_FACTOR, 1 - DISCOUNT_PER_M * least_vertex_range(points, span[j]))
    return vertex_frechet(arrays_of(predictions), (points, span), i, j) * factor


def _with_benchmark_names(lines: Polylines) -> Polylines:
    return lines.with_classes([CLASS], {name: CLASS for name in lines.classes if name.casefold() in SYNONYMS})


def average_precision(curve: Curve) -> float:
    if not curve.labels:
        return 0.0 if len(curve.tp) else 1.0
    return float(envelope_at(curve, RECALL_LEVELS).mean())


def _score(task: ObjectTask[Polylines], subset: Subset) -> Official:
    labels = task.labels
    if len(labels) and not labels.is_class(CLASS).any():
        problem = f"OpenLane-V2 scores the class {CLASS}; the labels hold {some_of(labels.classes[1:])}."
        raise InputError(problem, labels.origin.path)
    curves = {
        f"AP@{metres:.1f}": task.match(task.settings({"chamfer": metres}), subset).curve(0, every_prediction=True)
        for metres in THRESHOLDS_M
    }
    curve = next(iter(curves.values()))
    # The benchmark gives 1 for no labels and no predictions. An empty subset has not earned that.
    is_void = bool(subset) and not curve.labels and not len(curve.tp)
    aps = {name: np.nan if is_void else average_precision(each) for name, each in curves.items()}
    mean = defined_mean(list(aps.values()))
    row = {"AP": mean, **aps, "labels": curve.labels, "predictions": len(curve.tp)}
    classes = pd.DataFrame([row], pd.Index([CLASS], name="class"))[subset.keeps_classes([CLASS])]
    return Official({"DET_l": mean, **aps}, classes, ("Topology and traffic elements are not scored.",), _doubts(task))


def _doubts(task: ObjectTask[Polylines]) -> tuple[str, ...]:
    labels, doubts = task.labels, []
    if len(labels) and len(task.predictions) and not have_z(labels, task.predictions):
        doubts.append("Without z on both sides, distances are seen from above and DET_l is not the benchmark's.")
    if len(labels) and (labels.point_counts == UNPREPARED_POINTS).all():
        doubts.append(
            f"Every label has {UNPREPARED_POINTS} points. The benchmark's own keep every 20th, which changes DET_l."
        )
    return tuple(doubts)


PROTOCOLS = (
    Protocol(
        name="openlane",
        title="OpenLane-V2",
        task="polylines",
        headline="DET_l",
        rules=Rules(
            classes=(CLASS,),
            claim=Claim.BEST_OR_NOTHING,
            measure="frechet",
            threshold=2.0,
            measures={"frechet": replace(POLYLINES.measures["frechet"], compute=_distance, strict=True)},
            prepare=_with_benchmark_names,
            least_factor=LEAST_FACTOR,
        ),
        score=_score,
        explanations={
            "DET_l": "Mean 11-point AP of centrelines at Fréchet distances of 1, 2 and 3 m, relaxed for far lanes."
        },
    ),
)
