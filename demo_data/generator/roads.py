"""Pieces to build scenes from: lanes, markings, roadside things, and traffic that keeps its distance."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely import LineString
from shapely.geometry.base import BaseGeometry

from bevlens.demo_data.generator.world import (
    FRAME_INTERVAL_S,
    FRAMES_PER_SCENE,
    TYPICAL_SIZE_M,
    Actor,
    Layer,
    footprints,
)

CARS = ("car",)
WALKERS = ("pedestrian",)
CYCLISTS = ("cyclist",)

_CHECK_TIMES_S = np.arange(0, FRAMES_PER_SCENE * FRAME_INTERVAL_S, FRAME_INTERVAL_S / 2)


class Traffic:
    """Admits a road user only if it stays clear of all earlier ones for the whole scene."""

    def __init__(self, rng: np.random.Generator, ego_route: LineString, start_m: float, speed_mps: float) -> None:
        self.ego = Actor("car", TYPICAL_SIZE_M["car"], ego_route, start_m, speed_mps)
        self.actors: list[Actor] = []
        self._rng = rng
        self._claimed = [_claim(self.ego)]

    def add(self, kind: str, route: LineString, start_m: float, speed_mps: float = 0, labelled: bool = True) -> None:
        length, width, height = np.array(TYPICAL_SIZE_M[kind]) * (1 + self._rng.uniform(-1, 1, 3) * [0.1, 0.04, 0.04])
        actor = Actor(kind, (length, width, height), route, start_m, speed_mps, labelled)
        claim = _claim(actor)
        if not shapely.intersects(np.array(self._claimed), claim).any():
            self.actors.append(actor)
            self._claimed.append(claim)

    def fill(
        self, kinds: Sequence[str], route: LineString, span_m: tuple[float, float], spacing_m: float, speed_mps: float
    ) -> None:
        """Spread road users over a span of the route, about `spacing_m` apart."""
        along_m = span_m[0] + self._rng.uniform(0, spacing_m / 2)
        while along_m < span_m[1]:
            self.add(str(self._rng.choice(kinds)), route, along_m, speed_mps)
            along_m += spacing_m * self._rng.uniform(0.6, 1.4)


def _claim(actor: Actor) -> list[BaseGeometry]:
    length, width, height = actor.size_m
    padded = replace(actor, size_m=(length + 0.6 + 0.4 * actor.speed_mps, width + 0.3, height))
    return list(footprints(padded.states(_CHECK_TIMES_S)))


def lane(centre: LineString, left_m: float) -> LineString:
    """The parallel `left_m` to the left of the centre line. Traffic keeps right, so left lanes run backwards."""
    parallel = LineString(centre.offset_curve(left_m).coords)
    return parallel.reverse() if left_m > 0 else parallel


def bend(centre: tuple[float, float], radius_m: float, from_deg: float, to_deg: float) -> list[tuple[float, float]]:
    angles = np.radians(np.linspace(from_deg, to_deg, 16))
    return [(centre[0] + radius_m * np.cos(angle), centre[1] + radius_m * np.sin(angle)) for angle in angles]


def stretch(route: LineString, from_m: float, to_m: float) -> LineString:
    """The straight line between two points of a route."""
    return LineString([route.interpolate(from_m), route.interpolate(to_m)])


def across(centre: LineString, along_m: float, from_left_m: float, to_left_m: float) -> LineString:
    """A line square to the road."""
    tangent = stretch(centre, along_m, along_m + 1)
    return LineString([tangent.offset_curve(left_m).coords[0] for left_m in (from_left_m, to_left_m)])


def trees(spots: Iterable[BaseGeometry]) -> list[Layer]:
    trunks = shapely.union_all(list(spots))
    profile = [(0.3, 0.0, 2.5), (1.9, 2.5, 4.4), (1.3, 4.4, 5.4)]
    return [Layer("vegetation", trunks.buffer(radius, quad_segs=2), bottom, top) for radius, bottom, top in profile]


def spaced(route: LineString, spacing_m: float) -> list[BaseGeometry]:
    return [route.interpolate(along_m) for along_m in np.arange(spacing_m / 2, route.length, spacing_m).tolist()]


def houses(rng: np.random.Generator, frontage: LineString) -> list[Layer]:
    """A row of buildings of two heights, to the right of a line."""
    plots, along_m = [], 0.0
    while along_m < frontage.length - 24:
        length_m = rng.uniform(13, 24)
        front = stretch(frontage, along_m, along_m + length_m)
        plots.append(front.buffer(-rng.uniform(9, 14), single_sided=True))
        along_m += length_m + rng.uniform(3, 7)
    return [Layer("building", shapely.union_all(plots[odd::2]), 0, top_m) for odd, top_m in enumerate((8, 12))]
