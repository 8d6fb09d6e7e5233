"""Seeded randomness that is smooth in time or in space."""

import zlib

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SEED = 7


def random_for(*purpose: object) -> np.random.Generator:
    """A stream of its own for each purpose, so that any part can be generated alone."""
    return np.random.default_rng([SEED, zlib.crc32("/".join(map(str, purpose)).encode())])


def drift(rng: np.random.Generator, steps: int, count: int, memory: float = 0.8) -> Floats:
    """Standard normal series, (steps, count), in which each step keeps `memory` of the one before."""
    series = rng.standard_normal((steps, count))
    for step in range(1, steps):
        series[step] = memory * series[step - 1] + np.sqrt(1 - memory**2) * series[step]
    return series


def ripple(rng: np.random.Generator, xy: Floats, wavelength: float) -> Floats:
    """A smooth field with unit variance, sampled at positions (..., 2)."""
    waves = 8
    frequencies = rng.standard_normal((2, waves)) * 2 * np.pi / wavelength
    field: Floats = np.sin(xy @ frequencies + rng.uniform(0, 2 * np.pi, waves)).sum(axis=-1)
    return field * float(np.sqrt(2 / waves))
