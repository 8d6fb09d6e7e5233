"""The Scene page's controls: scene, projection, layers, and the slice of the grid."""

import streamlit as st

from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.figures.cells import MODES
from bevlens.dashboard.stage import KINDS, Stage, slice_layer
from bevlens.dashboard.view import View

CUTS = {"none": "None", "x": "x–z", "y": "y–z"}


def show(stage: Stage) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        stage.playlist.show_scene_choice()
        if not stage.is_presenting:
            if len(stage.projections) > 1:
                widgets.select(
                    stage.state, "projection", "View", stage.projections, label_visibility="collapsed", width=160
                )
            _layers(stage)
            options = st.popover("Display", key="display", on_change="rerun")
            if options.open:
                with options:
                    _display_options(stage)
        st.space("stretch")
        widgets.toggle(stage.state, "present", "Present")


def slice_sliders(view: View) -> list[Slider]:
    heights, layer = view.result("occupancy").task.layout.centres(2), slice_layer(view)
    if len(heights) < 2:
        return []
    text = "top cells" if layer is None else f"z = {heights[layer]:.1f} m"
    explanation = "The layer of the grid that is drawn. At the far left, each column shows its highest cell."
    return [Slider("slice", "Slice height", -1 if layer is None else layer, -1, len(heights) - 1, 1, text, explanation)]


def _layers(stage: Stage) -> None:
    state, offered = stage.state, stage.layer_titles

    def switch(chosen: list[str]) -> None:
        state.set("layers", None)
        state.set("off", [name for name in dict.fromkeys([*stage.off, *offered]) if name not in chosen] or None)

    if len(offered) > 1 or set(offered) & set(stage.off):
        shown = [name for name in offered if name not in stage.off]
        widgets.several(state, "layers", "Layers", offered, shown, pills=True, on_change=switch)


def _display_options(stage: Stage) -> None:
    state = stage.state
    if stage.object_tasks:
        widgets.several(state, "kinds", "Objects", KINDS, list(KINDS), pills=True, label_visibility="visible")
    if stage.has_trails:
        explanation = "A line behind each predicted track, and a diamond around a label whose partner changes."
        widgets.toggle(state, "trails", "Trails and identity switches", help=explanation)
    if not stage.cells:
        return
    widgets.segments(state, "cells", "Cells", MODES, label_visibility="visible")
    layout = stage.cells.result.task.layout
    if len(layout.centres(2)) < 2:
        return
    along = widgets.segments(state, "cut", "Side cut", CUTS, label_visibility="visible")
    if along != "none":
        other, at = "yx"["xy".index(along)], state.get("cut_at", 0.0)
        stops = layout.centres("xy".index(other)).round(2).tolist()
        sliders(stage.view, "cut", [Slider("cut_at", "Cut at", at, text=f"{other} = {at:.1f} m", stops=stops)])
