"""The limits under [gate]: how far a metric may move from its baseline, and where it must stay."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, get_args

import pandas as pd
from msgspec import Meta, Struct

from bevlens.metrics.analysis.bootstrap.resampling import ROUNDING
from bevlens.metrics.comparison import Comparison
from bevlens.metrics.evaluation import JSON_FORMAT, Evaluation, plain
from bevlens.metrics.fleet.loading import FleetRun
from bevlens.metrics.project.keys import NOTES, no_such_key, require_known
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoreboard import JSON_METRIC, Scoreboard
from bevlens.metrics.scorecard import LIVE, Metric, Scorecard
from bevlens.metrics.scoring.task import Result, checked
from bevlens.metrics.study import Study
from bevlens.metrics.tasks import TASKS, derivations

EVERY = "*"
Rule = Literal["max_drop", "max_rise", "min", "max"]
_BOUNDS: tuple[Rule, ...] = ("min", "max")  # the rules that need no baseline
_Drop = Annotated[float, Meta(ge=0, le=1)]
_Move = Annotated[float, Meta(ge=0, le=1e15)]
_Level = Annotated[float, Meta(ge=-1e15, le=1e15)]


class Limits(Struct):
    max_drop: _Move | None = None
    max_rise: _Move | None = None
    min: _Level | None = None
    max: _Level | None = None

    def given(self) -> dict[Rule, float]:
        return {rule: limit for rule in get_args(Rule) if (limit := getattr(self, rule)) is not None}


class TaskRules(Struct):
    max_drop: _Drop | None = None
    classes: dict[str, _Drop] = {}
    slices: dict[str, dict[str, _Drop]] = {}  # by dimension, then by bin
    metrics: dict[str, Limits] = {}


class Check(NamedTuple):
    run: str
    task: str
    scope: str  # empty for a metric of the whole; else such as "class car" or "weather rain"
    metric: str
    baseline: float  # NaN under `eval`
    candidate: float
    limit: float
    rule: Rule = "max_drop"

    @property
    def drop(self) -> float:
        return self.baseline - self.candidate

    @property
    def passed(self) -> bool:
        """A metric that has become undefined fails."""
        value = {"max_drop": self.drop, "max_rise": -self.drop}.get(self.rule, self.candidate)
        return value >= self.limit - ROUNDING if self.rule == "min" else value <= self.limit + ROUNDING

    def to_dict(self) -> dict[str, str | float | None]:
        fields = {JSON_METRIC if name == "metric" else name: value for name, value in self._asdict().items()}
        max_drop = self.limit if self.rule == "max_drop" else None
        return fields | {"max_drop": max_drop, "drop": self.drop, "passed": self.passed}

    def __str__(self) -> str:
        what = f"{self.run}: {self.task} {self.metric}" + (f" for {self.scope}" if self.scope else "")
        if self.rule in _BOUNDS:
            value = "undefined" if math.isnan(self.candidate) else _written(self.candidate)
            return f"{what} is {value}; the {'floor' if self.rule == 'min' else 'ceiling'} is {self.limit:g}."
        if math.isnan(self.candidate):
            return f"{what} was {_written(self.baseline)} and is now undefined."
        moved = f"{'rose' if self.drop < 0 else 'fell'} by {_written(abs(self.drop))}"
        levels = f"from {_written(self.baseline)} to {_written(self.candidate)}"
        return f"{what} {moved}, {levels}; the limit is {self.limit:g}."


def gate_rules(saved: Mapping[str, object], tasks: list[str], max_drop: float | None = None) -> dict[str, TaskRules]:
    """From the table [gate]. A `max_drop` given here replaces its limits on the ranking metrics."""
    if misplaced := [key for key in saved if key in TaskRules.__struct_fields__ and key != "max_drop"]:
        raise InputError(
            f"this belongs to a task: write [gate.{tasks[0]}.{misplaced[0]}].", field=f"gate.{misplaced[0]}"
        )
    if absent := [key for key in saved if key in TASKS and key not in tasks]:
        problem = f"this cannot be judged: it needs {absent[0]} in the labels and in every run."
        raise InputError(problem, field=f"gate.{absent[0]}")
    saved = _table(saved, "gate", ["max_drop", *tasks])
    rules = {}
    for task in tasks:
        own = _table(saved.get(task, {}), f"gate.{task}", TaskRules.__struct_fields__)
        own = {"max_drop": saved.get("max_drop"), **own, "metrics": _limits(own.get("metrics", {}), task)}
        rules[task] = checked(own, TaskRules, f"the gate of {task}")
        if max_drop is not None:
            _require_share(max_drop, "--max-drop")
            rules[task] = checked(own | {"max_drop": max_drop}, TaskRules, f"the gate of {task}")
    return rules


def check_gate(boards: Mapping[str, Scoreboard], rules: Mapping[str, TaskRules]) -> list[Check]:
    """Every rule against every candidate. Rules judge the metrics as they are, not their intervals."""
    return [
        check
        for task, board in boards.items()
        for run in board.candidates
        for check in _checks(board, run, rules[task])
    ]


def check_bounds(study: Study, evaluation: Evaluation) -> list[Check]:
    """The floors and ceilings of [gate], which need no baseline. Its other rules are checked only for their names."""
    checks, run = [], evaluation.run
    for task, rules in gate_rules(study.project.gate, [*study.labels, *derivations(study.labels)]).items():
        limits = ((name, *each) for name, own in rules.metrics.items() for each in own.given().items())
        bounds = [(name, rule, limit) for name, rule, limit in limits if rule in _BOUNDS]
        if task not in evaluation:
            if bounds:
                raise InputError(f"the gate sets a limit on {task} {bounds[0][0]}, but {run.name} has no {task}.")
            continue
        card = Scorecard.of(run, evaluation[task].result)
        _by_name(rules.classes, list(run.tasks[task].classes), f"{task} class")
        if not isinstance(run, FleetRun):  # whose labels stay on the workers
            _require_slices(rules, evaluation[task].result)
        metrics = {name: _metric(card, name, task) for name in rules.metrics}
        for name, rule, limit in bounds:
            checks.append(_of_whole(run.name, task, card, math.nan, metrics[name], limit, rule))
    return checks


def gate_dict(checks: Sequence[Check]) -> dict[str, object]:
    return plain({"passed": all(check.passed for check in checks), "checks": [check.to_dict() for check in checks]})


def verdict(boards: Mapping[str, Scoreboard], checks: list[Check]) -> dict[str, Any]:
    """What `bevlens compare --json` writes."""
    warnings = dict.fromkeys(text for board in boards.values() for text in board.warnings)
    document = {"format": JSON_FORMAT, "warnings": list(warnings), "baseline": next(iter(boards.values())).baseline}
    return document | {"gate": gate_dict(checks)} | {task: board.to_dict() for task, board in boards.items()}


def _table(given: object, name: str, known: Sequence[str] | None = None) -> dict[str, object]:
    if not isinstance(given, Mapping):
        raise InputError(f"must be a table, such as [{name}].", field=name)
    table = {key: value for key, value in given.items() if key != NOTES}
    if known:
        require_known(table, known, "a key of the gate", f"{name}.")
    return table


def _limits(given: object, task: str) -> dict[str, Limits]:
    """[gate.TASK.metrics]. Without quotes, TOML reads live.mAP as a table within a table."""
    place = f"gate.{task}.metrics"
    table = _table(given, place)
    table |= {LIVE + name: own for name, own in _table(table.pop(LIVE[:-1], {}), f"{place}.live").items()}
    found = {}
    for name, own in table.items():
        if not own or not isinstance(own, Mapping):
            problem = (
                "must give a limit, such as { max_drop = 0.01 }, { max_rise = 0.05 }, { min = 0.7 } or { max = 1 }."
            )
            raise InputError(problem, field=f"{place}.{name}")
        limits = checked(_table(own, f"{place}.{name}", Limits.__struct_fields__), Limits, f"{place}.{name}")
        if limits.min is not None and limits.max is not None and limits.min > limits.max:
            raise InputError("min is above max, so no run could pass.", field=f"{place}.{name}")
        found[name] = limits
    return found


def _checks(board: Scoreboard, run: str, rules: TaskRules) -> Iterator[Check]:
    task, baseline, candidate = board.task, board.cards[board.baseline], board.cards[run]

    of_whole = partial(_of_whole, run, task, baseline)

    def within(kind: str, metric: str, limits: Mapping[str, float], table: pd.DataFrame) -> Iterator[Check]:
        table = table.dropna(subset="baseline")
        for name, limit in _by_name(limits, list(table.index), f"{task} {kind}").items():
            before, after = (float(table[side][name]) for side in ("baseline", "candidate"))
            yield Check(run, task, f"{kind} {name}", metric, before, after, limit)

    if rules.max_drop is not None:
        yield from (of_whole(each.baseline, each.metric, rules.max_drop) for each in board.ranking_changes(run))
    for name, limits in rules.metrics.items():
        old = baseline.metric(name)
        new = _metric(candidate, name, task) if old is None else candidate.metric(name) or old._replace(value=math.nan)
        value = old.value if old and old.protocol is new.protocol else math.nan
        if limits.max_drop is not None and isinstance(value, float) and value <= 1:
            _require_share(limits.max_drop, f"gate.{task}.metrics.{name}.max_drop")
        yield from (of_whole(value, new, limit, rule) for rule, limit in limits.given().items())
    if rules.classes:
        sides = {"baseline": baseline.class_headlines()[1], "candidate": candidate.class_headlines()[1]}
        yield from within("class", board.class_metric, rules.classes, pd.DataFrame(sides))
    for given, by_bin in rules.slices.items():
        if not isinstance(board, Comparison):
            raise InputError(
                "a stored result has no slices. Give the baseline's predictions.", field=f"gate.{task}.slices"
            )
        differences = board.differences(run)
        for name in _by_name({given: 0}, list(differences.dimensions), f"{task} slice"):
            yield from within(name, differences.slice_metric(name), by_bin, differences.slices(name))


def _require_share(max_drop: float, field: str) -> None:
    if max_drop >= 1:
        raise InputError("no run could fall by so much. One point of a metric such as mAP is 0.01.", field=field)


def _require_slices(rules: TaskRules, result: Result) -> None:
    task = result.task.name
    dimensions = TASKS[task].family.dimensions(result) if rules.slices else {}
    for given, by_bin in rules.slices.items():
        for name in _by_name({given: 0}, list(dimensions), f"{task} slice"):
            _by_name(by_bin, list(dimensions[name].bins), f"{task} {name}")


def _metric(card: Scorecard, name: str, task: str) -> Metric:
    if (metric := card.metric(name)) is None:
        raise no_such_key(name, card.metric_names(), "a metric", f"gate.{task}.metrics.")
    return metric


def _of_whole(
    run: str, task: str, card: Scorecard, before: float, after: Metric, limit: float, rule: Rule = "max_drop"
) -> Check:
    """`card` is that of any run, since all have the same labels and protocol."""
    if not card.has_labels:
        raise InputError(f"the gate cannot judge {task}: no labels count towards its metrics.")
    if rule not in _BOUNDS and math.isnan(before):
        raise InputError(f"the gate cannot judge {task}: the baseline has no value of {after.name}.")
    title = f"live {after.key}" if card.protocol and not after.protocol else after.name
    return Check(run, task, "", title, before, after.value, limit, rule)


def _written(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"


def _by_name(limits: Mapping[str, float], names: list[str], kind: str) -> dict[str, float]:
    """A rule that names nothing in the data is an error: it would pass for ever."""
    spelled = {name.casefold(): name for name in names}
    found = dict.fromkeys(names, limits[EVERY]) if EVERY in limits else {}
    for name, limit in limits.items():
        if name != EVERY:
            if name.casefold() not in spelled:
                raise InputError(
                    f"the gate names the {kind} {name!r}. The scored labels have: {some_of(names, 12) or 'none'}."
                )
            found[name if name in names else spelled[name.casefold()]] = limit
    return found
