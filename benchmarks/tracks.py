"""HOTA, CLEAR and the identity figures against TrackEval, on synthetic crowds the size of MOT17's training set."""

import json
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import BEVLENS, faster, generated, note, peer_python, timed, timed_process
from bevlens.metrics.data.subset import EVERYTHING
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.study import load
from bevlens.metrics.tasks import build_task

SEQUENCES = 7
PEOPLE_IN_VIEW = 38  # with the distractors; 21 of them count


def run(frames: int = 5316, seed: int = 0) -> None:
    folder = generated(f"tracks-{frames}-{seed}", partial(_write, frames=frames, seed=seed))
    paths = folder / "labels", folder / "tracker"
    python = peer_python("trackeval", ["trackeval==1.3.0"])
    process = timed_process(python, Path(__file__).parent / "peers" / "trackeval_mot.py", folder)
    peer = json.loads(process.output)

    loaded = load(*paths).run()
    task, protocol = loaded.tasks["tracks"], loaded.protocols["tracks"]
    for name, value in loaded.official("tracks").summary.items():
        assert abs(value - peer["figures"][name]) < 1e-6, (name, value, peer["figures"][name])

    def from_tables() -> object:
        return protocol.score(build_task(task.labels, task.predictions, protocol), EVERYTHING)

    what, steps = f"Tracking, {frames:,} frames and {len(task.labels):,} labels", count()
    faster(f"{what}: from loaded data", timed(from_tables), peer["scoring_s"], 5)
    faster(f"{what}: from files", timed(lambda: evaluate(*paths).to_dict(), 3), peer["total_s"], 5)
    faster(f"{what}: whole process", timed_process(BEVLENS, "eval", *paths, "--json", "-").seconds, process.seconds, 2)
    note(f"{what}: a slider move", f"{timed(lambda: task.score({'iou': 0.4 + next(steps) / 50}).summary()):.3f} s")


def _write(folder: Path, frames: int, seed: int) -> None:
    random, lengths = np.random.default_rng(seed), {f"crowd-{n}": frames // SEQUENCES for n in range(SEQUENCES)}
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
