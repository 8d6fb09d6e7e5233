"""A Plotly chart that keeps its zoom while its content changes, and reports clicks anywhere on it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import streamlit as st

from bevlens.dashboard.charts.style import Chart, as_json

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
_loader = st.components.v2.component("bevlens_plotly", js=_SCRIPT, isolate_styles=False)
_component = st.components.v2.component(
    "bevlens_chart",
    html='<div class="chart-frame"><div class="chart"></div><div class="chart-tip" hidden></div></div>',
    js=_SCRIPT,
    isolate_styles=False,
)


class Click(NamedTuple):
    x: float  # in the units of the axes
    y: float
    target: Any = None  # the id of the outline under the pointer, from the chart's `layout.meta.targets`


OnClick = Callable[[Click], None] | None


class Options(TypedDict, total=False):
    on_click: OnClick
    view: object  # the viewer's zoom lasts until this changes
    zoom: Sequence[float] | None  # at which it then opens: left, right, bottom and top, or in 3D the eye and the centre
    on_zoom: Callable[[list[float] | None], None] | None
    link: str  # charts with the same one zoom together


def load_plotly() -> None:
    """Have the browser load Plotly now, and not when the first chart arrives."""
    _loader()


def chart(content: Chart, key: str, height: int | str = 320, moves: int = 0, **options: Unpack[Options]) -> None:
    """`height` is pixels or CSS. A double click zooms out.

    `moves` counts the live moves so far, so that Streamlit resends a chart that one of them has replaced.
    """
    on_click, on_zoom = options.get("on_click"), options.get("on_zoom")
    key = f"chart-{key}"

    def clicked() -> None:
        if on_click and (click := st.session_state[key].get("clicked")):
            on_click(Click(**click))

    def zoomed() -> None:
        if on_zoom and (event := st.session_state[key].get("zoomed")):
            on_zoom(event["zoom"] and [round(edge, 3) for edge in event["zoom"]])

    data = {
        "content": content,
        "height": f"{height}px" if isinstance(height, int) else height,
        "view": str(options.get("view")),
        "zoom": options.get("zoom"),
        "link": options.get("link"),
        "reportsClicks": bool(on_click),
        "reportsZoom": bool(on_zoom),
        "moves": moves,
    }
    # As bytes, which Streamlit passes on untouched.
    _component(key=key, data=as_json(data), on_clicked_change=clicked, on_zoomed_change=zoomed)
