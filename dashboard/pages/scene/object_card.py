"""The selected object: what it is, which object it is matched with, and each measure against its threshold."""

from typing import NamedTuple

import numpy as np

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters import sentences
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.view import View
from bevlens.metrics import Outcome, Side
from bevlens.metrics.analysis.failures.causes import Description, describe
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions, title_of
from bevlens.metrics.scoring.task import other_side

_MOST_COLUMNS = 5


class Selection(NamedTuple):
    presenter: ObjectPresenter
    side: Side
    row: int
    description: Description

    def halo(self) -> Drawing:
        """Around the object and its partner."""
        pair = ((self.side, self.row), (other_side(self.side), self.description.partner))
        return drawing.highlight([self.presenter.outline(side, row) for side, row in pair if row >= 0])


def selection(view: View, frame: int) -> Selection | None:
    """The object that the viewer clicked, if it is on this frame."""
    nothing: tuple[str, Side, int] = ("", "label", 0)
    task, side, row = view.state.get("object", nothing, tuple[str, Side, int])
    if (presenter := view.objects.get(task)) is None:
        return None
    table = presenter.task.tables.of(side)
    if not 0 <= row < len(table) or table.frame[row] != presenter.own_frame(frame):
        return None
    return Selection(presenter, side, row, describe(presenter.result, side, row))


def card(selected: Selection | None) -> str:
    if selected is None:
        return ""
    about, task = selected.description, selected.presenter.task
    own, others = task.tables.of(selected.side), task.tables.opposite(selected.side)
    rows = [] if about.score is None else [("Score", f"{about.score:.3f}")]
    partner = "none"
    if about.partner >= 0:
        kind = f", score {others.score[about.partner]:.2f}" if selected.side == "label" else " label"
        partner = others.classes[others.cls[about.partner]] + kind
    rows.append(("Partner", partner))
    if task.range_m:
        rows.append(("Range", f"{task.range_m.of(selected.side)[selected.row]:.1f} m"))
    rows += _columns(selected)
    verdict = markup.badge(about.outcome)
    if about.cause:
        verdict += markup.badge(about.outcome, terms.cause_title(about.cause))
    if about.outcome != Outcome.TP:
        verdict += markup.remark(sentences.sentence(selected.presenter.result, selected.side, selected.row))
    checks = "".join(
        markup.check(sentences.measurement_text(each), None if each.threshold is None else each.passes)
        for each in about.measurements
    )
    body = verdict + checks + markup.facts(rows)
    return markup.card(about.class_name, f"{selected.side}, row {own.row[selected.row]} of its file", body)


def _columns(selected: Selection) -> list[tuple[str, str]]:
    """The file's extra columns, except those that only a protocol reads or that repeat the class."""
    telling = {"track", "time", *slice_dimensions(selected.presenter.task)}
    values = {
        name: column[selected.row]
        for name, column in selected.presenter.task.tables.of(selected.side).extra.items()
        if name in telling
    }
    return [
        (title_of(name), _written(value))
        for name, value in values.items()
        if value == value and value not in ("", selected.description.class_name)
    ][:_MOST_COLUMNS]


def _written(value: object) -> str:
    if isinstance(value, np.bool_):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
