"""Scoring from memory, frame by frame, as in a training loop."""

import os
import uuid
from collections.abc import Iterable, KeysView, Mapping, Sequence, Set
from dataclasses import asdict
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import Evaluation, evaluate
from bevlens.metrics.project.file import Inputs, Project, checked_facts
from bevlens.metrics.protocols.protocol import NO_PROTOCOL, protocol_named
from bevlens.metrics.readers.frame_arrays import FrameRecord, Setup, as_array
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.own_rules import Declared
from bevlens.metrics.scoring.task import Options, checked, plain_table
from bevlens.metrics.scoring.tracks.identities import clock_of
from bevlens.metrics.settings import require_subset
from bevlens.metrics.study import Study, load
from bevlens.metrics.tasks import TASKS, TRACKS

_Key = tuple[str, str] | uuid.UUID  # a scene and a frame id; a frame without an id is like no other


class Evaluator:
    """Collects one task's labels and predictions, and scores them as `evaluate` scores files.

    `classes` names or counts the classes. Further keywords are thresholds, such as `iou=0.7`, and for grids the keys of
    their layout. `rules`, `thresholds` and `conventions` are that task's tables in bevlens.toml; the conventions
    are those of the predictions.
    """

    def __init__(
        self,
        task: str,
        classes: Sequence[str] | Mapping[int, str] | int = (),
        *,
        protocol: str | None = None,
        rules: Options | None = None,
        conventions: Options | None = None,
        label_conventions: Options | None = None,
        thresholds: Options | None = None,
        subset: Subset | None = None,
        name: str = "model",
        facts: Mapping[str, float] | None = None,
        pictures: Path | str | None = None,
        **settings: object,
    ) -> None:
        if task not in TASKS:
            raise InputError(f"there is no task {task!r}. Choose from {', '.join(TASKS)}.")
        if not isinstance(protocol, str | None):
            raise InputError("an Evaluator scores one task, so protocol is one name.")
        require_subset(subset)
        self.task, self.name, self.facts = task, name, dict(facts or {})
        tables = {"rules": rules, "conventions": conventions, "label_conventions": label_conventions}
        self._tables = {key: _own_table(table, task) for key, table in tables.items()}
        declared = self._tables["conventions"], self._tables["label_conventions"]
        settings = plain_table(settings, task) | _own_table(thresholds, task)
        setup = Setup(task, _class_names(classes), settings, declared, protocol and protocol.lower())
        _check_early(setup, self._tables["rules"])
        self._collector = TASKS[task].collector(setup)
        self._protocol, self._subset, self._pictures = protocol, subset, pictures and Path(pictures)
        self._records: dict[_Key, FrameRecord] = {}
        self._disputed: dict[_Key, None] = {}
        self._has_split_scenes = False  # whose frames came from several evaluators

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return f"Evaluator({self.task!r}, {len(self):,} frames)"

    def update(
        self,
        labels: Iterable[object],
        predictions: Iterable[object],
        frames: Iterable[object] | None = None,
        scenes: Iterable[object] | None = None,
    ) -> None:
        """Add a batch, with one entry per frame in each argument. A frame id that comes again counts once."""
        given = {"labels": labels, "predictions": predictions, "frames": frames, "scenes": scenes}
        batch = {key: _per_frame(values, key) for key, values in given.items() if values is not None}
        if len({len(values) for values in batch.values()}) > 1:
            lengths = ", ".join(f"{len(values)} {key}" for key, values in batch.items())
            raise InputError(f"each argument needs one entry per frame, but there are {lengths}.")
        added: list[tuple[_Key, FrameRecord]] = []
        for row, sides in enumerate(zip(batch["labels"], batch["predictions"], strict=True)):
            frame, scene = (_name(batch[key][row]) if key in batch else "" for key in ("frames", "scenes"))
            record = self._collector.record(*sides, scene, frame or str(len(self) + row))
            added.append(((record.scene, frame) if frames is not None else uuid.uuid4(), record))
        self._add(added)

    def merge(self, *others: "Evaluator | Iterable[Evaluator]") -> Self:
        """Take in the frames of evaluators from other ranks or workers. They must have the same settings."""
        for other in [one for each in others for one in (each if isinstance(each, Iterable) else [each])]:
            if other._settings != self._settings:
                raise InputError(
                    "these evaluators have different tasks, classes or settings, so they cannot be merged."
                )
            scenes = {record.scene for record in self._records.values()}
            new = (record for key, record in other._records.items() if key not in self._records)
            is_split = other._has_split_scenes or any(record.scene in scenes for record in new)
            self._add(list(other._records.items()))
            self._has_split_scenes |= is_split
            self._disputed |= other._disputed
        return self

    def reset(self) -> None:
        """Forget all frames, as between epochs."""
        self._records, self._disputed, self._has_split_scenes = {}, {}, False

    def compute(self) -> Evaluation:
        return evaluate(self.study())

    def study(self) -> Study:
        """The frames so far, measured once, to be scored at any thresholds or shown in the dashboard."""
        if not self._records:
            raise InputError("there is no frame to score. Call update() first.")
        frames, records = self._in_order()
        predictions, labels = self._collector.sources(frames, records)
        task = labels.task
        repeated = some_of([key[1] for key in self._disputed if isinstance(key, tuple)])
        project = Project(
            labels=Inputs({task: labels}, {task: self._tables["label_conventions"]}),
            runs={
                self.name: Inputs({task: predictions}, {task: self._tables["conventions"]}, checked_facts(self.facts))
            },
            title=self.name,
            protocols=(self._protocol,) if self._protocol else (),
            companions={"pictures": self._pictures} if self._pictures else {},
            thresholds={self.task: dict(self._collector.thresholds)},
            subset=asdict(self._subset) if self._subset else {},
            rules={task: self._tables["rules"]},
            warnings=(
                f"Frames came again with other predictions ({repeated}), and only their first count. "
                "Call reset() between epochs.",
            )
            * bool(repeated),
        )
        study = load(project)
        needs_order = any(TASKS[name].family is TRACKS for name in study.tasks)
        if needs_order and self._has_split_scenes and not self._is_timed(frames):
            raise InputError(
                "the frames of a scene come from several evaluators, and tracks need their order. "
                'Give frames that are numbered, or a "time" in the dict of each frame.'
            )
        return study

    @property
    def _settings(self) -> object:
        return self._collector, self._tables, self._subset

    def _is_timed(self, frames: Frames) -> bool:
        has_ids = all(isinstance(key, tuple) for key in self._records)
        return "time" in frames.extra or (has_ids and clock_of(frames) is not None)

    def _add(self, records: Sequence[tuple[_Key, FrameRecord]]) -> None:
        """All or nothing."""
        new: dict[_Key, FrameRecord] = {}
        disputed: list[_Key] = []
        for key, record in records:
            first = self._records.get(key) or new.setdefault(key, record)
            if first is not record and not first.has_labels_of(record):
                problem = "came before with other labels. Give each frame an id of its own, or give scenes too."
                raise InputError(problem, frame=key[1] if isinstance(key, tuple) else None)
            if first is not record and not first.has_predictions_of(record):
                disputed.append(key)
        self._records |= new
        self._disputed |= dict.fromkeys(disputed)

    def _in_order(self) -> tuple[Frames, list[FrameRecord]]:
        """By scene, and then by number or as they came, like the frames of a plain table."""
        ids = [key[1] if isinstance(key, tuple) else str(row) for row, key in enumerate(self._records)]
        records = list(self._records.values())
        scene = pd.factorize(np.array([record.scene for record in records], object))[0].tolist()
        is_numbered = all(each.replace(".", "", 1).isdecimal() for each in ids)
        order = sorted(range(len(ids)), key=lambda row: (scene[row], Decimal(ids[row]) if is_numbered else row))
        records = [records[row] for row in order]
        names = dict.fromkeys(name for record in records for name in record.conditions)
        extra = {name: _column([record.conditions.get(name) for record in records]) for name in names}
        return Frames.of((ids[row] for row in order), (record.scene for record in records), extra=extra), records


