"""A Plotly chart that keeps its zoom while its content changes, and reports clicks anywhere on it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from bevlens.dashboard.charts.style import Chart, as_json

_component = st.components.v2.component(
    "bevlens_chart",
    html='<div class="chart-frame"><div class="chart"></div><div class="chart-tip" hidden></div></div>',
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


class Click(NamedTuple):
    x: float  # in the units of the axes
    y: float
    target: Any = None  # the id of the outline under the pointer, from the chart's `layout.meta.targets`
    point: dict[str, Any] | None = None  # the hovered point of a trace: "trace", "x", "y" and "customdata"


def chart(
    content: Chart,
    key: str,
    height: int | str = 320,
    *,
    on_click: Callable[[Click], None] | None = None,
    view: object = "",
    zoom: Sequence[float] | None = None,
    on_zoom: Callable[[list[float] | None], None] | None = None,
    link: str = "",
    moves: int = 0,
) -> None:
    """`height` is pixels or CSS. Charts with the same `link` zoom together, and a double click zooms out.

    The viewer's zoom lasts until `view` changes. The chart then opens at `zoom`, if given: left, right, bottom and top,
    or in 3D the camera's eye and centre.
    `moves` counts the live moves so far, so that Streamlit resends a chart that one of them has replaced.
    """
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
        "view": str(view),
        "zoom": zoom,
        "link": link,
        "reportsClicks": bool(on_click),
        "reportsZoom": bool(on_zoom),
        "moves": moves,
    }
    # As bytes, which Streamlit passes on untouched.
    _component(key=key, data=as_json(data), on_clicked_change=clicked, on_zoomed_change=zoomed)
