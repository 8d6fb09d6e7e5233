"""Close-ups of one object as small SVG pictures: a dozen Plotly charts would take a second to draw.

They are dark in both themes, like the photographs beside them.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from bevlens.dashboard.charts.scene.drawing import bounding, on_screen
from bevlens.dashboard.charts.style import INK, MUTED, OUTCOME_COLOURS, OUTCOME_DASHES, PAPER, faded, in_theme, path
from bevlens.metrics import Outcome, Side
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.geometry.closeups import BoxPoints

ASPECT = 4 / 3
MARGIN_M = 1.4
MOST_POINTS = 700  # inside a box, and again around it
_EGO = on_screen(np.array([[-1, 0.9], [2.4, 0.9], [3.4, 0], [2.4, -0.9], [-1, -0.9], [-1, 0.9]]))


class Outline(NamedTuple):
    """One object, in the units of its picture."""

    side: Side
    outcome: Outcome
    strokes: Sequence[Floats]


def on_photograph(source: str | None, window: Sequence[float], outlines: Iterable[Outline]) -> str:
    """`source` is the address of the part within `window`: left, top, right and bottom in pixels."""
    (left, top), (width, height) = corner, size = np.array(window[:2]), np.subtract(window[2:], window[:2])
    place = f'x="{left:g}" y="{top:g}" width="{width:g}" height="{height:g}"'
    image = f'<image href="{source}" {place} preserveAspectRatio="none"/>' if source else ""
    drawn = "".join(_stroke(each.strokes, faded("#000000", 0.3), 2.8) + _outline(each, 1.3) for each in outlines)
    return _svg(image + drawn, corner + size / 2, size / 2)


def from_above(
    own: Sequence[Outline], neighbours: Iterable[Outline], map_lines: Sequence[Floats], lidar: BoxPoints | None
) -> str:
    """Outlines are as on the Scene page, where forward is up. `lidar` is in the ego frame."""
    ground = _stroke(map_lines, faded(MUTED, 0.35), 1) + _stroke([_EGO], MUTED, 1, fill=faded(MUTED, 0.2))
    ground += f'<g opacity="0.45">{"".join(_outline(each, 1) for each in neighbours)}</g>'
    points = _points(*(on_screen(each[:, :2]) for each in lidar)) if lidar else ""
    return _upright(ground, points, own, MARGIN_M)


def from_the_side(boxes: Sequence[tuple[Side, Outcome, Floats]], lidar: BoxPoints) -> str:
    """Across the first box, with its front to the right. Each box has its eight corners, in the ego frame."""
    first = boxes[0][2]
    forward = (first[0] - first[1])[:2] / max(float(np.linalg.norm((first[0] - first[1])[:2])), 1e-9)

    def seen(points: Floats) -> Floats:
        return np.column_stack([(points - first[0])[:, :2] @ forward, points[:, 2]])

    outlines = [Outline(side, outcome, [bounding(seen(corners))]) for side, outcome, corners in boxes]
    return _upright("", _points(*map(seen, lidar)), outlines, MARGIN_M / 2)


def image(svg: str, description: str) -> str:
    """As an <img>, since Streamlit removes SVG from a page's HTML."""
    source = in_theme(svg, "dark").replace('"', "'")
    for character in "%#<>":  # many times quicker than `quote`, and no other occurs that an address cannot hold
        source = source.replace(character, quote(character))
    return f'<img src="data:image/svg+xml,{source}" alt="{escape(description)}">'


def _upright(ground: str, points: str, own: Sequence[Outline], margin_m: float) -> str:
    corners = np.concatenate([stroke for each in own for stroke in each.strokes])
    low, high = corners.min(axis=0), corners.max(axis=0)
    content = ground + "".join(_outline(each, 1.6, is_filled=True) for each in own) + points
    return _svg(f'<g transform="scale(1,-1)">{content}</g>', (low + high) / 2 * [1, -1], (high - low) / 2 + margin_m)


def _svg(content: str, centre: Floats, half: Floats) -> str:
    """It fills its place in any proportions, and what lies outside `half` shows where there is room."""
    box = " ".join(f"{number:.6g}" for number in (*(centre - half), *(2 * half)))
    style = f"svg{{background:{PAPER}}}path{{vector-effect:non-scaling-stroke;stroke-linejoin:round}}"
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}"><style>{style}</style>{content}</svg>'


def _outline(outline: Outline, width: float, is_filled: bool = False) -> str:
    """A label is filled or else unbroken, and a prediction is neither."""
    colour, dashes = OUTCOME_COLOURS[outline.outcome], OUTCOME_DASHES[outline.outcome].replace("solid", "none")
    dashes = dashes if is_filled or outline.side == "prediction" else "none"  # dots are lost on a photograph
    is_area = all(len(stroke) > 4 and (stroke[:2] == stroke[-1]).all(axis=1).any() for stroke in outline.strokes)
    fill = faded(colour, 0.2) if is_filled and is_area and outline.side == "label" else "none"
    return _stroke(outline.strokes, colour, width, fill, dashes)


def _stroke(strokes: Sequence[Floats], colour: str, width: float, fill: str = "none", dashes: str = "none") -> str:
    style = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}" fill="{fill}"'
    return f'<path d="{path(strokes)}" {style}/>' if len(strokes) else ""


def _points(inside: Floats, around: Floats) -> str:
    def dots(points: Floats, colour: str, size: float) -> str:
        shown = points[:: 1 + len(points) // MOST_POINTS]
        places = "M%.2f,%.2fh0" * len(shown) % tuple(shown.ravel().tolist())
        return f'<path d="{places}" stroke="{colour}" stroke-width="{size}" stroke-linecap="round"/>'

    return dots(around, faded(MUTED, 0.7), 1.5) + dots(inside, INK, 3 if len(inside) < 60 else 1.8)
