"""What stands still in a scene, as meshes in the world frame."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry
from shapely.ops import substring

from bevlens.demo_data.generator.noise import Floats, random_for
from bevlens.demo_data.generator.pictures.meshes import Mesh, ball, joined, rod, sheet, upright
from bevlens.demo_data.generator.world import Layer, Scene

_GROUND = {"terrain": "#6f9455", "pavement": "#b3afa6", "road": "#5b5e66"}
_FACADES = ("#d8c3a5", "#b5705a", "#e4ded2", "#9aa5b1", "#c99a6b", "#a9b39c")
_LEAVES = ("#4c8a45", "#3f7a47", "#659a45")
_STOREY_M, _BAY_M = 3.6, 3.4
_COAT_M = 0.001  # each coat of the ground lies this far above the one that it covers


class Scenery(NamedTuple):
    ground: Mesh
    solids: Mesh


@lru_cache(maxsize=1)
def scenery_of(scene: Scene) -> Scenery:
    rng = random_for(scene.name, "scenery")
    plain = shapely.Point(scene.pose(0).position).buffer(5000, quad_segs=2)
    coats: list[tuple[str, BaseGeometry, str]] = [("terrain", plain, _GROUND["terrain"])]
    coats += [(layer.kind, layer.footprint, _GROUND[layer.kind]) for layer in scene.layers if layer.top_m == 0]
    coats += [("road", paint, "#e9e8e0") for kind, shape in scene.map_elements for paint in _markings(kind, shape)]
    ground = [
        sheet(shape, _COAT_M * min(level, len(scene.layers) + 1), colour).named(kind)
        for level, (kind, shape, colour) in enumerate(coats)
    ]
    solids = [mesh.named(layer.kind) for layer in scene.layers if layer.top_m > 0 for mesh in _solids(rng, layer)]
    return Scenery(joined(ground), joined(solids))


def _markings(kind: str, shape: BaseGeometry) -> Iterator[BaseGeometry]:
    if kind == "crossing":
        corners = shapely.get_coordinates(shape.minimum_rotated_rectangle)[:3]
        short, long = sorted(np.diff(corners, axis=0), key=lambda side: float(np.hypot(*side)))
        middle = shapely.get_coordinates(shape.centroid)[0]
        shares = np.linspace(-0.46, 0.46, round(np.hypot(*long) / 1.2))
        stripes = [middle + share * long + [-short / 2, short / 2] for share in shares]
        yield shapely.MultiLineString(stripes).buffer(0.28, cap_style="flat")
        return
    line = shapely.LineString(shapely.get_coordinates(shape))
    if kind == "divider":
        dashes = [substring(line, start_m, start_m + 3) for start_m in range(0, int(line.length) - 3, 7)]
        yield shapely.union_all(shapely.buffer(dashes, 0.08, cap_style="flat"))
    else:
        yield line.buffer({"stop_line": 0.22, "arrow": 0.1, "boundary": 0.09}[kind], cap_style="flat")
    if kind == "arrow":
        neck = substring(line, line.length - 1.2, line.length - 1.19).buffer(0.4, cap_style="flat")
        yield (neck | line.interpolate(line.length + 1)).convex_hull


def _solids(rng: np.random.Generator, layer: Layer) -> Iterator[Mesh]:
    for part in shapely.get_parts(layer.footprint):
        if layer.kind == "building":
            yield from _building(rng, part, layer.top_m)
        elif layer.kind == "barrier":
            outline = shapely.get_coordinates(part.exterior.segmentize(6))
            yield upright(outline[:-1], outline[1:], (0, layer.top_m), "#c4c3bc")
            yield sheet(part, layer.top_m, "#c4c3bc")
        elif layer.bottom_m == 0:  # a trunk stands for its whole tree
            yield _tree(rng).placed(part.centroid.x, part.centroid.y, rng.uniform(0, 6))


def _tree(rng: np.random.Generator) -> Mesh:
    leaves = str(rng.choice(_LEAVES))
    boughs = [ball((0.85 * np.cos(turn), 0.85 * np.sin(turn), 3.45), (1.1, 1.1, 1), leaves, 7) for turn in (0, 2, 4.2)]
    return joined([rod((0, 0, 0), (0, 0, 3), 0.22, "#6b5039"), ball((0, 0, 4.3), (1.35, 1.35, 1.15), leaves), *boughs])


def _building(rng: np.random.Generator, plot: shapely.Polygon, top_m: float) -> Iterator[Mesh]:
    outline = shapely.get_coordinates(plot.exterior)
    yield upright(outline[:-1], outline[1:], (0, top_m), str(rng.choice(_FACADES)))
    # Trim and windows stand a little proud of the wall, so that they cover it.
    proud = shapely.get_coordinates(shapely.get_exterior_ring(plot.buffer(0.04, join_style="mitre")))
    yield upright(proud[:-1], proud[1:], (0, 0.6), "#77736d")
    yield upright(proud[:-1], proud[1:], (top_m - 0.4, top_m + 0.02), "#66625f")
    windows = np.concatenate([_windows(start, end) for start, end in pairwise(proud)])
    for sill_m in np.arange(1.3, top_m - 2.2, _STOREY_M).tolist():
        is_lit = rng.random(len(windows)) < 0.4
        for chosen, glow in ((windows[is_lit], 0.7), (windows[~is_lit], 0)):
            yield upright(chosen[:, 0], chosen[:, 1], (sill_m, sill_m + 1.7), "#4a6178", glow)


def _windows(start: Floats, end: Floats) -> Floats:
    """The base lines, (n, 2, 2), of a wall's row of windows."""
    bays = int(np.hypot(*(end - start)) // _BAY_M)
    shares = (np.arange(bays)[:, None] + [0.26, 0.74]) / max(bays, 1)
    return np.asarray(start + shares[..., None] * (end - start))
