"""One object close up, so that a label error can be told from a model error: sensors, measures and track."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from typing import NamedTuple

import numpy as np

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene import crops, geometry
from bevlens.dashboard.charts.scene.crops import Outline
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.presenters import sentences
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.presenters.wording import counted
from bevlens.metrics import InputError, ObjectResult, Outcome, Run, Side
from bevlens.metrics.analysis.failures.causes import describe
from bevlens.metrics.analysis.failures.object_index import object_index
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions, title_of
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
from bevlens.metrics.scoring.task import SIDES, other_side

CROP_PX = 320
NEIGHBOURS_M = 12.0
LIDAR_MARGIN_M = 2.5
_MOST_COLUMNS = 5
_STRIP_REACH = 20  # frames to either side


class Subject(NamedTuple):
    side: Side
    row: int
    partner: int = -1  # its row on the other side


class Evidence:
    """HTML for the objects of one result. It needs no Streamlit, and only the styles of failures.css."""

    def __init__(self, scenery: Scenery, run: Run, result: ObjectResult) -> None:
        self.scenery, self.run, self.result, self.task = scenery, run, result, result.task

    def subject(self, side: Side, row: int) -> Subject:
        return Subject(side, row, describe(self.result, side, row).partner)

    @memoized(48)
    def of(self, subject: Subject) -> str:
        """The photograph from the best camera, and the object from above and from the side with its lidar points."""
        table = self.task.tables.of(subject.side)
        frame = int(np.argmax(self.scenery.study.frames_in(self.task) == table.frame[subject.row]))
        views = self._in_picture(subject, frame) if isinstance(table, ImageBoxes) else self._on_ground(subject, frame)
        return f'<div class="evidence">{"".join(views)}</div>'

    def card(self, side: Side, row: int) -> str:
        """What the object is, which one it is matched with, and each measure against its threshold."""
        about, task = describe(self.result, side, row), self.task
        others, facts = task.tables.opposite(side), [] if about.score is None else [("Score", f"{about.score:.3f}")]
        if about.partner >= 0:
            kind = f", score {others.score[about.partner]:.2f}" if side == "label" else " label"
            facts.append(("Partner", others.classes[others.cls[about.partner]] + kind))
        if task.range_m:
            facts.append(("Range", f"{task.range_m.of(side)[row]:.1f} m"))
        body = self.of(subject := Subject(side, row, about.partner))
        if not self.scenery.study.alone:
            verdict = markup.badge(about.outcome)
            verdict += markup.badge(about.outcome, terms.cause_title(about.cause)) if about.cause else ""
            verdict += markup.remark(sentences.sentence(self.result, side, row)) if about.outcome != Outcome.TP else ""
            body = f'<div class="verdict">{verdict}</div>{body}{self._track(subject)}'
            for each in about.measurements:
                body += markup.check(sentences.measurement_text(each), None if each.threshold is None else each.passes)
        body += markup.facts(facts + self._columns(side, row, about.class_name))
        return markup.card(about.class_name, f"{side}, row {task.tables.of(side).row[row]} of its file", body)

    def _track(self, subject: Subject) -> str:
        """The frames around this one. A prediction that has a label is followed by the label's track, if it has one."""
        for side, row, _ in sorted(self._pair(subject)):
            frames, rows = object_index(self.task).along_track(side, row, _STRIP_REACH)
            if len(frames) > 1:
                present = rows[rows >= 0]
                outcomes = dict(zip(present, map(Outcome, self.result.of_side(side, present)), strict=True))
                scored = [each for each in outcomes.values() if each <= Outcome.FN]
                title = (
                    f"{'found' if side == 'label' else 'right'} in {scored.count(Outcome.TP)} of {len(scored)} frames"
                )
                steps = list(zip(self.task.frames.names[frames], map(outcomes.get, rows), strict=True))
                return failures.track_strip(title if scored else "never counted", steps, list(rows).index(row))
        return ""

    def _columns(self, side: Side, row: int, class_name: str) -> list[tuple[str, str]]:
        """The file's extra columns, except those that only a protocol reads or that repeat the class."""
        telling = {"track", "time", *slice_dimensions(self.task)}
        values = ((name, column[row]) for name, column in self.task.tables.of(side).extra.items() if name in telling)
        kept = ((name, value) for name, value in values if value == value and value not in ("", class_name))
        return [(title_of(name), terms.written(value)) for name, value in kept][:_MOST_COLUMNS]

    def best_camera(self, subject: Subject, frame: int) -> Camera | None:
        """`frame` is the object's position in `study.frames`."""
        table = self.task.tables.of(subject.side)
        crop = None if isinstance(table, ImageBoxes) else _sensed(self.scenery, table, subject.row, frame)[0]
        return crop.camera if crop else None

    def _on_ground(self, subject: Subject, frame: int) -> Iterator[str]:
        tables, pair = self.task.tables, self._pair(subject)
        crop, lidar = _sensed(self.scenery, tables.of(subject.side), subject.row, frame)
        if crop and crop.camera.image:
            outlines = [self._projected(*each, crop.camera) for each in pair]
            with suppress(InputError):  # a damaged photograph; the Scene page names it
                source = photographs.data_url(photographs.cropped(crop.camera.image, crop.window, CROP_PX))
                yield _view("photograph", crops.on_photograph(source, crop.window, outlines), crop.camera.name)
        own = [self._outline(*each) for each in pair]
        above = crops.from_above(own, self._neighbours(subject), self._map_lines(frame), lidar)
        yield _view("above", above, "above")
        if lidar:
            boxes = [(side, kind, geometry.in_space(tables.of(side), np.array([row]))[0]) for side, row, kind in pair]
            yield _view("beside", crops.from_the_side(boxes, lidar), f"side, {counted(len(lidar.inside), 'point')}")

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
        return Outline(side, outcome, geometry.outlines(self.task.tables.of(side), np.array([row])))

    def _projected(self, side: Side, row: int, outcome: Outcome, camera: Camera) -> Outline:
        edges, _ = geometry.edges(self.task.tables.of(side), np.array([row]))
        return Outline(side, outcome, list(projection.projected_lines(list(edges), camera)[0].round(1)))

    def _neighbours(self, subject: Subject) -> Iterator[Outline]:
        """Lines lie close together, so only the labelled map is drawn around them."""
        positions, frame = self.task.positions, self.task.tables.of(subject.side).frame[subject.row]
        if positions is None or geometry.is_line(self.task.labels):
            return
        for side in SIDES:
            table, own = self.task.tables.of(side), subject.row if side == subject.side else subject.partner
            rows = table.by_frame[frame]
            offsets = positions.of(side)[rows] - positions.of(subject.side)[subject.row]
            rows = rows[(np.abs(offsets).max(axis=1) < NEIGHBOURS_M) & (rows != own)]
            outcomes = self._outcomes(side, rows)
            shown = (outcomes != Outcome.CUT) & ((outcomes != Outcome.TP) | (side == "label"))
            for outcome, stroke in zip(outcomes[shown], geometry.outlines(table, rows[shown]), strict=True):
                yield Outline(side, Outcome(outcome), [stroke])

    def _map_lines(self, frame: int) -> Sequence[Floats]:
        if "polylines" not in self.run.tasks:
            return []
        lines = self.run.tasks["polylines"]
        own = self.scenery.study.frames_in(lines)[frame]
        return geometry.outlines(lines.labels, lines.labels.by_frame[own]) if own >= 0 else []


@memoized(256)
def _sensed(scenery: Scenery, table: Objects, row: int, frame: int) -> tuple[Crop | None, BoxPoints | None]:
    """The part that no threshold changes."""
    points, crop, lidar = geometry.in_space(table, np.array([row]))[0], None, None
    with suppress(InputError):  # a damaged sensor file; the Scene page names it
        crop = closeups.best_crop(points, scenery.cameras(frame).values(), crops.ASPECT)
    with suppress(InputError):
        if isinstance(table, Boxes) and (sweep := scenery.lidar_points(frame)) is not None:
            lidar = closeups.points_near_box(sweep, points, LIDAR_MARGIN_M)
    return crop, lidar


def _view(kind: str, svg: str, caption: str) -> str:
    words = f"<span>{escape(caption)}</span>" if caption else ""
    return f'<div class="{kind}">{crops.image(svg, caption or kind)}{words}</div>'
