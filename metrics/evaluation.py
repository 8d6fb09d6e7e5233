"""Scoring a run at given thresholds, as tables and as JSON."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.label_digest import label_digest
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.fleet.loading import FleetRun, loaded_on
from bevlens.metrics.fleet.scenes import worst_scenes
from bevlens.metrics.project.file import Input, Project, Tables
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.task import Options, Result, RowCount, Sides
from bevlens.metrics.settings import options_by_task, subset_to_score
from bevlens.metrics.study import Run, Study, load
from bevlens.metrics.tasks import TASKS

if TYPE_CHECKING:
    from distributed import Client

JSON_FORMAT = 1
_MAIN = ("MOTA", "IDF1", "f1", "precision", "recall")


@dataclass(frozen=True, eq=False, repr=False)
class TaskEvaluation:
    """`summary` and `classes` follow the thresholds. `official` is the benchmark's own, and never moves."""

    result: Result
    protocol: Protocol | None
    official: Official | None
    worst_scenes: pd.DataFrame | None = None  # listed when a cluster scores

    def __repr__(self) -> str:
        main = [self.headline, *(key for key in _MAIN if key in self.summary and key != self.headline)]
        text = ", ".join(_shown(key, self.summary[key]) for key in main)
        if self.official:
            official = ", ".join(_shown(*each) for each in list(self.official.summary.items())[:2])
            text += f"; {self.official_title} {official}"
        return text

    def __getstate__(self) -> dict[str, object]:
        """The metrics, without the objects behind them."""
        names = ("official", "official_title", "headline", "settings", "summary", "classes", "rows", "worst_scenes")
        return {name: getattr(self, name) for name in names}

    def _repr_html_(self) -> str:
        tables = [self.classes, *([self.official.classes] if self.official else [])]
        shown = (
            table.dropna(axis=1, how="all").to_html(float_format="{:.3f}".format, na_rep="–", max_rows=60)
            for table in tables
        )
        return f"<p>{escape(repr(self))}</p>{''.join(shown)}"

    @cached_property
    def headline(self) -> str:
        """The key in `summary` that stands for the task."""
        return self.result.task.headline

    @cached_property
    def official_title(self) -> str:
        is_benchmarks = not self.official or self.official.is_benchmarks
        return (self.protocol.title if self.protocol else "") + ("" if is_benchmarks else " rule, unofficial")

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.result.options

    @cached_property
    def summary(self) -> dict[str, float]:
        return self.result.summary()

    @cached_property
    def classes(self) -> pd.DataFrame:
        return self.result.classes()

    @cached_property
    def rows(self) -> Sides[RowCount]:
        """How many of each side's rows were read, scored and left out."""
        return self.result.rows()

    def _to_dict(self) -> dict[str, object]:
        """This task's part of `Evaluation.to_dict`."""
        rows = {
            side: {"read": own.read, "scored": own.scored, "left_out": own.left_out}
            for side, own in (("labels", self.rows.labels), ("predictions", self.rows.predictions))
        }
        document: dict[str, object] = {"settings": self.settings, "summary": self.summary, "classes": self.classes}
        document |= {"rows": rows, "labels_digest": label_digest(self.result)}
        if rules := self.result.task.own_rules.to_dict():
            document["rules"] = rules
        if self.worst_scenes is not None:
            document["worst_scenes"] = self.worst_scenes
        if self.protocol and (official := self.official):
            document["official"] = {
                "protocol": self.protocol.name,
                "is_subset": official.is_subset,
                "frames": official.frames,
                "caveat": official.caveat or None,
                "summary": official.summary,
                "classes": official.classes,
                "notes": official.notes,
            }
        return plain(document)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, TaskEvaluation]):
    """A mapping by task: `evaluation["boxes"].classes`."""

    run: Run
    subset: Subset
    tasks: Mapping[str, TaskEvaluation]

    def __getitem__(self, task: str) -> TaskEvaluation:
        return self.tasks[task]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tasks)

    def __len__(self) -> int:
        return len(self.tasks)

    def __repr__(self) -> str:
        lines = [f"{name}: {part!r}" for name, part in self.items()]
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])

    def __getstate__(self) -> dict[str, object]:
        return {"subset": self.subset, "tasks": self.tasks, "warnings": self.warnings, "_document": self._document}

    def _repr_html_(self) -> str:
        parts = [f"<h4>{escape(name)}</h4>{part._repr_html_()}" for name, part in self.items()]
        return "".join([*parts, *(f"<p><em>Warning: {escape(text)}</em></p>" for text in self.warnings)])

    def flat(self) -> dict[str, float]:
        """Every defined metric, under names such as "boxes/mAP", "boxes/car/AP" and "boxes/official/NDS"."""
        metrics: dict[str, float] = {}
        for task, part in self.items():
            tables = {task: (part.summary, part.classes)}
            if part.official:
                tables[f"{task}/official"] = part.official.summary, part.official.classes
            for prefix, (summary, classes) in tables.items():
                metrics |= {f"{prefix}/{key}": value for key, value in summary.items()}
                for name, row in classes.to_dict("index").items():
                    metrics |= {f"{prefix}/{name}/{key}": value for key, value in row.items()}
        # MLflow allows no other characters.
        names = (re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_")) for name in metrics)
        return {name: float(value) for name, value in zip(names, metrics.values(), strict=True) if math.isfinite(value)}

    def object_tables(self, marks: MarkStore | None = None) -> list[pd.DataFrame]:
        """The table of objects of each task that has one, with any `marks` on them."""
        makers = ((TASKS[name].family.object_table, part.result) for name, part in self.items())
        if not (tables := [make(result, marks) for make, result in makers if make]):
            raise InputError(
                "only boxes, polylines and image boxes have a table of objects, and these files hold none."
            )
        return tables

    @cached_property
    def warnings(self) -> list[str]:
        official = [part.official for part in self.values() if part.official]
        doubts = [each.warning for each in self.run.further_findings(part.result for part in self.values())]
        doubts += [text for each in official for text in each.warnings]
        doubts += [] if self.subset else dict.fromkeys(text for part in self.values() for text in _idle_rules(part))
        return [*self.run.warnings, *doubts, *subset_warning(self.subset, has_benchmark=bool(official))]

    def to_dict(self) -> dict[str, Any]:
        """What `bevlens eval --json` writes."""
        return deepcopy(self._document)

    @cached_property
    def _document(self) -> dict[str, object]:
        subset = {name: value for name, value in asdict(self.subset).items() if value}
        head = {"format": JSON_FORMAT, "warnings": self.warnings, **({"subset": subset} if subset else {})}
        return plain(head) | {name: part._to_dict() for name, part in self.items()}


def evaluate(
    labels: Input | Study,
    predictions: Input | None = None,
    *,
    run: str | None = None,
    protocol: str | Sequence[str] | None = None,
    rules: Tables | None = None,
    conventions: Tables | None = None,
    subset: Subset | None = None,
    on_request: Sequence[str] = (),
    thresholds: Tables | None = None,
    client: "Client | None" = None,
    **shared: object,
) -> Evaluation:
    """Score predictions against labels, given as paths or DataFrames; or score a bevlens.toml, or a loaded study.

    Thresholds such as `iou=0.7`, `angle=30` or `score=0.3` apply to every task that has them.
    `thresholds={"boxes": {...}}` applies to one. Both override the thresholds in bevlens.toml.
    With a dask.distributed `client`, its workers read and score the files.
    """
    scored = partial(_evaluated, subset=subset, on_request=on_request, thresholds=thresholds or {}, shared=shared)
    if isinstance(labels, Study):
        if predictions is not None or protocol or rules or conventions:
            raise InputError(
                "a loaded study has its inputs, protocol, rules and conventions already. Give them to load()."
            )
        if client is not None:
            raise InputError("a loaded study lies on this machine, so it cannot be split. Give the cluster its paths.")
        return scored(labels, run)
    given = [] if predictions is None else [predictions]
    if client is None:
        return scored(load(labels, *given, protocol=protocol, rules=rules, conventions=conventions), run)
    project = Project.of(labels, given).with_only(run).declaring(rules or {}, conventions or {})
    with loaded_on(client, project.under(protocol)) as study:
        evaluation = scored(study, None)
        evaluation.to_dict()  # so that nothing is left to be read here
        return evaluation


def _evaluated(
    study: Study, run: str | None, subset: Subset | None, on_request: Sequence[str], thresholds: Tables, shared: Options
) -> Evaluation:
    chosen = study.run(run)
    subset = subset_to_score(study, chosen, subset)
    on_request = (on_request,) if isinstance(on_request, str) else on_request
    offered = {name for each in chosen.protocols.values() for name in (*each.on_request, each.headline.lower())}
    if unknown := [name for name in on_request if name not in offered]:
        raise InputError(f"no benchmark of these files has the metric {unknown[0]!r}.")
    tasks = {}
    for name, options in options_by_task(study, chosen, thresholds, shared).items():
        progress.report(f"Scoring {name}")
        result = chosen.tasks[name].score(options, subset)
        result.headline_metrics()  # so that input past a limit is refused here
        official = chosen.official(name, subset, on_request)
        worst = worst_scenes(result) if isinstance(chosen, FleetRun) else None
        tasks[name] = TaskEvaluation(result, chosen.protocols.get(name), official, worst)
    return Evaluation(chosen, subset, tasks)


def subset_warning(subset: Subset, has_benchmark: bool) -> list[str]:
    if not subset:
        return []
    warning = f"Only a subset is scored: {subset}."
    return [f"{warning} No metric is the benchmark's." if has_benchmark else warning]


def _idle_rules(part: TaskEvaluation) -> Iterator[str]:
    rules = part.result.task.own_rules
    return rules.idle_conditions(part.rows.labels.left_out) if rules.declared.ignore else iter(())


def _shown(key: str, value: float) -> str:
    return f"{key} {value:.3f}" if math.isfinite(value) else f"{key} undefined"


def plain(document: Mapping[str, object]) -> dict[str, object]:
    """As JSON can hold it: tables become objects by row, and an undefined metric becomes null."""
    return {str(name): _plain(each) for name, each in document.items()}


def _plain(value: object) -> object:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, Mapping):
        return plain(value)
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
