"""Tracks scored at one set of thresholds."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.task import Result, RowCount, Sides
from bevlens.metrics.scoring.tracks.frame_matches import (
    Counts,
    FrameMatches,
    Metrics,
    frame_metrics,
    hota_parts,
    summed,
)
from bevlens.metrics.scoring.tracks.measured import MeasuredTracks
from bevlens.metrics.scoring.tracks.motion import places
from bevlens.metrics.scoring.tracks.trajectories import TrajectoryMatches, pooled_errors, trajectory_metrics

_BY_CLASS, _BY_SCENE, _OVERALL = 0, 1, (0, 1)  # the axes of the counts to sum over


class TrackResult(Result):
    """On a road, TP, FP and FN count whole trajectories and the classes are lanes. Elsewhere they count boxes."""

    task: MeasuredTracks

    def __init__(self, task: MeasuredTracks, options: dict[str, Any], subset: Subset) -> None:
        self.task, self.options, self.subset = task, options, subset

    @cached_property
    def by_frame(self) -> FrameMatches | None:
        """None for trajectories without sizes."""
        return self.task.frame_matches(self.options, self.subset) if self.task.closeness else None

    @cached_property
    def whole(self) -> TrajectoryMatches | None:
        """None for tracks in pixels."""
        return self.task.trajectory_matches(self.options, self.subset) if self.task.has_trajectories else None

    def rows(self) -> Sides[RowCount]:
        left_out = self.task.left_out(self.options, self.subset)
        return Sides(*(rows.leaving(more) for rows, more in zip(self.task.rows, left_out, strict=True)))

    def summary(self) -> dict[str, float]:
        metrics = self._metrics(_OVERALL)
        if self.task.is_road and self.by_frame:
            metrics |= frame_metrics(summed(self.by_frame.counts, _OVERALL))
        return {name: np.asarray(value).item() for name, value in metrics.items()}

    def classes(self) -> pd.DataFrame:
        table = pd.DataFrame(self._metrics(_BY_CLASS), pd.Index(self.task.labels.classes, name="class"))
        return table.iloc[: len(self.task.classes)][self.subset.keeps_classes(self.task.classes)]

    def scenes(self) -> pd.DataFrame:
        """A row for each scene or sequence that holds anything."""
        table = pd.DataFrame(self._metrics(_BY_SCENE), pd.Index(self.task.frames.scenes, name="scene"))
        return table.loc[table[["tp", "fp", "fn"]].sum(axis=1) > 0]

    def scene_counts(self) -> Floats:
        """(scenes, k), a row for each of `task.frames.scenes`. `headline_of` any sum of rows is its headline."""
        counts = summed(self._counts, _BY_SCENE)
        if self.task.is_road:
            return np.column_stack([counts["tp"], counts["fp"], counts["fn"]]).astype(float)
        objects = 2 * counts["tp"] + counts["fp"] + counts["fn"]
        return np.column_stack([objects, counts["matches"], counts["association"]])

    def headline_of(self, sums: Floats) -> Floats:
        """(..., k) to (...)."""
        if self.task.is_road:
            return rates(*np.moveaxis(sums, -1, 0))["f1"]
        detection, association = hota_parts(sums[..., 0], *np.split(sums[..., 1:], 2, axis=-1))
        hota: Floats = np.sqrt(detection * association).mean(axis=-1)
        return hota

    @cached_property
    def switches(self) -> pd.DataFrame:
        """A row per identity switch. `frame`, `label` and `prediction` are positions in the task's tables.

        For tracks from boxes those are also the boxes task's positions, and x and y are in the ego frame.
        """
        predicted, labelled = self.task.identities
        label = prediction = old = np.empty(0, int)
        if matches := self.by_frame:
            switched, old = matches.matched[matches.switches], matches.tracks[0][matches.switches - 1]
            label, prediction = matches.pairs.label[switched], matches.pairs.prediction[switched]
        labels = self.task.labels[label]
        x, y = places(labels).T
        columns = {
            "frame": labels.frame,
            "label": label,
            "prediction": prediction,
            "track": labelled.ids[labelled.track[label]],
            "old": predicted.ids[old],
            "new": predicted.ids[predicted.track[prediction]],
            "class": labels.class_names,
            "x": x,
            "y": y,
        }
        return pd.DataFrame(columns).sort_values("frame", kind="stable", ignore_index=True)

    @property
    def _counts(self) -> Counts:
        matches = self.whole if self.task.is_road else self.by_frame
        assert matches is not None
        return matches.counts

    def _metrics(self, axis: int | tuple[int, int]) -> Metrics:
        counts = summed(self._counts, axis)
        totals = {name: counts[name] for name in ("tp", "fp", "fn")}
        metrics = totals | rates(**totals) | ({} if self.task.is_road else frame_metrics(counts))
        if self.whole:
            metrics |= trajectory_metrics(summed(self.whole.counts, axis))
        return metrics | pooled_errors(counts) if self.task.is_road else metrics
