"""Comparing runs on the same labels. The first run is the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.bootstrap.differences import Differences
from bevlens.metrics.analysis.bootstrap.resampling import DRAWS, Resampling, resampling
from bevlens.metrics.analysis.bootstrap.samples import RunSamples
from bevlens.metrics.analysis.bootstrap.units import scene_units
from bevlens.metrics.analysis.changes import Changes
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.project.file import Tables
from bevlens.metrics.project.inputs import frames_of_both
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoreboard import JSON_METRIC, Scoreboard
from bevlens.metrics.scorecard import Scorecard
from bevlens.metrics.scoring.task import Result, Task
from bevlens.metrics.settings import check_subset, options_by_task, subset_to_score
from bevlens.metrics.study import Run, Study
from bevlens.metrics.tasks import TASKS, derivations

JSON_P_VALUE = "chance"  # the key of format 1


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Scoreboard):
    """One task of several runs, with intervals, slices and the objects that changed."""

    study: Study
    results: Mapping[str, Result]
    coverage: str  # how the runs' frames differ; empty if they do not
    draws: int = DRAWS
    seed: int = 0

    def __reduce__(self) -> tuple[object, ...]:
        """Like its study, it is pickled as its inputs."""
        options = {name: result.options for name, result in self.results.items()}
        return compare_task, (self.study, self.task, options, self.subset, self.draws, self.seed)

    @property
    def runs(self) -> Mapping[str, Run]:
        return {name: self.study.runs[name] for name in self.results}

    @cached_property
    def resampling(self) -> Resampling:
        baseline, *others = (run.tasks[self.task] for run in self.runs.values())
        frames = Subset(self.subset.scenes, self.subset.frames)
        return _resampling(baseline, tuple(others), frames, self.draws, self.seed)

    @property
    def note(self) -> str:
        return self._samples(self.baseline).note

    @property
    def warnings(self) -> list[str]:
        lost = [
            f"{name} has no {task}, so they are neither compared with {self.baseline}'s nor gated."
            for name, run in self.runs.items()
            for task in self.runs[self.baseline].tasks
            if task not in run.tasks
        ]
        return [*filter(None, [self.coverage]), *lost, *super().warnings]

    @memoized(64)
    def differences(self, candidate: str) -> Differences:
        return Differences(self._samples(self.baseline), self._samples(candidate))

    def changes(self, candidate: str) -> Changes | None:
        """None for a task without single objects."""
        between = TASKS[self.task].family.changes
        return between(self.results[self.baseline], self.results[candidate]) if between else None

    def _intervals_dict(self) -> dict[str, object]:
        drawn = self.resampling
        return {"over": drawn.over, "units": drawn.units, "draws": self.draws, "seed": self.seed, "note": self.note}

    def _candidate_dict(self, name: str) -> dict[str, object]:
        differences, changes = self.differences(name), self.changes(name)
        return super()._candidate_dict(name) | {
            "summary": _as_stored(pd.concat([differences.overall, differences.errors])),
            "classes": _as_stored(differences.classes),
            "worse": _as_stored(differences.worse.drop(columns="title")).to_dict("records"),
            "worse_errors": list(differences.worse_errors.index),
            "unjudged": _as_stored(differences.unjudged.drop(columns="title")).to_dict("records"),
            "slices": {
                each: {JSON_METRIC: differences.slice_metric(each), "bins": _as_stored(differences.slices(each))}
                for each in differences.dimensions
            },
            "causes": _as_stored(differences.causes),
            **({"objects": changes.counts()} if changes else {}),
        }

    @memoized(64)
    def _samples(self, run: str) -> RunSamples:
        if run not in self.results:
            raise InputError(f"there is no run {run!r} in this comparison. Choose from {', '.join(self.results)}.")
        return TASKS[self.task].family.samples(self.results[run], self.resampling)


@memoized(4)
def _resampling(baseline: Task, others: tuple[Task, ...], subset: Subset, draws: int, seed: int) -> Resampling:
    """It rests on the opening thresholds, so that moving one draws the same units again."""
    frames = reduce(frames_of_both, (task.frames for task in others), baseline.frames)
    frames = frames[subset.keeps_frames(frames)]
    if frames.has_scenes or not len(frames):
        return resampling(frames, scene_units(frames), draws, seed)
    results = [task.score({}, subset) for task in (baseline, *others)]
    return resampling(frames, TASKS[baseline.name].family.samples.units(results, frames), draws, seed)


def compare(
    study: Study,
    runs: Sequence[str] = (),
    *,
    subset: Subset | None = None,
    thresholds: Tables | None = None,
    allow_different_frames: bool = False,
    draws: int = DRAWS,
    seed: int = 0,
    **shared: object,
) -> dict[str, Comparison]:
    """Compare the named runs, or all, on each task of the first. Thresholds are given as to `evaluate`."""
    if not isinstance(study, Study):
        raise InputError("compare takes a loaded study: compare(load(labels, baseline, candidate)).")
    chosen = [study.run(name) for name in dict.fromkeys(runs or study.runs)]
    if len(chosen) < 2:
        raise InputError("a comparison needs two runs. Give a baseline and a candidate, or list both in bevlens.toml.")
    subset = subset_to_score(study, chosen[0], subset)
    options = {run.name: options_by_task(study, run, thresholds or {}, shared) for run in chosen}
    comparisons = {}
    for task in chosen[0].tasks:
        if lacking := [name for name in options if task not in options[name]]:
            if task not in study.labels:  # tracks that follow from boxes with ids
                continue
            raise InputError(f"{chosen[0].name} predicts {task}, but {lacking[0]} does not.")
        own = {name: each[task] for name, each in options.items()}
        comparisons[task] = compare_task(study, task, own, subset, draws, seed)
        if comparisons[task].coverage and not allow_different_frames:
            remedy = "Predict the same frames with every run, or allow it with --allow-different-frames."
            raise InputError(f"{comparisons[task].coverage} {remedy}")
    return comparisons


def compare_task(
    study: Study, task: str, options_by_run: Tables, subset: Subset, draws: int = DRAWS, seed: int = 0
) -> Comparison:
    """Frames that a run lacks count as all missed, unless it is scored as a split: those are left out for all."""
    runs = {name: study.run(name) for name in options_by_run}
    for run in runs.values():
        check_subset(study, run, Subset(scenes=subset.scenes))
    labels = study.labels[task if task in study.labels else derivations(study.labels)[task].source]
    kept = subset.keeps_frames(labels.frames)
    labelled = labels.frames[kept]
    scored = np.array([run.tasks[task].frames.locate(labelled) >= 0 for run in runs.values()])
    if (scored != scored[0]).any():
        if not scored.all(axis=0).any():
            raise InputError(f"the runs cover different frames of {task}, and have none in common.")
        shared, own = labelled[np.flatnonzero(scored.all(axis=0))], [run.tasks[task].frames for run in runs.values()]
        names = (name for frames in own for name in frames.names[frames.locate(shared)])
        subset = replace(subset, frames=tuple(dict.fromkeys(names)))
    results = {name: run.tasks[task].score(options_by_run[name], subset) for name, run in runs.items()}
    # A run may rightly have no row for an empty frame.
    if isinstance(labels, Objects) and not labels.origin.holds_splits:
        labelled = labels.frames[kept & (np.bincount(labels.frame, minlength=len(kept)) > 0)]
    cards = {name: Scorecard.of(run, results[name]) for name, run in runs.items()}
    settings = next(iter(results.values())).options
    return Comparison(task, cards, settings, subset, study, results, _coverage(task, runs, labelled), draws, seed)


def _as_stored(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns={"p_value": JSON_P_VALUE, "metric": JSON_METRIC})


def _coverage(task: str, runs: Mapping[str, Run], labelled: Frames) -> str:
    def covered(run: Run) -> Bools:
        found = run.predicted_frames[task].locate(labelled) >= 0
        by_scene = TASKS[task].family.has_own_frames
        return np.isin(labelled.scene_index, labelled.scene_index[found]) if by_scene else found

    covers = {name: covered(run) for name, run in runs.items()}
    by_any = np.any(list(covers.values()), axis=0)
    gaps = [
        f"{name} lacks {len(absent):,} of {by_any.sum():,} ({some_of(absent, 3)})"
        for name, own in covers.items()
        if (absent := list(labelled.names[by_any & ~own]))
    ]
    return f"The runs cover different frames of {task}: {'; '.join(gaps)}." if gaps else ""
