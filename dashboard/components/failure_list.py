"""The list of failures that a viewer's filters define. The Failures page shows it, and the Scene page walks it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bevlens.dashboard.html.failures import Item
from bevlens.dashboard.presenters import sentences
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.steps import score_steps
from bevlens.dashboard.presenters.tracks import source_of
from bevlens.dashboard.state import Value
from bevlens.dashboard.view import View
from bevlens.metrics import InputError
from bevlens.metrics.analysis.failures.attribution import NO_CAUSE
from bevlens.metrics.analysis.failures.causes import CAUSES
from bevlens.metrics.analysis.failures.ranking import Filters, Order, Selection, failures_of
from bevlens.metrics.analysis.failures.review import LABEL_ERROR, Opinions, Review
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.runtime.memo import memoized

FILTERS, PAGE = "only.", "list_page"  # keys of the viewer's state
ORDERS = {"risk": "Riskiest first", "confidence": "Most confident first", "narrowness": "Narrowest miss first"}
_MOST_LIVE_OBJECTS = 500_000
BY_MARK: dict[str, Callable[[Opinions], bool]] = {  # the kinds that list marked objects, each on a row of its own
    "marked": bool,
    "label_errors": lambda opinions: LABEL_ERROR in opinions.verdicts,
    "disputed": lambda opinions: opinions.is_disputed,
}
_KINDS = {
    "all": "All failures",
    "prediction": "False positives",
    "label": "Misses",
    "unmarked": "Not yet marked",
    "marked": "Marked",
    "label_errors": "Marked as label errors",
    "disputed": "Disagreements",
    "suspects": "Likely label errors",
    "switches": "Identity switches",
}


def list_failures(view: View, task: str, **filters: object) -> None:
    """Go to the list, with only these filters set."""
    view.state.clear(FILTERS)
    view.state.update(task=task, **{PAGE: None}, **{FILTERS + name: value for name, value in filters.items()})
    if view.state.get("listing", "") != "gallery":
        view.state.set("listing", None)
    view.go("Failures")


@memoized(4)
def failure_list(view: View, task: str) -> "FailureList":
    """For drawing. A callback makes its own, since the marks and filters may have changed since."""
    return FailureList(view, task)


class FailureList:
    def __init__(self, view: View, task: str) -> None:
        self.view, self.presenter = view, view.objects[task]
        self.task, self.failures = self.presenter.task, failures_of(self.presenter.result)
        self.dimensions = slice_dimensions(self.task)
        has_tracks = any(source_of(each) == task for each in view.run.tasks.values())
        self.kinds = {key: title for key, title in _KINDS.items() if key != "switches" or has_tracks}
        self.kind = next(key for key in (self._get("kind", ""), "all") if key in self.kinds)
        self.order: Order = view.state.get("order", "risk", Order)
        try:
            self.review, self.marks_problem = view.store.review(self.task), ""
        except InputError as error:  # the failures can be browsed without their marks
            self.review, self.marks_problem = Review(self.task, []), str(error)
        self.marks = {self.failures.objects.row(*place): each for place, each in self.review.opinions.items()}

    @cached_property
    def filters(self) -> Filters:
        """A filter that was set for another task, or that these files cannot have, is ignored."""
        column, cell = self._get("column", ""), self._get("cell", None, tuple[str, str, str])
        bins = [
            (name, self._chosen(key, self.dimensions[name].bins))
            for name, key in (("scene", "scenes"), (column, "bins"))
            if name in self.dimensions and self._get(key, [])
        ]
        filters = Filters(
            causes=self._chosen("causes", CAUSES),
            classes=self._chosen("classes", self.task.classes),
            range_m=self._get("range", None, tuple[float, float]) if self.task.positions else None,
            score=self._score_span(),
            bins=tuple((name, chosen) for name, chosen in bins if chosen),
            cell=cell[1:] if cell and cell[0] == self.task.name else None,
        )
        match self.kind:
            case "prediction" | "label":
                return replace(filters, side=self.kind)
            case "unmarked":
                return replace(filters, hidden=frozenset(self.marks))
            case kind if kind in BY_MARK:
                # The Scene page opens no frame outside the subset.
                in_subset, frame = self.view.subset.keeps_frames(self.task.frames), self.failures.objects.frame
                only = frozenset(row for row in self.marked_rows if in_subset[frame[row]])
                return replace(filters, only=only, is_grouped=False)
        return filters if self.kind == "all" else replace(filters, only=self._special[0])

    @cached_property
    def selection(self) -> Selection:
        return self.failures.where(self.filters)

    @property
    def ranked(self) -> Ints:
        return self.selection.ranked(self.order)

    @property
    def holds_others(self) -> bool:
        """Whether it lists matches or ignored objects too, which must not be counted as FP and FN."""
        return bool((self.failures.cause[self.selection.rows] == NO_CAUSE).any())

    @property
    def follows_a_drag(self) -> bool:
        """Whether it is ranked quickly enough. If not, it catches up when the slider rests."""
        return len(self.failures.objects) <= _MOST_LIVE_OBJECTS and self.kind not in ("suspects", "switches")

    @property
    def marked_rows(self) -> list[int]:
        """Those of the chosen kind, before any other filter."""
        return [row for row, opinions in self.marks.items() if BY_MARK[self.kind](opinions)]

    def shown(self, rows: Ints) -> Ints:
        """What stands for these entries: their marked object, if they have one, so that a click opens its mark."""
        selection, marked = self.selection, np.array(sorted(self.marks), np.int32)
        passing = marked[np.isin(marked, selection.rows, kind="table")] if len(marked) else marked
        stand_ins = dict(zip(selection.entry[passing].tolist(), passing.tolist(), strict=True))
        each = zip(rows.tolist(), selection.entry[rows].tolist(), strict=True)
        return np.array([row if row in self.marks else stand_ins.get(entry, row) for row, entry in each], np.int32)

    def items(self, first: int, count: int) -> list[Item]:
        """Sentences are made for these entries only."""
        rows, items = self.shown(self.ranked[first : first + count]), []
        for position, (row, entry) in enumerate(zip(rows, self.selection.entries(rows), strict=True), first):
            item = self.presenter.item(position, entry)
            if self.kind in ("suspects", "switches"):
                cause = "identity switch" if self.kind == "switches" else entry.cause
                item = item._replace(cause=cause, sentence=self._special[1](entry.index))
            items.append(item._replace(mark=self.marks.get(row, Opinions())))
        return items

    @cached_property
    def _special(self) -> tuple[frozenset[int], Callable[[int], str]]:
        """The rows of the identity switches or of the likely label errors, and the sentence for each."""
        view, name = self.view, self.task.name
        if self.kind == "switches" and (tracks := view.tracks_from(name)):
            labels = tracks.result.switches["label"]
            return frozenset((labels + self.failures.objects.first_label).tolist()), tracks.switch_sentence
        others = [run for run in view.study.runs.values() if run is not view.run and name in run.tasks]
        errors = self.presenter.label_errors(
            *((run.name, view.presenters(ObjectPresenter, run)[name].result) for run in others)
        )
        return frozenset(errors.prediction.tolist()), partial(sentences.label_error_reason, errors)

    def _score_span(self) -> tuple[float, float] | None:
        """A slider at its end sets no limit, so "Score to" alone keeps the misses that have no score."""
        if (span := self._get("score", None, tuple[float, float])) is None:
            return None
        steps = score_steps(self.task)
        return span[0] if span[0] > steps[0] else -np.inf, span[1] if span[1] < steps[-1] else np.inf

    def _get(self, name: str, default: Value, kind: object = None) -> Value:
        return self.view.state.get(FILTERS + name, default, kind)

    def _chosen(self, name: str, options: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(value for value in self._get(name, list[str](), list[str]) if value in options)
