from pathlib import Path

import numpy as np
import pytest
import shapely

from bevlens.metrics.data.sensors import Camera, Lens
from bevlens.metrics.geometry.closeups import best_crop, points_near_box
from bevlens.metrics.geometry.projection import (
    EDGES,
    NEAR_M,
    box_corners,
    outlines,
    projected_lines,
    projected_points,
    projected_segments,
)

# Looks along x, with a focal length of 100 px and the centre at (200, 100).
AHEAD = np.array([[200.0, -100, 0, 0], [100, 0, -100, 0], [1, 0, 0, 0]])
CAMERA = Camera("ahead", Path("a.jpg"), (400, 200), AHEAD)
MARGIN = 50_000


def wide(scale=1):
    """The same camera with a margin so wide that only the near plane cuts."""
    shift = np.array([[1, 0, MARGIN], [0, 1, MARGIN], [0, 0, 1]])
    return Camera("wide", None, (2 * MARGIN, 2 * MARGIN), scale * shift @ AHEAD)


def with_lens(*coefficients):
    intrinsics = np.array([[100.0, 0, 200], [0, 100, 100], [0, 0, 1]])
    return CAMERA._replace(lens=Lens(intrinsics, np.pad(coefficients, (0, 8 - len(coefficients)))))


def projected_boxes(boxes, camera):
    return projected_segments(boxes[:, EDGES], camera)


def corners(x, y=0.0, size=(4, 2, 2), yaw=0.0):
    return box_corners(np.array([[x, y, 0.0]]), np.array([size], float), np.array([yaw]))


def test_a_box_ahead_is_as_large_as_its_near_face():
    assert outlines(projected_boxes(corners(12), CAMERA))[0] == pytest.approx([190, 90, 210, 110])


def test_a_box_behind_the_camera_is_not_mirrored_into_view():
    edges = projected_boxes(corners(-12), CAMERA)
    assert np.isnan(edges).all()
    assert np.isnan(outlines(edges)).all()


@pytest.mark.parametrize("scale", [1, 50])
def test_a_box_that_passes_the_camera_is_cut_at_the_near_plane_and_stays_on_its_side(scale):
    left, top, right, _ = outlines(projected_boxes(corners(0, y=3), wide(scale)))[0]
    assert (left, top, right) == pytest.approx(MARGIN + np.array([200 - 400 / NEAR_M, 100 - 100 / NEAR_M, 100]))


def test_edges_are_cut_at_the_borders_as_shapely_cuts_them():
    random = np.random.default_rng(0)
    boxes = box_corners(random.uniform(-6, 6, (200, 3)), random.uniform(1, 8, (200, 3)), random.uniform(-3, 3, 200))
    whole, cut = (projected_boxes(boxes, camera).reshape(-1, 2, 2) for camera in (wide(), CAMERA))
    whole -= MARGIN
    ahead = ~np.isnan(whole).any(axis=(1, 2))
    wanted = shapely.length(shapely.intersection(shapely.linestrings(whole[ahead]), shapely.box(0, 0, 400, 200)))
    lengths = np.nan_to_num(np.linalg.norm(cut[:, 1] - cut[:, 0], axis=1))
    assert lengths[ahead] == pytest.approx(wanted, abs=1e-6)
    assert (wanted > 0).sum() > 300
    assert not lengths[~ahead].any()


def test_footprints_are_flat_and_no_boxes_are_no_edges():
    assert outlines(projected_boxes(corners(12, size=(4, 2, np.nan)), CAMERA))[0] == pytest.approx([190, 100, 210, 100])
    assert outlines(projected_boxes(corners(12)[:0], CAMERA)).shape == (0, 4)


