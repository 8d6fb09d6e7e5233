"""Distances between pairs of polylines. Lines are resampled as they are compared, so samples are never all stored."""

from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.runtime.parallel import in_chunks, kernel

Lines = tuple[Floats, Ints]  # points (m, 2 or 3) and spans (n, 2): line i is points[span[i, 0] : span[i, 1]]

SAMPLES = 100
PAIRS_PER_THREAD = 500
_DIGITS = 10  # without rounding, a line 0.4 m away could miss a threshold of 0.4 by the last bit


class Sampling(NamedTuple):
    """Where a line is sampled, by its length seen from above. Both ends are always samples."""

    samples: int = SAMPLES
    step_m: float = 0.0  # if given, a sample every so far, in place of a fixed number
    keeps_points: bool = False  # a line that has that many points already is left as it is


EVENLY = Sampling()


def chamfer(
    first: Lines, second: Lines, i: Ints, j: Ints, sampling: Sampling = EVENLY, *, with_z: bool = False
) -> Floats:
    """The mean of the two directed mean distances between samples. Only `first` can keep its points."""
    parts = in_chunks(lambda p: _chamfer(first, second, i[p], j[p], sampling, with_z), len(i), PAIRS_PER_THREAD)
    return np.concatenate(parts).round(_DIGITS)


def ordered_distance(first: Lines, second: Lines, i: Ints, j: Ints, directed: Bools, *, frechet: bool) -> Floats:
    """The mean L1 or the discrete Fréchet distance between samples, seen from above.

    A pair that is not `directed` takes the better drawing direction, and a ring takes the best start.
    """
    parts = in_chunks(lambda p: _ordered(first, second, i[p], j[p], directed[p], frechet), len(i), PAIRS_PER_THREAD)
    return np.concatenate(parts).round(_DIGITS)


def vertex_frechet(first: Lines, second: Lines, i: Ints, j: Ints) -> Floats:
    """The discrete Fréchet distance between the points as they are given, with z if both have it."""
    return np.concatenate(in_chunks(lambda p: _vertex_frechet(*first, *second, i[p], j[p]), len(i), PAIRS_PER_THREAD))


@kernel
def resampled(points: Floats, span: Ints, keeps_points: bool) -> Floats:
    """(n, 3, SAMPLES): x, y and z of evenly spaced samples."""
    samples = np.empty((len(span), 3, SAMPLES))
    for i in range(len(span)):
        _sample(points[span[i, 0] : span[i, 1]], SAMPLES, 0.0, keeps_points, samples[i])
    return samples


@kernel
def lengths(points: Floats, span: Ints) -> Floats:
    """Seen from above."""
    found = np.empty(len(span))
    for i in range(len(span)):
        found[i] = _length(points[span[i, 0] : span[i, 1]])
    return found


@kernel
def bounds(points: Floats, span: Ints) -> Floats:
    """(n, 4): least x, least y, greatest x, greatest y."""
    found = np.empty((len(span), 4))
    for i in range(len(span)):
        for axis in range(2):
            least, greatest = np.inf, -np.inf
            for k in range(span[i, 0], span[i, 1]):
                least, greatest = min(least, points[k, axis]), max(greatest, points[k, axis])
            found[i, axis], found[i, axis + 2] = least, greatest
    return found


@kernel
def nearest_to_origin(points: Floats, span: Ints) -> Floats:
    """(n, 2): each line's nearest point, which may lie between two of its own."""
    found = np.empty((len(span), 2))
    for i in range(len(span)):
        _, found[i, 0], found[i, 1] = _nearest_point(points[span[i, 0] : span[i, 1]], 0.0, 0.0)
    return found


@kernel
def least_vertex_range(points: Floats, span: Ints) -> Floats:
    """From the origin to the nearest of each line's own points, with z if they have it."""
    least = np.full(len(span), np.inf)
    for i in range(len(span)):
        for k in range(span[i, 0], span[i, 1]):
            z = points[k, 2] if points.shape[1] > 2 else 0.0
            least[i] = min(least[i], np.sqrt(points[k, 0] ** 2 + points[k, 1] ** 2 + z * z))
    return least


@kernel
def _segment_length(line: Floats, k: int) -> float:
    return float(np.sqrt((line[k + 1, 0] - line[k, 0]) ** 2 + (line[k + 1, 1] - line[k, 1]) ** 2))


@kernel
def _length(line: Floats) -> float:
    length = 0.0
    for k in range(len(line) - 1):
        length += _segment_length(line, k)
    return length


