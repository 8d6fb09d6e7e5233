import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from bevlens.metrics.geometry.boxes import box_iou, footprints
from tests.scenes import car, counts, scored

ONLY = np.zeros(1, np.int32)


def measured(label, prediction, measure, **options):
    task = scored([label], [prediction], **options).run.tasks["boxes"]
    return task.measures[measure].compute(task.predictions, task.labels, ONLY, ONLY)[0]


@pytest.mark.parametrize("yaw", [np.pi / 8, np.pi / 4, 0.956, 3.135])
def test_a_box_overlaps_itself_exactly(yaw):
    assert measured(car(yaw=yaw), car(yaw=yaw), "iou") == 1
    assert counts(scored([car(yaw=yaw)], [car(yaw=yaw)], iou=1)["boxes"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("label", "prediction", "iou"),
    [
        (car(length=2), car(length=2, yaw=np.pi / 4), 0.7071),
        (car(), car(x=14), 0),
        (car(), car(length=400, width=200), 0.0001),
        (car(), car(length=2, width=4), 0.3333),
        (car(), car(length=2, width=4, yaw=np.pi / 2), 1),
        (car(yaw=0.3), car(length=2, width=4, yaw=-1.8708), 0.5913),
        (car(yaw=np.pi / 2), car(yaw=90), 0.6499),
        (car(), car(z=0), 1),
    ],
)
def test_overlaps_worked_out_beforehand(label, prediction, iou):
    assert measured(label, prediction, "iou") == pytest.approx(iou, abs=1e-4)
    assert scored([label], [prediction])["boxes"].summary["tp"] == (iou >= 0.5)


def test_a_box_half_a_height_low_keeps_a_third_of_the_volume():
    assert measured(car(), car(z=0), "iou3d") == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("label", "prediction", "error"),
    [
        (car(yaw=3.1), car(yaw=-3.1), 0.0832),
        (car(), car(yaw=2 * np.pi + 0.1), 0.1),
        (car(), car(yaw=4 * np.pi + 0.1), 0.1),
        (car(), car(length=2, width=4, yaw=np.pi / 2), np.pi / 2),
        (car(yaw=0.3), car(length=2, width=4, yaw=-1.8708), 2.1708),
        (car(), car(yaw=np.pi), np.pi),
    ],
)
def test_heading_errors_wrap(label, prediction, error):
    found = scored([label], [prediction])["boxes"].summary["heading_error_deg"]
    assert np.radians(found) == pytest.approx(error, abs=1e-4)


def test_only_the_angle_limit_sees_a_reversed_vehicle():
    scene = [car()], [car(yaw=np.pi)]
    assert counts(scored(*scene)["boxes"]) == (1, 0, 0)
    assert counts(scored(*scene, angle=30)["boxes"]) == (0, 1, 1)
    assert counts(scored(*scene, angle=30, angle_method="axis")["boxes"]) == (1, 0, 0)


@pytest.mark.parametrize(("name", "error"), [("barrier", 0), ("traffic_cone", np.nan)])
def test_nuscenes_classes_without_a_front_pass_the_angle_limit(name, error):
    part = scored([car(cls=name)], [car(cls=name, yaw=np.pi)], protocol="nuscenes", angle=30)["boxes"]
    assert counts(part) == (1, 0, 0)
    assert part.summary["heading_error_deg"] == pytest.approx(error, nan_ok=True)
    assert part.official.classes.loc[name, "AOE"] == pytest.approx(error, nan_ok=True)


# Round values make edges and corners coincide, which is where clipping breaks.
places = st.integers(-4, 4).map(lambda n: n / 2) | st.floats(-3, 3)
sides = st.integers(1, 6).map(float) | st.floats(0.1, 12)
yaws = st.integers(-8, 8).map(lambda n: n * np.pi / 4) | st.floats(-7, 7)
boxes = st.tuples(st.tuples(places, places, places), st.tuples(sides, sides, sides), yaws)


def outline(center, size, yaw):
    upright = shapely.box(-size[0] / 2, -size[1] / 2, size[0] / 2, size[1] / 2)
    return affinity.translate(affinity.rotate(upright, yaw, (0, 0), use_radians=True), *center[:2])


def as_arrays(box, shift=0.0):
    return np.array([box[0]]) + shift, np.array([box[1]]), np.array([box[2]])


@given(st.lists(st.tuples(boxes, boxes), min_size=5, max_size=5), st.sampled_from([0.0, 5e5]))
def test_overlaps_equal_shapely_however_far_from_the_origin(pairs, shift):
    for a, b in pairs:
        first, second = outline(*a), outline(*b)
        area = shapely.intersection(first, second, grid_size=1e-10).area
        (low_a, high_a), (low_b, high_b) = ((c[2] - s[2] / 2, c[2] + s[2] / 2) for c, s, _ in (a, b))
        volume = area * max(0, min(high_a, high_b) - max(low_a, low_b))
        arrays = as_arrays(a, shift), as_arrays(b, shift), ONLY, ONLY
        assert box_iou(*arrays)[0] == pytest.approx(area / (first.area + second.area - area), abs=1e-7)
        union = np.prod(a[1]) + np.prod(b[1]) - volume
        assert box_iou(*arrays, volume=True)[0] == pytest.approx(volume / union, abs=1e-7)


@given(boxes)
def test_footprints_equal_shapely(box):
    assert shapely.Polygon(footprints(*as_arrays(box))[0]).hausdorff_distance(outline(*box)) < 1e-9
