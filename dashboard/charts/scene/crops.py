"""Small pictures of failures with what surrounds them, as SVG: a dozen Plotly charts would take a second to draw."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bevlens.dashboard.charts.scene import drawing, rasters
from bevlens.dashboard.charts.scene.bev import EGO
from bevlens.dashboard.charts.style import INK, MUTED, path
from bevlens.metrics.analysis.failures.ranking import Entry
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.readers.sensors import rig as sensors
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.study import Run, Study

ASPECT = 1.3
MARGIN_M = 2.2
NEIGHBOURS_M = 25.0


def crops(study: Study, run: Run, outcomes: ObjectResult, entries: Sequence[Entry]) -> list[str]:
    """A picture of each entry, with a halo on it."""
    task = outcomes.task
    groups = [list(_batches(outcomes, entry)) for entry in entries]
    strokes: dict[tuple[str, int], Floats] = {}
    for side, table in (("label", task.labels), ("prediction", task.predictions)):
        rows = [batch.rows for group in groups for batch in group if batch.side == side]
        own = np.array([entry.index for entry in entries if entry.side == side], np.int32)
        wanted = np.concatenate([own, *rows])
        strokes |= zip(
            ((side, row) for row in wanted.tolist()), drawing.outlines(task.name, table, wanted), strict=True
        )

    def crop(entry: Entry, group: list[drawing.Batch]) -> str:
        own = strokes[entry.side, entry.index]
        shapes: list[dict[str, Any]] = []
        for batch in group:
            outline = path([strokes[batch.side, row] for row in batch.rows.tolist()])
            shapes += drawing.styled(outline, batch, is_line=task.name == "polylines")
        halo = f'<g class="halo">{_svg_path(drawing.highlight([own]).shapes[0])}</g>'
        drawn = halo + "".join(map(_svg_path, shapes))
        if task.positions:
            return _on_ground(_ground(study, run, task, entry.frame) + drawn, own)
        return _on_photograph(study, task, entry.frame, drawn, own)

    return [crop(entry, group) for entry, group in zip(entries, groups, strict=True)]


def _batches(outcomes: ObjectResult, entry: Entry) -> Iterator[drawing.Batch]:
    positions = outcomes.task.positions if outcomes.task.name == "boxes" else None
    # Lines lie close together, so those that were found stay in the backdrop.
    for batch in drawing.batches(outcomes, entry.frame, ["TP"] if outcomes.task.name == "polylines" else []):
        rows: Ints = batch.rows
        if positions:
            offsets = positions[batch.side == "label"][rows] - positions[entry.side == "label"][entry.index]
            rows = rows[np.abs(offsets).max(axis=1) < NEIGHBOURS_M]
        if len(rows):
            yield batch._replace(rows=rows)


def _ground(study: Study, run: Run, task: Any, frame: int) -> str:
    """The ego vehicle, on the labelled map if there is one."""
    ego = f'<path d="{EGO}" fill="{INK}"/>'
    lines: Any = run.tasks.get("polylines")
    found = -1 if lines is None else study.frames_in(lines)[np.argmax(study.frames_in(task) == frame)]
    if found < 0:
        return ego
    strokes = drawing.outlines("polylines", lines.labels, lines.labels.by_frame[found])
    return _svg_path(drawing.thin_lines(strokes, MUTED).shapes[0]) + ego


def _on_ground(drawn: str, stroke: Floats) -> str:
    centre, extent = _centre_and_extent(stroke)
    return _svg(f'<g transform="scale(1,-1)">{drawn}</g>', centre * [1, -1], 0.6 * extent + MARGIN_M)


def _on_photograph(study: Study, task: Any, frame: int, drawn: str, stroke: Floats) -> str:
    """The crop stays inside the photograph, as far as the object allows."""
    centre, extent = _centre_and_extent(stroke)
    half = 1.3 * extent or 1.0
    file = sensors.picture(study.labels[task.name], study.project.companions, task.frames.names[frame])
    found = file and study.memo.get(("small photograph", file), lambda: rasters.photograph(file, 640))
    if not found:
        return _svg(drawn, centre, half)
    width, height = size = np.array((1, 1) if task.labels.is_relative else found[1])
    half = max(min(half, height / 2, width / 2 / ASPECT), extent / 2)
    reach = np.minimum(half * np.array([ASPECT, 1]), size / 2)
    image = f'<image href="{found[0]["source"]}" width="{width}" height="{height}" preserveAspectRatio="none"/>'
    return _svg(image + drawn, centre.clip(reach, size - reach), half)


def _centre_and_extent(stroke: Floats) -> tuple[Floats, float]:
    """The extent is the height of the smallest crop that holds the stroke."""
    low, high = stroke.min(axis=0), stroke.max(axis=0)
    return (low + high) / 2, float(((high - low) / [ASPECT, 1]).max())


def _svg(content: str, centre: Floats, half_height: float) -> str:
    half = half_height * np.array([ASPECT, 1])
    box = " ".join(f"{number:.6g}" for number in (*(centre - half), *(2 * half)))
    return f'<svg viewBox="{box}" preserveAspectRatio="xMidYMid slice">{content}</svg>'


def _svg_path(shape: dict[str, Any]) -> str:
    """One of Plotly's path shapes, so that a crop looks like the Scene page."""
    line = shape["line"]
    style = f'stroke="{line["color"]}" stroke-width="{line["width"]}" fill="{shape.get("fillcolor", "none")}"'
    dashes = line.get("dash", "solid").replace("solid", "none")
    return f'<path d="{shape["path"]}" {style} stroke-dasharray="{dashes}"/>'
