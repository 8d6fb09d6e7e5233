"""Tracks of crowds in MOTChallenge's layout."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Files
from benchmarks.inputs import generated

SEQUENCES = 7
PEOPLE_IN_VIEW = 38  # with the distractors; 21 of them count


def track_files(frames: int, seed: int) -> Files:
    """More frames make the sequences longer."""
    return generated(("tracks", frames, seed), lambda folder: _write(folder, frames, seed), "labels", "tracker")


def _write(folder: Path, frames: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    lengths = {f"crowd-{n}": max(frames // SEQUENCES, 1) for n in range(SEQUENCES)}
    (folder / "tracker" / "data").mkdir(parents=True, exist_ok=True)
    for name, length in lengths.items():
        labels = _crowd(random, length)
        (folder / "labels" / name / "gt").mkdir(parents=True, exist_ok=True)
        labels.round().astype(int).to_csv(folder / "labels" / name / "gt" / "gt.txt", header=False, index=False)
        _tracked(random, labels).round(2).to_csv(folder / "tracker" / "data" / f"{name}.txt", header=False, index=False)
    (folder / "lengths.json").write_text(json.dumps(lengths))


def _crowd(random: np.random.Generator, frames: int) -> pd.DataFrame:
    people = PEOPLE_IN_VIEW * (frames + 400) // 210
    entry, stay = random.integers(-400, frames, people), random.integers(20, 400, people)
    age = np.arange(frames)[:, None] - entry
    frame, person = np.nonzero((age >= 0) & (age < stay))
    start, pace = random.uniform((0, 300), (1900, 700), (people, 2)), random.normal(0, (1.5, 0.3), (people, 2))
    left, top = (start[person] + pace[person] * age[frame, person, None]).T
    height = random.uniform(60, 300, people)[person]
    kind = random.choice([1, 3, 7, 8, 9], people, p=[0.55, 0.1, 0.1, 0.05, 0.2])[person]
    box = {"left": left, "top": top, "width": 0.4 * height, "height": height}
    return pd.DataFrame(
        {"frame": frame + 1, "id": person + 1, **box, "counts": 1 * (kind == 1), "kind": kind, "seen": 1}
    )


def _tracked(random: np.random.Generator, labels: pd.DataFrame) -> pd.DataFrame:
    """Noisy boxes, some lost, some on things that are no pedestrians, and a new id now and then."""
    seen = labels[random.random(len(labels)) < np.where(labels["kind"] == 1, 0.85, 0.15)]
    boxes = (
        seen[["left", "top", "width", "height"]] + random.normal(0, 0.07, (len(seen), 4)) * seen[["width"]].to_numpy()
    )
    renamed = pd.Series(random.random(len(seen)) < 0.005, seen.index).groupby(seen["id"]).cumsum()
    ids = pd.factorize(seen["id"] * 1000 + renamed)[0] + 1
    return seen[["frame"]].assign(id=ids).join(boxes).assign(confidence=1, x=-1, y=-1, z=-1)
