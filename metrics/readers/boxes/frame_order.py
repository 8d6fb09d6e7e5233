"""Finding the labelled frames of results that are listed or numbered in the order of a test, as mmdet3d's are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.readers.boxes.kitti_columns import is_kitti
from bevlens.metrics.readers.files.text_files import files_in, read_text
from bevlens.metrics.runtime.errors import InputError

_FRAMES_TRIED = 100
_NEAR_M = 1.0
_POOR_FIT = 0.1
NEEDS_INFOS = "Give the infos that the model was tested on as labels"


class Order(NamedTuple):
    frames: Ints  # the labelled frame of each result
    how: str = ""  # for a warning, where this order is a guess


def split_files(labels: Boxes) -> list[Path]:
    """KITTI's lists of frames, from which the toolkits make their infos."""
    if not labels.origin.file_pattern:
        return []
    return [path for home in labels.origin.path.absolute().parents[:2] for path in files_in(home / "ImageSets", ".txt")]


def orders_of(labels: Boxes, count: int) -> list[Order]:
    """The orders in which a toolkit may have tested so many frames, the likeliest first."""
    frames, orders = labels.frames, []
    if count == len(frames):
        orders.append(Order(np.arange(count), "" if labels.origin.format.endswith("infos") else "the labels' order"))
        # mmdet3d 0.x sorts nuScenes infos by time before it tests, and 1.x does not.
        if labels.space == "world" and "time" in frames.extra:
            orders.append(Order(np.argsort(frames.extra["time"], kind="stable"), "order of time"))
    for path in split_files(labels):
        names = read_text(path).split()
        if len(set(names)) == len(names) == count and ((found := frames.locate(Frames.of(names))) >= 0).all():
            orders.append(Order(found, f"the order of ImageSets/{path.name}"))
    return orders


def in_best_order(results: Boxes, labels: Boxes) -> Boxes:
    """The results on the labels' frames. Where several orders are possible, the boxes tell which it was."""
    if not (orders := orders_of(labels, len(results.frames))):
        problem = f"these {len(results.frames):,} results name no frames, and the labels hold {len(labels.frames):,}."
        raise InputError(f"{problem} {NEEDS_INFOS}.", results.origin.path)
    order = max(orders, key=lambda order: _fit(results, labels, order.frames)) if len(orders) > 1 else orders[0]
    return placed(results, labels, *order)


def by_number_or_position(results: Boxes, labels: Boxes, is_by_position: bool) -> Boxes:
    """For frames called 0, 1, 2 and so on: that is their name in KITTI's layout, and their position in mmdet3d 1.x."""
    named, orders = labels.frames.locate(results.frames), orders_of(labels, len(results.frames))
    if any(np.array_equal(named, order.frames) for order in orders[:1]):
        return results
    fit = _fit(results, labels, named)
    fits = [_fit(results, labels, order.frames) for order in orders]
    if orders and (max(fits) > max(2 * fit, _POOR_FIT) or (is_by_position and max(fits) >= fit)):
        return placed(results, labels, *orders[int(np.argmax(fits))])
    if fit >= _POOR_FIT or not len(results):
        return results
    problem = "mmdet3d 1.x numbers its results by their position in the infos, not by the labels' names."
    if is_by_position:
        raise InputError(f"{problem} {NEEDS_INFOS}, or put ImageSets beside `training`.", results.origin.path)
    if len(named) == 1 or not is_kitti(labels):
        return results
    return _warned(results, f"Few results lie on a label of their frame. {problem} If it wrote these: {NEEDS_INFOS}.")


def is_counted(names: Sequence[str]) -> bool:
    return all(name.isdecimal() and name.lstrip("0") == str(place).lstrip("0") for place, name in enumerate(names))


def placed(results: Boxes, labels: Boxes, frames: Ints, how: str = "") -> Boxes:
    """The results on these labelled frames, with a warning if it is said `how` they were guessed."""
    moved = replace(results, frames=Frames(labels.frames.ids[frames], labels.frames.scene[frames]))
    warning = f"mmdet3d's results name no frames, so they were paired with the labelled frames in {how}."
    return _warned(moved, warning) if how else moved


def _warned(results: Boxes, warning: str) -> Boxes:
    return replace(results, origin=replace(results.origin, warnings=(*results.origin.warnings, warning)))


def _fit(results: Boxes, labels: Boxes, order: Ints) -> float:
    """The share of a few frames in which the best result lies on a label."""
    filled = np.flatnonzero(np.diff(results.by_frame.starts))
    tried = filled[:: 1 + len(filled) // _FRAMES_TRIED]
    rows = [results.by_frame[place] for place in tried[order[tried] >= 0]]
    best = results[np.array([each[results.score[each].argmax()] for each in rows], np.int64)]
    best = best.on_frames(labels.frames, order).aligned_with(labels)
    apart = (
        labels.center[labels.by_frame[frame], :2] - spot[:2]
        for frame, spot in zip(best.frame, best.center, strict=True)
    )
    return sum(bool((np.hypot(*each.T) < _NEAR_M).any()) for each in apart) / max(len(tried), 1)