def test_a_lens_follows_opencv():
    # x = 0.5 and y = 0.25, so r² = 0.3125.
    gain = (1 + 0.1 * 0.3125 + 0.02 * 0.3125**2 + 0.003 * 0.3125**3) / (1 + 0.05 * 0.3125)
    x = 0.5 * gain + 2 * 0.01 * 0.125 - 0.02 * (0.3125 + 0.5)
    y = 0.25 * gain + 0.01 * (0.3125 + 0.125) - 2 * 0.02 * 0.125
    camera = with_lens(0.1, 0.02, 0.01, -0.02, 0.003, 0.05)
    assert projected_points(np.array([[4.0, -2, -1]]), camera)[0] == pytest.approx([200 + 100 * x, 100 + 100 * y])


def test_a_lens_does_not_fold_the_far_side_into_view():
    # With k1 = -0.25 the model would put x = 2 in the very middle.
    assert np.isnan(projected_points(np.array([[5.0, 10, 0]]), with_lens(-0.25))).all()
    assert np.isnan(projected_boxes(corners(10, y=20), with_lens(-0.25))).all()


def test_a_lens_bends_a_line_and_draws_in_what_a_pinhole_misses():
    camera, line = with_lens(-0.03), np.array([[10.0, 40, -5], [10, -40, -5]])
    pieces, _ = projected_lines([line], camera)
    points = projected_points(np.linspace(*line, 200), camera)
    seen = ~np.isnan(points[:, 0])
    assert seen.sum() > np.isfinite(projected_points(np.linspace(*line, 200), CAMERA)[:, 0]).sum()
    assert shapely.distance(shapely.multilinestrings(pieces), shapely.points(points[seen])).max() < 0.2
    assert (pieces[..., 0].min(), pieces[..., 0].max()) == pytest.approx((0, 400))


def test_lines_are_cut_and_never_joined_to_each_other():
    behind, passing = np.array([[-5.0, 0], [-9, 0]]), np.array([[-5.0, 0, -1], [10, 0, -1], [10, 1, -1]])
    pieces, line = projected_lines([behind, passing], CAMERA)
    assert line.tolist() == [1, 1]
    assert pieces == pytest.approx(np.array([[[200, 200], [200, 110]], [[200, 110], [190, 110]]]))
    assert projected_lines([], CAMERA)[0].shape == (0, 2, 2)
    assert outlines(projected_boxes(corners(12)[:0], with_lens(0.1))).shape == (0, 4)


def test_the_best_camera_holds_the_whole_object_and_then_shows_it_largest():
    def zoomed(name, times, size):
        return Camera(name, Path("a.jpg"), size, np.diag([times, times, 1]) @ AHEAD)

    cameras = [zoomed("cut", 4, (800, 800)), CAMERA, zoomed("large", 2, (800, 400))]
    cameras.append(zoomed("absent", 3, (1200, 600))._replace(image=None))
    crop = best_crop(corners(12)[0], cameras, aspect=2)
    assert (crop.camera.name, crop.window) == ("large", (336, 168, 464, 232))
    assert best_crop(corners(-12)[0], cameras) is None
    assert best_crop(np.array([[10.0, 0], [10, 5]]), [CAMERA]).outline == pytest.approx([150, 100, 200, 100])


def test_a_crop_stays_in_the_picture_and_holds_its_object():
    random = np.random.default_rng(1)
    boxes = box_corners(random.uniform(-9, 9, (60, 3)), random.uniform(0.2, 9, (60, 3)), random.uniform(-3, 3, 60))
    crops = [crop for box in boxes if (crop := best_crop(box, [CAMERA]))]
    assert len(crops) > 15
    for crop in crops:
        assert shapely.box(0, 0, 400, 200).covers(shapely.box(*crop.window))
        assert shapely.box(*crop.window).buffer(1).covers(shapely.box(*crop.outline))


def test_points_are_inside_a_turned_box_or_around_it():
    points = np.array([[10, 1.9, 0], [11.9, 0, 0], [10, 0, 2], [13, 0, 0]])
    inside, around = points_near_box(points, corners(10, yaw=np.pi / 2)[0])
    assert (inside.tolist(), around.tolist()) == (points[:1].tolist(), points[1:3].tolist())
    assert len(points_near_box(points, corners(10, size=(4, 2, np.nan), yaw=np.pi / 2)[0]).inside) == 2
