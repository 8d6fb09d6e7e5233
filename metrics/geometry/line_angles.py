"""The angle between two polylines, seen from above."""

from enum import IntEnum

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.geometry.lines import PAIRS_PER_THREAD, Lines
from bevlens.metrics.runtime.parallel import in_chunks, kernel


class AngleMethod(IntEnum):
    ENDS = 0  # between the first-to-last vectors; a ring has none, and is WEIGHTED
    SEGMENTS = 1  # the mean over the first line's segments, each against the second line where that is nearest
    WEIGHTED = 2  # that mean, weighted by segment length


_ENDS, _SEGMENTS = AngleMethod.ENDS.value, AngleMethod.SEGMENTS.value
_RUN = 16  # segments that share a bounding box
_TIE = 1 + 1e-9


def line_angle_deg(first: Lines, second: Lines, i: Ints, j: Ints, directed: Bools, method: AngleMethod) -> Floats:
    """0..180° for `directed` pairs and 0..90° for others; NaN where a line has no length."""
    parts = in_chunks(
        lambda part: _angles(*first, *second, i[part], j[part], directed[part], method.value), len(i), PAIRS_PER_THREAD
    )
    # Rounded, so that a line at 30° passes a limit of 30°.
    return np.degrees(np.concatenate(parts)).round(10)


@kernel
def _angles(
    points_a: Floats, span_a: Ints, points_b: Floats, span_b: Ints, i: Ints, j: Ints, directed: Bools, method: int
) -> Floats:
    found = np.empty(len(i))
    for pair in range(len(i)):
        a = points_a[span_a[i[pair], 0] : span_a[i[pair], 1]]
        b = points_b[span_b[j[pair], 0] : span_b[j[pair], 1]]
        ax, ay, bx, by = a[-1, 0] - a[0, 0], a[-1, 1] - a[0, 1], b[-1, 0] - b[0, 0], b[-1, 1] - b[0, 1]
        if method == _ENDS and (ax or ay) and (bx or by):
            found[pair] = _turn(ax, ay, bx, by, directed[pair])
        else:
            found[pair] = _mean_turn(a, b, directed[pair], method != _SEGMENTS)
    return found


@kernel
def _turn(ax: float, ay: float, bx: float, by: float, directed: bool) -> float:
    along = ax * bx + ay * by
    return float(np.arctan2(abs(ax * by - ay * bx), along if directed else abs(along)))


@kernel
def _mean_turn(a: Floats, b: Floats, directed: bool, weighted: bool) -> float:
    boxes = _run_boxes(b)
    total = weights = 0.0
    segment = 0
    for k in range(len(a) - 1 if len(b) > 1 else 0):
        dx, dy = a[k + 1, 0] - a[k, 0], a[k + 1, 1] - a[k, 1]
        if dx or dy:
            segment, turn = _turn_at_nearest(b, boxes, segment, a[k, 0] + dx / 2, a[k, 1] + dy / 2, dx, dy, directed)
            weight = np.sqrt(dx * dx + dy * dy) if weighted else 1.0
            total, weights = total + weight * turn, weights + weight
    return total / weights


@kernel
def _run_boxes(line: Floats) -> Floats:
    """The bounds of each run of segments, by which a search skips most of a long line."""
    boxes = np.empty(((len(line) + _RUN - 2) // _RUN, 4))
    for run in range(len(boxes)):
        for axis in range(2):
            least, greatest = np.inf, -np.inf
            for k in range(run * _RUN, min((run + 1) * _RUN + 1, len(line))):
                least, greatest = min(least, line[k, axis]), max(greatest, line[k, axis])
            boxes[run, axis], boxes[run, axis + 2] = least, greatest
    return boxes


@kernel
def _turn_at_nearest(
    line: Floats, boxes: Floats, guess: int, x: float, y: float, dx: float, dy: float, directed: bool
) -> tuple[int, float]:
    """The segment nearest to (x, y), and the turn from (dx, dy) to it. At a corner the smaller turn counts."""
    least, nearest, best_cosine, best_x, best_y = np.inf, guess, -np.inf, np.nan, np.nan
    run = guess // _RUN
    for _ in range(len(boxes)):
        gap_x = max(boxes[run, 0] - x, x - boxes[run, 2], 0.0)
        gap_y = max(boxes[run, 1] - y, y - boxes[run, 3], 0.0)
        if gap_x * gap_x + gap_y * gap_y <= least * _TIE:
            for k in range(run * _RUN, min((run + 1) * _RUN, len(line) - 1)):
                ex, ey = line[k + 1, 0] - line[k, 0], line[k + 1, 1] - line[k, 1]
                to_x, to_y, size = x - line[k, 0], y - line[k, 1], ex * ex + ey * ey
                share = min(max((to_x * ex + to_y * ey) / size, 0.0), 1.0)
                squared = (to_x - share * ex) ** 2 + (to_y - share * ey) ** 2
                if size and squared <= least * _TIE:
                    cosine = (dx * ex + dy * ey if directed else abs(dx * ex + dy * ey)) / np.sqrt(size)
                    if squared * _TIE < least or cosine > best_cosine:
                        least, nearest, best_cosine, best_x, best_y = squared, k, cosine, ex, ey
        run = run + 1 if run + 1 < len(boxes) else 0
    return nearest, _turn(dx, dy, best_x, best_y, directed)
