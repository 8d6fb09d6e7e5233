"""What draws the eye to a mistake: a ring, a caption and a line to its partner. Also the predictions' scores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene.drawing import Drawing, stroked
from bevlens.dashboard.charts.style import INK, PAPER, Spec, escaped, faded
from bevlens.metrics import Side
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.objects import Objects

MOST_RINGS, MOST_CAPTIONS, MOST_SCORES = 30, 5, 60
# The server does not know the chart's size. Judged at a small one, words do not collide at any.
_VIEW_PX, _RING_PX, _LETTER_PX, _LINE_PX = 440, 10, 5.3, 16


class Mark(NamedTuple):
    """A drawn object."""

    side: Side
    row: int
    table: Objects
    stroke: Floats
    colour: str
    is_mistake: bool

    @property
    def centre(self) -> Floats:
        return np.asarray((self.stroke.min(axis=0) + self.stroke.max(axis=0)) / 2)


def pointers(
    mistakes: Sequence[Mark], causes: Mapping[tuple[Side, int], tuple[str, int]], window: Sequence[float]
) -> Drawing:
    """`causes` gives each mistake's cause and partner. A failed pair shares one caption."""
    labels = {mark.row: mark for mark in mistakes if mark.side == "label"}
    links, explained = [], set()
    for mark in mistakes:
        if mark.side == "prediction" and (label := labels.get(causes[mark.side, mark.row][1])):
            links.append(np.array([mark.centre, label.centre]))
            explained |= {mark.row} if causes["label", label.row][1] == mark.row else set()
    shown, pixel = _nearest_first(mistakes, window), _pixel(window)
    rings = [_ring(mark) for mark in shown if np.ptp(mark.stroke, axis=0).max() < _RING_PX * pixel]
    captions = [
        (mark, f"{_class_of(mark)} · {terms.cause_title(causes[mark.side, mark.row][0])}")
        for mark in shown
        if mark.side == "label" or mark.row not in explained
    ]
    return stroked(links, INK, 0.9, 1.3) + Drawing(rings[:MOST_RINGS] + _words(captions, window, MOST_CAPTIONS, True))


def scores(marks: Sequence[Mark], window: Sequence[float]) -> Drawing:
    predictions = _nearest_first([mark for mark in marks if mark.side == "prediction"], window)
    return Drawing(_words([(mark, f"{mark.table.score[mark.row]:.2f}") for mark in predictions], window, MOST_SCORES))


def label(x: float, y: float, text: str, colour: str, rise_px: float = 0) -> Spec:
    """Words on a plate that keeps its size. It is a shape, which redraws sooner than an annotation."""
    half = _LETTER_PX * len(text) / 2 + 3
    plate = {"x0": -half, "x1": half, "y0": rise_px - _LINE_PX / 2, "y1": rise_px + _LINE_PX / 2}
    words = {"text": escaped(text), "font": {"size": 12, "color": colour}}
    return _pinned("rect", x, y) | plate | {"fillcolor": faded(PAPER, 0.85), "line": {"width": 0}, "label": words}


def _words(texts: Sequence[tuple[Mark, str]], window: Sequence[float], most: int, is_above: bool = False) -> list[Spec]:
    """Over or under each object, leaving out those that would cover an earlier one or leave the window."""
    pixel, way = _pixel(window), 1 if is_above else -1
    upward = 1 if window[3] > window[2] else -1
    shapes: list[Spec] = []
    taken: list[tuple[float, float, float]] = []
    for mark, text in texts:
        (x, y), half = mark.centre, pixel * (_LETTER_PX * len(text) / 2 + 3)
        height = np.ptp(mark.stroke[:, 1]) / 2
        x, y = min(max(x, window[0] + half), window[1] - half), y + way * upward * height
        if all(abs(x - x0) > half + half0 or abs(y - y0) > _LINE_PX * pixel for x0, y0, half0 in taken):
            taken.append((x, y, half))
            shapes.append(label(x, y, text, mark.colour, way * (19 if height < _RING_PX * pixel / 2 else 11)))
        if len(shapes) == most:
            break
    return shapes


def _nearest_first(marks: Sequence[Mark], window: Sequence[float]) -> list[Mark]:
    """Those in the window, by their distance from the vehicle; in a picture, by size."""
    left, right, bottom, top = window
    inside = [
        mark
        for mark in marks
        for x, y in [mark.centre]
        if left <= x <= right and min(bottom, top) <= y <= max(bottom, top)
    ]
    if top < bottom:
        return sorted(inside, key=lambda mark: -np.ptp(mark.stroke[:, 1]))
    return sorted(inside, key=lambda mark: np.hypot(*mark.centre))


def _class_of(mark: Mark) -> str:
    return terms.shortened(mark.table.classes[mark.table.cls[mark.row]].replace("_", " ").lower(), 22)


def _pixel(window: Sequence[float]) -> float:
    return max(abs(window[3] - window[2]), (window[1] - window[0]) / 1.5) / _VIEW_PX


def _ring(mark: Mark) -> Spec:
    size = {"x0": -_RING_PX, "x1": _RING_PX, "y0": -_RING_PX, "y1": _RING_PX}
    return _pinned("circle", *mark.centre) | size | {"line": {"color": mark.colour, "width": 1.6}}


def _pinned(kind: str, x: float, y: float) -> Spec:
    return {"type": kind, "xsizemode": "pixel", "ysizemode": "pixel", "xanchor": round(x, 3), "yanchor": round(y, 3)}
