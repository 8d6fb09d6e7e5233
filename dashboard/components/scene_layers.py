"""What the Scene page draws: which tasks, which kinds of object, and which slice of the grid."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.figures.cells import MODES, ColouredCells
from bevlens.dashboard.figures.drawing import Drawing
from bevlens.dashboard.figures.scene import Layers, lidar_points
from bevlens.dashboard.figures.style import Figure
from bevlens.dashboard.figures.trails import trails
from bevlens.dashboard.view import View
from bevlens.metrics.data.layout import Layout
from bevlens.metrics.scoring.track_points import TrackPoints

KINDS = {"labels": "Labels", "predictions": "Predictions", "TP": "True positives", "ignored": "Ignored"}
CUTS = {"none": "None", "x": "x–z", "y": "y–z"}


def choose(view: View, tasks: Sequence[str], frame: int, is_presenting: bool) -> tuple[list[str], Layers]:
    """Show the controls, and return the tasks to draw and how."""
    state, study = view.state, view.study
    offered = {name: terms.TASK_TITLES[name] for name in tasks}
    is_ground = "images" not in tasks and "masks" not in tasks
    if is_ground and study.memo.get(("has lidar", frame), lambda: lidar_points(study, frame) is not None):
        offered["lidar"] = "Lidar"
    # Stored as what is switched off, so that a layer which only some frames have comes back with them.
    off = state.get("off", [], list[str])
    shown = [name for name in offered if name not in off]

    def switch(chosen: list[str]) -> None:
        state.set("layers", None)
        state.set("off", [name for name in dict.fromkeys([*off, *offered]) if name not in chosen] or None)

    if not is_presenting:
        if len(offered) > 1:
            widgets.several(state, "layers", "Layers", offered, shown, pills=True, on_change=switch)
        options = st.popover("Display", key="display", on_change="rerun")
        if options.open:
            with options:
                _display_options(view, tasks)
    mode, kinds = state.get("cells", ""), state.get("kinds", list(KINDS), list[str])
    layers = Layers(
        lidar="lidar" in shown,
        hidden=[kind for kind in KINDS if kind not in kinds],
        cells=mode if mode in MODES else "difference",
        layer=_layer(view) if "occupancy" in tasks else None,
        under=_trails(view, frame) if state.get("trails", False) and _has_trails(view, shown) else Drawing(),
    )
    return [name for name in shown if name != "lidar"], layers


def side_cut(view: View, cells: ColouredCells | None) -> Figure | None:
    along = view.state.get("cut", "none")
    if cells is None or along not in ("x", "y"):
        return None
    across = cells.result.task.layout.centres("yx".index(along))
    return cells.side_cut("xy".index(along), int(np.abs(across - view.state.get("cut_at", 0.0)).argmin()))


def slice_sliders(view: View) -> list[Slider]:
    heights, layer = _layout(view).centres(2), _layer(view)
    text = "top cells" if layer is None else f"z = {heights[layer]:.1f} m"
    explanation = "The layer of the grid that is drawn. At the far left, each column shows its highest cell."
    place = -1 if layer is None else layer
    return [Slider("slice", "Slice height", place, -1, len(heights) - 1, 1, text, explanation)] * (len(heights) > 1)


def _has_trails(view: View, tasks: Sequence[str]) -> bool:
    return "boxes" in tasks and getattr(view.run.tasks.get("tracks"), "is_from_boxes", False)


def _trails(view: View, frame: int) -> Drawing:
    own = int(view.study.frames_in(view.run.tasks["boxes"])[frame])
    return trails(TrackPoints(view.result("tracks")), own) if own >= 0 else Drawing()


def _layout(view: View) -> Layout:
    layout: Layout = view.result("occupancy").task.layout
    return layout


def _layer(view: View) -> int | None:
    layer = view.state.get("slice", -1)
    return layer if 0 <= layer < len(_layout(view).centres(2)) else None


def _display_options(view: View, tasks: Sequence[str]) -> None:
    state, labelled = view.state, {"label_visibility": "visible"}
    if any(name in view.object_tasks for name in tasks):
        widgets.several(state, "kinds", "Objects", KINDS, list(KINDS), pills=True, **labelled)
    if _has_trails(view, tasks):
        explanation = "A line behind each predicted track, and a diamond around a label whose partner changes."
        widgets.toggle(state, "trails", "Trails and identity switches", help=explanation)
    if "occupancy" in tasks or "masks" in tasks:
        widgets.segments(state, "cells", "Cells", MODES, **labelled)
    if "occupancy" not in tasks or len(_layout(view).centres(2)) < 2:
        return
    along = widgets.segments(state, "cut", "Side cut", CUTS, **labelled)
    if along != "none":
        other, at = "yx"["xy".index(along)], state.get("cut_at", 0.0)
        stops = _layout(view).centres("xy".index(other)).round(2).tolist()
        sliders(view, "cut", [Slider("cut_at", "Cut at", at, text=f"{other} = {at:.1f} m", stops=stops)])
