"""The list of failures that a viewer's filters define. The Failures page shows it, and the Scene page walks it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

from bevlens.dashboard.components import review
from bevlens.dashboard.html.failures import Item
from bevlens.dashboard.presenters import sentences
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.state import Value
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.failures.causes import CAUSES
from bevlens.metrics.analysis.failures.ranking import Filters, Order, Selection, failures_of
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.data.arrays import Ints

FILTERS, PAGE = "only.", "list_page"  # keys of the viewer's state
ORDERS = {"risk": "Riskiest first", "confidence": "Most confident first", "narrowness": "Narrowest miss first"}
_KINDS = {
    "all": "All failures",
    "prediction": "False positives",
    "label": "Misses",
    "unmarked": "Not yet marked",
    "marked": "Marked",
    "suspects": "Likely label errors",
    "switches": "Identity switches",
}


def list_failures(view: View, task: str, **filters: object) -> None:
    """Go to the list, with only these filters set."""
    view.state.clear(FILTERS)
    for name, value in filters.items():
        view.state.set(FILTERS + name, value)
    view.state.set("task", task)
    view.state.set(PAGE, None)
    if view.state.get("listing", "") != "gallery":
        view.state.set("listing", None)
    view.go("Failures")


class FailureList:
    def __init__(self, view: View, task: str) -> None:
        self.view, self.presenter, self.tracks = view, view.objects[task], view.tracks_from(task)
        self.task, self.failures = self.presenter.task, failures_of(self.presenter.result)
        self.dimensions = slice_dimensions(self.task)
        self.kinds = {key: title for key, title in _KINDS.items() if key != "switches" or self.tracks}
        self.kind = next(key for key in (self._get("kind", ""), "all") if key in self.kinds)
        self.order: Order = view.state.get("order", "risk", Order)
        marks, self.marks_problem = review.marks_of(self.task)
        self.marks = {self.failures.objects.row(*found): mark for found, mark in marks.items()}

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
            score=self._get("score", None, tuple[float, float]),
            bins=tuple((name, chosen) for name, chosen in bins if chosen),
            cell=cell[1:] if cell and cell[0] == self.task.name else None,
        )
        match self.kind:
            case "prediction" | "label":
                return replace(filters, side=self.kind)
            case "unmarked":
                return replace(filters, hidden=frozenset(self.marks))
            case "marked":
                return replace(filters, only=frozenset(self.marks))
        return filters if self.kind == "all" else replace(filters, only=self._special[0])

    @cached_property
    def selection(self) -> Selection:
        return self.failures.where(self.filters)

    @property
    def ranked(self) -> Ints:
        return self.selection.ranked(self.order)

    def items(self, first: int, count: int) -> list[Item]:
        """Sentences are made for these entries only."""
        entry_of, rows, items = self.failures.entry, self.ranked[first : first + count], []
        mark_of_entry = {entry_of[row]: mark for row, mark in self.marks.items()}
        for position, (row, entry) in enumerate(zip(rows, self.selection.entries(rows), strict=True), first):
            item = self.presenter.item(position, entry)
            if self.kind in ("suspects", "switches"):
                cause = "identity switch" if self.kind == "switches" else entry.cause
                item = item._replace(cause=cause, sentence=self._special[1](entry.index))
            items.append(item._replace(mark=self.marks.get(row) or mark_of_entry.get(entry_of[row])))
        return items

    @cached_property
    def _special(self) -> tuple[frozenset[int], Callable[[int], str]]:
        """The rows of the identity switches or of the likely label errors, and the sentence for each."""
        view, name = self.view, self.task.name
        if self.tracks and self.kind == "switches":
            labels = self.tracks.result.switches["label"]
            return frozenset((labels + self.failures.objects.first_label).tolist()), self.tracks.switch_sentence
        others = [run for run in view.study.runs.values() if run is not view.run and name in run.tasks]
        errors = self.presenter.label_errors(
            *((run.name, view.presenters(ObjectPresenter, run)[name].result) for run in others)
        )
        return frozenset(errors.prediction.tolist()), partial(sentences.label_error_reason, errors)

    def _get(self, name: str, default: Value, kind: object = None) -> Value:
        return self.view.state.get(FILTERS + name, default, kind)

    def _chosen(self, name: str, options: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(value for value in self._get(name, list[str](), list[str]) if value in options)
