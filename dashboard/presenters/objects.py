"""The presenter of boxes, polylines and image boxes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import causes, counts, curves
from bevlens.dashboard.charts.curves import CurveAndPoint
from bevlens.dashboard.charts.scene import geometry
from bevlens.dashboard.charts.scene.cameras import Tile
from bevlens.dashboard.charts.scene.drawing import Drawing, Layers, Look, window_around
from bevlens.dashboard.charts.scene.objects import FrameObjects
from bevlens.dashboard.controls import Choice, Slider
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.html.confusion import confusion_table
from bevlens.dashboard.html.failures import Item, frame_title
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.presenters import sentences, wording
from bevlens.dashboard.presenters.base import Controls, FramePresenter, SliceTable
from bevlens.dashboard.presenters.evidence import Evidence, Subject
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.presenters.steps import score_steps
from bevlens.dashboard.state import State
from bevlens.metrics import ObjectResult, Result, Run, Side, Subset
from bevlens.metrics.analysis.failures.causes import diagnose
from bevlens.metrics.analysis.failures.label_errors import LabelErrors, likely_label_errors
from bevlens.metrics.analysis.failures.ranking import Entry, Filters, failures_of
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.analysis.slices.objects import ObjectSlices, class_recall_within, weakest_slices
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.measures import CLOSENESS
from bevlens.metrics.scoring.objects.settings import NO_ANGLE_LIMIT

NO_LENGTH_LIMIT_M = 30.0
NEAR_M = 30.0
MOST_CLASSES = 5  # in a sentence
WORST_FAILURES = 8
_CONFUSION = "A miss and a false positive of different classes are one confusion if they would otherwise match."
_BINNING = "A match counts in the bin of its label, and a false positive in its own, so bins add up to the total."


class ObjectPresenter(FramePresenter):
    pages = ("Scene", "Metrics", "Failures", "Tune", "Compare")
    result: ObjectResult

    def __init__(self, scenery: Scenery, run: Run, result: ObjectResult) -> None:
        super().__init__(scenery, run, result)
        self.task = result.task

    def sliders(self) -> list[Slider]:
        if self.study.alone:
            return [self.score_slider()] if self.study.alone == "prediction" else []
        options, name = self.result.options, self.name
        explanation = "How close a prediction must be to a label to match it. A class with its own threshold keeps it."
        group = [self._match_slider(self.task.measures[options["measure"]], explanation)]
        if (angle := options.get("angle")) is not None:
            label, text = self.style.angle_title, f"≤ {angle:g}°" if angle < NO_ANGLE_LIMIT else "any"
            explanation = f"{self.task.measures[options['angle_method']].title}: a match may not exceed this."
            group.append(Slider(f"{name}.angle", label, angle, 0, NO_ANGLE_LIMIT, 1, text, explanation))
        return [*group, self.score_slider()]

    def score_slider(self) -> Slider:
        steps, score = score_steps(self.task), self.result.options["score"]
        score = steps[0] if score is None else score
        scale = (steps[0], steps[-1], round(steps[1] - steps[0], 9))
        text = f"≥ {score:.2f}" if round(score, 2) == score else f"≥ {score:.4g}"
        explanation = (
            "Predictions under this score are not drawn or counted; AP does not change. Unless a flag or bevlens.toml "
            "sets it, it opens at the best F1. A class with its own score keeps it."
        )
        explanation = "Predictions under this score are not drawn." if self.study.alone else explanation
        return Slider(f"{self.name}.score", self._noting_classes("Score", "score"), score, *scale, text, explanation)

    def settings(self, state: State) -> Controls:
        if self.study.alone:
            return Controls()
        options, choices = self.result.options, []
        for option, label, kinds in (("measure", "match by", CLOSENESS), ("angle_method", "angle", ("angle",))):
            titles = {key: measure.title for key, measure in self.task.measures.items() if measure.kind in kinds}
            if len(titles) > 1:
                choices.append(Choice(f"{self.name}.{option}", f"{self.title}: {label}", titles, options[option]))
        if "length" not in self.task.measures:
            return Controls(choices)
        length, most = options.get("length"), NO_LENGTH_LIMIT_M
        text, value = ("any", most) if length is None else (f"≤ {length:g} m", length)
        slider = Slider(f"{self.name}.length", "Length difference", value, 0, most, 0.5, text, off_at=most)
        return Controls(choices, [slider])

    def sentences(self) -> Iterator[str]:
        result, metrics = self.result, self.result.headline_metrics()
        if metrics["tp"] + metrics["fn"] == 0:
            yield "Nothing is labelled here."
            return
        near = class_recall_within(result, NEAR_M)["recall"][:MOST_CLASSES]
        if finds := [f"{wording.of_100(recall)} {wording.plural(str(name))}" for name, recall in near.items()]:
            start, stop = result.subset.range_m or (0, NEAR_M)
            reach = f"from {start:g} to" if start else "within"
            first = finds[0] + (f" {reach} {min(stop, NEAR_M):g} m" if self.task.positions else "")
            yield f"It finds {wording.listed([first, *(each.replace(' of every ', ' in ') for each in finds[1:])])}."
        scope = f"In the subset ({result.subset})" if result.subset else "Over the whole set"
        yield f"{scope} it finds {wording.of_100(metrics['recall'])} labelled {self.style.unit}s."
        if metrics["tp"] + metrics["fp"]:
            right, per_frame = wording.of_100(metrics["precision"]), result.fp_per_frame.sum()
            yield f"{right} that it reports are right, which leaves {per_frame:,.1f} false positives per frame."
        costs = diagnose(result).costs().dropna()
        if len(costs) and costs.max() >= 0.005:
            cause = str(costs.idxmax())
            meaning = sentences.MEANINGS[cause][0].lower() + sentences.MEANINGS[cause][1:].rstrip(".")
            gain = f"repairing it would add {costs.max():.2f} to mAP"
            yield f"Its costliest kind of mistake is “{terms.cause_title(cause)}” ({meaning}): {gain}."
        for row in weakest_slices(result, 1).to_dict("records"):
            standing = f"{row['metric']} is {row['value']:.0%} there, against {row['overall']:.0%} overall"
            yield f"It is weakest where {row['title'].lower()} is {row['bin']}: {standing}."

    def tuned_tiles(self) -> list[markup.Tile]:
        metrics = self.result.headline_metrics() | {"fp_per_frame": float(self.result.fp_per_frame.sum())}
        return self.live_tiles(metrics, ("f1", "precision", "recall", "fp_per_frame", "mAP", "tp", "fp", "fn"))

    def metric_title(self, key: str) -> str:
        if key not in ("AP", "mAP"):
            return terms.title(key)
        measure, matches = self.task.measures[self.result.options["measure"]], self.result.matches
        thresholds = {matches.settings.thresholds[cls] for cls in np.flatnonzero(matches.label_counts)}
        if len(thresholds) > 1:
            return f"{key} at class thresholds"
        threshold = next(iter(thresholds), self.result.options[measure.kind])
        return f"{key} at {'IoU ' * measure.is_overlap}{threshold:g}{measure.unit}"

    def official_note(self, subset: Subset) -> str:
        if self.run.official(self.name, subset) is None:
            return ""
        return (
            f"{self.metric_title('mAP')} uses your thresholds and averages the labelled classes; "
            f"{self.run.protocols[self.name].title} has its own thresholds, classes and curve, so they can differ."
        )

    def is_tile(self, metric: str) -> bool:
        return "error" not in metric and metric != "classes_in_mAP"

    def class_table(self) -> pd.DataFrame:
        return self.classes[self.classes["labels"] + self.classes["fp"] > 0].dropna(axis=1, how="all")

    @memoized()
    def panels(self) -> dict[str, Panel]:
        summary, note = self.summary, f"{self._curves_note}; a dot marks the score threshold"
        confusion = markup.heading("Confusion", "shaded by share of the row; click a cell to list it", _CONFUSION)
        panels = {
            "curves": Panel(markup.heading("PR curves", note, terms.explanation("AP")), curves.pr_curves(self.result)),
            "confusion": Panel(confusion, place="right", table=confusion_table(self.result.confusion())),
        }
        for key, values in self.result.errors.items():
            if not np.isnan(summary[key]) and "_cos" not in key:
                note = f"mean {terms.shown(key, summary[key])}"
                note += f", 1 − cos {summary['heading_error_cos']:.3f}" if key == "heading_error_deg" else ""
                heading = markup.heading(terms.title(key), note, terms.explanation(key))
                chart = counts.histogram(values, f"{terms.title(key)} ({terms.unit(key).strip() or '1 − IoU'})")
                panels[f"errors-{key}"] = Panel(heading, chart, 140, "below")
        return panels

    def pr_curve(self, class_name: str = "") -> CurveAndPoint:
        return curves.of_class(self.result, class_name)

    @cached_property
    def scene_curves(self) -> Panel:
        return Panel(markup.legend(curves.class_colours(self.result)), curves.pr_curves(self.result, hover=False))

    @property
    def labelled_classes(self) -> list[str]:
        return [self.task.classes[cls] for cls in np.flatnonzero(self.result.matches.label_counts)]

    def dimensions(self) -> dict[str, str]:
        return ObjectSlices(self.result).titles

    def slices(self, dimension: str) -> SliceTable:
        table = ObjectSlices(self.result).table(dimension).dropna(axis=1, how="all")
        note = f"n counts {'labels' if 'labels' in table else 'predictions'}; click a bin to list its failures"
        codes = slice_dimensions(self.task)[dimension].codes
        if codes.predictions is None:
            return SliceTable(table, note, "False positives have no such value, so precision and AP are undefined.")
        if codes.labels is None:
            return SliceTable(table, note, "Missed labels have no such value, so recall and AP are undefined.")
        return SliceTable(table, note, _BINNING)

    def errors_by_frame(self) -> pd.DataFrame:
        return failures_of(self.result).where(Filters()).by_frame()

    @memoized(3)
    def in_frame(self, frame: int, look: Look) -> FrameObjects:
        return FrameObjects(self.result, self.own_frame(frame), look)

    def drawing(self, frame: int, layers: Layers) -> Drawing:
        return self.in_frame(frame, layers.look).flat

    def notes(self, frame: int, layers: Layers, window: Sequence[float]) -> Drawing:
        return self.in_frame(frame, layers.look).notes(window)

    def solids(self, frame: int, layers: Layers) -> Drawing:
        return self.in_frame(frame, layers.look).solids

    def through_cameras(self, frame: int, layers: Layers, tiles: Sequence[Tile]) -> Drawing:
        return self.in_frame(frame, layers.look).through(tiles)

    def count_in(self, frame: int) -> int:
        """The objects of both sides that pass the filter of classes and the score threshold."""
        return sum(len(group.rows) for group in self.in_frame(frame, Look(extras=("both",))).groups)

    @property
    def is_relative(self) -> bool:
        """Whether the objects are given in shares of their picture."""
        return isinstance(self.task.labels, ImageBoxes) and self.task.labels.is_relative

    def outline(self, side: Side, row: int) -> Floats:
        return geometry.outlines(self.task.tables.of(side), np.array([row]))[0]

    def zoom(self, side: Side, row: int) -> list[float] | None:
        """A window close around an object on the ground. Pictures are shown whole."""
        return None if self.style.in_picture else window_around(self.outline(side, row))

    def item(self, position: int, entry: Entry) -> Item:
        sentence = sentences.diagnosed_sentence(diagnose(self.result), entry.side, entry.index)
        return Item(position, entry, entry.cause, sentence, frame_title(self.task.frames, entry.frame))

    @memoized(2)
    def label_errors(self, *other_runs: tuple[str, ObjectResult]) -> LabelErrors:
        return likely_label_errors(self.result, dict(other_runs))

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.scenery, self.run, self.result)

    def rules_effect(self) -> pd.DataFrame:
        """The main metrics as they are, and without the team's own rules."""
        results: dict[str, Result] = {"In force": self.result}
        if self.task.own_rules:
            unruled = self.run.tasks[self.name].without_own_rules
            results["Without the rules"] = unruled.score(self.result.options, self.result.subset)
        table = pd.DataFrame([each.headline_metrics() for each in results.values()], list(results))
        return table[["mAP", "precision", "recall", "tp", "fp", "fn"]]

    def gallery(self, items: Sequence[Item]) -> str:
        diagnosis, entries = diagnose(self.result), (item.entry for item in items)
        subjects = [Subject(each.side, each.index, int(diagnosis.of(each.side)[1][each.index])) for each in entries]
        return failures.gallery(items, list(thread_map(self.evidence.of, subjects))) + markup.outcome_legend()

    @property
    def risk_formula(self) -> str:
        return sentences.IMAGE_RISK_FORMULA if self.style.in_picture else sentences.RISK_FORMULA

    def report_sections(self) -> Iterator[str]:
        result, diagnosis = self.result, diagnose(self.result)
        pr_curves = markup.static_chart(curves.pr_curves(result), 240) + markup.legend(curves.class_colours(result))
        cause_bars = markup.static_chart(causes.cause_bars(diagnosis.counts(), diagnosis.costs()), 240)
        yield markup.pair(
            markup.section("PR curves", self._curves_note, pr_curves),
            markup.section("Causes", "false positives and misses", cause_bars),
        )
        weakest, names = weakest_slices(result), list(self.dimensions())
        yield from self._slice_sections([names[0], *weakest["dimension"], *names])
        if len(weakest):
            named = pd.Index(weakest["title"] + ": " + weakest["bin"], name="weakest slices")
            columns = {"metric": "Metric", "value": "Here", "overall": "Overall", "count": "n"}
            yield markup.table(weakest[list(columns)].rename(columns=columns).set_axis(named))
        selection = failures_of(result).where(Filters())
        entries = selection.entries(selection.ranked("risk")[:WORST_FAILURES])
        if items := [self.item(position, entry) for position, entry in enumerate(entries)]:
            yield markup.section(
                "The worst failures", "riskiest first", f'<div class="picker">{self.gallery(items)}</div>'
            )
            yield f'<div class="picker">{failures.rows(items)}</div>' + markup.remark(self.risk_formula)

    @property
    def _curves_note(self) -> str:
        is_cut = len(self.labelled_classes) > curves.MOST_CLASSES
        return f"the {curves.MOST_CLASSES} commonest classes; " * is_cut + self.threshold_text

    def _card_values(self) -> dict[str, float]:
        return self.result.headline_metrics()  # the whole summary is too slow to follow a slider
