"""Trajectories over the spatial-temporal map that a camera saw."""

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bevlens.dashboard.charts.traffic_map import LAYER_COLOURS, eigenvalue_plot, map_chart, mode_plot, png
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.tracks import map_source
from bevlens.dashboard.pages.tracks.controls import scene_frames, window
from bevlens.dashboard.view import View
from bevlens.metrics import InputError
from bevlens.metrics.scoring.task import SIDES, checked
from bevlens.metrics.scoring.tracks.points import TrackPoints
from bevlens.metrics.stmap.layout import Extraction
from bevlens.metrics.stmap.traffic_map import TrafficMap

WINDOW_FRAMES = 900
_METHODS = {"median": "Row median", "dmd": "DMD"}


def show(view: View, points: TrackPoints | None, bar: DeltaGenerator) -> None:
    """`points` is None for a map that was opened on its own."""
    with bar:
        traffic = map_source.chosen(view)
    if traffic is None:
        st.info(
            "A spatial-temporal map shows one lane of a video, a column per frame. Upload one, or name it as `stmap` "
            "under `[labels]` in bevlens.toml. `bevlens stmap VIDEO` makes one."
        )
        return
    settings, (first, frames) = _settings(view), (traffic.layout.first_frame, traffic.pixels.shape[1])
    extracted = traffic.tracks(settings)
    layers = {"extracted": extracted.assign(name="Extracted vehicle " + extracted["track"].astype(str))}
    with bar:
        layers |= _loaded(view, points, traffic) if points else {}
        titles = {name: name.capitalize() for name in layers}
        drawn = widgets.several(view.state, "lines", "Drawn", titles, ["extracted"], pills=True)
        start, stop = window(view, "column", first, first + frames, WINDOW_FRAMES, "")
    left, right = st.columns([3.6, 1], gap="medium")
    with right:
        _controls(view, traffic, settings)
        backdrop = traffic.mask(settings) if widgets.toggle(view.state, "masked", "Show the mask") else traffic.pixels
        _downloads(traffic, settings)
    with left:
        is_dmd = settings.method == "dmd" and traffic.given_mask is None
        columns = slice(int(start) - first, int(stop) - first)
        picture = map_chart(traffic, backdrop, columns, {name: layers[name] for name in drawn})
        taken = (260 if points else 205) + (195 if is_dmd else 0)  # by what lies above and below
        chart(picture, "stmap", f"max(240px, 100vh - {taken}px)", view=(id(traffic.pixels), start))
        names = {"extracted": f"{extracted['track'].nunique():,} vehicles extracted"}
        st.html(markup.legend({names.get(name, name): LAYER_COLOURS[name] for name in drawn}))
        if is_dmd:
            _modes(traffic, settings.rank)


def _settings(view: View) -> Extraction:
    saved = view.study.project.layouts.get("stmap", {})
    try:
        return checked({**saved, **view.state.under("stmap.")}, Extraction, "stmap")
    except InputError:
        view.state.clear("stmap.")  # an address that was edited
        return checked(saved, Extraction, "stmap")


def _controls(view: View, traffic: TrafficMap, settings: Extraction) -> None:
    def whole(name: str, label: str, low: int, high: int, unit: str, explanation: str) -> Slider:
        value, key = getattr(settings, name), f"stmap.{name}"
        scale = (low, max(high, value), 1, f"{value} {unit}".strip(), explanation)
        return Slider(key, label, value, *scale, on_move=lambda moved: view.state.set(key, int(moved)))

    group = []
    if traffic.given_mask is None:
        widgets.segments(view.state, "stmap.method", "Background", _METHODS, settings.method, width="stretch")
        if settings.method == "dmd":
            group.append(whole("rank", "Rank", 1, 60, "", "How many modes the decomposition keeps."))
        explanation = "How far a pixel must differ from the road to be a vehicle, with white as 1."
        group.append(Slider("stmap.threshold", "Threshold", settings.threshold, 0.01, 0.5, 0.005, help=explanation))
    else:
        st.html(markup.remark(f"Vehicles are found by {traffic.mask_source}."))
    group += [
        whole("fill", "Fill holes", 0, 40, "rows", "Holes in a vehicle of up to this size are filled."),
        whole("speck", "Drop specks", 0, 20, "rows", "Specks of up to this size are removed."),
        whole("join", "Join pieces", 0, 80, "rows", "Two pieces are one vehicle if they line up within this."),
    ]
    sliders(view, "stmap", group, "Map")


def _loaded(view: View, points: TrackPoints, traffic: TrafficMap) -> dict[str, pd.DataFrame]:
    """The labels and predictions in the map's lane, if the map is calibrated to their road."""
    task = points.result.task
    if not (task.is_road and traffic.layout.is_calibrated):
        return {}
    numbers = task.frames.ids.astype(int)
    column = numbers - traffic.layout.first_frame
    frames, layers = scene_frames(view, points) & (column >= 0) & (column < traffic.pixels.shape[1]), {}
    for side in reversed(SIDES):
        table, tracks = points.of_frames(side, frames), task.identities.of(side)
        if task.tables.of(side).lane is not None:
            table = table[table["y"] == traffic.layout.lane]
        names = f"{side.capitalize()} " + tracks.ids
        row = traffic.row_at(table["x"].to_numpy())
        layers[f"{side}s"] = table.assign(frame=numbers[table["frame"]], row=row, name=names[table["track"]])
    return layers


def _downloads(traffic: TrafficMap, settings: Extraction) -> None:
    unit = "in feet" if traffic.layout.is_calibrated else "in rows of the map, since it has no scale"
    with st.container(horizontal=True, gap="xsmall"):
        st.download_button(
            "Save tracks",
            lambda: traffic.ngsim_table(settings).to_csv(index=False),
            "tracks.csv",
            "text/csv",
            help=f"In NGSIM's columns, {unit}.",
            on_click="ignore",
        )
        st.download_button("Save mask", lambda: png(traffic.mask(settings)), "mask.png", "image/png", on_click="ignore")


def _modes(traffic: TrafficMap, rank: int) -> None:
    left, right = st.columns([1, 2], gap="medium")
    with left:
        st.html(markup.heading("Eigenvalues", "the road's is nearest to 1"))
        chart(eigenvalue_plot(traffic.modes(rank)), "eigenvalues", 165)
    with right:
        st.html(markup.heading("Modes", "the road, and the next slowest scaled to one height; raise the rank for more"))
        chart(mode_plot(traffic.modes(rank)), "modes", 165)
