"""How polylines are measured."""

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
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.shape import Shape, SizeScale, Sweep

DIRECTED_CLASSES = ("arrow", "centerline", "centreline", "lane_centerline")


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


def _columns(lines: Polylines) -> dict[str, Floats]:
    first, last = (lines.vertices.xyz[ends, :2].T for ends in (lines.span[:, 0], lines.span[:, 1] - 1))
    names = ("start_x", "start_y", "end_x", "end_y", "length")
    return dict(zip(names, (*first, *last, lengths(*arrays_of(lines))), strict=True))


POLYLINES = Shape[Polylines](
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
    size=lambda lines: lengths(*arrays_of(lines)),
    size_scale=lambda lines: SizeScale("Length", (0, 5, 10, 20, 40), " m"),
    columns=_columns,
    prepare_labels=Polylines.in_ego_frame,
    has_road_users=False,
)
