"""How far a candidate may fall below its baseline: overall, in a class, or in a slice."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import pandas as pd
from msgspec import Meta, Struct

from bevlens.metrics.comparison import JSON_METRIC, Comparison
from bevlens.metrics.evaluation import JSON_FORMAT, plain
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.task import checked

EVERY = "*"
_ROUNDING = 1e-12  # 0.8 − 0.7 is a drop of 0.1, not more
_Drop = Annotated[float, Meta(ge=0, le=1)]


class TaskRules(Struct, forbid_unknown_fields=True):
    max_drop: _Drop | None = None
    classes: dict[str, _Drop] = {}
    slices: dict[str, dict[str, _Drop]] = {}  # by dimension, then by bin


class Check(NamedTuple):
    run: str
    task: str
    scope: str  # empty for the headline metric; else such as "class car" or "weather rain"
    metric: str
    baseline: float
    candidate: float
    max_drop: float

    @property
    def drop(self) -> float:
        return self.baseline - self.candidate

    @property
    def passed(self) -> bool:
        """A metric that has become undefined fails."""
        return self.drop <= self.max_drop + _ROUNDING

    def to_dict(self) -> dict[str, str | float]:
        fields = {JSON_METRIC if name == "metric" else name: value for name, value in self._asdict().items()}
        return fields | {"drop": self.drop, "passed": self.passed}

    def __str__(self) -> str:
        what = f"{self.run}: {self.task} {self.metric}"
        if self.scope:
            what += f" for {self.scope}"
        if math.isnan(self.candidate):
            return f"{what} was {self.baseline:.4f} and is now undefined."
        fell = f"fell by {self.drop:.4f}, from {self.baseline:.4f} to {self.candidate:.4f}"
        return f"{what} {fell}; the limit is {self.max_drop:g}."


def gate_rules(saved: Mapping[str, Any], tasks: list[str], max_drop: float | None = None) -> dict[str, TaskRules]:
    """From the table [gate]. A `max_drop` given here replaces its limits on the headline metrics."""
    if unknown := [key for key in saved if key not in ("max_drop", *tasks)]:
        raise InputError(f"settings for the gate: found {unknown[0]!r}; expected max_drop or {some_of(tasks, 6)}.")
    rules = {}
    for task in tasks:
        if not isinstance(own := saved.get(task, {}), Mapping):
            raise InputError(f"settings for the gate: {task} must be a table, such as [gate.{task}].")
        given = {"max_drop": saved.get("max_drop"), **own} | ({} if max_drop is None else {"max_drop": max_drop})
        rules[task] = checked(given, TaskRules, f"the gate of {task}")
    return rules


def check_gate(comparisons: Mapping[str, Comparison], rules: Mapping[str, TaskRules]) -> list[Check]:
    """Every rule against every candidate. Rules judge the metrics as they are, not their intervals."""
    return [
        check
        for task, comparison in comparisons.items()
        for candidate in comparison.candidates
        for check in _checks(comparison, candidate, rules[task])
    ]


def verdict(comparisons: Mapping[str, Comparison], checks: list[Check]) -> dict[str, Any]:
    """What `bevlens compare --json` writes."""
    first = next(iter(comparisons.values()))
    warnings = [f"{name}: {text}" for name, run in first.runs.items() for text in run.warnings]
    warnings += [text for comparison in comparisons.values() for text in comparison.warnings]
    rows = [check.to_dict() for check in checks]
    gate = {"passed": all(check.passed for check in checks), "checks": plain(rows)}
    document = {"format": JSON_FORMAT, "warnings": list(dict.fromkeys(warnings)), "baseline": first.baseline}
    return document | {"gate": gate} | {task: comparison.to_dict() for task, comparison in comparisons.items()}


def _checks(comparison: Comparison, run: str, rules: TaskRules) -> Iterator[Check]:
    task, baseline = comparison.task, comparison.baseline

    def within(kind: str, metric: str, limits: Mapping[str, float], table: pd.DataFrame) -> Iterator[Check]:
        table = table.dropna(subset="baseline")
        for name, limit in _by_name(limits, list(table.index), f"{task} {kind}").items():
            before, after = (float(table[side][name]) for side in ("baseline", "candidate"))
            yield Check(run, task, f"{kind} {name}", metric, before, after, limit)

    if rules.max_drop is not None:
        metric, before = comparison.headline(baseline)
        if math.isnan(before) or not comparison.has_labels:
            raise InputError(f"the gate cannot judge {task}: no labels count towards the baseline's {metric}.")
        yield Check(run, task, "", metric, before, comparison.headline(run).value, rules.max_drop)
    if rules.classes:
        (metric, values), (_, later) = comparison.class_headlines(baseline), comparison.class_headlines(run)
        yield from within("class", metric, rules.classes, pd.DataFrame({"baseline": values, "candidate": later}))
    differences = comparison.differences(run)
    for given, limits in rules.slices.items():
        for name in _by_name({given: 0}, list(differences.dimensions), f"{task} slice"):
            yield from within(name, differences.slice_metric(name), limits, differences.slices(name))


def _by_name(limits: Mapping[str, float], names: list[str], kind: str) -> dict[str, float]:
    """A rule that names nothing in the data is an error: it would pass for ever."""
    spelled = {name.casefold(): name for name in names}
    found = dict.fromkeys(names, limits[EVERY]) if EVERY in limits else {}
    for name, limit in limits.items():
        if name != EVERY:
            if name.casefold() not in spelled:
                raise InputError(f"the gate names the {kind} {name!r}. The scored labels have: {some_of(names, 12)}.")
            found[name if name in names else spelled[name.casefold()]] = limit
    return found
