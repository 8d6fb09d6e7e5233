"""Whether two polylines touch once each is widened into a strip with flat ends and mitred corners.

shapely defines the answer, but takes far longer over a strip than a whole Chamfer distance does. So it is asked only
about pairs that neither share a point well inside both strips nor lie clear of each other.
"""

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.geometry.lines import SAMPLES, Lines, resampled
from bevlens.metrics.runtime.parallel import kernel, thread_map

_APART, _TOUCHING, _DOUBTFUL = 0, 1, 2
_MITRE_LIMIT = 5.0  # shapely's default, in half widths
_MARGIN = 0.03  # in half widths; shapely simplifies a line by 0.01 before it widens it
_CHORD = 6  # samples to either side, over which a line's direction is taken
_BATCH = 256  # pairs whose samples are held at a time


def strips_touch(first: Lines, second: Lines, i: Ints, j: Ints, half_width: float, keeps_points: bool = False) -> Bools:
    """For the resampled lines `first[i]` and `second[j]`, seen from above. A line of no length touches nothing."""

    def samples(pairs: Ints) -> tuple[Floats, Floats]:
        return resampled(first[0], first[1][i[pairs]], keeps_points), resampled(second[0], second[1][j[pairs]], False)

    def at_a_glance(pairs: Ints) -> Ints:
        return _verdicts(*samples(pairs), half_width)

    def by_shapely(pairs: Ints) -> Bools:
        a, b = samples(pairs)
        _, distinct, position = np.unique(j[pairs], return_index=True, return_inverse=True)
        return _polygons_touch(a, b[distinct], position, half_width)

    verdict = np.empty(len(i), np.int8)
    batches = _batches(np.arange(len(i)))
    for pairs, found in zip(batches, thread_map(at_a_glance, batches), strict=True):
        verdict[pairs] = found
    doubtful = np.flatnonzero(verdict == _DOUBTFUL)
    batches = _batches(doubtful[np.argsort(j[doubtful])])
    for pairs, touching in zip(batches, thread_map(by_shapely, batches), strict=True):
        verdict[pairs] = np.where(touching, _TOUCHING, _APART)
    touch: Bools = verdict == _TOUCHING
    return touch


def _batches(pairs: Ints) -> list[Ints]:
    return [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]


def _polygons_touch(a: Floats, b: Floats, partner: Ints, half_width: float) -> Bools:
    import shapely

    lines = (shapely.linestrings(samples[:, :2].transpose(0, 2, 1)) for samples in (a, b))
    with np.errstate(divide="ignore", invalid="ignore"):  # a line that doubles back has no mitre
        first, second = (
            np.asarray(shapely.buffer(each, half_width, cap_style="flat", join_style="mitre")) for each in lines
        )
    shapely.prepare(second)
    return shapely.intersects(second[partner], first)


@kernel
def _verdicts(a: Floats, b: Floats, half_width: float) -> Ints:
    found = np.full(len(a), _DOUBTFUL, np.int8)
    for pair in range(len(a)):
        first, second = a[pair], b[pair]
        regular = not (_is_knot(first, half_width) or _is_knot(second, half_width))
        if regular and _is_witness(first, SAMPLES // 2, second, half_width):
            found[pair] = _TOUCHING
        elif _are_clear(first, second, half_width):
            found[pair] = _APART
        elif regular:
            for k in range(2, SAMPLES, 5):
                if _is_witness(first, k, second, half_width) or _is_witness(second, k, first, half_width):
                    found[pair] = _TOUCHING
                    break
    return found


@kernel
def _is_ring(line: Floats) -> bool:
    return bool(line[0, 0] == line[0, -1] and line[1, 0] == line[1, -1])


@kernel
def _is_knot(line: Floats, half_width: float) -> bool:
    """A small ring that encloses little for its length. shapely may leave out parts of its strip."""
    if not _is_ring(line):
        return False
    area = length = 0.0
    for k in range(SAMPLES - 1):
        dx, dy = line[0, k + 1] - line[0, k], line[1, k + 1] - line[1, k]
        area, length = area + (line[0, k] * dy - line[1, k] * dx) / 2, length + np.sqrt(dx * dx + dy * dy)
    return abs(area) <= min(4 * half_width**2, length**2 / 30)


@kernel
def _is_witness(line: Floats, k: int, other: Floats, half_width: float) -> bool:
    """Whether a sample, or the place halfway from it to the other line, lies in both strips."""
    x, y = line[0, k], line[1, k]
    nearest, squared = _nearest_sample(other, x, y)
    if squared > 4 * half_width**2:
        return False
    for share in (0.5, 0.0):
        at_x, at_y = x + share * (other[0, nearest] - x), y + share * (other[1, nearest] - y)
        if _is_inside(other, at_x, at_y, half_width) and _is_inside(line, at_x, at_y, half_width):
            return True
    return False


@kernel
def _nearest_sample(line: Floats, x: float, y: float) -> tuple[int, float]:
    nearest, least = 0, np.inf
    for k in range(SAMPLES):
        squared = (line[0, k] - x) ** 2 + (line[1, k] - y) ** 2
        if squared < least:
            nearest, least = k, squared
    return nearest, least


@kernel
def _is_inside(line: Floats, x: float, y: float, half_width: float) -> bool:
    """Whether a place is near the line and abreast of it: not beyond an end, or a tip where it doubles back."""
    k, squared = _nearest_sample(line, x, y)
    before, after = max(k - _CHORD, 0), min(k + _CHORD, SAMPLES - 1)
    dx, dy = line[0, after] - line[0, before], line[1, after] - line[1, before]
    chord, margin = np.sqrt(dx * dx + dy * dy), _MARGIN * half_width
    along = ((x - line[0, before]) * dx + (y - line[1, before]) * dy) / chord
    return bool(0 < k < SAMPLES - 1 and squared < (half_width - margin) ** 2 and margin < along < chord - margin)


@kernel
def _are_clear(a: Floats, b: Floats, half_width: float) -> bool:
    radii_a, radii_b = _radii(a, half_width), _radii(b, half_width)
    for k in range(SAMPLES):
        x, y, radius, meeting = a[0, k], a[1, k], radii_a[k], 0
        for m in range(SAMPLES):
            meeting += (b[0, m] - x) ** 2 + (b[1, m] - y) ** 2 <= (radius + radii_b[m]) ** 2
        if meeting:
            return False
    return True


@kernel
def _radii(line: Floats, half_width: float) -> Floats:
    """Of discs about the samples that cover the strip: each holds its corner's mitre and half of two segments."""
    radii = np.empty(SAMPLES)
    is_ring = _is_ring(line)
    for k in range(SAMPLES):
        before, after = k - 1 if k else SAMPLES - 2, k + 1 if k < SAMPLES - 1 else 1
        ax, ay = line[0, k] - line[0, before], line[1, k] - line[1, before]
        bx, by = line[0, after] - line[0, k], line[1, after] - line[1, k]
        if not is_ring and k in (0, SAMPLES - 1):
            ax, ay, bx, by = (ax, ay, ax, ay) if k else (bx, by, bx, by)
        size_a, size_b = ax * ax + ay * ay, bx * bx + by * by
        mitre = 2 / (1 + (ax * bx + ay * by) / np.sqrt(size_a * size_b))  # squared; NaN at a repeated sample
        mitre = mitre if 0 < mitre < _MITRE_LIMIT**2 else _MITRE_LIMIT**2 + 1
        radii[k] = np.sqrt(mitre * half_width**2 + max(size_a, size_b) / 4) + _MARGIN * half_width
    return radii