def _class_names(classes: Any) -> dict[int, str]:
    problem = "classes is a list of names in the order of their numbers, a dict from number to name, or a count."
    if isinstance(classes, str | Set) and not isinstance(classes, KeysView):  # a set has no order
        raise InputError(problem)
    try:
        named = range(int(classes)) if isinstance(classes, Integral) else () if classes is None else classes
        pairs = named.items() if isinstance(named, Mapping) else enumerate(named)
        return {int(number): str(name) for number, name in pairs}
    except (TypeError, ValueError):
        raise InputError(problem) from None


def _own_table(table: Options | None, task: str) -> dict[str, Any]:
    """A task's table, also if it is given under the task's name."""
    own = plain_table(table or {}, task)
    return plain_table(own[task], task) if list(own) == [task] else own


def _check_early(setup: Setup, rules: Options) -> None:
    """So that a slip shows before an epoch has been fed. What depends on the data is checked by `compute`."""
    checked(rules, Declared, f"the rules of {setup.task}")
    if options := TASKS[setup.task].family.options:
        checked(setup.settings, options, setup.task)
    if setup.protocol not in (None, NO_PROTOCOL):
        protocol_named(str(setup.protocol))


def _per_frame(values: Iterable[object], name: str) -> list[object]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError("must be a list with an entry for each frame. For one frame, put it in a list.", field=name)
    return list(values)


def _column(values: list[object]) -> np.ndarray:
    is_numeric = all(isinstance(value, int | float | None) for value in values)
    return np.array(values, float if is_numeric else object)


def _name(value: object) -> str:
    if isinstance(value, str | bytes):
        return os.fsdecode(value)
    if (array := as_array(value)).size != 1:
        raise InputError(f"found {value!r:.40}; an id is one text or number. Give the scenes apart.", field="frames")
    return str(array.item())
