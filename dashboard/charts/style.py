"""The colours, line styles and layout that every chart shares.

A colour is CSS's `light-dark(#…,#…)`, so nothing here knows the viewer's theme. HTML takes it as it is. Plotly cannot
read it, so the browser picks one side in a chart's JSON, as `in_theme` does.
"""

import html
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from bevlens.metrics import Outcome
from bevlens.metrics.data.arrays import Floats

Chart: TypeAlias = dict[str, Any]  # {"data": [...], "layout": {...}}; numpy arrays may stand for lists
Spec: TypeAlias = dict[str, Any]  # a part of a chart: a trace, shape, image or axis

_THEMED = re.compile(r"light-dark\((#\w+),(#\w+)\)")


def themed(light: str, dark: str) -> str:
    """One colour, from its #rrggbb in each theme."""
    return f"light-dark({light},{dark})"


# markup.css and theme.toml repeat these six.
INK, MUTED, GRID = themed("#1c2433", "#e6eaf2"), themed("#5b6578", "#9aa5b8"), themed("#e6eaf0", "#262d3a")
PAGE, PAPER, ACCENT = themed("#ffffff", "#12161e"), themed("#fafbfc", "#0b0e14"), themed("#2457c5", "#7aa7ff")
HALO = themed("#ffc400", "#ffe066")  # under whatever is selected
FONT = '"Source Sans", "Source Sans Pro", system-ui, sans-serif'
# Colour-blind-safe, and each outcome has its own line style as well.
OUTCOME_COLOURS = {
    Outcome.TP: themed("#007656", "#3cc9a3"),
    Outcome.FP: themed("#b04500", "#ff8f40"),
    Outcome.FN: themed("#7436db", "#d08bff"),
    Outcome.IGNORED: themed("#5f6879", "#939db0"),
    Outcome.CUT: themed("#3f66a8", "#8fb0e8"),
}
OUTCOME_DASHES = {
    Outcome.TP: "solid",
    Outcome.FP: "6px,3px",
    Outcome.FN: "2px,2px",
    Outcome.IGNORED: "7px,2px,1px,2px",
    Outcome.CUT: "1px,3px",
}
OUTCOME_NAMES = {outcome: outcome.name if outcome <= Outcome.FN else outcome.name.lower() for outcome in Outcome}
CLASS_COLOURS = (
    *(themed("#2f6fd0", "#5b9bff"), themed("#e8a317", "#ffc145"), themed("#cc6677", "#f2808f")),
    *(themed("#33b5d9", "#52d3f5"), themed("#882255", "#d9559b"), themed("#999933", "#b8b84d")),
    *(themed("#332288", "#8a7cf0"), themed("#a0683c", "#c48a5c"), themed("#e58fc6", "#f5b0dc")),
    *(themed("#4d5b6b", "#8393a7"), themed("#44aa99", "#55c2af"), themed("#b8a6e8", "#c9baf2")),
)
# These have the same colour in every task and data set, by their position in the list above.
_FAMILIAR = {
    **{"car": 0, "pedestrian": 1, "person": 1, "cyclist": 2, "bicycle": 2, "bus": 3, "truck": 4, "terrain": 5},
    **{"barrier": 6, "building": 7, "manmade": 7, "road": 9, "driveable_surface": 9, "vegetation": 10},
    **{"pavement": 11, "sidewalk": 11},
}
RUN_COLOURS = (themed("#7c8aa0", "#8d9ab0"), ACCENT, *(CLASS_COLOURS[place] for place in (1, 4, 3, 5)))


@lru_cache(64)
def class_palette(classes: tuple[str, ...]) -> Mapping[str, str]:
    """Give it all of a task's classes, so that each keeps its colour when others are filtered out."""
    familiar = {name: CLASS_COLOURS[_FAMILIAR[name.lower()]] for name in classes if name.lower() in _FAMILIAR}
    unused = cycle(sorted(CLASS_COLOURS, key=lambda colour: colour in familiar.values()))
    return {name: familiar.get(name) or next(unused) for name in classes}


def in_theme(text: str, theme: Literal["light", "dark"]) -> str:
    """A colour, or a chart's JSON, with plain colours only."""
    return _THEMED.sub(r"\1" if theme == "light" else r"\2", text)


def rgb(colour: str) -> tuple[int, ...]:
    """For a raster, which serves both themes: the brighter side, to be drawn translucent."""
    return tuple(bytes.fromhex(in_theme(colour, "dark")[1:7]))


def faded(colour: str, opacity: float) -> str:
    return re.sub(r"(#\w{6})\w*", rf"\g<1>{round(255 * opacity):02x}", colour)


@lru_cache(256)
def tinted(colour: str, strength: float, ground: str = PAPER) -> str:
    """As `faded` on `ground`, but opaque: WebGL scenes blend transparent colours wrongly."""

    def mixed(theme: Literal["light", "dark"]) -> str:
        over, under = (bytes.fromhex(in_theme(each, theme)[1:7]) for each in (colour, ground))
        return "#" + bytes(round(low + strength * (high - low)) for high, low in zip(over, under, strict=True)).hex()

    return themed(mixed("light"), mixed("dark"))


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
        "paper_bgcolor": PAGE,
        "plot_bgcolor": PAGE,
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAGE, "bordercolor": GRID, "font": {"family": FONT, "color": INK}},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "modebar": {"bgcolor": faded(PAGE, 0.7), "color": MUTED, "activecolor": INK},
        "dragmode": False,
    }
    return {"data": list(data), "layout": shared | layout}


def path_shape(outlines: Sequence[Floats], colour: str, width: float, **line: object) -> Spec:
    return {"type": "path", "path": path(outlines), "line": {"color": colour, "width": width, **line}}


def path(outlines: Sequence[Floats]) -> str:
    """Many (k, 2) outlines as one SVG path. One shape draws several times faster than a trace each."""
    form = "".join("M%.5g,%.5g" + "L%.5g,%.5g" * (len(outline) - 1) for outline in outlines)
    # Rounded first, so that no number needs an exponent, which Plotly's paths do not read.
    return form % tuple(np.concatenate(outlines).round(3).ravel().tolist()) if len(outlines) else ""


def as_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())
