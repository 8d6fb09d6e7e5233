"""Which frames are scored, given the frames that labels and predictions each hold."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.runtime.errors import InputError, some_of


class FramePairing(NamedTuple):
    frames: Frames
    of_labels: Ints  # each labelled frame's position in `frames`, or -1 if it is not scored
    of_predictions: Ints
    warnings: list[str]
    cuts_scenes: bool = False  # a split holds only some of a scene's frames


def check_unique(frames: Frames, origin: Origin) -> None:
    twice = [name for name, count in Counter(frames.names).items() if count > 1]
    if twice:
        raise InputError(f"these frames are given twice: {some_of(twice)}. Keep one of each.", origin.path)


def pair_frames(
    labelled: Frames, predicted: Frames, labels: Origin, predictions: Origin, with_labels: Ints | None = None
) -> FramePairing:
    """Pair frames by id, never by position, and say what is missing on either side.

    `with_labels` is the frame of each label. A frame without any needs no predictions.
    """
    try:
        found = labelled.locate(predicted)
    except InputError as error:
        raise InputError(str(error), (predictions if labelled.has_scenes else labels).path, field="scene") from None
    unknown = found < 0
    if labels.lists_frames and len(predicted) and unknown.all():
        raise InputError(
            f"none of its frames ({some_of(list(predicted.names), 2)}) is in the labels "
            f"({some_of(list(labelled.names), 2)}). Do both belong to the same data set and split?",
            predictions.path,
        )
    covered = np.zeros(len(labelled), bool)
    covered[found[~unknown]] = True
    scored = covered if labels.holds_splits and covered.any() else np.ones(len(labelled), bool)
    of_labels = np.where(scored, np.cumsum(scored) - 1, -1).astype(np.int32)
    of_predictions = np.append(of_labels, -1)[found].astype(np.int32)
    frames = labelled[scored]
    if not labels.lists_frames:
        of_predictions[unknown] = len(frames) + np.arange(unknown.sum())
        # The added frames bring their scenes, so the labelled ones must have theirs first.
        frames = replace(frames, scene=frames.described_by(predicted).scene).extended(predicted[unknown])

    warnings = []
    needed = (
        np.ones(len(labelled), bool) if with_labels is None else np.bincount(with_labels, minlength=len(labelled)) > 0
    )
    cuts_scenes = labelled.has_scenes and bool(
        np.isin(labelled.scene_index[~scored], labelled.scene_index[scored]).any()
    )
    if not scored.all():
        fate = ". Some scenes are covered only in part, so this is a subset" if cuts_scenes else ", as a split"
        coverage = f"Predictions cover {covered.sum():,} of {len(labelled):,} frames with labels"
        warnings.append(f"{coverage}; only those are scored{fate}.")
    elif (missed := needed & ~covered).any():
        coverage = f"Predictions cover {(needed & covered).sum():,} of {needed.sum():,} frames with labels"
        warnings.append(f"{coverage}. The others count as all missed: {some_of(list(labelled.names[missed]))}.")
    if unknown.any():
        fate = "are not scored" if labels.lists_frames else "count as false"
        warnings.append(
            f"The labels lack {unknown.sum():,} of {len(predicted):,} predicted frames, whose predictions {fate}: "
            f"{some_of(list(predicted.names[unknown]))}."
        )
    return FramePairing(frames.described_by(predicted), of_labels, of_predictions, warnings, cuts_scenes)
