"""The selected object: what it is, who its partner is, and each measure against its threshold."""

from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts.causes import cause_title
from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.html import markup
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.failures.attribution import Side
from bevlens.metrics.analysis.failures.causes import Description, describe
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions, title_of
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.result import ObjectResult

_MOST_COLUMNS = 5


class Selection(NamedTuple):
    outcomes: ObjectResult
    side: Side
    row: int
    description: Description

    def table(self, partner: bool = False) -> Objects:
        task = self.outcomes.task
        table: Objects = task.labels if (self.side == "label") != partner else task.predictions
        return table

    def halo(self) -> Drawing:
        name, rows = self.outcomes.task.name, {False: self.row, True: self.description.partner}
        strokes = [
            drawing.outlines(name, self.table(other), np.array([row]))[0] for other, row in rows.items() if row >= 0
        ]
        return drawing.highlight(strokes)


def selection(view: View, frame: int) -> Selection | None:
    """The object that the viewer clicked, if it is on this frame."""
    nothing: tuple[str, Side, int] = ("", "label", 0)
    task, side, row = view.state.get("object", nothing, tuple[str, Side, int])
    if task not in view.object_tasks:
        return None
    outcomes: ObjectResult = view.result(task)
    table = outcomes.task.labels if side == "label" else outcomes.task.predictions
    if not 0 <= row < len(table) or table.frame[row] != view.study.frames_in(outcomes.task)[frame]:
        return None
    return Selection(outcomes, side, row, describe(outcomes, side, row))


def card(selected: Selection | None) -> str:
    if selected is None:
        return ""
    about, task = selected.description, selected.outcomes.task
    own, others = selected.table(), selected.table(partner=True)
    rows = [] if about.score is None else [("Score", f"{about.score:.3f}")]
    partner = "none"
    if about.partner >= 0:
        kind = f", score {others.score[about.partner]:.2f}" if selected.side == "label" else " label"
        partner = others.classes[others.cls[about.partner]] + kind
    rows.append(("Partner", partner))
    if task.positions:
        rows.append(("Range", f"{np.hypot(*task.positions[selected.side == 'label'][selected.row]):.1f} m"))
    rows += _columns(selected)
    badges = markup.badge(about.outcome)
    if about.cause:
        badges += markup.badge(about.outcome, cause_title(about.cause))
    sentence = "" if about.outcome == Outcome.TP else markup.remark(about.sentence)
    checks = "".join(
        markup.check(str(each), None if each.threshold is None else each.passes) for each in about.measurements
    )
    body = badges + sentence + checks + markup.facts(rows)
    return markup.card(about.class_name, f"{selected.side}, row {own.row[selected.row]} of its file", body)


def _columns(selected: Selection) -> list[tuple[str, str]]:
    """The file's further columns, but for those that only a protocol reads or that repeat the class."""
    telling = {"track", "time", *slice_dimensions(selected.outcomes.task)}
    values = {name: column[selected.row] for name, column in selected.table().extra.items() if name in telling}
    return [
        (title_of(name), _written(value))
        for name, value in values.items()
        if value == value and value not in ("", selected.description.class_name)
    ][:_MOST_COLUMNS]


def _written(value: object) -> str:
    if isinstance(value, np.bool_):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
