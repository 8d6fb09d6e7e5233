"""A row per object with its outcome and cause."""

from typing import Any

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.failures.causes import CAUSES, Diagnosis, diagnose
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import Review
from bevlens.metrics.analysis.table_files import named, stacked
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.task import SIDES, Side

OUTCOMES = ("TP", "FP", "FN", "ignored", "cut")


def object_table(result: ObjectResult, marks: MarkStore | None = None) -> pd.DataFrame:
    """Predictions, then labels, each in the order of their file. A match has a row on both sides."""
    diagnosis, orders = diagnose(result), (np.lexsort((own.row, own.frame)) for own in result.task.tables)
    review = marks.review(result.task) if marks else None
    return stacked([object_rows(diagnosis, side, rows, review) for side, rows in zip(SIDES, orders, strict=True)])


def object_rows(diagnosis: Diagnosis, side: Side, rows: Ints, review: Review | None) -> pd.DataFrame:
    """For these objects of one side."""
    result, task = diagnosis.result, diagnosis.result.task
    cause, partner = (each[rows] for each in diagnosis.of(side))
    is_label, rows = side == "label", rows.astype(np.int32)
    own, other, roles = task.tables.of(side)[rows], task.tables.opposite(side), result.matches.roles.of(side)
    everywhere, paired = np.zeros(len(own), np.int8), np.flatnonzero(partner >= 0)
    pairs = (partner[paired], rows[paired]) if is_label else (rows[paired], partner[paired])

    def of_pairs(values: Floats) -> Floats:
        column = np.full(len(own), np.nan)
        column[paired] = values
        return column

    columns: dict[str, Any] = {
        "task": named(everywhere, [task.name]),
        **({"scene": named(own.frame, task.frames.scene)} if task.frames.has_scenes else {}),
        "frame": named(own.frame, task.frames.ids),
        "side": named(everywhere, [side]),
        "row": own.row,
        "class": named(own.cls, own.classes),
        "score": np.full(len(own), np.nan) if is_label else own.score,
        "outcome": named(result.of_side(side, rows), OUTCOMES),
        "cause": named(cause, CAUSES),
        "ignored_because": named(roles.reason[rows] - 1, roles.reasons[1:]),
        "partner_row": pd.arrays.IntegerArray(np.append(other.row, 0)[partner], partner < 0),
        "partner_class": named(np.append(other.cls, -1)[partner], other.classes),
        **{
            title: of_pairs(task.measures[name].compute(task.predictions, task.labels, *pairs))
            for title, name in _reported_measures(result).items()
        },
        **({"range_m": task.range_m.of(side)[rows]} if task.range_m else {}),
        **task.shape.columns(own),
        **(_marks(review, side, rows) if review else {}),
    }
    extra = {name: column[own.frame] for name, column in task.frames.extra.items()} | dict(own.extra)
    taken = {*columns, "scene"}
    columns |= {f"{name}_column" if name in taken else name: column for name, column in extra.items()}
    return pd.DataFrame(columns, copy=False)


def _marks(review: Review, side: Side, rows: Ints) -> dict[str, Any]:
    marked = {row: (*each.mark, each.reviewers) for (on, row), each in review.opinions.items() if on == side}
    codes = pd.Index(list(marked), dtype=int).get_indexer(pd.Index(rows))
    return {
        name: named(codes, [cells[column] or None for cells in marked.values()])
        for column, name in enumerate(("verdict", "note", "reviewer"))
    }


def _reported_measures(result: ObjectResult) -> dict[str, str]:
    """By column name: the shape's usual measure, the one in force, and the errors of the summary."""
    return {name: name for name in (next(iter(result.task.measures)), result.settings.measure)} | result.error_measures
