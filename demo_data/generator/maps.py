"""The vector map around the ego vehicle, as labelled and as predicted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from scipy.special import expit

from bevlens.demo_data.generator.models import Model
from bevlens.demo_data.generator.noise import Floats, drift, random_for
from bevlens.demo_data.generator.world import Scene

WINDOW = shapely.box(-40, -40, 40, 40)
_SHORTEST_M = 3.0


def labelled_map(scene: Scene, step: int) -> pd.DataFrame:
    rows = [(kind, _listed(shapely.get_coordinates(line))) for _, kind, line in _pieces(scene, step)]
    return pd.DataFrame(rows, columns=["class", "points"])


def predicted_map(scene: Scene, model: Model, step: int) -> pd.DataFrame:
    """Lines that drift with range, and are sometimes missed, cut short, reversed or doubled."""
    rng = random_for(scene.name, model.name, "map")
    noise = drift(rng, step + 1, 9 * len(scene.map_elements))[step].reshape(-1, 9)
    error = model.error(scene.weather[step]) ** 1.3  # paint is what a wet road hides first
    rows = []
    for element, kind, line in _pieces(scene, step):
        miss, cut, reverse, double, confidence = noise[element, 4:]
        difficulty = error * (0.7 + line.distance(shapely.Point(0, 0)) / 50)
        if miss > 2.4 - 0.9 * difficulty:
            continue
        points = shapely.get_coordinates(line.segmentize(10))
        bow = (np.hypot(*points.T)[:, None] / 40) ** 2
        shift_m = difficulty * (0.34 * noise[element, :2] + 0.8 * bow * noise[element, 2:4])
        points += shift_m
        if kind in ("divider", "boundary") and len(points) > 4 and cut > 2.3 - 0.7 * difficulty:
            points = points[: len(points) * 2 // 3]
        if kind == "arrow" and reverse > 2.0 - 0.6 * difficulty:
            points = points[::-1]
        score = expit(3.2 - difficulty - 1.1 * np.hypot(*shift_m.T).mean() + 0.6 * confidence)
        rows.append((kind, _listed(points), score))
        if double > 1.8 - 0.6 * difficulty:
            rows.append((kind, _listed(points + np.copysign(1.6, noise[element, :2])), score * expit(cut - 0.6)))
    return pd.DataFrame(rows, columns=["class", "points", "score"])


def _pieces(scene: Scene, step: int) -> Iterator[tuple[int, str, shapely.LineString]]:
    """What the window leaves of each map element, with the element's number."""
    pose = scene.pose(step)
    for element, (kind, shape) in enumerate(scene.map_elements):
        for piece in shapely.get_parts(shapely.transform(shape, pose.to_ego) & WINDOW):
            if piece.length >= _SHORTEST_M:
                line = piece.simplify(0.04)
                yield element, kind, shapely.LineString(line.exterior if kind == "crossing" else line)


def _listed(points: Floats) -> list[list[float]]:
    return [[round(x, 2), round(y, 2)] for x, y in points.tolist()]
