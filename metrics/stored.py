"""A stored `bevlens eval --json` as the baseline, so that the old predictions need not be kept."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import JSON_FORMAT, evaluate
from bevlens.metrics.project.file import Tables
from bevlens.metrics.protocols.protocol import NO_PROTOCOL, Official
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.runtime.errors import InputError, reading
from bevlens.metrics.scoreboard import Scoreboard
from bevlens.metrics.scorecard import Scorecard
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

    def metrics(self) -> dict[str, float]:
        return {key: math.nan if value is None else value for key, value in self.summary.items()}

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame.from_dict(self.classes, orient="index", dtype=float)
        return table.reindex(columns=table.columns.union(["tp", "fn"], sort=False)).rename_axis("class")


class _Official(_Metrics):
    protocol: str


class _Task(_Metrics):
    settings: dict[str, object]
    official: _Official | None = None
    rules: dict[str, object] = {}
    labels_digest: str | None = None  # version 0.2.0 wrote none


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
    boards = {}
    for task, own in stored.items():
        if lacking := [each.run.name for each in scored if task not in each]:
            raise InputError(f"holds results for {task}, but {lacking[0]} does not predict {task}.", path)
        cards = {each.run.name: Scorecard.of(each.run, each[task].result) for each in scored}
        for each in scored:
            now = msgspec.convert(each.to_dict()[task], _Task)
            _require_same_settings(own, now, task, path)
            _require_same_labels(own, now, task, path)
        old = _stored_card(own, cards[names[0]], path)
        boards[task] = Scoreboard(task, {title: old, **cards}, scored[0][task].settings, scored[0].subset)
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
    before, now = (table["tp"] + table["fn"] for table in (stored.table(), scored.table()))
    before, now = before.align(now, fill_value=0)
    for name in before.index[before != now]:
        raise _refusal(path, f"{other}: it counts {before[name]:,.0f} of class {name}, and these have {now[name]:,.0f}")
    if stored.labels_digest not in (None, scored.labels_digest):
        raise _refusal(path, f"{other}: they are as many, but their frames, places or sizes differ")


def _stored_card(stored: _Task, like: Scorecard, path: Path) -> Scorecard:
    """It must hold the metrics that the other card ranks by."""
    official = Official(stored.official.metrics(), stored.official.table()) if stored.official else None
    live = stored.metrics, stored.metrics, stored.table
    card = Scorecard(like.protocol, like.live_headline, *live, lambda on_request=(): official, is_stored=True)
    absent = [key for key in ("tp", "fn", like.live_headline) if key not in stored.summary]
    absent += [each.key for each in like.ranking() if each.protocol and each.key not in card.official_metrics()]
    if absent:
        raise _refusal(path, f"lacks the metric {absent[0]}")
    return card


def _refusal(path: Path, problem: str) -> InputError:
    return InputError(f"{problem}. Give the labels and flags that it was made with, or store the baseline again.", path)


def _unordered(subset: Subset) -> object:
    classes = {name.casefold() for name in subset.classes}
    return set(subset.scenes), set(subset.frames), classes, subset.range_m, subset.sector_deg
