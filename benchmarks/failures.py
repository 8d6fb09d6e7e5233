"""The Python behind each step of the Failures page, against the 150 ms that a repaint leaves for it."""

from itertools import count

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import timed, within
from bevlens.metrics import load
from bevlens.metrics.analysis.causes import describe, diagnose
from bevlens.metrics.analysis.ranking import Failures, Filters, Order, failures_of
from bevlens.metrics.analysis.slices import slice_table, weakest_slices
from bevlens.metrics.scoring.outcomes import Outcomes

BUDGET_S = 0.15


def run(frames: int = 6_000, seed: int = 0) -> None:
    task = load(*synthetic.boxes(frames, seed)).run().tasks["boxes"]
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
            "risk", causes=("background",), classes=("car", "bus"), bins=(("sector", ("front",)),)
        ),
        "worst frames": lambda: failures.where(Filters(range_m=(0, 1_000 + next(fresh)))).by_frame(),
        "describe one miss": lambda: describe(outcomes, "label", missed),
        "slices by scene": lambda: slice_table(outcomes, "scene"),
        "weakest slices": lambda: weakest_slices(outcomes),
        "causes after a slider move": lambda: Failures(diagnose(moved())).entry,
        "causes and their costs after a slider move": lambda: diagnose(moved()).costs(),
    }.items():
        within(f"Failures, {len(task.predictions):,} predictions: {what}", timed(call), BUDGET_S, 1)
