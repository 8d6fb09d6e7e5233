"""A result's tracks point by point, to be drawn: where each is over time, and what became of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Side, Sides, other_side
from bevlens.metrics.scoring.tracks.motion import is_impossible, motion, places
from bevlens.metrics.scoring.tracks.result import TrackResult


class Clock(NamedTuple):
    times: Floats  # of each frame
    unit: str  # "s", or "frame" where the files have no times


@dataclass(frozen=True, eq=False)
class TrackPoints:
    """On a road a point shares its whole trajectory's outcome. Elsewhere each has its own."""

    result: TrackResult

    @cached_property
    def clock(self) -> Clock:
        task = self.result.task
        if not task.is_from_boxes:
            numbers = task.frames.ids.astype(float)
            return Clock(numbers * task.labels.context["frame_s"], "s") if task.is_road else Clock(numbers, "frame")
        seconds = pd.to_numeric(pd.Series(task.frames.extra.get("time")), errors="coerce")
        has_seconds = len(seconds) > 0 and seconds.notna().all()
        times = (seconds if has_seconds else pd.Series(task.time_ranks)).astype(float)
        since_start = times - times.groupby(task.frames.scene_index).transform("min")
        return Clock(since_start.to_numpy(), "s" if has_seconds else "frame")

    @property
    def is_on_ground(self) -> bool:
        """Whether speeds are in m/s over the ground, and not in pixels or as seen from a moving vehicle."""
        task = self.result.task
        is_placed = task.is_from_boxes and (task.labels.space == "world" or task.frames.world_from_ego is not None)
        return bool(task.is_road or (is_placed and self.clock.unit == "s"))

    def of_frames(self, side: Side, frames: Bools) -> pd.DataFrame:
        """The points that count in these frames, track by track in order of time."""
        tracks = self.result.task.identities.of(side)
        shown = self.counted.of(side) & frames[tracks.objects.frame]
        return self._table(side, tracks.in_order[shown[tracks.in_order]])

    def of_track(self, side: Side, track: int) -> pd.DataFrame:
        """With its speed and acceleration, whether that is `impossible`, and the `partner` track and `error`."""
        tracks, others = self.result.task.identities.of(side), self.result.task.identities.opposite(side)
        rows = np.flatnonzero(self.counted.of(side) & (tracks.track == track))
        rows = rows[np.argsort(tracks.time[rows])]
        table, position = self._table(side, rows), self._positions(side, rows)
        speed, acceleration = motion(tracks.track[rows], table["time"].to_numpy(), position)
        partner = self._partners(side, track, rows)
        offset = position[partner >= 0] - self._positions(other_side(side), partner[partner >= 0])
        error = np.full(len(rows), np.nan)
        if self.result.task.is_road:  # positive where the prediction runs ahead
            error[partner >= 0] = offset[:, 0] if side == "prediction" else -offset[:, 0]
        else:
            error[partner >= 0] = np.linalg.norm(offset, axis=1)
        return table.assign(
            speed=speed,
            acceleration=acceleration,
            impossible=is_impossible(acceleration) & self.is_on_ground,
            partner=np.append(others.track, -1)[partner],
            error=error,
        )

    def trails(self, frame: int, length: int) -> list[Floats]:
        """For boxes: the last places of each track that is predicted in this frame, in its ego frame.

        Without ego poses each place stays as it was seen at its own time.
        """
        task, tracks = self.result.task, self.result.task.identities.predictions
        age = task.time_ranks[frame] - tracks.time
        recent = np.flatnonzero((age >= 0) & (age <= length) & self.counted.predictions)
        recent = recent[np.isin(tracks.track[recent], tracks.track[recent[age[recent] == 0]])]
        recent = recent[np.lexsort((age[recent], tracks.track[recent]))]
        boxes = task.predictions[recent]
        if task.frames.world_from_ego is not None:
            boxes = replace(boxes.in_space("world"), frame=np.full(len(recent), frame, np.int32))
        each = np.split(boxes.ego_xy, np.flatnonzero(np.diff(tracks.track[recent])) + 1)
        return [trail for trail in each if len(trail) > 1]

    @cached_property
    def counted(self) -> Sides[Bools]:
        """Which predictions and which labels take part."""
        return self.result.task.counted(self.result.options, self.result.subset)

    @cached_property
    def _couples(self) -> Sides[Ints]:
        """The matched predictions and labels: tracks on a road, and else objects."""
        whole, by_frame = self.result.whole, self.result.by_frame
        if self.result.task.is_road and whole:
            return Sides(whole.candidates.prediction[whole.matched], whole.candidates.label[whole.matched])
        assert by_frame is not None
        return Sides(by_frame.pairs.prediction[by_frame.matched], by_frame.pairs.label[by_frame.matched])

    def _table(self, side: Side, rows: Ints) -> pd.DataFrame:
        task = self.result.task
        tracks, objects = task.identities.of(side), task.tables.of(side)[rows]
        is_found = np.isin(tracks.track[rows] if task.is_road else rows, self._couples.of(side))
        x, y = places(objects).T
        columns = {
            "row": rows,
            "track": tracks.track[rows],
            "frame": objects.frame,
            "step": tracks.time[rows],
            "time": self.clock.times[objects.frame],
            "cls": objects.cls,
            "x": x,
            "y": y,
            "outcome": np.where(is_found, Outcome.TP, Outcome.FN if side == "label" else Outcome.FP),
        }
        return pd.DataFrame(columns)

    def _partners(self, side: Side, track: int, rows: Ints) -> Ints:
        """The object on the other side that each of a track's points is compared with, or -1."""
        task, mine, theirs = self.result.task, self._couples.of(side), self._couples.opposite(side)
        if task.is_road:
            others = task.identities.opposite(side)
            mine, theirs = (mine, theirs) if track in mine else self._closest(side, track)
            theirs = np.flatnonzero(self.counted.opposite(side) & np.isin(others.track, theirs[mine == track]))
            mine, rows = others.time[theirs], task.identities.of(side).time[rows]
        return np.append(theirs, -1)[pd.Index(mine).get_indexer(pd.Index(rows))]

    def _closest(self, side: Side, track: int) -> tuple[Ints, Ints]:
        """An unmatched trajectory and the one nearest to it, which shows why; both empty if none is in reach."""
        assert self.result.whole is not None
        near = self.result.whole.candidates
        tracks = Sides(near.prediction, near.label)
        own = np.flatnonzero(tracks.of(side) == track)
        best = own[np.argsort(near.mae_m[own])[:1]]
        return tracks.of(side)[best], tracks.opposite(side)[best]

    def _positions(self, side: Side, rows: Ints) -> Floats:
        task = self.result.task
        objects = task.tables.of(side)[rows]
        if task.is_from_boxes and self.is_on_ground:
            return np.asarray(objects.in_space("world").center[:, :2])
        return places(objects)[:, : 1 if task.is_road else 2]
