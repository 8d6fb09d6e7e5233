"""A pickle of predicted grids, as `tools/test.py --out` writes it: a list in the order of testing, without ids."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import Grids
from bevlens.metrics.readers.files.array_files import Numbers
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.grids.folders import is_this_side
from bevlens.metrics.readers.grids.plain_grids import TASK, predictions
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import is_there

NAME = "pickled grids"
SHARED_TASK = TASK
_KEYS = ("pred_occ", "occ_pred", "occ_results", "occ_preds", "pred", "semantics", "occupancy", "occ")
_SAMPLED_GRIDS, _MOST_RIVALS = 5, 40
_CLEARLY = 0.1  # in IoU


class _FrameInfo(Struct):
    timestamp: str | float


class _Annotations(Struct):
    """Occ3D's annotations.json."""

    val_split: list[str] = []
    scene_infos: dict[str, dict[str, _FrameInfo]] = {}


def recognises(source: Source) -> bool:
    if source.is_labels or TASK not in source.labels or not is_pickle(source) or not is_this_side(source, "occ"):
        return False
    if source.task == TASK:
        return True
    try:
        return _grid_in(next(iter(_entries(source).values()), None)) is not None
    except InputError:
        return not source.is_guess


def read(source: Source) -> Grids:
    labels, entries = source.labels_of(TASK, Grids), _entries(source)
    assert labels is not None
    if not entries:
        raise InputError("holds no list of grids.", source.path)
    by_path = {source.path / str(name): entry for name, entry in entries.items()}

    def array(path: Path) -> Numbers:
        if (grid := _grid_in(by_path[path])) is None:
            raise InputError(f"is no grid of numbers, nor a dict with one as {_KEYS[0]} or {_KEYS[1]}.", path)
        return grid

    grids = predictions(source, NAME, list(by_path), Frames.of(entries), array)
    if isinstance(unpickled(source), dict):
        return grids
    order, positions = _best_order(grids.with_conventions(source.conventions.get(TASK, {})), labels, source)
    said = f"{source.path.name} names no frames, so its grids are paired with the labels {order}."
    return replace(grids, frames=labels.frames[positions], origin=replace(grids.origin, warnings=(said,)))


def _entries(source: Source) -> Mapping[object, object]:
    """By frame id, or by place from 1."""
    content = unpickled(source)
    return content if isinstance(content, dict) else dict(enumerate(content, 1)) if isinstance(content, list) else {}


def _grid_in(entry: object) -> Numbers | None:
    if isinstance(entry, list) and len(entry) == 1:  # a batch of one
        entry = entry[0]
    if isinstance(entry, dict):
        entry = next((entry[key] for key in _KEYS if key in entry), None)
    return np.asarray(entry) if isinstance(entry, np.ndarray) and entry.dtype.kind in "biuf" else None


def _best_order(grids: Grids, labels: Grids, source: Source) -> tuple[str, Ints]:
    """Of the orders that have a frame for each grid, the one that fits best. A grid must fit no other frame better."""
    orders = {name: found for name, found in _orders(labels, source) if len(found) == len(grids) and (found >= 0).all()}
    advice = "Give the infos that it was tested on as the labels' boxes, or save a <frame>.npz for each frame instead."
    if not orders:
        problem = f"holds {len(grids):,} grids without frame ids, but the labels have {len(labels):,} frames."
        raise InputError(f"{problem} {advice}", source.path)
    sample = np.unique(np.linspace(0, len(grids) - 1, _SAMPLED_GRIDS).astype(int))

    def fit(grid: int, frame: int) -> float:
        labelled = labels.read(frame).values
        predicted, free = grids.read(grid, labelled.shape).values, labels.layout.free
        if grids.has_probabilities:
            labelled, predicted, free = labelled != free, predicted >= 0.5, False
        occupied = (labelled != free) | (predicted != free)
        return float((labelled == predicted)[occupied].mean()) if occupied.any() else 1.0

    fits = {name: [fit(grid, int(found[grid])) for grid in sample] for name, found in orders.items()}
    best = max(fits, key=lambda name: sum(fits[name]))
    if best == "in the order of their files":  # which may be that of random tokens
        rivals = [orders[best][max(grid - _MOST_RIVALS // 2, 0) :][:_MOST_RIVALS] for grid in sample]
        others = [max(fit(grid, frame) for frame in frames) for grid, frames in zip(sample, rivals, strict=True)]
        if np.mean(np.subtract(others, fits[best]) > _CLEARLY) > 1 / 3:
            raise InputError(f"names no frames, and its grids are not in the labels' order. {advice}", source.path)
    return best, orders[best]


def _orders(labels: Grids, source: Source) -> Iterator[tuple[str, Ints]]:
    """Positions in the labels. mmdet3d tests nuScenes in order of time."""
    listings = [table.frames for table in source.labels.values()]
    for place in (labels.origin.path, labels.origin.path.absolute().parent):
        if labels.origin.protocol and is_there(path := place / "annotations.json"):
            listings += _annotated(read_json(path, _Annotations))
    for frames in listings:
        found = labels.frames.locate(frames)
        if "time" in frames.extra and frames.extra["time"].dtype.kind in "iuf":
            timed = found[np.argsort(frames.extra["time"], kind="stable")]
            if np.count_nonzero(timed >= 0) == len(_entries(source)):
                yield "in order of time", timed[timed >= 0]
        if frames is not labels.frames and len(frames) == len(_entries(source)):
            yield "in the order of the other labels", found
    yield "in the order of their files", np.arange(len(labels))


def _annotated(document: _Annotations) -> Iterator[Frames]:
    for scenes in (document.val_split, document.scene_infos):
        infos = {token: info for scene in scenes for token, info in document.scene_infos.get(scene, {}).items()}
        times = [
            float(info.timestamp) if str(info.timestamp).replace(".", "", 1).isdecimal() else np.nan
            for info in infos.values()
        ]
        yield Frames.of(infos, extra={"time": np.array(times)})
