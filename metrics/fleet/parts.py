"""A worker's share of an object task: some whole frames, which it reads, measures and matches as one machine does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Groups, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.fleet.outline import KEY, Survey
from bevlens.metrics.fleet.parquet import ROW, ParquetRows
from bevlens.metrics.fleet.totals import Ranked, Totals, ranked_by_class, totals_of
from bevlens.metrics.readers.files.shards import frame_keys
from bevlens.metrics.readers.recognition import finished
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.objects.shape import Shape
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.own_rules import OwnRules
from bevlens.metrics.scoring.task import Options, Sides

FRAME = "#frame"  # a column: the row's position in the frames of the whole task


@dataclass(frozen=True, eq=False)
class SidePlan:
    """How the rows of the labels, or of the predictions, reach their parts and are read there."""

    rows: ParquetRows
    telling: pa.Table
    keys: pa.Array
    frame_of_key: Ints

    def frames_of(self, keys: pa.ChunkedArray) -> Ints:
        found = pc.index_in(keys, self.keys)
        if found.null_count:
            raise InputError("changed while it was being scored.", self.rows.source.path)
        frames: Ints = self.frame_of_key[found.to_numpy()]
        return frames

    def objects(self, rows: pa.Table, task: str, frames: Frames, positions: Ints) -> Objects:
        """On the frames that have these rising positions in the whole task.

        The rows are in the order of their files, which breaks ties.
        """
        source = replace(self.rows.source, task=task)
        table = self.rows.table(rows, source, beside=self.telling)
        table = table[table.row > 0]
        frame = np.searchsorted(positions, rows[FRAME].to_numpy()).astype(np.int32)
        own = finished(
            replace(table, frames=frames, frame=frame[np.searchsorted(rows[ROW].to_numpy(), table.row)]), source
        )
        assert isinstance(own, Objects)
        return own


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs to know of the whole task."""

    shape: Shape
    classes: tuple[str, ...]
    frames: Frames
    own_rules: OwnRules
    sides: Sides[SidePlan]
    part_of_frame: Ints
    is_sampled: Bools  # the frames that go back whole, for the input checks
    naming_frames: Ints  # with these among them, any frames have the names that they have in the whole

    def task_of(self, rows: Sides[pa.Table], chosen: Bools) -> tuple[ObjectTask, Ints]:
        """From all rows of the chosen frames: their task, and its frames' positions in the whole."""
        positions = np.union1d(np.flatnonzero(chosen), self.naming_frames)
        frames = self.frames[positions]
        predictions, labels = (
            side.objects(own, self.shape.task, frames, positions) for side, own in zip(self.sides, rows, strict=True)
        )
        task: ObjectTask = ObjectTask(self.shape, labels.with_classes(self.classes), predictions)
        zones = [
            zone._replace(frames=None if zone.frames is None else zone.frames[positions])
            for zone in self.own_rules.zones
        ]
        return task.under(replace(self.own_rules, zones=zones)) if self.own_rules else task, positions

    def no_rows(self, side: int) -> pa.Table:
        return self.sides[side].telling[:0].append_column(FRAME, pa.array([], pa.int32()))


class Scored(NamedTuple):
    totals: Totals
    ranked: list[Ranked]  # by class


def parts_of(plan: Plan, side: int, survey: Survey) -> list[int]:
    """Those that have rows in a piece."""
    return [int(part) for part in np.unique(plan.part_of_frame[plan.sides[side].frames_of(survey.frames[KEY])])]


def dealt(plan: Plan, side: int, piece: range) -> dict[int, pa.Table]:
    """The rows of a piece, by part."""
    own = plan.sides[side]
    table = own.rows.read(piece)
    frame = own.frames_of(frame_keys(own.rows.sheet(table)))
    table, part = table.append_column(FRAME, pa.array(frame, pa.int32())), plan.part_of_frame[frame]
    members = Groups(part, 0)
    return {each: table.take(members[each]) for each in np.flatnonzero(np.diff(members.starts)).tolist()}


def scored(plan: Plan, part: int, *by_side: Sequence[pa.Table], thresholds: Options, subset: Subset) -> Scored:
    rows = Sides(*(pa.concat_tables([plan.no_rows(side), *tables]) for side, tables in enumerate(by_side)))
    task, positions = plan.task_of(rows, plan.part_of_frame == part)
    result = task.score(thresholds, subset)
    sample = Sides(*(own.take(np.flatnonzero(plan.is_sampled[own[FRAME].to_numpy()])) for own in rows))
    return Scored(totals_of(result, positions, sample), ranked_by_class(result))
