"""Where occupancy grids and masks go wrong: by frame, by range and by any column of the frames."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.slices.dimensions import RANGE_EDGES_M, binned, frame_conditions, title_of
from bevlens.metrics.runtime.limits import LARGEST_COORDINATE
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.grids.confusion import mean_iou
from bevlens.metrics.scoring.grids.result import GridResult


def grid_errors_by_frame(result: GridResult) -> pd.DataFrame:
    """A row for each of the task's frames. The last column says how bad the frame is."""
    _, fp, fn = result.frame_counts().T
    worst = {"wrong_pixels": fp + fn} if result.task.pairs.is_image else {"wrongly_free_m2": result.wrongly_free_m2()}
    return pd.DataFrame({"fp": fp, "fn": fn, **worst})


def grid_dimensions(result: GridResult) -> dict[str, str]:
    """Titles by name."""
    own = [] if result.task.pairs.is_image else ["range"]
    return {name: title_of(name) for name in (*own, *_frame_columns(result))}


def grid_slice_table(result: GridResult, dimension: str) -> pd.DataFrame:
    """A row per bin that holds anything: labelled cells, tp, fp, fn, precision, recall, f1 and mIoU."""
    rows = _by_column(result, dimension) if dimension in _frame_columns(result) else _by_range(result)
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=dimension), ["tp", "fp", "fn", "mIoU"])
    tp, fp, fn = (table[name].to_numpy(np.int64) for name in ("tp", "fp", "fn"))
    columns = {"labels": tp + fn, "tp": tp, "fp": fp, "fn": fn, **rates(tp, fp, fn), "mIoU": table["mIoU"]}
    return pd.DataFrame(columns, table.index).query("tp + fp + fn > 0")


def _frame_columns(result: GridResult) -> dict[str, Any]:
    return {name: column for name, column in frame_conditions(result.task.frames).items() if name != "range"}


def _by_column(result: GridResult, name: str) -> dict[str, list[Any]]:
    (bins, codes), by_frame = binned(_frame_columns(result)[name]), result.class_counts_by_frame()
    sums = {title: by_frame[codes == code].sum(axis=0) for code, title in enumerate(bins)}
    return {title: [*counts.sum(axis=0), float(mean_iou(counts))] for title, counts in sums.items()}


def _by_range(result: GridResult) -> dict[str, list[Any]]:
    nearest, furthest = result.subset.range_m or (0, LARGEST_COORDINATE)
    rows = {}
    for low, high in pairwise([nearest, *(edge for edge in RANGE_EDGES_M if nearest < edge < furthest), furthest]):
        figures = replace(result, subset=replace(result.subset, range_m=(low, high))).headline_metrics()
        title = f"{low:g} to {high:g} m" if high < LARGEST_COORDINATE else f"{low:g} m or more"
        rows[title] = [figures[name] for name in ("tp", "fp", "fn", "mIoU")]
    return rows
