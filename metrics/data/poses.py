"""Rigid transforms as (n, 4, 4) matrices. Quaternions are w, x, y, z."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.runtime.parallel import kernel


def yaw_of(quaternions: Floats) -> Floats:
    """Where each rotation turns the x axis, seen from above; NaN for an all-zero quaternion.

    Real boxes carry pitch and roll, so 2·atan2(z, w) would not be exact.
    """
    w, x, y, z = quaternions.T
    yaw: Floats = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    yaw[(w == 0) & (x == 0) & (y == 0) & (z == 0)] = np.nan
    return yaw


def pose_matrices(translations: Floats, quaternions: Floats) -> Floats:
    w, x, y, z = ratio(quaternions, np.linalg.norm(quaternions, axis=1, keepdims=True)).T
    rotations = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    poses = np.tile(np.eye(4), (len(translations), 1, 1))
    poses[:, :3, :3] = np.moveaxis(np.array(rotations), 2, 0)
    poses[:, :3, 3] = translations
    return poses


def inverted(poses: Floats) -> Floats:
    inverse = poses.copy()
    inverse[..., :3, :3] = np.swapaxes(poses[..., :3, :3], -1, -2)
    inverse[..., :3, 3] = -np.einsum("...ij,...j->...i", inverse[..., :3, :3], poses[..., :3, 3])
    return inverse


@kernel
def transformed(poses: Floats, which: Ints, vectors: Floats, translate: bool) -> Floats:
    """Apply `poses[which[i]]` to `vectors[i]`, which has 2 or 3 columns. Directions are not translated."""
    result = np.empty(vectors.shape)
    for i in range(len(vectors)):
        for row in range(vectors.shape[1]):
            total = poses[which[i], row, 3] if translate else 0.0
            for column in range(vectors.shape[1]):
                total += poses[which[i], row, column] * vectors[i, column]
            result[i, row] = total
    return result
