"""The selected object: what it is, which object it is matched with, and each measure against its threshold."""

from typing import NamedTuple

import numpy as np

from bevlens.dashboard import terms
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.presenters import sentences
from bevlens.dashboard.presenters.evidence import Subject
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.view import View
from bevlens.metrics import Outcome, Side
from bevlens.metrics.analysis.failures.causes import Description, describe
from bevlens.metrics.analysis.failures.object_index import object_index
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions, title_of
from bevlens.metrics.scoring.task import SIDES, other_side

_MOST_COLUMNS = 5
_STRIP_REACH = 20  # frames to either side


class Selection(NamedTuple):
    presenter: ObjectPresenter
    side: Side
    row: int
    description: Description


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
    about, task, is_scored = selected.description, selected.presenter.task, not selected.presenter.study.alone
    own, others = task.tables.of(selected.side), task.tables.opposite(selected.side)
    rows = [] if about.score is None else [("Score", f"{about.score:.3f}")]
    if about.partner >= 0:
        kind = f", score {others.score[about.partner]:.2f}" if selected.side == "label" else " label"
        rows.append(("Partner", others.classes[others.cls[about.partner]] + kind))
    if task.range_m:
        rows.append(("Range", f"{task.range_m.of(selected.side)[selected.row]:.1f} m"))
    body = selected.presenter.evidence.of(Subject(selected.side, selected.row, about.partner))
    if is_scored:
        body = _verdict(selected) + body + _track(selected) + _checks(about)
    body += markup.facts(rows + _columns(selected))
    return markup.card(about.class_name, f"{selected.side}, row {own.row[selected.row]} of its file", body)


def _verdict(selected: Selection) -> str:
    """The sentence of an ignored object names the rule that ignores it."""
    about = selected.description
    verdict = markup.badge(about.outcome)
    if about.cause:
        verdict += markup.badge(about.outcome, terms.cause_title(about.cause))
    if about.outcome != Outcome.TP:
        verdict += markup.remark(sentences.sentence(selected.presenter.result, selected.side, selected.row))
    return f'<div class="verdict">{verdict}</div>'


def _checks(about: Description) -> str:
    return "".join(
        markup.check(sentences.measurement_text(each), None if each.threshold is None else each.passes)
        for each in about.measurements
    )


def _track(selected: Selection) -> str:
    """The frames around this one. A prediction that has a label is followed by the label's track, if there is one."""
    result, partner = selected.presenter.result, selected.description.partner
    members = {selected.side: selected.row, other_side(selected.side): partner}
    for side in reversed(SIDES):
        if members[side] < 0:
            continue
        frames, rows = object_index(result.task).along_track(side, members[side], _STRIP_REACH)
        if len(frames) > 1:
            outcomes = dict(zip(rows[rows >= 0], map(Outcome, result.of_side(side, rows[rows >= 0])), strict=True))
            counted = [each for each in outcomes.values() if each <= Outcome.FN]
            title = f"{'found' if side == 'label' else 'right'} in {counted.count(Outcome.TP)} of {len(counted)} frames"
            steps = list(zip(result.task.frames.names[frames], map(outcomes.get, rows), strict=True))
            return failures.track_strip(title if counted else "never counted", steps, list(rows).index(members[side]))
    return ""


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