@kernel
def _nearest_point(line: Floats, x: float, y: float) -> tuple[int, float, float]:
    """The segment that comes nearest, and x and y of the place."""
    least, segment, nearest_x, nearest_y = np.inf, 0, line[0, 0], line[0, 1]
    for k in range(len(line) - 1):
        dx, dy = line[k + 1, 0] - line[k, 0], line[k + 1, 1] - line[k, 1]
        share = min(max(((x - line[k, 0]) * dx + (y - line[k, 1]) * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
        at_x, at_y = line[k, 0] + share * dx, line[k, 1] + share * dy
        squared = (at_x - x) ** 2 + (at_y - y) ** 2
        if squared < least:
            least, segment, nearest_x, nearest_y = squared, k, at_x, at_y
    return segment, nearest_x, nearest_y


@kernel
def _sample(line: Floats, count: int, step_m: float, keeps_points: bool, room: Floats) -> tuple[Floats, int]:
    """Samples as rows of x, y and z, and how many columns they fill. `room` is used if it is wide enough."""
    length, last = _length(line), len(line) - 1
    if step_m:
        count = max(int(np.ceil((length - step_m) / step_m)), 0) + 2
    else:
        step_m = length / (count - 1)
    samples = room if room.shape[1] >= count else np.empty((3, 2 * count))
    as_given = keeps_points and len(line) == count
    segment, passed, size = 0, 0.0, _segment_length(line, 0) if last else 0.0
    for k in range(count):
        while passed + size < k * step_m and segment < last - 1:
            segment, passed, size = segment + 1, passed + size, _segment_length(line, segment + 1)
        start, stop, share = segment, min(segment + 1, last), (k * step_m - passed) / size if size else 0.0
        if as_given or k == count - 1:
            start = stop = k if as_given else last
        samples[0, k] = line[start, 0] + share * (line[stop, 0] - line[start, 0])
        samples[1, k] = line[start, 1] + share * (line[stop, 1] - line[start, 1])
        samples[2, k] = line[start, 2] + share * (line[stop, 2] - line[start, 2]) if line.shape[1] > 2 else 0.0
    return samples, count


@kernel
def _chamfer(first: Lines, second: Lines, i: Ints, j: Ints, sampling: Sampling, with_z: bool) -> Floats:
    (points_a, span_a), (points_b, span_b), (count, step_m, keeps_points) = first, second, sampling
    found = np.empty(len(i))
    a, b, in_a = np.empty((3, count)), np.empty((3, count)), 0
    for pair in range(len(i)):
        if pair == 0 or i[pair] != i[pair - 1]:
            a, in_a = _sample(points_a[span_a[i[pair], 0] : span_a[i[pair], 1]], count, step_m, keeps_points, a)
        b, in_b = _sample(points_b[span_b[j[pair], 0] : span_b[j[pair], 1]], count, step_m, False, b)
        found[pair] = (_mean_nearest(a, in_a, b, in_b, with_z) + _mean_nearest(b, in_b, a, in_a, with_z)) / 2
    return found


@kernel
def _mean_nearest(a: Floats, in_a: int, b: Floats, in_b: int, with_z: bool) -> float:
    # The inner loop keeps a minimum for each sample, not one for all: only that compiles to vector instructions.
    least = np.full(in_a, np.inf)
    for k in range(0, in_b, 4):
        k1, k2, k3 = min(k + 1, in_b - 1), min(k + 2, in_b - 1), min(k + 3, in_b - 1)
        p, q = (b[0, k], b[1, k], b[2, k]), (b[0, k1], b[1, k1], b[2, k1])
        r, s = (b[0, k2], b[1, k2], b[2, k2]), (b[0, k3], b[1, k3], b[2, k3])
        for m in range(in_a):
            at = (a[0, m], a[1, m], a[2, m])
            one, two = _squared(at, p, with_z), _squared(at, q, with_z)
            three, four = _squared(at, r, with_z), _squared(at, s, with_z)
            least[m] = _less(least[m], _less(_less(one, two), _less(three, four)))
    total = 0.0
    for m in range(in_a):
        total += np.sqrt(least[m])
    return total / in_a


@kernel
def _squared(a: tuple[float, float, float], b: tuple[float, float, float], with_z: bool) -> float:
    flat = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2
    return flat + (a[2] - b[2]) ** 2 if with_z else flat


@kernel
def _less(a: float, b: float) -> float:
    """One instruction, where `min` also looks for NaN."""
    return a if a < b else b


@kernel
def _ordered(first: Lines, second: Lines, i: Ints, j: Ints, directed: Bools, frechet: bool) -> Floats:
    (points_a, span_a), (points_b, span_b) = first, second
    found = np.full(len(i), np.inf)
    a, b, turned = np.empty((3, SAMPLES)), np.empty((3, SAMPLES)), np.empty((2, 2 * SAMPLES))
    for pair in range(len(i)):
        moved = points_a[span_a[i[pair], 0] : span_a[i[pair], 1]]
        fixed = points_b[span_b[j[pair], 0] : span_b[j[pair], 1]]
        if _is_ring(fixed):
            moved, fixed = (moved, _from_least_point(fixed)) if _is_ring(moved) else (fixed, moved)
        is_ring = _is_ring(moved)
        if is_ring:
            x, y = (fixed[0, 0] + fixed[-1, 0]) / 2, (fixed[0, 1] + fixed[-1, 1]) / 2
            moved = _restarted(_from_least_point(moved), x, y)
        _sample(moved, SAMPLES, 0.0, False, a)
        _sample(fixed, SAMPLES, 0.0, False, b)
        # The likelier direction goes first, so that the other is given up early.
        opposed = (a[0, -1] - a[0, 0]) * (b[0, -1] - b[0, 0]) + (a[1, -1] - a[1, 0]) * (b[1, -1] - b[1, 0]) < 0
        for attempt in range(1 if directed[pair] else 2):
            backwards = not directed[pair] and opposed == (attempt == 0)
            for k in range(2 * SAMPLES - 1):  # twice round, so that any start is a slice
                place = k if k < SAMPLES else k - SAMPLES + 1
                place = SAMPLES - 1 - place if backwards else place
                turned[0, k], turned[1, k] = a[0, place], a[1, place]
            start, distance = _best_start(turned, b, SAMPLES - 1 if is_ring else 1)
            if frechet:
                distance = _frechet(turned[:, start : start + SAMPLES].copy(), b[:2], found[pair])
            found[pair] = min(found[pair], distance)
    return found


@kernel
def _is_ring(line: Floats) -> bool:
    return bool(len(line) > 2 and line[0, 0] == line[-1, 0] and line[0, 1] == line[-1, 1])


@kernel
def _from_least_point(ring: Floats) -> Floats:
    """The ring from a start that its shape alone decides."""
    x, y = ring[0, 0], ring[0, 1]
    for k in range(len(ring)):
        if ring[k, 0] < x or (ring[k, 0] == x and ring[k, 1] < y):
            x, y = ring[k, 0], ring[k, 1]
    return _restarted(ring, x, y)


@kernel
def _restarted(ring: Floats, x: float, y: float) -> Floats:
    """The same ring, starting where it comes nearest to a place."""
    segment, start_x, start_y = _nearest_point(ring, x, y)
    points = np.empty((len(ring) + 1, 2))
    points[0, 0], points[0, 1], points[-1, 0], points[-1, 1] = start_x, start_y, start_x, start_y
    for k in range(1, len(ring)):
        corner = (segment + k) % (len(ring) - 1)
        points[k, 0], points[k, 1] = ring[corner, 0], ring[corner, 1]
    return points


@kernel
def _best_start(a: Floats, b: Floats, starts: int) -> tuple[int, float]:
    """The column of `a` from which its samples have the least mean L1 distance to `b`, and that distance."""
    totals = np.zeros(starts)
    for k in range(SAMPLES):
        x, y = b[0, k], b[1, k]
        for start in range(starts):
            totals[start] += abs(a[0, k + start] - x) + abs(a[1, k + start] - y)
    best = 0
    for start in range(starts):
        best = start if totals[start] < totals[best] else best
    return best, totals[best] / SAMPLES


@kernel
def _frechet(a: Floats, b: Floats, enough: float) -> float:
    """Rows are axes. The answer is `enough` at most, which lets the search stop early."""
    limit, in_step, ends = enough * enough, 0.0, 0.0
    last = max(a.shape[1], b.shape[1]) - 1
    for k in range(last + 1):
        gap = 0.0
        for axis in range(len(a)):
            gap += (a[axis, min(k, a.shape[1] - 1)] - b[axis, min(k, b.shape[1] - 1)]) ** 2
        in_step, ends = max(in_step, gap), max(ends, gap if k in (0, last) else 0.0)
    limit = min(limit, in_step)
    worst = np.full(b.shape[1], np.inf)  # squared: the least leash that reaches each point of b
    squared = np.empty(b.shape[1])
    for k in range(a.shape[1] if ends < limit else 0):
        squared[:] = 0.0
        for axis in range(len(a)):
            at = a[axis, k]
            for m in range(len(squared)):
                squared[m] += (b[axis, m] - at) ** 2
        diagonal, left, least = np.inf if k else 0.0, np.inf, np.inf
        for m in range(len(squared)):
            before = _less(_less(diagonal, worst[m]), left)
            diagonal, left = worst[m], before if before > squared[m] else squared[m]
            worst[m], least = left, _less(least, left)
        if least >= limit:
            break
    return float(np.sqrt(min(worst[-1], limit)))


@kernel
def _vertex_frechet(points_a: Floats, span_a: Ints, points_b: Floats, span_b: Ints, i: Ints, j: Ints) -> Floats:
    found, axes = np.empty(len(i)), min(points_a.shape[1], points_b.shape[1])
    for pair in range(len(i)):
        a = points_a[span_a[i[pair], 0] : span_a[i[pair], 1], :axes]
        b = points_b[span_b[j[pair], 0] : span_b[j[pair], 1], :axes]
        found[pair] = _frechet(a.T.copy(), b.T.copy(), np.inf)
    return found
