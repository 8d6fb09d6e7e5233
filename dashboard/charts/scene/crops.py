"""Small pictures of failures with what surrounds them, as SVG: a dozen Plotly charts would take a second to draw."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.bev import EGO
from bevlens.dashboard.charts.scene.painters import Painter
from bevlens.dashboard.charts.style import INK, MUTED, Spec, path
from bevlens.metrics import ObjectResult
from bevlens.metrics.analysis.failures.ranking import Entry
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects

ASPECT = 1.3
MARGIN_M = 2.2
NEIGHBOURS_M = 25.0


class Crop(NamedTuple):
    shapes: str  # SVG: the failure with a halo, and the objects around it
    stroke: Floats  # the failure's own outline

    def on_ground(self, map_lines: Sequence[Floats]) -> str:
        ground = _svg_path(drawing.stroked(map_lines, MUTED).shapes[0]) if len(map_lines) else ""
        drawn = f'<g transform="scale(1,-1)">{ground}<path d="{EGO}" fill="{INK}"/>{self.shapes}</g>'
        centre, extent = _centre_and_extent(self.stroke)
        return _svg(drawn, centre * [1, -1], 0.6 * extent + MARGIN_M)

    def on_photograph(self, photograph: Spec | None, is_relative: bool) -> str:
        """The crop stays inside the photograph, as far as the object allows."""
        centre, extent = _centre_and_extent(self.stroke)
        half = 1.3 * extent or 1.0
        if not photograph:
            return _svg(self.shapes, centre, half)
        width, height = size = np.array((1, 1) if is_relative else (photograph["sizex"], photograph["sizey"]))
        half = max(min(half, height / 2, width / 2 / ASPECT), extent / 2)
        reach = np.minimum(half * np.array([ASPECT, 1]), size / 2)
        image = f'<image href="{photograph["source"]}" width="{width}" height="{height}" preserveAspectRatio="none"/>'
        return _svg(image + self.shapes, centre.clip(reach, size - reach), half)


def crops_of(painter: Painter[Any], result: ObjectResult, entries: Sequence[Entry]) -> Iterator[Crop]:
    groups = [list(_neighbours(painter, result, entry)) for entry in entries]
    strokes: dict[tuple[str, int], Floats] = {}
    for side, table in (("label", result.task.labels), ("prediction", result.task.predictions)):
        rows = [batch.rows for group in groups for batch in group if batch.side == side]
        wanted = np.concatenate([np.array([entry.index for entry in entries if entry.side == side], np.int32), *rows])
        strokes |= zip(((side, row) for row in wanted.tolist()), painter.outlines(table, wanted), strict=True)
    for entry, group in zip(entries, groups, strict=True):
        own = strokes[entry.side, entry.index]
        shapes = f'<g class="halo">{_svg_path(drawing.highlight([own]).shapes[0])}</g>'
        for batch in group:
            outline = path([strokes[batch.side, row] for row in batch.rows.tolist()])
            shapes += "".join(map(_svg_path, drawing.styled(outline, batch, painter.is_line)))
        yield Crop(shapes, own)


def _neighbours(painter: Painter[Any], result: ObjectResult, entry: Entry) -> Iterator[drawing.Batch[Objects]]:
    positions = None if painter.is_line else result.task.positions
    # Lines lie close together, so those that were found stay in the backdrop.
    for batch in drawing.batches(result, entry.frame, ["TP"] if painter.is_line else []):
        rows: Ints = batch.rows
        if positions:
            offsets = positions.of(batch.side)[rows] - positions.of(entry.side)[entry.index]
            rows = rows[np.abs(offsets).max(axis=1) < NEIGHBOURS_M]
        if len(rows):
            yield batch._replace(rows=rows)


def _centre_and_extent(stroke: Floats) -> tuple[Floats, float]:
    """The extent is the height of the smallest crop that holds the stroke."""
    low, high = stroke.min(axis=0), stroke.max(axis=0)
    return (low + high) / 2, float(((high - low) / [ASPECT, 1]).max())


def _svg(content: str, centre: Floats, half_height: float) -> str:
    half = half_height * np.array([ASPECT, 1])
    box = " ".join(f"{number:.6g}" for number in (*(centre - half), *(2 * half)))
    return f'<svg viewBox="{box}" preserveAspectRatio="xMidYMid slice">{content}</svg>'


def _svg_path(shape: Spec) -> str:
    """One of Plotly's path shapes, so that a crop looks like the Scene page."""
    line = shape["line"]
    style = f'stroke="{line["color"]}" stroke-width="{line["width"]}" fill="{shape.get("fillcolor", "none")}"'
    dashes = line.get("dash", "solid").replace("solid", "none")
    return f'<path d="{shape["path"]}" {style} stroke-dasharray="{dashes}"/>'
