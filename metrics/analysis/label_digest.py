"""A digest of the labels that a result counts, by which a stored result is known to rest on the same ones.

It is kept in users' files, so it must not change between versions, nor with the order of rows or the file's format.
"""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from functools import singledispatch

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE
from bevlens.metrics.scoring.grids.layers import LayerResult
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.task import Result
from bevlens.metrics.scoring.tracks.motion import places
from bevlens.metrics.scoring.tracks.result import TrackResult

_STEPS = 256  # per metre, pixel or radian; a power of two, so that no short decimal lies midway between steps
_PRIME = np.uint64(0x100000001B3)

Hashes = NDArray[np.uint64]


def label_digest(result: Result) -> str:
    return hashlib.sha256(np.sort(label_hashes(result)).astype("<u8").tobytes()).hexdigest()[:16]


@singledispatch
def label_hashes(result: Result) -> Hashes:
    raise NotImplementedError


@label_hashes.register
def _of_objects(result: ObjectResult) -> Hashes:
    """One for each label that counts."""
    labels = result.task.labels
    rows = np.flatnonzero(result.matches.label_roles.counts)
    columns = (column[rows] for column in result.task.shape.columns(labels).values())
    return _hashes(labels.frames, labels.frame[rows], labels.classes, labels.cls[rows], columns)


@label_hashes.register
def _of_grids(result: GridResult) -> Hashes:
    """The cells of each class in each frame, which are known without reading the grids again."""
    frames = Subset(result.subset.scenes, result.subset.frames)
    whole = GridResult(result.task, result.settings._replace(height=None, score=DEFAULT_SCORE), frames)
    tp, _, fn = whole.class_counts_by_frame().T
    cls, frame = np.nonzero(tp + fn)
    return _hashes(result.task.frames, frame, result.task.classes, cls, [(tp + fn)[cls, frame]])


@label_hashes.register
def _of_layers(result: LayerResult) -> Hashes:
    labelled = result.task.whole.by_frame[..., 1, 0] * result.subset.keeps_frames(result.task.frames)[:, None]
    frame, cls = np.nonzero(labelled)
    return _hashes(result.task.frames, frame, result.task.classes, cls, [labelled[frame, cls]])


@label_hashes.register
def _of_tracks(result: TrackResult) -> Hashes:
    labels, identities = result.task.labels, result.task.identities.labels
    rows = np.flatnonzero(result.subset.keeps(labels))
    columns = (*places(labels)[rows].T, np.bincount(identities.track)[identities.track[rows]])
    return _hashes(labels.frames, labels.frame[rows], labels.classes, labels.cls[rows], columns)


def _hashes(frames: Frames, frame: Ints, classes: Sequence[str], cls: Ints, columns: Iterable[Floats | Ints]) -> Hashes:
    rows = _hashed(frames.ids)[frame] * _PRIME + _hashed(name.casefold() for name in classes)[cls]
    for column in columns:
        rows = rows * _PRIME + np.rint(np.nan_to_num(column) * float(_STEPS)).astype(np.int64).view(np.uint64)
    return rows


def _hashed(names: Iterable[str]) -> Hashes:
    return np.fromiter((zlib.crc32(name.encode(errors="replace")) for name in names), np.uint64)
