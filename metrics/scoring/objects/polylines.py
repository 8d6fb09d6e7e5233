"""How polylines are measured."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.geometry.line_angles import AngleMethod, line_angle_deg
from bevlens.metrics.geometry.lines import (
    EVENLY,
    Lines,
    Sampling,
    bounds,
    chamfer,
    lengths,
    nearest_to_origin,
    ordered_distance,
)
from bevlens.metrics.scoring.objects.rules import PLAIN, Rules
from bevlens.metrics.scoring.objects.shape import Measure, Shape, Sweep
from bevlens.metrics.scoring.objects.task import ObjectTask

DIRECTED_CLASSES = ("arrow", "centerline", "centreline", "lane_centerline")


@dataclass(frozen=True)
class DiscountingRules(Rules):
    """For a benchmark that shrinks distances, so that lines farther apart come within reach."""

    least_factor: float = 1.0


def arrays_of(lines: Polylines) -> Lines:
    # One layout, so that each kernel is compiled once.
    return np.require(lines.vertices.xyz, np.float64, ("C", "W")), np.require(lines.span, np.int64, ("C", "W"))


def have_z(*tables: Polylines) -> bool:
    return all(lines.vertices.xyz.shape[1] > 2 for lines in tables)


def is_directed(lines: Polylines) -> Bools:
    return lines.is_class(*(name for name in lines.classes if name.casefold() in DIRECTED_CLASSES))


def chamfer_m(predictions: Polylines, labels: Polylines, i: Ints, j: Ints, sampling: Sampling = EVENLY) -> Floats:
    return chamfer(arrays_of(predictions), arrays_of(labels), i, j, sampling)


def ordered_m(predictions: Polylines, labels: Polylines, i: Ints, j: Ints, frechet: bool) -> Floats:
    return ordered_distance(arrays_of(predictions), arrays_of(labels), i, j, is_directed(labels)[j], frechet=frechet)


def angle_deg(predictions: Polylines, labels: Polylines, i: Ints, j: Ints, method: AngleMethod) -> Floats:
    return line_angle_deg(arrays_of(predictions), arrays_of(labels), i, j, is_directed(labels)[j], method)


def length_difference_m(predictions: Polylines, labels: Polylines, i: Ints, j: Ints) -> Floats:
    difference: Floats = np.abs(_lengths(predictions, i) - _lengths(labels, j))
    return difference.round(10)


def _lengths(lines: Polylines, which: Ints) -> Floats:
    points, span = arrays_of(lines)
    return lengths(points, span[which]) if len(which) < len(lines) else lengths(points, span)[which]


def _extents(lines: Polylines, reach_m: float) -> Floats:
    # No measure is less than the gap between two lines.
    extents: Floats = bounds(*arrays_of(lines)) + np.array([-1, -1, 1, 1]) * (reach_m + 1e-6) / 2
    return extents


POLYLINES = Shape(
    task="polylines",
    measures={
        "chamfer": Measure("Chamfer distance", " m", "chamfer", chamfer_m),
        "l1": Measure("Mean L1 distance", " m", "chamfer", partial(ordered_m, frechet=False)),
        "frechet": Measure("Fréchet distance", " m", "chamfer", partial(ordered_m, frechet=True)),
        "ends": Measure("Angle, first to last point", "°", "angle", partial(angle_deg, method=AngleMethod.ENDS)),
        "segments": Measure("Angle, mean of segments", "°", "angle", partial(angle_deg, method=AngleMethod.SEGMENTS)),
        "weighted": Measure("Angle, weighted by length", "°", "angle", partial(angle_deg, method=AngleMethod.WEIGHTED)),
        "length": Measure("Length difference", " m", "length", length_difference_m),
    },
    extents=_extents,
    positions=lambda lines: nearest_to_origin(*arrays_of(lines)),
    sweep=Sweep("mAP_05_10_15", "chamfer", (0.5, 1.0, 1.5)),
    errors={"angle_error_deg": "angle", "chamfer_error_m": "chamfer", "length_error_m": "length"},
)


def build_task(labels: Polylines, predictions: Polylines, rules: Rules | None = None) -> ObjectTask[Polylines]:
    factor = rules.least_factor if isinstance(rules, DiscountingRules) else 1.0
    shape = replace(POLYLINES, extents=lambda lines, reach_m: _extents(lines, reach_m / factor))
    return ObjectTask(shape, labels, predictions, rules or PLAIN)
