"""The Python behind each step of the Failures page, against the 150 ms that a repaint leaves for it."""

from itertools import count

import numpy as np
import pandas as pd

from benchmarks.harness import timed, within
from bevlens.metrics import load
from bevlens.metrics.analysis.causes import describe, diagnose
from bevlens.metrics.analysis.ranking import Failures, Filters, Order, failures_of
from bevlens.metrics.analysis.slices import slice_table, weakest_slices
from bevlens.metrics.scoring.outcomes import Outcomes

BUDGET_S = 0.15
LABELS_PER_FRAME, PREDICTIONS_PER_FRAME, CLASSES, FRAMES_PER_SCENE = 35, 300, 10, 40


def synthetic_boxes(frames: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Labels, and predictions of which a third lie around a label and the rest anywhere."""
    random = np.random.default_rng(seed)

    def scattered(per_frame: int) -> pd.DataFrame:
        frame = np.repeat(np.arange(frames), per_frame)
        x, y, yaw = random.uniform([-50, -50, -3], [50, 50, 3], (len(frame), 3)).T
        columns = {"scene": frame // FRAMES_PER_SCENE, "frame": frame, "class": random.integers(CLASSES, size=len(x))}
        return pd.DataFrame(columns | {"x": x, "y": y, "length": 4.0, "width": 2.0, "yaw": yaw})

    labels, clutter = scattered(LABELS_PER_FRAME), scattered(PREDICTIONS_PER_FRAME - 3 * LABELS_PER_FRAME)
    near = pd.concat([labels] * 3)
    near[["x", "y"]] += random.normal(0, 1.5, (len(near), 2))
    scored = near.assign(score=random.random(len(near))), clutter.assign(score=random.random(len(clutter)) ** 4)
    return labels.assign(track=labels.index % LABELS_PER_FRAME), pd.concat(scored, ignore_index=True)


def run(frames: int = 6_000, seed: int = 0) -> None:
    task = load(*synthetic_boxes(frames, seed)).run().tasks["boxes"]
    outcomes: Outcomes = task.score({"distance": 2})  # no score threshold, so nearly every prediction is a failure
    failures, fresh = failures_of(outcomes), count()

    def page(order: Order, **filters: object) -> None:
        # A range that differs each time, so that no answer is remembered.
        selection = failures.where(Filters(range_m=(0, 1_000 + next(fresh)), **filters))
        for entry in selection.entries(selection.ranked(order)[:12]):
            failures.diagnosis.sentence(entry.side, entry.index)

    def moved() -> Outcomes:
        return task.score({"distance": 2, "score": next(fresh) * 1e-9})

    missed = int(np.flatnonzero(failures.diagnosis.label_cause >= 0)[0])
    for what, call in {
        "rank by risk": lambda: page("risk"),
        "rank by confidence": lambda: page("confidence"),
        "rank by narrowness": lambda: page("narrowness"),
        "filter by cause, class and sector": lambda: page(
            "risk", causes=("background",), classes=("1", "2"), bins=(("sector", ("front",)),)
        ),
        "worst frames": lambda: failures.where(Filters(range_m=(0, 1_000 + next(fresh)))).by_frame(),
        "describe one miss": lambda: describe(outcomes, "label", missed),
        "slices by scene": lambda: slice_table(outcomes, "scene"),
        "weakest slices": lambda: weakest_slices(outcomes),
        "causes after a slider move": lambda: Failures(diagnose(moved())).entry,
        "causes and their costs after a slider move": lambda: diagnose(moved()).costs(),
    }.items():
        within(f"Failures, {len(task.predictions):,} predictions: {what}", timed(call), BUDGET_S, 1)
