"""Telling the road from the vehicles on it: by each row's median, or by dynamic mode decomposition."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.stmap.footage import Pixels

Differences: TypeAlias = NDArray[np.float32]  # (rows, columns), with white as 1

_GREY = np.array([0.2989, 0.5870, 0.1140]) / 255


@dataclass(frozen=True, eq=False)
class Modes:
    """Column t of the grey map is about the sum of `shapes[:, j] * eigenvalues[j] ** t`. The stillest mode is first."""

    eigenvalues: NDArray[np.complex128]
    shapes: NDArray[np.complex128]  # (rows, modes), each scaled by its amplitude

    @classmethod
    def of(cls, pixels: Pixels, rank: int) -> Self:
        """Exact DMD. A map with fewer independent columns than `rank` gives fewer modes."""
        grey = pixels @ _GREY
        before, after = grey[:, :-1], grey[:, 1:]
        # A map is far wider than high, so its SVD comes quickest from the small Gram matrix.
        squares, left = np.linalg.eigh(before @ before.T)
        kept = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1][:rank]
        left = left[:, kept]
        advanced = after @ (before.T @ left) / squares[kept]
        eigenvalues, vectors = np.linalg.eig(left.T @ advanced)
        shapes = (advanced @ vectors).astype(complex)
        amplitudes = np.linalg.lstsq(shapes, grey[:, 0])[0]
        order = np.argsort(np.abs(eigenvalues - 1), kind="stable")
        return cls(eigenvalues[order].astype(complex), (shapes * amplitudes)[:, order])

    @property
    def is_background(self) -> NDArray[np.bool_]:
        """The mode whose eigenvalue is nearest to 1, with its conjugate if it has one."""
        return np.isclose(np.abs(self.eigenvalues - 1), np.abs(self.eigenvalues[:1] - 1), rtol=1e-9, atol=0)

    @property
    def background(self) -> Floats:
        """The grey of each row of the empty road."""
        grey: Floats = np.abs(self.shapes[:, self.is_background] @ self.eigenvalues[self.is_background])
        return grey


def difference_from_modes(pixels: Pixels, modes: Modes) -> Differences:
    """The road is as bright as in the median frame; a mode's amplitude suits only the first, whatever drives there."""
    grey, road = pixels @ _GREY, modes.background
    road = road * np.median(road @ grey) / max(road @ road, 1e-12)
    return _smoothed(np.abs(grey - road[:, None]).astype(np.float32))


def median_road(pixels: Pixels) -> NDArray[np.float32]:
    """(rows, 1, 3): each row's median colour."""
    road: NDArray[np.float32] = np.median(pixels, axis=1, keepdims=True).astype(np.float32)
    return road


def difference_from_median(pixels: Pixels) -> Differences:
    """The largest difference of red, green and blue, which also finds a red car as bright as the road."""
    road = median_road(pixels)
    differences = [np.abs(pixels[..., channel] - road[..., channel]) for channel in range(3)]
    return _smoothed(np.maximum.reduce(differences) / np.float32(255))


def _smoothed(differences: Differences) -> Differences:
    """Along the road, so that a thin, striped strand does not break up."""
    return ndimage.gaussian_filter1d(differences, 1.0, axis=0)
