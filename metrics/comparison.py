"""Comparing runs on the same labels. The first run is the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.bootstrap.differences import Differences
from bevlens.metrics.analysis.bootstrap.resampling import DRAWS, Resampling, resampling
from bevlens.metrics.analysis.bootstrap.samples import RunSamples
from bevlens.metrics.analysis.changes import Changes
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import check_subset, options_by_task, plain, subset_to_score, subset_warning
from bevlens.metrics.project.file import Tables
from bevlens.metrics.project.inputs import frames_of_both
from bevlens.metrics.project.keys import RUN_FACTS
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.task import Result
from bevlens.metrics.study import Run, Study
from bevlens.metrics.tasks import TASKS, derivations

JSON_P_VALUE, JSON_METRIC = "chance", "figure"  # the keys of format 1
_SHOWN = ("mAP", "mIoU", "occupied_IoU", "drivable_IoU", "HOTA", "MOTA", "IDF1", "f1", "precision", "recall")


class Headline(NamedTuple):
    name: str
    value: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """One task of several runs. Every mapping is by run."""

    task: str
    runs: Mapping[str, Run]
    results: Mapping[str, Result]
    subset: Subset  # the one asked for, less any frames that not every run scores
    coverage: str  # how the runs' frames differ; empty if they do not
    draws: int = DRAWS
    seed: int = 0

    @property
    def baseline(self) -> str:
        return next(iter(self.runs))

    @property
    def candidates(self) -> list[str]:
        return list(self.runs)[1:]

    @cached_property
    def resampling(self) -> Resampling:
        frames = reduce(frames_of_both, (run.tasks[self.task].frames for run in self.runs.values()))
        return resampling(frames[self.subset.keeps_frames(frames)], self.draws, self.seed)

    @property
    def note(self) -> str:
        """Where the intervals come from."""
        return self._samples(self.baseline).note

    @property
    def has_labels(self) -> bool:
        metrics = self._metrics(self.baseline)
        return metrics["tp"] + metrics["fn"] > 0

    @property
    def warnings(self) -> list[str]:
        official = {name: run.official(self.task, self.subset) for name, run in self.runs.items()}
        further = {name: run.further_findings([self.results[name]]) for name, run in self.runs.items()}
        found = [f"{name}: {finding.message}" for name, each in further.items() for finding in each]
        found += [f"{name}: {text}" for name, each in official.items() if each for text in each.warnings]
        found += subset_warning(self.subset, has_benchmark=any(official.values()))
        return [self.coverage, *found] if self.coverage else found

    def headline(self, run: str) -> Headline:
        """The benchmark's own ranking metric where there is one, else the live one."""
        if official := self.runs[run].official(self.task, self.subset):
            protocol = self.runs[run].protocols[self.task]
            return Headline(f"{protocol.title} {protocol.headline}", official.summary[protocol.headline])
        name = self.runs[run].tasks[self.task].headline
        return Headline(name, self._metrics(run)[name])

    def class_headlines(self, run: str) -> tuple[str, "pd.Series[float]"]:
        """The name and the values of the same metric for each class, as far as the benchmark gives one."""
        name = self._samples(run).class_metric
        official = self.runs[run].official(self.task, self.subset)
        if official and name in official.classes:
            return f"{self.runs[run].protocols[self.task].title} {name}", official.classes[name]
        return name, self.results[run].classes()[name]

    def leaderboard(self) -> pd.DataFrame:
        """A row per run, the best first. The headline metric leads, and any run facts come last."""
        rows = {}
        for name, run in self.runs.items():
            metrics, headline = self._metrics(name), self.headline(name)
            rows[name] = {headline.name: headline.value} | {key: metrics[key] for key in _SHOWN if key in metrics}
            rows[name] |= {fact: run.facts.get(fact, np.nan) for fact in RUN_FACTS}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("run")
        table = table.drop(columns=[fact for fact in RUN_FACTS if table[fact].isna().all()])
        return table.sort_values(table.columns[0], ascending=False, kind="stable")

    def speeds(self) -> dict[str, float]:
        """Frames per second of the runs that give it, or their latency."""
        facts = {name: run.facts for name, run in self.runs.items() if run.facts.keys() & {"fps", "latency_ms"}}
        return {name: own.get("fps") or 1000 / own["latency_ms"] for name, own in facts.items()}

    @memoized(64)
    def differences(self, candidate: str) -> Differences:
        return Differences(self._samples(self.baseline), self._samples(candidate))

    def changes(self, candidate: str) -> Changes | None:
        """None for a task without single objects."""
        between = TASKS[self.task].family.changes
        return between(self.results[self.baseline], self.results[candidate]) if between else None

    def to_dict(self) -> dict[str, Any]:
        """What `bevlens compare --json` writes for this task."""
        document = {
            "settings": self.results[self.baseline].options,
            "headline": self.headline(self.baseline).name,
            "leaderboard": self.leaderboard(),
            "intervals": {"over": self.resampling.over, "draws": self.draws, "seed": self.seed, "note": self.note},
            "candidates": {name: self._candidate_dict(name) for name in self.candidates},
        }
        return {key: plain(value) for key, value in document.items()}

    def _candidate_dict(self, name: str) -> dict[str, Any]:
        differences, changes = self.differences(name), self.changes(name)
        before, after = self.headline(self.baseline).value, self.headline(name).value
        return {
            "headline": {"baseline": before, "candidate": after, "difference": after - before},
            "summary": _as_stored(differences.overall),
            "classes": _as_stored(differences.classes),
            "worse": _as_stored(differences.worse.drop(columns="title")).to_dict("records"),
            "slices": {
                each: {JSON_METRIC: differences.slice_metric(each), "bins": _as_stored(differences.slices(each))}
                for each in differences.dimensions
            },
            "causes": _as_stored(differences.causes),
            **({"objects": changes.counts()} if changes else {}),
        }

    @memoized(64)
    def _samples(self, run: str) -> RunSamples:
        return TASKS[self.task].family.samples(self.results[run], self.resampling)

    @memoized(64)
    def _metrics(self, run: str) -> dict[str, float]:
        return self.results[run].headline_metrics()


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
    labelled = study.labels[task if task in study.labels else derivations(study.labels)[task].source].frames
    labelled = labelled[subset.keeps_frames(labelled)]
    scored = np.array([run.tasks[task].frames.locate(labelled) >= 0 for run in runs.values()])
    if (scored != scored[0]).any():
        if not scored.all(axis=0).any():
            raise InputError(f"the runs cover different frames of {task}, and have none in common.")
        shared, own = labelled[np.flatnonzero(scored.all(axis=0))], [run.tasks[task].frames for run in runs.values()]
        names = (name for frames in own for name in frames.names[frames.locate(shared)])
        subset = replace(subset, frames=tuple(dict.fromkeys(names)))
    results = {name: run.tasks[task].score(options_by_run[name], subset) for name, run in runs.items()}
    return Comparison(task, runs, results, subset, _coverage(task, runs, labelled), draws, seed)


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
