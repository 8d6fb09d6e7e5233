"""The colours, line styles and layout that every chart shares."""

import html
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from bevlens.metrics import Outcome
from bevlens.metrics.data.arrays import Floats

Chart: TypeAlias = dict[str, Any]  # {"data": [...], "layout": {...}}; numpy arrays may stand for lists
Spec: TypeAlias = dict[str, Any]  # a part of a chart: a trace, shape, image or axis

INK, MUTED, GRID, PAPER, ACCENT = "#1c2433", "#667085", "#e6eaf0", "#fafbfc", "#2457c5"
HALO = "#ffc400"  # under whatever is selected
FONT = '"Source Sans", "Source Sans Pro", system-ui, sans-serif'
# Colour-blind-safe, and each outcome has its own line style as well.
OUTCOME_COLOURS = {Outcome.TP: "#009e73", Outcome.FP: "#d55e00", Outcome.FN: "#7a3ee0", Outcome.IGNORED: "#98a2b3"}
OUTCOME_DASHES = {Outcome.TP: "solid", Outcome.FP: "6px,3px", Outcome.FN: "2px,2px", Outcome.IGNORED: "7px,2px,1px,2px"}
OUTCOME_NAMES = {Outcome.TP: "TP", Outcome.FP: "FP", Outcome.FN: "FN", Outcome.IGNORED: "ignored"}
CLASS_COLOURS = (
    *("#2f6fd0", "#e8a317", "#cc6677", "#33b5d9", "#882255", "#999933"),
    *("#332288", "#a0683c", "#e58fc6", "#4d5b6b", "#44aa99", "#b8a6e8"),
)
# These have the same colour in every task and data set, by their position in the list above.
_FAMILIAR = {
    **{"car": 0, "pedestrian": 1, "person": 1, "cyclist": 2, "bicycle": 2, "bus": 3, "truck": 4, "terrain": 5},
    **{"barrier": 6, "building": 7, "manmade": 7, "road": 9, "driveable_surface": 9, "vegetation": 10},
    **{"pavement": 11, "sidewalk": 11},
}
RUN_COLOURS = ("#7c8aa0", ACCENT, "#e8a317", "#882255", "#33b5d9", "#999933")


@lru_cache(64)
def class_palette(classes: tuple[str, ...]) -> Mapping[str, str]:
    """Give it all of a task's classes, so that each keeps its colour when others are filtered out."""
    familiar = {name: CLASS_COLOURS[_FAMILIAR[name.lower()]] for name in classes if name.lower() in _FAMILIAR}
    unused = cycle(sorted(CLASS_COLOURS, key=lambda colour: colour in familiar.values()))
    return {name: familiar.get(name) or next(unused) for name in classes}


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def faded(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*rgb(colour), opacity)


def tinted(colour: str, strength: float) -> str:
    """As `faded` on white, but opaque: WebGL scenes blend transparent colours wrongly."""
    return "rgb({},{},{})".format(*(round(255 - strength * (255 - part)) for part in rgb(colour)))


def escaped(text: object) -> str:
    """Users' words for a Plotly label, which would render HTML and expand %{...}."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def axis(title: str = "", **more: object) -> Spec:
    plain = {"gridcolor": GRID, "zeroline": False, "automargin": True, "fixedrange": True}
    return plain | {"title": {"text": title, "standoff": 6, "font": {"size": 12, "color": MUTED}}} | more


def line_trace(x: ArrayLike, y: ArrayLike, colour: str, width: float = 2, **more: object) -> Spec:
    return {"x": np.asarray(x), "y": np.asarray(y), "mode": "lines", "line": {"color": colour, "width": width}} | more


def dot_trace(x: ArrayLike, y: ArrayLike, **marker: object) -> Spec:
    return {"x": np.asarray(x), "y": np.asarray(y), "mode": "markers", "marker": marker}


def area_target(key: object, text: str, left: float, right: float, bottom: float, top: float) -> Spec:
    """A rectangle that shows `text` on hover, and reports `key` when clicked."""
    corners = [[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]]
    return {"id": key, "text": text, "points": corners, "solid": True}


def whole_ticks(largest: float) -> Spec:
    """For an axis of counts, on which Plotly would mark halves."""
    return {"tickformat": "~s"} | ({"dtick": 1} if largest < 6 else {})


def make_chart(data: Sequence[Spec], **layout: object) -> Chart:
    shared = {
        "font": {"family": FONT, "size": 12, "color": INK},
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GRID, "font": {"family": FONT, "color": INK}},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "modebar": {"bgcolor": "rgba(255,255,255,0.7)", "color": MUTED, "activecolor": INK},
        "dragmode": False,
    }
    return {"data": list(data), "layout": shared | layout}


def path(outlines: Sequence[Floats]) -> str:
    """Many (k, 2) outlines as one SVG path. One shape draws several times faster than a trace each."""
    form = "".join("M%.5g,%.5g" + "L%.5g,%.5g" * (len(outline) - 1) for outline in outlines)
    # Rounded first, so that no number needs an exponent, which Plotly's paths do not read.
    return form % tuple(np.concatenate(outlines).round(3).ravel().tolist()) if len(outlines) else ""


def as_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())
