"""The Scene page's controls: scene and frame, view, layers, and what is drawn."""

from typing import Unpack

import streamlit as st

from bevlens.dashboard.charts.scene.cells import MODES
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.pages.scene import export
from bevlens.dashboard.pages.scene.model import COLOURINGS, EXTRAS, KINDS, SceneModel
from bevlens.dashboard.pages.scene.playlist import SPEEDS

CUTS = {"none": "None", "x": "x–z", "y": "y–z"}
_NEED_OUTCOMES = ("captions", "both")


def show_top(scene: SceneModel) -> None:
    """scene.css puts these at the top right, beside the pages' names."""
    with st.container(key="scene-top", horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
        if scene.is_presenting:
            widgets.segments(scene.state, "projection", "View", scene.projections)
            _speed(scene, label_visibility="collapsed", width=130)
        scene.playlist.show_scene_choice()
        if not scene.is_presenting:
            scene.playlist.show_frame_search()
            _display(scene)
        widgets.toggle(scene.state, "present", "Present")


def show_tools(scene: SceneModel) -> None:
    with st.container(key="scene-tools", horizontal=True, vertical_alignment="center", gap="xsmall"):
        widgets.segments(scene.state, "projection", "View", scene.projections)
        _layers(scene)
        st.space("stretch")
        export.show(scene)


def _display(scene: SceneModel) -> None:
    """It opens over the side of the page, so that the view shows what each option does."""
    options = st.popover("Display", key="display", on_change="rerun")
    if options.open:
        with options, st.container(width=340, gap="xsmall"):
            _object_options(scene)
            _cell_options(scene)
            _speed(scene)
            widgets.toggle(scene.state, "dark", "Dark view in the light theme too", True)


def _speed(scene: SceneModel, **more: Unpack[widgets.Extras]) -> None:
    widgets.select(scene.state, "speed", "Playback", SPEEDS, scene.playlist.speed, **more)


def _layers(scene: SceneModel) -> None:
    state, offered = scene.state, scene.layer_titles

    def switch(chosen: list[str]) -> None:
        state.set("layers", None)
        state.set("off", [name for name in dict.fromkeys([*scene.off, *offered]) if name not in chosen] or None)

    if len(offered) > 1 or set(offered) & set(scene.off):
        shown = [name for name in offered if name not in scene.off]
        widgets.several(state, "layers", "Layers", offered, shown, pills=True, on_change=switch)


def _object_options(scene: SceneModel) -> None:
    state = scene.state
    if scene.objects and not scene.alone:
        widgets.segments(state, "colour", "Colour by", COLOURINGS, label_visibility="visible")
        widgets.several(state, "kinds", "Objects", KINDS, list(KINDS), pills=True, label_visibility="visible")
    if scene.objects:
        extras = {name: title for name, title in EXTRAS.items() if not (scene.alone and name in _NEED_OUTCOMES)}
        widgets.several(state, "extras", "Also draw", extras, ["captions"], pills=True, label_visibility="visible")
    if scene.tracks:
        explanation = "A line behind each predicted track, and a diamond around a label whose partner changes."
        widgets.toggle(state, "trails", "Trails and identity switches", help=explanation)


def _cell_options(scene: SceneModel) -> None:
    state = scene.state
    if not scene.cells:
        return
    if not scene.alone:
        widgets.segments(state, "cells", "Cells", MODES, label_visibility="visible")
    layout = scene.cells.result.task.layout
    if len(layout.centres(2)) < 2:
        return
    along = widgets.segments(state, "cut", "Side cut", CUTS, label_visibility="visible")
    if along != "none":
        other, at = "yx"["xy".index(along)], state.get("cut_at", 0.0)
        stops = layout.centres("xy".index(other)).round(2).tolist()
        sliders(scene.view, "cut", [Slider("cut_at", "Cut at", at, text=f"{other} = {at:.1f} m", stops=stops)])
