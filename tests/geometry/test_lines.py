"""The kernels against plain numpy and shapely."""

import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from bevlens.metrics.data.polylines import spans_of
from bevlens.metrics.geometry import lines as geometry
from bevlens.metrics.geometry.line_angles import AngleMethod, line_angle_deg
from bevlens.metrics.geometry.lines import Sampling
from bevlens.metrics.geometry.strips import strips_touch


def packed(lines):
    return np.concatenate(lines).astype(float), spans_of([len(line) for line in lines])


def paired(first, second):
    each = np.arange(len(first), dtype=np.int32)
    return packed(first), packed(second), each, each


def walks(seed, count, most_points=40, axes=2):
    random = np.random.default_rng(seed)
    return [random.normal(0.3, 1, (random.integers(2, most_points), axes)).cumsum(axis=0) for _ in range(count)]


def awkward_lines(seed, count):
    """From centimetres to tens of metres: straight, wavering, folded, closed, or doubling back exactly."""
    random, lines = np.random.default_rng(seed), []
    for _ in range(count):
        points = random.integers(2, 21)
        heading = random.uniform(0, 7) + random.normal(0, random.choice([0, 0.1, 0.5, 2]), points).cumsum()
        steps = np.column_stack([np.cos(heading), np.sin(heading)]) * 10 ** random.uniform(-1, 1.5) / points
        line = random.uniform(-3, 3, 2) + steps.cumsum(axis=0)
        lines.append([line, line, np.vstack([line, line[:1]]), np.vstack([line, line[::-1][:5]])][random.integers(4)])
    return lines


def samples(line, count=100, step=None):
    curve = shapely.LineString(line)
    places = (
        np.r_[0, np.arange(step, curve.length, step), curve.length] if step else np.linspace(0, curve.length, count)
    )
    return shapely.get_coordinates(shapely.line_interpolate_point(curve, places), include_z=curve.has_z)


def plain_chamfer(a, b):
    table = cdist(a, b)
    return (table.min(axis=0).mean() + table.min(axis=1).mean()) / 2


def plain_frechet(a, b):
    worst = np.full((len(a) + 1, len(b) + 1), np.inf).tolist()
    worst[0][0] = 0
    for i, row in enumerate(cdist(a, b).tolist()):
        for j, gap in enumerate(row):
            worst[i + 1][j + 1] = max(gap, min(worst[i][j], worst[i][j + 1], worst[i + 1][j]))
    return worst[-1][-1]


def plain_l1(a, b):
    return np.abs(a - b).sum(axis=1).mean()


@pytest.mark.parametrize(("count", "step", "axes"), [(100, 0.0, 2), (200, 0.0, 2), (100, 0.3, 2), (100, 0.0, 3)])
def test_chamfer(count, step, axes):
    first, second = walks(1, 40, axes=axes), walks(2, 40, axes=axes)
    wanted = [
        plain_chamfer(samples(a, count, step), samples(b, count, step)) for a, b in zip(first, second, strict=True)
    ]
    assert geometry.chamfer(*paired(first, second), Sampling(count, step), with_z=axes == 3) == pytest.approx(wanted)


def test_a_prediction_of_100_points_can_be_left_as_it_is():
    uneven = np.column_stack([np.linspace(0, 3, 100) ** 2, np.ones(100)])
    found = geometry.chamfer(*paired([uneven], [[(0, 0), (9, 0)]]), Sampling(keeps_points=True))
    assert found == pytest.approx([plain_chamfer(uneven, samples([(0, 0), (9, 0)]))])


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("plain", [plain_l1, plain_frechet])
def test_ordered_distances(plain, directed):
    first, second = walks(3, 20), [line[:: (-1) ** k] for k, line in enumerate(walks(4, 20))]
    wanted = [
        min(plain(samples(a)[::way], samples(b)) for way in ((1,) if directed else (1, -1)))
        for a, b in zip(first, second, strict=True)
    ]
    found = geometry.ordered_distance(*paired(first, second), np.full(20, directed), frechet=plain is plain_frechet)
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize("frechet", [True, False])
def test_ordered_distances_do_not_depend_on_where_a_ring_starts(frechet):
    corners = np.array([(0, 0), (12, 0.5), (12, 4), (5, 5), (0.3, 4)])
    rings = [np.roll(corners[::way], k, axis=0)[[0, 1, 2, 3, 4, 0]] for k in range(5) for way in (1, -1)]

    def distances(first, second):
        return geometry.ordered_distance(*paired(first, second), np.zeros(10, bool), frechet=frechet)

    assert distances(rings, rings[::-1]) == pytest.approx(np.zeros(10), abs=1e-9)
    shifted = [ring + np.array([0.1, 0.3]) for ring in rings]
    for found in (distances(shifted, rings[::-1]), distances([shifted[2][:-1]] * 10, rings)):
        assert np.ptp(found) < 1e-9
    assert 0.3 < distances(shifted, rings)[0] < 0.6


def test_frechet_between_given_points():
    first, second = walks(5, 40, axes=3), walks(6, 40, axes=3)
    wanted = [plain_frechet(a, b) for a, b in zip(first, second, strict=True)]
    assert geometry.vertex_frechet(*paired(first, second)) == pytest.approx(wanted)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("method", [AngleMethod.SEGMENTS, AngleMethod.WEIGHTED])
def test_mean_angles(method, directed):
    def plain(a, b):
        segments = shapely.linestrings(np.stack([b[:-1], b[1:]], axis=1))
        gaps = shapely.distance(shapely.points((a[:-1] + a[1:]) / 2)[:, None], segments)
        ours, theirs = (np.diff(line, axis=0) @ [1, 1j] for line in (a, b))
        turns = np.abs(np.angle(ours[:, None] / theirs, deg=True))
        turns = turns if directed else np.minimum(turns, 180 - turns)
        nearest = np.where(gaps <= gaps.min(axis=1, keepdims=True) + 1e-12, turns, np.inf).min(axis=1)
        return np.average(nearest, weights=np.abs(ours) if method == AngleMethod.WEIGHTED else None)

    first, second = walks(7, 20), walks(8, 20, most_points=150)
    wanted = [plain(a, b) for a, b in zip(first, second, strict=True)]
    assert line_angle_deg(*paired(first, second), np.full(20, directed), method) == pytest.approx(wanted)


def test_lengths_bounds_and_nearest_points():
    lines = walks(9, 30)
    curves = [shapely.LineString(line) for line in lines]
    nearest = shapely.get_coordinates(shapely.shortest_line(curves, shapely.Point(0, 0)))[::2]
    assert geometry.lengths(*packed(lines)) == pytest.approx(shapely.length(curves))
    assert geometry.bounds(*packed(lines)) == pytest.approx(shapely.bounds(curves))
    assert geometry.nearest_to_origin(*packed(lines)) == pytest.approx(nearest)


@pytest.mark.filterwarnings("ignore:.*encountered in buffer")
def test_strips_touch_where_shapelys_do():
    first, second = packed(awkward_lines(10, 150)), packed(awkward_lines(11, 40))
    a, b = (
        shapely.buffer(
            shapely.linestrings(geometry.resampled(*lines, False)[:, :2].transpose(0, 2, 1)),
            2.0,
            cap_style="flat",
            join_style="mitre",
        )
        for lines in (first, second)
    )
    i, j = np.indices((150, 40)).reshape(2, -1)
    wanted = shapely.intersects(a[i], b[j])
    assert 0.2 < wanted.mean() < 0.8
    assert (strips_touch(first, second, i, j, 2.0) == wanted).all()
