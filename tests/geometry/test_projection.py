import numpy as np
import pytest
import shapely

from bevlens.metrics.geometry.projection import NEAR_M, box_corners, in_view, outlines, projected_edges

# Looks along x, with a focal length of 100 px and the centre at (200, 100).
AHEAD = np.array([[200.0, -100, 0, 0], [100, 0, -100, 0], [1, 0, 0, 0]])


def corners(x, y=0.0, size=(4, 2, 2), yaw=0.0):
    return box_corners(np.array([[x, y, 0.0]]), np.array([size], float), np.array([yaw]))


def test_a_box_ahead_is_as_large_as_its_near_face():
    assert outlines(projected_edges(corners(12), AHEAD))[0] == pytest.approx([190, 90, 210, 110])


def test_a_box_behind_the_camera_is_not_mirrored_into_view():
    edges = projected_edges(corners(-12), AHEAD)
    assert not in_view(edges)[0]
    assert np.isnan(outlines(edges)).all()


@pytest.mark.parametrize("scale", [1, 50])
def test_a_box_that_passes_the_camera_is_cut_at_the_near_plane_and_stays_on_its_side(scale):
    left, top, right, _ = outlines(projected_edges(corners(0, y=3), scale * AHEAD))[0]
    assert (left, top, right) == pytest.approx((200 - 400 / NEAR_M, 100 - 100 / NEAR_M, 100))


def test_edges_are_cut_at_the_borders_as_shapely_cuts_them():
    random = np.random.default_rng(0)
    boxes = box_corners(random.uniform(-6, 6, (200, 3)), random.uniform(1, 8, (200, 3)), random.uniform(-3, 3, 200))
    whole, cut = (projected_edges(boxes, AHEAD, size).reshape(-1, 2, 2) for size in (None, (400, 200)))
    ahead = ~np.isnan(whole).any(axis=(1, 2))
    wanted = shapely.length(shapely.intersection(shapely.linestrings(whole[ahead]), shapely.box(0, 0, 400, 200)))
    lengths = np.nan_to_num(np.linalg.norm(cut[:, 1] - cut[:, 0], axis=1))
    assert lengths[ahead] == pytest.approx(wanted, abs=1e-6)
    assert (wanted > 0).sum() > 300
    assert not lengths[~ahead].any()


def test_footprints_are_flat_and_no_boxes_are_no_edges():
    assert outlines(projected_edges(corners(12, size=(4, 2, np.nan)), AHEAD))[0] == pytest.approx([190, 100, 210, 100])
    assert outlines(projected_edges(corners(12)[:0], AHEAD, (400, 200))).shape == (0, 4)
