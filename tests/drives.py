"""Seeded synthetic drives whose errors persist for each object, to try verdicts on. Run it for the full simulation."""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics import compare, load

CLASSES = np.array(["car", "van", "bus"])
GOOD, POOR = 0.85, 0.6  # the share of objects that a model finds


def drive(random, scenes, frames=40, objects=12, life=None):
    """Objects keep their lane, size and class. Each stays for its scene, or for `life` frames and is then replaced."""
    scene, time, slot = np.indices((scenes, frames, objects)).reshape(3, -1)
    age = time + (random.integers(life, size=objects)[slot] if life else 0)
    track = pd.factorize((scene * objects + slot) * 10_000 + (age // life if life else 0))[0]
    cls, start, speed, length = random.random((4, track.max() + 1))[:, track]
    return pd.DataFrame(
        {
            "frame": scene * frames + time,
            "scene": scene,
            "object": track,
            "class": CLASSES[(cls * len(CLASSES)).astype(int)],
            "x": 5 + 50 * start + (speed - 0.5) * (age % life if life else time) / 2,
            "y": 5.0 * (slot - objects / 2),
            **{"length": 4 + length, "width": 2.0, "yaw": 0.0},
        }
    )


def model(random, labels, finds):
    """Whether it finds an object, how well, and whether it sees a ghost beside it, all last as long as the object."""
    track, count = labels["object"].to_numpy(), len(labels)
    luck, quality, ghost = random.random((3, track.max() + 1))[:, track]
    luck = (luck + random.normal(0, 0.02, count)).clip(0, 1)
    run = labels.assign(x=labels["x"] + (1 - quality) * 0.5, score=0.3 + 0.6 * quality + random.normal(0, 0.03, count))
    ghosts = run.assign(y=run["y"] + 2.5, score=run["score"] * 0.7)
    return pd.concat([run[luck < finds], ghosts[ghost < 0.15]])


def compared(labels, *runs, without=(), draws=200):
    study = load(*(table.drop(columns=["object", *without]) for table in (labels, *runs)))
    return compare(study, draws=draws, allow_different_frames=True)["boxes"]


def true_fall():
    """Of mAP from the good model to the poor one, on so many objects that luck plays no part."""
    random = np.random.default_rng(0)
    labels = drive(random, 5_000, frames=1)
    board = compared(labels, model(random, labels, GOOD), model(random, labels, POOR), draws=0).leaderboard()
    return board["mAP"].diff().iloc[-1]


class Rates(NamedTuple):
    verdicts: float  # the share of trials with an interval
    false_alarms: float  # the same model is called worse: overall, or in any class, slice or error
    coverage: float  # the share of intervals that hold the truth
    found: float  # the poor model is called worse overall
    listed: float  # or at least its falls are listed


def simulate(trials, truth, without=(), **shape):
    rows = []
    for seed in range(trials):
        random = np.random.default_rng([seed, shape["scenes"]])
        labels = drive(random, **shape)
        runs = [model(random, labels, finds) for finds in (GOOD, GOOD, POOR)]
        same, poor = (compared(labels, runs[0], run, without=without).differences("predictions 2") for run in runs[1:])
        level, fall = same.overall.loc["mAP"], poor.overall.loc["mAP"]
        alarm = level["high"] < 0 or len(same.worse) > 0 or len(same.worse_errors) > 0
        held = [row["low"] <= true <= row["high"] for row, true in ((level, 0), (fall, truth)) if row.notna().all()]
        is_found = fall["high"] < 0
        rows.append((len(held) / 2, alarm, sum(held) / 2, is_found, is_found or len(poor.unjudged) > 0))
    verdicts, alarms, held, found, listed = np.mean(rows, axis=0)
    return Rates(verdicts, alarms, held / verdicts if verdicts else np.nan, found, listed)


CASES = {
    **{f"{count} scenes": {"scenes": count} for count in (2, 5, 20)},
    **{f"{count} scenes, no scene column": {"scenes": count, "without": ["scene"]} for count in (2, 5, 20)},
    "One drive of 800 frames, objects stay for 20": {"scenes": 1, "frames": 800, "life": 20, "without": ["scene"]},
    "200 independent frames": {"scenes": 200, "frames": 1, "without": ["scene"]},
}

if __name__ == "__main__":
    fall = true_fall()
    print(f"mAP truly changes by {fall:.3f}.", *Rates._fields)
    for name in sys.argv[2:] or CASES:
        rates = simulate(int(sys.argv[1]), fall, **CASES[name])
        print(f"| {name} |", *(f"{rate:.0%} |" for rate in rates), flush=True)
