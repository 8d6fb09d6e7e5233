"""Editing a task's rules and class names, with their effect shown at once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.edits import Edits
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.view import View
from bevlens.metrics import InputError
from bevlens.metrics.data.class_names import is_named
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.readers.conventions import class_names
from bevlens.metrics.scoring.own_rules import condition_text

_EVERY, _BOTH, _LABELS = "every class", "every file that has it", "labels"


class _Entry(NamedTuple):
    text: str
    without: Edits


class _Editor:
    """Each change is a new `Edits`, made from the tables in force."""

    def __init__(self, view: View, presenter: ObjectPresenter) -> None:
        self.view, self.task, self.name = view, presenter.result.task, presenter.name
        self.edits, project = workspace.edits(view.state), view.study.project
        self.rules: dict[str, Any] = msgspec.to_builtins(self.task.own_rules.declared)
        ranges = self.rules.get("range_m", {})
        self.ranges: dict[str, float] = ranges if isinstance(ranges, dict) else {"*": ranges}
        sides = {None: project.labels} | {
            name: project.runs[name] for name, run in view.study.runs.items() if self.name in run.tasks
        }
        self.conventions = {side: dict(inputs.conventions.get(self.name, {})) for side, inputs in sides.items()}

    def ruled(self, **changes: object) -> Edits:
        return self.edits.with_rules(self.name, {key: value for key, value in (self.rules | changes).items() if value})

    def renamed(self, sides: list[str | None], written: str, meant: str | None) -> Edits:
        """None takes the entry out."""
        edits = self.edits
        for side in sides:
            names = {old: new for old, new in (class_names(self.conventions[side]) | {written: meant}).items() if new}
            edits = edits.with_conventions(side, self.name, self.conventions[side] | {"classes": names})
        return edits

    def sides_with(self, pattern: str) -> list[str | None]:
        """Those that have objects of a class so named."""
        runs = (run for run in self.view.study.runs.values() if self.name in run.tasks)
        tables: dict[str | None, Objects] = {None: self.task.labels}
        tables |= {run.name: self.view.presenters(ObjectPresenter, run)[self.name].task.predictions for run in runs}
        return [
            side
            for side, table in tables.items()
            if any(is_named(table.classes[cls], pattern) for cls in np.unique(table.cls))
        ]

    def entries(self) -> Iterator[_Entry]:
        for name, metres in self.ranges.items():
            others = {each: limit for each, limit in self.ranges.items() if each != name}
            whose = name if name != "*" else "any other class" if others else _EVERY
            yield _Entry(f"Range limit of {metres:g} m for {whose}", self.ruled(range_m=others))
        if region := self.rules.get("region"):
            spans = ", ".join(f"{axis} from {low:g} to {high:g} m" for axis, (low, high) in region.items())
            yield _Entry(f"Region: {spans}", self.ruled(region=None))
        if self.rules.get("zones"):
            yield _Entry(f"Ignore zones: {len(self.task.own_rules.zones):,}", self.ruled(zones=None))
        for row, condition in enumerate(self.task.own_rules.declared.ignore):
            kept = [each for place, each in enumerate(self.rules["ignore"]) if place != row]
            yield _Entry(f"Ignore labels where {condition_text(condition)}", self.ruled(ignore=kept))
        by_side = {side: class_names(declared) for side, declared in self.conventions.items()}
        for written, meant in dict.fromkeys(pair for names in by_side.values() for pair in names.items()):
            sides = [side for side, names in by_side.items() if names.get(written) == meant]
            where = "" if len(sides) == len(by_side) else f", in {' and '.join(side or 'the labels' for side in sides)}"
            yield _Entry(f"{written} counts as {meant}{where}", self.renamed(sides, written, None))

    def apply(self, edits: Edits | None) -> None:
        try:
            if edits is None:
                raise InputError("Fill in every field.")
            workspace.try_edits(self.view.state, edits)
        except InputError as error:
            st.error(literal(error))
        else:
            st.rerun()


def show(view: View, presenter: ObjectPresenter) -> None:
    editor = _Editor(view, presenter)
    left, right = st.columns([3, 2], gap="large")
    with left:
        for number, entry in enumerate(editor.entries()):
            row = st.container(horizontal=True, vertical_alignment="center")
            row.text(entry.text, width="stretch")
            if row.button("Remove", f"remove-rule-{number}", type="tertiary", icon=":material/close:"):
                editor.apply(entry.without)
        forms = _FORMS if editor.task.has_positions else {title: _FORMS[title] for title in list(_FORMS)[-2:]}
        for tab, (title, form) in zip(st.tabs(list(forms)), forms.items(), strict=True):
            with tab, st.form(f"rule-{title}", border=False):
                with st.container(horizontal=True, vertical_alignment="bottom"):
                    edits, is_submitted = form(editor), st.form_submit_button("Add", type="primary")
                if is_submitted:
                    editor.apply(edits)
    kept = "An ignored label is neither found nor missed. The export on the Tune page keeps these settings."
    effect = markup.table(presenter.rules_effect())
    right.html(markup.heading("Effect", presenter.settings_text) + effect + markup.remark(kept))


def _range_limit(editor: _Editor) -> Edits | None:
    name = st.selectbox("Class", [_EVERY, *editor.task.classes])
    metres = st.number_input("Range limit (m)", 1.0, 1e6, 50.0, 5.0, format="%g")
    return editor.ruled(range_m=editor.ranges | {"*" if name == _EVERY else name: metres})


def _region(editor: _Editor) -> Edits | None:
    now = {"x": (-50.0, 50.0), "y": (-50.0, 50.0)} | editor.rules.get("region", {})
    titles = {"x": ("Rear, x (m)", "Front, x (m)"), "y": ("Right, y (m)", "Left, y (m)")}
    region = {
        axis: [
            st.number_input(title, value=float(edge), step=5.0, format="%g")
            for title, edge in zip(titles[axis], now[axis], strict=True)
        ]
        for axis in titles
    }
    return editor.ruled(region=region)


def _zones(editor: _Editor) -> Edits | None:
    path = st.text_input("GeoJSON file of polygons in which nothing counts", disabled=not workspace.is_owner())
    return editor.ruled(zones=path.strip().strip("\"'")) if path.strip() else None


def _ignored_labels(editor: _Editor) -> Edits | None:
    labels = editor.task.labels
    columns = ["class", *labels.extra, *labels.frames.extra, *editor.task.shape.columns(labels[:0])]
    column, relation = st.selectbox("Column", dict.fromkeys(columns)), st.selectbox("Holds", ["is", "below", "above"])
    value = st.text_input("Value", help="For “is”, several may be separated by commas.")
    typed = [each.strip() for each in value.split(",")]
    if not all(typed):
        return None
    values = typed if column == "class" else [_number_or_text(each) for each in typed]
    # Anything but one number is refused with a message.
    wanted = values if relation == "is" else {relation: values[0] if len(values) == 1 else values}
    return editor.ruled(ignore=[*editor.rules.get("ignore", []), {column: wanted}])


def _class_name(editor: _Editor) -> Edits | None:
    written = st.text_input("Class in the files", placeholder="vehicle.*").strip()
    meant = st.text_input("Counts as", placeholder="car").strip()
    choices: dict[str, list[str | None]] = {_BOTH: editor.sides_with(written) or [None], _LABELS: [None]}
    choices |= {f"run {side}": [side] for side in editor.conventions if side is not None}
    sides = choices[st.selectbox("In", choices)]
    return editor.renamed(sides, written, meant) if written and meant else None


def _number_or_text(typed: str) -> float | bool | str:
    try:
        value: float | bool = msgspec.json.decode(typed.lower(), type=float | bool)
    except msgspec.DecodeError:
        return typed
    return value


_FORMS: dict[str, Callable[[_Editor], Edits | None]] = {
    "Range limit": _range_limit,
    "Region": _region,
    "Zones": _zones,
    "Ignore labels": _ignored_labels,
    "Class names": _class_name,
}
