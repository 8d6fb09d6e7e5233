"""The list of failures that a viewer's filters define. The Failures page shows it, and the Scene page walks it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from bevlens.dashboard.components import review
from bevlens.dashboard.html.failures import Item, frame_title
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.failures.causes import CAUSES, derived
from bevlens.metrics.analysis.failures.label_errors import likely_label_errors
from bevlens.metrics.analysis.failures.ranking import Filters, Order, Selection, failures_of
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.scoring.objects.result import ObjectResult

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


def list_failures(view: View, task: str, **filters: Any) -> None:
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
        self.view, self.outcomes = view, cast(ObjectResult, view.result(task))
        self.task, self.failures = self.outcomes.task, failures_of(self.outcomes)
        self.dimensions = slice_dimensions(self.task)
        has_switches = task == "boxes" and view.has_tracked_boxes
        self.kinds = {key: title for key, title in _KINDS.items() if key != "switches" or has_switches}
        self.kind = next(key for key in (self._get("kind", ""), "all") if key in self.kinds)
        self.order = cast(Order, next(key for key in (view.state.get("order", ""), "risk") if key in ORDERS))
        marks, self.marks_problem = review.marks_of(self.task)
        self.marks = {self.failures.objects.place(*found): mark for found, mark in marks.items()}

    @cached_property
    def filters(self) -> Filters:
        """A filter that was set for another task, or that these files cannot have, is passed over."""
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
        failures, places, items = self.failures, self.ranked[first : first + count], []
        mark_of_entry = {failures.entry[place]: mark for place, mark in self.marks.items()}
        for position, (place, entry) in enumerate(zip(places, self.selection.entries(places), strict=True), first):
            is_special = self.kind in ("suspects", "switches")
            sentence = (
                self._special[1](entry.index) if is_special else failures.diagnosis.sentence(entry.side, entry.index)
            )
            items.append(
                Item(
                    position=position,
                    entry=entry,
                    cause="identity switch" if self.kind == "switches" else entry.cause,
                    sentence=sentence,
                    frame_name=frame_title(self.task.frames, entry.frame),
                    mark=self.marks.get(place) or mark_of_entry.get(failures.entry[place]),
                )
            )
        return items

    @cached_property
    def _special(self) -> tuple[frozenset[int], Callable[[int], str]]:
        """The places of the identity switches or of the likely label errors, and the sentence for a row."""
        view, name = self.view, self.task.name
        if self.kind == "switches":
            switches = view.result("tracks").switches.set_index("label")
            sentence = "Track {track} was followed as {old}, and from here on as {new}."
            places = frozenset((switches.index + self.failures.objects.first_label).tolist())
            return places, lambda label: sentence.format(**switches.loc[label])
        others = [run for run in view.study.runs.values() if run is not view.run and name in run.tasks]
        results = {run.name: view.result(name, run) for run in others}
        cuts = tuple(result.score_cuts.tobytes() for result in results.values())
        suspects = derived(self.outcomes, "suspects", lambda: likely_label_errors(self.outcomes, results), cuts)
        return frozenset(suspects.prediction.tolist()), suspects.reason

    def _get(self, name: str, default: Any, kind: Any = None) -> Any:
        return self.view.state.get(FILTERS + name, default, kind)

    def _chosen(self, name: str, options: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(value for value in self._get(name, [], list[str]) if value in options)
