"""What the sensors show of an object, so that a label error can be told from a model error."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

import numpy as np

from bevlens.dashboard.charts.scene import crops
from bevlens.dashboard.charts.scene.crops import Outline
from bevlens.dashboard.charts.scene.painters import PAINTERS, Painter
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.metrics import InputError, ObjectResult, Outcome, Run, Side
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.geometry import closeups, projection
from bevlens.metrics.geometry.closeups import BoxPoints, Crop
from bevlens.metrics.readers.sensors import photographs
from bevlens.metrics.readers.sensors.pictures import picture_size
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.task import SIDES, other_side

CROP_PX = 320
NEIGHBOURS_M = 12.0
LIDAR_MARGIN_M = 2.5


class Subject(NamedTuple):
    side: Side
    row: int
    partner: int = -1  # its row on the other side


class _Sensed(NamedTuple):
    """The part that no threshold changes."""

    crop: Crop | None
    lidar: BoxPoints | None


class Evidence:
    """HTML for the objects of one result. It needs no Streamlit, and only the styles of failures.css."""

    def __init__(self, scenery: Scenery, run: Run, result: ObjectResult, painter: Painter[Any]) -> None:
        self.scenery, self.run, self.result, self.task, self.painter = scenery, run, result, result.task, painter

    def of_each(self, subjects: Sequence[Subject]) -> list[str]:
        return list(thread_map(self.of, subjects))

    @memoized(48)
    def of(self, subject: Subject) -> str:
        """The photograph from the best camera, and the object from above and from the side with its lidar points."""
        table = self.task.tables.of(subject.side)
        frame = int(np.argmax(self.scenery.study.frames_in(self.task) == table.frame[subject.row]))
        views = self._in_picture(subject, frame) if isinstance(table, ImageBoxes) else self._on_ground(subject, frame)
        return f'<div class="evidence">{"".join(views)}</div>'

    def _on_ground(self, subject: Subject, frame: int) -> Iterator[str]:
        tables, pair = self.task.tables, self._pair(subject)
        crop, lidar = _sensed(self.scenery, self.painter, tables.of(subject.side), subject.row, frame)
        if crop and crop.camera.image:
            outlines = [self._projected(*each, crop.camera) for each in pair]
            with suppress(InputError):  # a damaged photograph; the Scene page names it
                source = photographs.data_url(photographs.cropped(crop.camera.image, crop.window, CROP_PX))
                yield _view("photograph", crops.on_photograph(source, crop.window, outlines), crop.camera.name)
        own = [self._outline(*each) for each in pair]
        above = crops.from_above(own, self._neighbours(subject), self._map_lines(frame), lidar)
        yield _view("above", above, "above")
        if lidar:
            count = len(lidar.inside)
            shapes = [
                (side, kind, self.painter.in_space(tables.of(side), np.array([row]))[0]) for side, row, kind in pair
            ]
            yield _view("beside", crops.from_the_side(shapes, lidar), f"side, {count:,} point{'s' * (count != 1)}")

    def _in_picture(self, subject: Subject, frame: int) -> Iterator[str]:
        labels, file = self.task.labels, self.scenery.picture_file(frame)
        size = picture_size(file) if file else None
        scale = np.array(size or (1000, 1000)) if isinstance(labels, ImageBoxes) and labels.is_relative else 1
        each = [self._outline(*member) for member in self._pair(subject)]
        each = [outline._replace(strokes=[stroke * scale for stroke in outline.strokes]) for outline in each]
        corners = np.concatenate([stroke for outline in each for stroke in outline.strokes])
        around, source = np.concatenate([corners.min(axis=0), corners.max(axis=0)]), None
        margin = max(float((around[2:] - around[:2]).max()) / 3, 1)
        window: Sequence[float] = (around + margin * np.array([-1, -1, 1, 1])).tolist()
        if file and size:
            window = pixels = closeups.window_around(around.clip(0, size * 2), size, crops.ASPECT)
            with suppress(InputError):
                source = photographs.data_url(photographs.cropped(file, pixels, CROP_PX))
        yield _view("photograph", crops.on_photograph(source, window, each), "" if source else "no picture")

    def _pair(self, subject: Subject) -> list[tuple[Side, int, Outcome]]:
        members = ((subject.side, subject.row), (other_side(subject.side), subject.partner))
        return [(side, row, Outcome(self._outcomes(side, np.array([row]))[0])) for side, row in members if row >= 0]

    def _outcomes(self, side: Side, rows: Ints) -> Ints:
        """Where one side is shown alone, nothing is false or missed."""
        outcomes = self.result.of_side(side, rows)
        return np.maximum(outcomes, Outcome.IGNORED) if self.scenery.study.alone else outcomes

    def _outline(self, side: Side, row: int, outcome: Outcome) -> Outline:
        return Outline(side, outcome, self.painter.outlines(self.task.tables.of(side), np.array([row])))

    def _projected(self, side: Side, row: int, outcome: Outcome, camera: Camera) -> Outline:
        edges, _ = self.painter.edges(self.task.tables.of(side), np.array([row]))
        return Outline(side, outcome, list(projection.projected_lines(list(edges), camera)[0].round(1)))

    def _neighbours(self, subject: Subject) -> Iterator[Outline]:
        """Lines lie close together, so only the labelled map is drawn around them."""
        positions, frame = self.task.positions, self.task.tables.of(subject.side).frame[subject.row]
        if positions is None or self.painter.is_line:
            return
        for side in SIDES:
            table, own = self.task.tables.of(side), subject.row if side == subject.side else subject.partner
            rows = table.by_frame[frame]
            offsets = positions.of(side)[rows] - positions.of(subject.side)[subject.row]
            rows = rows[(np.abs(offsets).max(axis=1) < NEIGHBOURS_M) & (rows != own)]
            outcomes = self._outcomes(side, rows)
            shown = (outcomes != Outcome.CUT) & ((outcomes != Outcome.TP) | (side == "label"))
            strokes = self.painter.outlines(table, rows[shown]) if shown.any() else []
            for outcome, stroke in zip(outcomes[shown], strokes, strict=True):
                yield Outline(side, Outcome(outcome), [stroke])

    def _map_lines(self, frame: int) -> Sequence[Floats]:
        if "polylines" not in self.run.tasks:
            return []
        lines = self.run.tasks["polylines"]
        own = self.scenery.study.frames_in(lines)[frame]
        return PAINTERS["line"].outlines(lines.labels, lines.labels.by_frame[own]) if own >= 0 else []


@memoized(256)
def _sensed(scenery: Scenery, painter: Painter[Any], table: Objects, row: int, frame: int) -> _Sensed:
    points, crop, lidar = painter.in_space(table, np.array([row]))[0], None, None
    with suppress(InputError):  # a damaged sensor file; the Scene page names it
        crop = closeups.best_crop(points, scenery.cameras(frame).values(), crops.ASPECT)
    with suppress(InputError):
        if isinstance(table, Boxes) and (sweep := scenery.lidar_points(frame)) is not None:
            lidar = closeups.points_near_box(sweep, points, LIDAR_MARGIN_M)
    return _Sensed(crop, lidar)


def _view(kind: str, svg: str, caption: str) -> str:
    words = f"<span>{escape(caption)}</span>" if caption else ""
    return f'<div class="{kind}">{crops.image(svg, caption or kind)}{words}</div>'
