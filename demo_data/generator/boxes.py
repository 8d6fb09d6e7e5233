"""Detections: the true objects of a frame, spoilt in ways that persist from frame to frame."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bevlens.demo_data.generator.models import Model
from bevlens.demo_data.generator.noise import Floats, drift, random_for
from bevlens.demo_data.generator.world import FRAME_INTERVAL_S, FRAMES_PER_SCENE, TYPICAL_SIZE_M, Scene, wrap

COLUMNS = ["class", "x", "y", "z", "length", "width", "height", "yaw", "vx", "vy", "track"]
GHOSTS_PER_SCENE = 170

_POSITION_NOISE_M = {"car": 0.24, "truck": 0.33, "bus": 0.33, "pedestrian": 0.095, "cyclist": 0.11}
_LOOKALIKE = {"truck": "bus", "bus": "truck", "cyclist": "pedestrian"}
# Added to an actor's number to give the id of a second track on it, and of a ghost.
_SWITCHED, _DUPLICATE, _GHOST = 300, 600, 900


def detect(scene: Scene, model: Model, step: int, objects: pd.DataFrame) -> pd.DataFrame:
    """One model's boxes for a frame. `objects` has the `hidden` fraction of each true object."""
    error = model.error(scene.weather[step])

    def noise(purpose: str, memory: float = 0.8) -> Floats:
        # Part of the noise is shared by the models, as the same objects are hard for both.
        shared, own = (
            drift(random_for(scene.name, source, purpose), step + 1, len(scene.actors), memory)[step]
            for source in ("both", model.name)
        )
        return np.take(0.6 * shared + 0.8 * own, objects["actor"].to_numpy())

    range_m = np.hypot(objects["x"].to_numpy(), objects["y"].to_numpy())
    labelled = objects["labelled"].to_numpy()
    difficulty = error * (0.35 + 0.6 * (range_m / 50) ** 1.5 + 0.45 * objects["hidden"].to_numpy())
    difficulty = np.where(labelled, difficulty, 0.1 + range_m / 80)
    slip = np.column_stack([1.4 * noise("along"), noise("across")]) * (0.3 + 0.8 * difficulty[:, None])

    found = _moved(objects, slip * objects["class"].map(_POSITION_NOISE_M).to_numpy()[:, None])
    for size in ("length", "width", "height"):
        found[size] *= 1 + 0.05 * difficulty * noise(size, 0.95)
    found["z"] = found["height"] / 2 + 0.06 * difficulty * noise("z")
    flipped = noise("flip", 0.9) > 2.5 - 0.8 * difficulty
    found["yaw"] += 0.045 * difficulty * noise("yaw") + np.pi * flipped
    for axis in ("vx", "vy"):
        found[axis] += 0.4 * difficulty * noise(axis)
    mixed_up = noise("class", 0.9) > 1.8 - 0.9 * difficulty
    found["class"] = found["class"].mask(mixed_up, found["class"].replace(_LOOKALIKE))
    logit = 3.5 - 2.0 * difficulty - 0.4 * np.hypot(*slip.T) - 0.7 * mixed_up + 0.6 * noise("score")
    found["score"] = expit(logit)
    switch_step = random_for(scene.name, model.name, "switch").uniform(0, 12 * FRAMES_PER_SCENE, len(scene.actors))
    found["track"] = found["actor"] + _SWITCHED * (step * error > switch_step[found["actor"].to_numpy()])

    seen = ~labelled | (noise("miss") < 2.7 - 1.8 * difficulty)
    twice = seen & (noise("duplicate", 0.6) > 2.2 - 0.5 * error)
    duplicates = _moved(found, found[["length", "width"]].to_numpy() * [0.18, 0.1])
    duplicates = duplicates.assign(score=found["score"] * 0.55, track=found["actor"] + _DUPLICATE)
    boxes = pd.concat([found[seen], duplicates[twice], _ghosts(scene, model, step)], ignore_index=True)
    return boxes.assign(yaw=wrap(boxes["yaw"].to_numpy()))[[*COLUMNS, "score"]]


def _moved(boxes: pd.DataFrame, ahead_left_m: Floats) -> pd.DataFrame:
    shift = (ahead_left_m @ [1, 1j]) * np.exp(1j * boxes["yaw"].to_numpy())
    return boxes.assign(x=boxes["x"] + shift.real, y=boxes["y"] + shift.imag)


def _ghosts(scene: Scene, model: Model, step: int) -> pd.DataFrame:
    """Boxes on nothing, near the road, that last a few frames each. Most have low scores."""
    rng, count = random_for(scene.name, model.name, "ghosts"), GHOSTS_PER_SCENE
    error, pose = model.error(scene.weather[step]), scene.pose(step)
    kinds = rng.choice(list(TYPICAL_SIZE_M), count, p=[0.5, 0.07, 0.03, 0.27, 0.13])
    ghosts = pd.DataFrame([TYPICAL_SIZE_M[kind] for kind in kinds], columns=["length", "width", "height"])
    age = step - rng.integers(-3, FRAMES_PER_SCENE, count)
    alive = (age >= 0) & (age < rng.integers(1, 7, count)) & (rng.uniform(0, 1.4, count) < error)
    speed_mps = scene.ego.speed_mps * rng.uniform(0.5, 1, count) * (ghosts["length"] > 1)
    # Ghosts keep beside the ego vehicle's route, where a detector expects traffic.
    along_m = scene.ego.start_m + scene.ego.speed_mps * (step - age) * FRAME_INTERVAL_S
    along_m += speed_mps * age * FRAME_INTERVAL_S + rng.uniform(9, 44, count) * rng.choice([-1, 1], count)
    anchors = scene.ego.states((np.asarray(along_m) - scene.ego.start_m) / scene.ego.speed_mps)
    ghosts[["x", "y"]] = pose.to_ego(np.column_stack([anchors["x"], anchors["y"]]))
    yaw = anchors["yaw"] - pose.yaw_rad + rng.normal(0, 0.12, count)
    ghosts = ghosts.assign(z=ghosts["height"] / 2, yaw=yaw, vx=speed_mps * np.cos(yaw), vy=speed_mps * np.sin(yaw))
    ghosts = _moved(ghosts, np.column_stack([np.zeros(count), rng.uniform(-9, 13, count)]))
    flicker = random_for(scene.name, model.name, "flicker", step).normal(0, 0.3, count)
    ghosts["score"] = expit(rng.normal(-2.5 + 0.8 * error, 1.0, count) + flicker)
    ghosts["class"], ghosts["track"] = kinds, _GHOST + np.arange(count)
    return ghosts[alive & (np.hypot(ghosts["x"], ghosts["y"]) > 8)]
