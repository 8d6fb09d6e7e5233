"""The Scene page's controls: scene, projection, layers, and the slice of the grid."""

import streamlit as st

from bevlens.dashboard.charts.scene.cells import MODES
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.pages.scene.model import KINDS, SceneModel

CUTS = {"none": "None", "x": "x–z", "y": "y–z"}


def show(scene: SceneModel) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        scene.playlist.show_scene_choice()
        if not scene.is_presenting:
            if len(scene.projections) > 1:
                widgets.select(
                    scene.state, "projection", "View", scene.projections, label_visibility="collapsed", width=160
                )
            _layers(scene)
            options = st.popover("Display", key="display", on_change="rerun")
            if options.open:
                with options:
                    _display_options(scene)
        st.space("stretch")
        widgets.toggle(scene.state, "present", "Present")


def _layers(scene: SceneModel) -> None:
    state, offered = scene.state, scene.layer_titles

    def switch(chosen: list[str]) -> None:
        state.set("layers", None)
        state.set("off", [name for name in dict.fromkeys([*scene.off, *offered]) if name not in chosen] or None)

    if len(offered) > 1 or set(offered) & set(scene.off):
        shown = [name for name in offered if name not in scene.off]
        widgets.several(state, "layers", "Layers", offered, shown, pills=True, on_change=switch)


def _display_options(scene: SceneModel) -> None:
    state = scene.state
    if scene.objects:
        widgets.several(state, "kinds", "Objects", KINDS, list(KINDS), pills=True, label_visibility="visible")
    if scene.tracks:
        explanation = "A line behind each predicted track, and a diamond around a label whose partner changes."
        widgets.toggle(state, "trails", "Trails and identity switches", help=explanation)
    if not scene.cells:
        return
    widgets.segments(state, "cells", "Cells", MODES, label_visibility="visible")
    layout = scene.cells.result.task.layout
    if len(layout.centres(2)) < 2:
        return
    along = widgets.segments(state, "cut", "Side cut", CUTS, label_visibility="visible")
    if along != "none":
        other, at = "yx"["xy".index(along)], state.get("cut_at", 0.0)
        stops = layout.centres("xy".index(other)).round(2).tolist()
        sliders(scene.view, "cut", [Slider("cut_at", "Cut at", at, text=f"{other} = {at:.1f} m", stops=stops)])
