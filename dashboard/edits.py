"""What a viewer has declared on the Data page, on top of bevlens.toml."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import msgspec

from bevlens.dashboard.state import State

if TYPE_CHECKING:
    from bevlens.metrics.project.file import Project

ByTask = dict[str, dict[str, Any]]  # as in bevlens.toml; the library checks the values


class Edits(msgspec.Struct, frozen=True):
    """Each task's table here replaces the file's."""

    conventions: dict[str, ByTask] = {}  # by run
    label_conventions: ByTask = {}
    rules: ByTask = {}

    @classmethod
    def of(cls, state: State, may_name_paths: bool) -> Self:
        edits = cls(*(state.get(field.name, {}, field.type) for field in msgspec.structs.fields(cls)))
        if may_name_paths:
            return edits
        # An empty name stands for the file's own zones.
        rules = {task: own | ({"zones": ""} if "zones" in own else {}) for task, own in edits.rules.items()}
        return msgspec.structs.replace(edits, rules=rules)

    def __bool__(self) -> bool:
        return self != Edits()

    @property
    def key(self) -> bytes:
        return msgspec.json.encode(self, order="sorted")

    def store(self, state: State) -> None:
        state.update(**{name: value or None for name, value in msgspec.structs.asdict(self).items()})

    def with_conventions(self, run: str | None, task: str, declared: Mapping[str, object]) -> Self:
        """Of a run, or for None of the labels."""
        if run is None:
            return msgspec.structs.replace(self, label_conventions=self.label_conventions | {task: dict(declared)})
        own = self.conventions.get(run, {}) | {task: dict(declared)}
        return msgspec.structs.replace(self, conventions=self.conventions | {run: own})

    def with_rules(self, task: str, rules: Mapping[str, object]) -> Self:
        return msgspec.structs.replace(self, rules=self.rules | {task: dict(rules)})

    def applied_to(self, project: "Project") -> "Project":
        from bevlens.metrics.tasks import TASKS

        def known(tables: ByTask) -> ByTask:
            """They come from an address, which anyone can edit."""
            return {task: table for task, table in tables.items() if task in TASKS}

        runs = {
            name: replace(side, conventions={**side.conventions, **known(self.conventions.get(name, {}))})
            for name, side in project.runs.items()
        }
        labels = replace(project.labels, conventions={**project.labels.conventions, **known(self.label_conventions)})
        rules = {
            task: own | ({"zones": project.rules.get(task, {}).get("zones")} if own.get("zones") == "" else {})
            for task, own in known(self.rules).items()
        }
        return replace(project, labels=labels, runs=runs, rules={**project.rules, **rules})
