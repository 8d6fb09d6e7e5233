"""The synthetic scenes, in world metres: three long drives, and short clips of other roads of the same kinds."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import shapely
from shapely import LineString, affinity
from shapely.geometry.base import BaseGeometry

from bevlens.demo_data.generator.noise import random_for
from bevlens.demo_data.generator.roads import (
    CARS,
    CYCLISTS,
    WALKERS,
    Traffic,
    across,
    bend,
    houses,
    lane,
    spaced,
    stretch,
    trees,
)
from bevlens.demo_data.generator.world import FRAMES_PER_SCENE, Layer, Scene

Shape = TypeVar("Shape", bound=BaseGeometry)

MIXED = ("car",) * 6 + ("truck", "truck", "bus")
FRAMES_PER_CLIP = 3
# A verdict on rain needs many independent scenes. Rain falls on every kind of road, so that it alone explains a fall.
_CLIP_WEATHER = ("rain", "clear", "rain", "cloudy", "rain", "clear", "rain", "cloudy")
_NIGHT_CLIPS = ("junction-4", "junction-5", "ring-road-2", "avenue-2", "avenue-4", "avenue-6")


def drives() -> list[Scene]:
    return [intersection(), highway(), night_street()]


def clips() -> list[Scene]:
    layouts = {"junction": _junction, "ring-road": _ring_road, "avenue": _avenue}
    return [
        _clip(layout(f"{kind}-{number}"), weather)
        for kind, layout in layouts.items()
        for number, weather in enumerate(_CLIP_WEATHER[: 8 if kind == "avenue" else 7], start=1)
    ]


def _clip(scene: Scene, weather: str) -> Scene:
    """A few frames from somewhere in a drive, with every road user labelled."""
    start_s = random_for(scene.name, "start").uniform(0, 6 if scene.name.startswith("junction") else 15)
    ego, *actors = (
        replace(actor, start_m=actor.start_m + actor.speed_mps * start_s, labelled=True)
        for actor in (scene.ego, *scene.actors)
    )
    light = "night" if scene.name in _NIGHT_CLIPS else "day"
    return replace(scene, light=light, weather=[weather] * FRAMES_PER_CLIP, ego=ego, actors=actors)


def _junction(name: str) -> Scene:
    """The crossroads with other traffic, and other buildings and trees at its corners."""
    scene, rng = intersection(name), random_for(name, "layout")
    layers = scene.layers[:3]
    for quarters in range(4):
        # The car park and the parking bay keep their room.
        setback_m = {1: 19.0, 3: 41.0}.get(quarters, rng.uniform(15, 22))
        frontage = _turned(LineString([(setback_m, setback_m), (setback_m, 140)]), quarters)
        verge = _turned(LineString([(setback_m + 16, 15.5), (130, 15.5)]), quarters)
        layers += trees(spaced(verge, rng.uniform(10, 20))) if quarters != 1 else []
        layers += houses(rng, frontage)
    return replace(scene, layers=layers)


def _ring_road(name: str) -> Scene:
    rng = random_for(name, "layout")
    return highway(name, bend_rad=rng.uniform(-1.4, 1.4), bend_m=rng.uniform(140, 260))


def _avenue(name: str) -> Scene:
    rng = random_for(name, "layout")
    return night_street(name, sway_m=rng.uniform(-12, 12), sway_length_m=rng.uniform(50, 90))


def intersection(name: str = "intersection") -> Scene:
    """The ego vehicle turns left while the cross street waits at a red light."""
    rng = random_for(name)
    road = (shapely.box(-200, -8.5, 200, 8.5) | shapely.box(-8.5, -200, 8.5, 200)).buffer(4).buffer(-4)
    layers = [
        Layer("pavement", road.buffer(5)),
        Layer("road", road),
        Layer("pavement", shapely.box(15, -38, 38, -13) | shapely.box(-17, 40, -13, 130)),
        *houses(rng, LineString([(17, 17), (17, 130)])),
        *houses(rng, LineString([(-17, -17), (-17, -130)])),
        *houses(rng, LineString([(-19, 140), (-19, 42)])),
        Layer("building", shapely.box(-62, 18, -40, 32) | shapely.box(40, -32, 62, -17), 0, 9),
        Layer("barrier", LineString([(15, -38), (38, -38), (38, -15)]).buffer(0.3, quad_segs=1), 0, 0.9),
        *trees(shapely.MultiPoint([(-18, 18), (-27, 17), (-35, 18), (-18, 28), (-29, 28), (-19, 37)]).geoms),
    ]
    arm: list[tuple[str, BaseGeometry]] = [
        *(("divider", LineString([(-200, y), (-14.5, y)])) for y in (-3.5, 0, 3.5)),
        ("boundary", LineString([(-200, -8.5), *bend((-12.5, -12.5), 4, 90, 0), (-8.5, -200)])),
        ("stop_line", LineString([(-14.5, -8.5), (-14.5, 0)])),
        ("crossing", shapely.box(-13.5, -8.5, -10.5, 8.5)),
        ("arrow", LineString([(-24, -5.25), (-19.5, -5.25)])),
        ("arrow", LineString([(-24, -2.2), (-21, -2.2), (-19.8, -0.9)])),
    ]
    elements = [(kind, _turned(shape, quarters)) for quarters in range(4) for kind, shape in arm]
    traffic = _intersection_traffic(rng)
    return Scene(name, "day", ["clear"] * FRAMES_PER_SCENE, layers, elements, traffic.ego, traffic.actors)


def _intersection_traffic(rng: np.random.Generator) -> Traffic:
    # Routes come from the west, and are 200 m long where they would reach the middle of the junction.
    def straight(y: float) -> LineString:
        return LineString([(-200, y), (200, y)])

    left = LineString([(-200, -1.75), *bend((-8.5, 8.5), 10.25, -90, 0), (1.75, 200)])
    right = LineString([(-200, -5.25), *bend((-11.5, -11.5), 6.25, 90, 0), (-5.25, -200)])
    traffic = Traffic(rng, left, 186, 4.2)
    traffic.add("car", LineString([(-15.2, 40), (-15.2, 90)]), 28, labelled=False)
    traffic.add("car", left, 198, 4.2)
    traffic.add("car", left, 173, 4.2)
    traffic.add("bus", straight(-5.25), 213, 5.5)
    traffic.add("car", right, 191, 4.5)
    traffic.add("truck", _turned(straight(-5.25), 2), 214, 6)
    for start_m in (194.0, 181.0, 150.0):
        traffic.add("car", _turned(left, 2), start_m, 4.2)
    traffic.add("car", _turned(right, 2), 180, 4.2)
    queues = {(1, -1.75): "car car", (1, -5.25): "truck car", (3, -1.75): "car car car", (3, -5.25): "car bus car"}
    for (quarters, y), kinds in queues.items():
        front_m = 185.0
        for kind in kinds.split():
            room_m = {"car": 6.6, "truck": 10.5, "bus": 13.6}[kind]
            traffic.add(kind, _turned(straight(y), quarters), front_m - room_m / 2)
            front_m -= room_m
    for y, start_m in ((-11.2, 203), (-12.1, 202.6), (-12.9, 197), (11.3, 206), (12.6, 207.5)):
        traffic.add("pedestrian", straight(y), start_m, 1.3)
    for quarters in (0, 2):
        traffic.fill(MIXED, _turned(straight(-5.25), quarters), (80, 180), 30, 5.5)
        traffic.fill(CYCLISTS, _turned(straight(-7.75), quarters), (140, 225), 30, 4)
        traffic.fill(WALKERS, _turned(straight(-11.3), quarters), (165, 215), 26, 1.3)
        traffic.fill(WALKERS, _turned(straight(12.6), quarters), (175, 210), 20, 1.4)
    for x, speed_mps in ((-10, 1.2), (10, 1.4)):
        traffic.fill(WALKERS, LineString([(x, 14), (x, 200)]), (1, 80), 14, speed_mps)
    traffic.fill(CYCLISTS, LineString([(7.75, 14), (7.75, 200)]), (5, 50), 22, 3.2)
    traffic.fill(CARS, LineString([(-15.2, 40), (-15.2, 130)]), (3, 75), 8, 0)
    for y in (-18, -21, -27, -30):
        traffic.add("car", LineString([(15, y), (30, y)]), 4)
    return traffic


def highway(name: str = "highway", bend_rad: float = 1.3, bend_m: float = 190) -> Scene:
    """Three lanes each way round a long bend, with a barrier between them."""
    rng = random_for(name)
    headings = bend_rad * np.sin(np.arange(0, 1500, 4) / bend_m + 0.7)
    centre = LineString(4 * np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0))
    layers = [
        Layer("road", centre.buffer(14.5) - centre.buffer(1.2)),
        Layer("barrier", centre.buffer(0.4), 0, 0.9),
        Layer("barrier", lane(centre, -15.2).buffer(0.3), 0, 0.9),
        *trees([*spaced(lane(centre, -22), 23), *spaced(lane(centre, 21), 31)]),
    ]
    offsets_m = {"boundary": (1.2, 14.5), "divider": (5.2, 8.9, 12.6)}
    elements: list[tuple[str, BaseGeometry]] = [
        (kind, lane(centre, side * left_m)) for kind in offsets_m for left_m in offsets_m[kind] for side in (-1, 1)
    ]
    traffic = Traffic(rng, lane(centre, -7.05), 300, 17)
    for left_m, kinds, speed_mps in ((3.3, CARS, 19), (7.05, MIXED, 17), (10.75, (*MIXED, "truck", "bus"), 15)):
        traffic.fill(kinds, lane(centre, -left_m), (190, 410), 19, speed_mps)
        traffic.fill(kinds, lane(centre, left_m), (500, 1260), 17, speed_mps - 6)
        route = lane(centre, -left_m)
        elements += [("arrow", stretch(route, along_m, along_m + 5)) for along_m in (325, 445, 565)]
    return Scene(name, "day", ["cloudy"] * FRAMES_PER_SCENE, layers, elements, traffic.ego, traffic.actors)


def night_street(name: str = "night-street", sway_m: float = 7, sway_length_m: float = 55) -> Scene:
    """A street lined with parked cars. The rain starts late, so that this long scene does not outweigh the clips."""
    rng = random_for(name)
    x = np.arange(0, 500, 4.0)
    centre = LineString(np.column_stack([x, sway_m * np.sin(x / sway_length_m)]))
    layers = [Layer("pavement", centre.buffer(11.5)), Layer("road", centre.buffer(7.3))]
    elements: list[tuple[str, BaseGeometry]] = [("divider", centre)]
    traffic = Traffic(rng, lane(centre, -1.75), 190, 6)
    traffic.add("car", lane(centre, -6.1), 262, labelled=False)
    for along_m in (215, 300):
        elements.append(("crossing", across(centre, along_m, -7.3, 7.3).buffer(1.6, cap_style="flat")))
        for side in (-1, 1):
            elements.append(("stop_line", across(centre, along_m + 3.5 * side, 0.01 * side, 3.5 * side)))
            elements.append(("arrow", stretch(lane(centre, 1.75 * side), *_approach(centre, along_m, side))))
            traffic.add("pedestrian", across(centre, along_m + 0.7 * side, 11 * side, -11 * side), 2.5)
    for side in (-1, 1):
        layers += [*houses(rng, lane(centre, 13 * side)), *trees(spaced(lane(centre, 11 * side), 37))]
        elements += [("boundary", lane(centre, 7.3 * side)), ("divider", lane(centre, 3.5 * side))]
        traffic.fill(MIXED, lane(centre, 1.75 * side), (30, 370) if side > 0 else (140, 240), 27, 6)
        traffic.fill(CYCLISTS, lane(centre, 4.25 * side), (110, 340), 48, 4)
        for span_m in ((120, 190), (225, 275), (312, 380)):
            traffic.fill(CARS, lane(centre, 6.1 * side), span_m, 10, 0)
        traffic.fill(WALKERS, lane(centre, 9.7 * side), (120, 370), 21, 1.3)
    weather = ["cloudy"] * 30 + ["rain"] * (FRAMES_PER_SCENE - 30)
    return Scene(name, "night", weather, layers, elements, traffic.ego, traffic.actors)


def _approach(centre: LineString, along_m: float, side: int) -> tuple[float, float]:
    """Where an arrow lies, along the lane on one side, ahead of a crossing."""
    crossing_m = centre.length - along_m if side > 0 else along_m
    return crossing_m - 14, crossing_m - 10


def _turned(shape: Shape, quarters: int) -> Shape:
    return affinity.rotate(shape, 90 * quarters, origin=(0, 0))
