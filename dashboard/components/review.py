"""Review marks on an object's card. They are saved by a request of their own, so no click can lose a typed note."""

from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.components import failure_walk
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.presenters.review import markable_tasks
from bevlens.dashboard.view import View
from bevlens.metrics import InputError, Side, Study
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import VERDICTS, Change, Opinions, Review, login_name
from bevlens.metrics.scoring.task import other_side

LONGEST_NOTE, LONGEST_NAME = 2_000, 64
_MOST_CHANGES = 50  # of a history

_component = st.components.v2.component(
    "bevlens_review",
    html=Path(__file__).with_suffix(".html").read_text("utf-8"),
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


class _Target(msgspec.Struct, array_like=True):
    run: str
    task: str
    side: Side
    row: int
    partner: int


class _Edit(msgspec.Struct):
    """What is left out stays as it is."""

    target: _Target
    reviewer: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=LONGEST_NAME)]
    verdict: str | None = None
    note: Annotated[str, msgspec.Meta(max_length=LONGEST_NOTE)] | None = None


def show_mark(view: View, task: str, side: Side, row: int, partner: int) -> None:
    """The marks are read from their file each time, so another reviewer's appear here too."""
    target = _Target(view.run.name, task, side, row, partner)
    try:
        marks = _marks(view.store.review(view.objects[task].task), target)
    except InputError as error:
        st.warning(literal(error))
        return
    view.channel.save_mark = partial(_save, view.study, view.store)
    data = {
        "target": target,
        "marks": marks,
        "url": f"live/{view.channel.token}/mark",
        "verdicts": VERDICTS,
        "limits": {"note": LONGEST_NOTE, "name": LONGEST_NAME},
        "login": login_name() if workspace.is_owner() else None,
        "advances": failure_walk.is_at(view, task, side, row),
    }

    def marked() -> None:
        if (st.session_state["review"].get("marked") or {}).get("advances"):
            failure_walk.step(view, 1)

    _component(key="review", data=msgspec.json.encode(data), on_marked_change=marked)


def _save(study: Study, store: MarkStore, request: bytes) -> bytes:
    """Runs outside the script. Returns the object's marks as they then are."""
    edit = msgspec.json.decode(request, type=_Edit)
    target, reviewer = edit.target, " ".join(edit.reviewer.split())
    task = markable_tasks(study.run(target.run)).get(target.task)
    if task is None or not 0 <= target.row < len(task.tables.of(target.side)):
        raise InputError("the object is no longer loaded.")
    mark = store.review(task).opinions.get((target.side, target.row), Opinions()).of(reviewer)
    mark = mark if edit.verdict is None else mark._replace(verdict=edit.verdict)
    mark = mark if edit.note is None else mark._replace(note=edit.note.strip())
    store.set(task, target.side, target.row, mark, reviewer)
    return msgspec.json.encode(_marks(store.review(task), target))


def _marks(review: Review, target: _Target) -> dict[str, list[dict[str, str]]]:
    def plain(change: Change) -> dict[str, str]:
        return {"reviewer": change.reviewer, "at": change.marked_at, **change.mark._asdict()}

    own, partner = (target.side, target.row), (other_side(target.side), target.partner)
    return {
        "standing": [plain(each) for each in review.opinions.get(own, Opinions()).changes],
        "partner": [plain(each) | {"on": partner[0]} for each in review.opinions.get(partner, Opinions()).changes],
        "history": [plain(each) for each in review.history.get(own, [])[-_MOST_CHANGES:]],
    }
