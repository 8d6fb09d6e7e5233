"""Vehicles and people that fill their boxes. Each is modelled at its class's typical size, facing along x."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from bevlens.demo_data.generator.pictures.meshes import Mesh, Span, ball, block, joined, loft, rod
from bevlens.demo_data.generator.world import TYPICAL_SIZE_M

_GLASS, _RUBBER, _TRIM, _STEEL = "#26384a", "#17181b", "#2b2d31", "#b4b9c0"
_PAINTS = ("#3568b8", "#b8322e", "#eceef0", "#454a53", "#9aa3ad", "#2c7a66", "#d9d2c0", "#1f3557", "#d0782a")
_BUS_PAINTS = ("#e0a51f", "#c23a32", "#2d7fb8")
_CLOTHES = ("#c8433a", "#2f74c0", "#e5b232", "#e8e6e0", "#3c8f6a", "#7a4fa0", "#e07a35")
_TROUSERS = ("#27344d", "#2d2e33", "#6b5d49")
_SKINS = ("#e2b594", "#b9835c", "#7d5238", "#edc7a8")


def road_users(objects: pd.DataFrame) -> Mesh:
    """The rows of an object table, in the ego frame."""
    poses, sizes = objects[["x", "y", "yaw"]].to_numpy(), objects[["length", "width", "height"]].to_numpy()
    return joined(
        _model(kind, actor).placed(x, y, yaw, size / TYPICAL_SIZE_M[kind]).named(kind, row)
        for row, (kind, actor, (x, y, yaw), size) in enumerate(
            zip(objects["class"], objects["actor"], poses, sizes, strict=True)
        )
    )


@cache
def _model(kind: str, look: int) -> Mesh:
    return _MODELS[kind](look)


def _car(look: int) -> Mesh:
    paint = _pick(_PAINTS, look)
    back, roof_back = (-2.1, -1.7) if look % 2 else (-1.65, -0.95)  # an estate or a saloon
    body = [(-2.22, 0.84, 0.36, 0.92), (-2.0, 0.93, 0.24, 1.0), (1.1, 0.93, 0.24, 1.0), (1.95, 0.91, 0.24, 0.88)]
    pillars = [(1.15, 0.4), (-0.3, -0.3), (back, roof_back)]
    side = [
        *(rod((foot, 0.81, 0.98), (top, 0.67, 1.5), 0.05, paint, 4) for foot, top in pillars),
        *(_wheel(x, 0.95, 0.35) for x in (-1.35, 1.4)),
        block((0.85, 0.97), (0.85, 1.0), (1.0, 1.1), paint),
        _lamps(2.25, (0.48, 0.82), (0.62, 0.76)),
    ]
    return joined(
        [
            _hull([*body, (2.22, 0.82, 0.32, 0.78)], paint),
            loft([_level((back, 1.15), 0.82, 0.98), _level((roof_back, 0.4), 0.68, 1.49)], _GLASS),
            loft([_level((roof_back, 0.44), 0.71, 1.48), _level((roof_back + 0.2, 0.2), 0.58, 1.55)], paint),
            block((-2.24, 2.24), (-0.76, 0.76), (0.26, 0.44), _TRIM),
            block((2.2, 2.24), (-0.4, 0.4), (0.56, 0.72), _TRIM),
            block((-2.25, -2.2), (-0.25, 0.25), (0.54, 0.66), "#f0eee2"),
            joined(side).with_mirror_image(),
        ]
    )


def _truck(look: int) -> Mesh:
    paint = _pick(_PAINTS, look)
    side = [
        *(_wheel(x, 1.22, 0.5) for x in (-2.9, -1.8, 3.0)),
        block((3.0, 3.9), (1.1, 1.17), (1.7, 2.4), _GLASS),
        block((-3.8, 1.7), (1.2, 1.225), (1.5, 1.95), paint),
        _lamps(4.25, (0.7, 1.08), (0.7, 0.92)),
    ]
    return joined(
        [
            block((-4.22, 2.1), (-1.21, 1.21), (1.05, 3.2), "#e6e5df"),
            block((-4.24, -4.2), (-0.03, 0.03), (1.1, 3.15), "#8b8e92"),
            block((-4.22, 4.22), (-1.08, 1.08), (0.42, 1.05), _TRIM),
            _hull([(2.25, 1.15, 0.55, 2.85), (3.8, 1.15, 0.55, 2.75), (4.2, 1.12, 0.55, 2.6)], paint),
            block((4.1, 4.23), (-1.0, 1.0), (1.65, 2.42), _GLASS),
            block((4.1, 4.23), (-0.62, 0.62), (1.05, 1.45), _TRIM),
            joined(side).with_mirror_image(),
        ]
    )


def _bus(look: int) -> Mesh:
    side = [
        *(_wheel(x, 1.275, 0.5) for x in (-3.1, 3.5)),
        *(block((x, x + 1.38), (1.2, 1.26), (1.45, 2.55), _GLASS, 0.4) for x in np.arange(-5.3, 5, 1.53).tolist()),
        _lamps(5.75, (0.75, 1.12), (0.75, 0.98)),
    ]
    return joined(
        [
            _hull([(-5.7, 1.24, 0.32, 2.95), (5.7, 1.24, 0.32, 2.95)], _pick(_BUS_PAINTS, look)),
            block((-4.5, 3.5), (-0.9, 0.9), (2.95, 3.1), "#e6e5df"),
            block((5.6, 5.73), (-1.1, 1.1), (1.2, 2.5), _GLASS),
            block((5.6, 5.73), (-0.7, 0.7), (2.58, 2.8), "#ffc860", 0.8),
            block((-5.73, -5.6), (-1.0, 1.0), (1.8, 2.6), _GLASS),
            block((-5.73, 5.73), (-1.15, 1.15), (0.3, 0.6), _TRIM),
            joined(side).with_mirror_image(),
        ]
    )


def _pedestrian(look: int) -> Mesh:
    parts = [_upper_body(look, 0, 0)]
    for side in (-1, 1):
        swing = side * (0.24 if look % 2 else -0.17)
        parts += [
            rod((0, 0.1 * side, 0.92), (swing, 0.12 * side, 0.05), 0.09, _pick(_TROUSERS, look)),
            block((swing - 0.08, swing + 0.14), (0.06 * side, 0.18 * side), (0, 0.09), _RUBBER),
            rod((0, 0.23 * side, 1.4), (-0.7 * swing, 0.29 * side, 0.92), 0.06, _pick(_CLOTHES, look)),
            ball((-0.8 * swing, 0.29 * side, 0.86), 0.055, _pick(_SKINS, look), 5),
        ]
    return joined(parts)


def _cyclist(look: int) -> Mesh:
    frame = [(-0.55, 0, 0.34), (-0.25, 0, 0.9), (-0.05, 0, 0.32), (0.42, 0, 0.9), (0.55, 0, 0.34)]
    parts = [_upper_body(look, -0.25, 0.33).placed(0, 0, scale=[1, 1, 0.975])]
    parts += [rod(frame[tube], frame[tube + 1], 0.03, _STEEL, 4) for tube in range(4)]
    parts.append(rod((0.42, -0.32, 1.0), (0.42, 0.32, 1.0), 0.025, _TRIM, 4))
    rim = [(0.31 * np.cos(angle), 0, 0.34 + 0.31 * np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 13)]
    for side in (-1, 1):
        knee = (0.1, 0.15 * side, 0.7 + 0.08 * side)
        parts += [
            *(rod(rim[arc], rim[arc + 1], 0.035, _RUBBER, 4).placed(0.55 * side, 0) for arc in range(12)),
            rod((-0.25, 0.1 * side, 0.92), knee, 0.085, _pick(_TROUSERS, look)),
            rod(knee, (-0.03, 0.15 * side, 0.32 + 0.12 * side), 0.065, _pick(_TROUSERS, look)),
            rod((0.05, 0.22 * side, 1.35), (0.42, 0.28 * side, 1.02), 0.055, _pick(_CLOTHES, look)),
        ]
    return joined(parts)


def _upper_body(look: int, hip_x: float, lean_m: float) -> Mesh:
    sections = [(0, 0.19, 0.86), (0.9, 0.23, 1.38), (1, 0.12, 1.47)]
    rings = [_level((share * lean_m - 0.12, share * lean_m + 0.12), half, z) for share, half, z in sections]
    head = ball((1.2 * lean_m + 0.01, 0, 1.58), (0.11, 0.1, 0.13), _pick(_SKINS, look))
    hair = ball((1.2 * lean_m - 0.02, 0, 1.63), (0.12, 0.11, 0.095), "#33261e")
    return joined([loft(rings, _pick(_CLOTHES, look)), head, hair]).placed(hip_x, 0)


def _hull(sections: list[tuple[float, float, float, float]], paint: str) -> Mesh:
    """A body with rounded shoulders, from each section's x, half width, bottom and top."""
    rings = []
    for x, half, bottom, top in sections:
        left = [(half - 0.04, bottom), (half, bottom + 0.25), (half, top - 0.16), (half - 0.11, top)]
        rings.append([(x, y, z) for y, z in left] + [(x, -y, z) for y, z in reversed(left)])
    return loft(rings, paint)


def _level(x: Span, half_width: float, z: float) -> list[tuple[float, float, float]]:
    return [(x[0], -half_width, z), (x[1], -half_width, z), (x[1], half_width, z), (x[0], half_width, z)]


def _wheel(x: float, outer_y: float, radius: float) -> Mesh:
    tyre = rod((x, outer_y - 0.28, radius), (x, outer_y - 0.005, radius), radius, _RUBBER, 14)
    return joined([tyre, rod((x, outer_y - 0.1, radius), (x, outer_y, radius), 0.56 * radius, _STEEL, 10)])


def _lamps(end_x: float, y: Span, z: Span) -> Mesh:
    head = block((end_x - 0.15, end_x), y, z, "#fff6dc", 1)
    return joined([head, block((-end_x, 0.15 - end_x), y, (z[0] + 0.1, z[1] + 0.1), "#f0261c", 1)])


def _pick(colours: tuple[str, ...], look: int) -> str:
    return colours[look % len(colours)]


_MODELS: dict[str, Callable[[int], Mesh]] = {
    "car": _car,
    "truck": _truck,
    "bus": _bus,
    "pedestrian": _pedestrian,
    "cyclist": _cyclist,
}
