"""The solver, the sweeps and the bootstrap, in multiples of one slider re-match."""

from itertools import count

import numpy as np

from benchmarks.harness import against, note, timed
from benchmarks.inputs.boxes import boxes
from bevlens.dashboard.presenters.steps import STEPS, score_steps
from bevlens.metrics import Goal, compare, load, solve
from bevlens.metrics.analysis.bootstrap.resampling import class_mean, drawn_ap, resampling
from bevlens.metrics.analysis.bootstrap.units import Units, scene_units
from bevlens.metrics.analysis.tuning.sweeps import match_sweep


def run(frames: int = 6_000, seed: int = 0) -> None:
    labels, baseline = boxes(frames, seed)
    study = load(labels, baseline, boxes(frames, seed, model=1)[1])
    task, fresh = study.run().tasks["boxes"], count(1)
    matches, size = task.score().matches, f"{len(task.predictions):,} predictions"

    def nudge() -> float:
        """A threshold that differs each time, so that no answer is remembered."""
        return next(fresh) * 1e-9

    def solve_and_sweep(per_class: bool) -> None:
        solve(matches, Goal("fp_per_frame", 1), per_class=per_class)
        match_sweep(matches, [step - nudge() for step in STEPS["iou"]], score_steps(task))

    def bootstrap(units: Units) -> None:
        drawn = class_mean(drawn_ap(matches, resampling(task.frames, units, seed=next(fresh))))
        assert np.isclose(drawn[0, 0], matches.mean_ap)

    def search() -> None:
        comparison = compare(study, seed=next(fresh))["boxes"]
        assert len(comparison.differences(comparison.candidates[0]).worse.columns)

    rematch = timed(lambda: task.score({"iou": 0.5 + nudge(), "score": 0.3}).headline_metrics(), 15)
    for per_class, what in ((False, "one threshold"), (True, "per class")):
        seconds = timed(lambda per_class=per_class: solve_and_sweep(per_class))
        against(f"Solver ({what}, with its held-out check) and a 20-step sweep, {size}", seconds, rematch)
    for units in (scene_units(task.frames), Units("frames", np.arange(len(task.frames)))):
        seconds = timed(lambda units=units: bootstrap(units), 3)
        against(f"1,000 draws of mAP over {units.kind}, {size}", seconds, rematch)
    note(f"Searching every slice of two runs for where one is worse, {size}", f"{timed(search, 1):.3g} s")
