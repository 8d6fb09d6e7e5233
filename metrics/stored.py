"""A stored `bevlens eval --json` as the baseline, so that the old predictions need not be kept."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import JSON_FORMAT, evaluate
from bevlens.metrics.project.file import Tables
from bevlens.metrics.protocols.protocol import NO_PROTOCOL, Official, Protocol
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.runtime.errors import InputError, reading
from bevlens.metrics.scoreboard import Scoreboard
from bevlens.metrics.scorecard import RunScorecard, Scorecard
from bevlens.metrics.scoring.task import checked
from bevlens.metrics.study import Study
from bevlens.metrics.tasks import GRIDS, TASKS

_LARGEST_BYTES = 20_000_000  # of a result; predictions are not decoded only to learn that they are none
_Numbers = dict[str, int | float | None]


class _Head(msgspec.Struct):
    format: int
    warnings: list[str]
    subset: dict[str, Any] = {}
    baseline: str | None = None  # only `compare --json` has it


class _Metrics(msgspec.Struct):
    summary: _Numbers
    classes: dict[str, _Numbers]


class _Official(_Metrics):
    protocol: str


class _Task(_Metrics):
    settings: dict[str, Any]
    official: _Official | None = None
    rules: dict[str, Any] = {}
    labels_digest: str | None = None  # version 0.2.0 wrote none


@dataclass(eq=False)
class _StoredScorecard(Scorecard):
    stored: _Task
    protocol: Protocol | None
    live_headline: str
    is_stored = True

    def live(self, in_full: bool = False) -> Mapping[str, float]:
        return _summary(self.stored)

    def live_classes(self) -> pd.DataFrame:
        return _classes(self.stored)

    def official(self, on_request: tuple[str, ...] = ()) -> Official | None:
        official = self.stored.official
        return None if official is None else Official(_summary(official), _classes(official))


def is_stored_result(path: Path) -> bool:
    try:
        with reading(path):
            return path.is_file() and path.stat().st_size <= _LARGEST_BYTES and bool(read_json(path, _Head))
    except InputError:
        return False


def compare_with_stored(
    study: Study,
    baseline: str | Path,
    runs: Sequence[str] = (),
    *,
    subset: Subset | None = None,
    thresholds: Tables | None = None,
    **shared: Any,
) -> dict[str, Scoreboard]:
    """Compare the named runs, or all, with a stored result, which must rest on the same labels and settings."""
    path = Path(baseline)
    head, stored = _read(path)
    names = list(dict.fromkeys(runs or study.runs))
    scored = [evaluate(study, run=name, subset=subset, thresholds=thresholds, **shared) for name in names]
    if _unordered(before := checked(head.subset, Subset, f"the subset of {path}")) != _unordered(scored[0].subset):
        raise _refusal(path, f"scores {before}, but this comparison scores {scored[0].subset}")
    title = next(name for name in (path.stem, f"{path.stem} (stored)", str(path)) if name not in names)
    documents, boards = [each.to_dict() for each in scored], {}
    for task, own in stored.items():
        if lacking := [each.run.name for each in scored if task not in each]:
            raise InputError(f"holds results for {task}, but {lacking[0]} does not predict {task}.", path)
        cards = {each.run.name: RunScorecard(each.run, each[task].result) for each in scored}
        for document in documents:
            now = msgspec.convert(document[task], _Task)
            _require_same_settings(own, now, task, path)
            _require_same_labels(own, now, task, path)
        card = cards[names[0]]
        old = _StoredScorecard(own, card.protocol, card.live_headline)
        _require_metrics(old, card, path)
        boards[task] = Scoreboard(task, {title: old, **cards}, card.result.options, scored[0].subset)
    return boards


def _read(path: Path) -> tuple[_Head, dict[str, _Task]]:
    with reading(path):
        head, document = read_json(path, _Head), read_json(path, dict[str, Any])
    if head.format > JSON_FORMAT:
        raise InputError(f"was written by a newer bevlens; this one reads format {JSON_FORMAT}.", path, field="format")
    if head.baseline is not None or not document.keys() & TASKS.keys():
        raise InputError("is not the result of one run. Store the baseline with bevlens eval --json.", path)
    return head, {task: checked(document[task], _Task, f"{task} in {path}") for task in TASKS if task in document}


def _require_same_settings(stored: _Task, scored: _Task, task: str, path: Path) -> None:
    before, now = (
        {"protocol": each.official.protocol if each.official else NO_PROTOCOL, "rules": each.rules, **each.settings}
        for each in (stored, scored)
    )
    if TASKS[task].family is GRIDS and None in (before.get("score"), now.get("score")):
        before["score"] = now["score"] = None  # one run has probabilities, and the other has decided already
    for key in (key for key in before | now if before.get(key) != now.get(key)):
        was, here = ("not set" if each.get(key) in (None, {}) else json.dumps(each[key]) for each in (before, now))
        raise _refusal(path, f"was made with other settings: for {task}, {key} was {was} and is {here} here")


def _require_same_labels(stored: _Task, scored: _Task, task: str, path: Path) -> None:
    other = f"was made with other labels of {task}"
    before, now = (table["tp"] + table["fn"] for table in map(_classes, (stored, scored)))
    before, now = before.align(now, fill_value=0)
    for name in before.index[before != now]:
        raise _refusal(path, f"{other}: it counts {before[name]:,.0f} of class {name}, and these have {now[name]:,.0f}")
    if stored.labels_digest not in (None, scored.labels_digest):
        raise _refusal(path, f"{other}: they are as many, but their frames, places or sizes differ")


def _require_metrics(stored: Scorecard, card: Scorecard, path: Path) -> None:
    absent = [key for key in ("tp", "fn", card.live_headline) if key not in stored.live()]
    absent += [each.key for each in card.ranking() if each.protocol and each.key not in stored.official_metrics()]
    if absent:
        raise _refusal(path, f"lacks the metric {absent[0]}")


def _refusal(path: Path, problem: str) -> InputError:
    return InputError(f"{problem}. Give the labels and flags that it was made with, or store the baseline again.", path)


def _unordered(subset: Subset) -> object:
    classes = {name.casefold() for name in subset.classes}
    return set(subset.scenes), set(subset.frames), classes, subset.range_m, subset.sector_deg


def _summary(metrics: _Metrics) -> dict[str, float]:
    return {key: math.nan if value is None else value for key, value in metrics.summary.items()}


def _classes(metrics: _Metrics) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(metrics.classes, orient="index", dtype=float)
    return table.reindex(columns=table.columns.union(["tp", "fn"], sort=False)).rename_axis("class")
