"""What would non-maximum suppression take away?"""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene import drawing, geometry
from bevlens.dashboard.charts.scene.drawing import Layers
from bevlens.dashboard.charts.style import HALO
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.failures import frame_title
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.scene import frame_chart
from bevlens.dashboard.terms import signed
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.tuning.suppressed import SuppressionEffect, suppression_effect

OPENING_OVERLAP = 0.1


def show(view: View, presenter: ObjectPresenter) -> None:
    left, right = st.columns([0.36, 0.64], gap="medium")
    with left:
        effect = _controls(view, presenter)
        removed = len(effect.removed)
        note = f"{effect.were_right:,} of them true positives" if removed else "lower the overlap"
        heading = markup.heading(f"{removed:,} {'box' if removed == 1 else 'boxes'} removed", note)
        st.html(heading + markup.table(_metrics(effect)))
    with right, st.container(gap="xsmall"):
        if removed:
            _frame(view, presenter, effect)
        else:
            st.info("No box that reaches the score threshold overlaps a better one by this much.")


def _controls(view: View, presenter: ObjectPresenter) -> SuppressionEffect:
    """These controls only preview the suppression until it is applied. From then on they move the thresholds."""
    state, name, options = view.state, presenter.name, presenter.result.options
    is_applied = "nms" in options
    overlap = options["nms"] if is_applied else min(max(state.get("overlap", OPENING_OVERLAP), 0.0), 1.0)
    across = options["nms_across_classes"] if is_applied else state.get("across", False)

    def change(overlap: float, across: bool, applies: bool) -> None:
        state.update(overlap=overlap, across=across)
        view.set_options(name, nms=float(overlap) if applies else False, nms_across_classes=across and applies)

    explanation = "A box is removed if its IoU with a better-scored box that stays is above this."
    move, text = partial(change, across=across, applies=is_applied), f"IoU > {overlap:.2f}"
    slider = Slider("overlap", "Overlap", overlap, text=text, help=explanation, on_move=move)
    sliders(view, "overlap", [slider], "Suppression")
    state.set("across", across or None)
    widgets.toggle(state, "across", "Across classes", on_change=lambda value: change(overlap, value, is_applied))
    label = "Stop applying it" if is_applied else "Apply on every page"
    st.button(
        label, on_click=change, args=(overlap, across, not is_applied), type="secondary" if is_applied else "primary"
    )
    return suppression_effect(presenter.result, overlap, across)


def _metrics(effect: SuppressionEffect) -> pd.DataFrame:
    rows = {}
    for key, (before, after) in effect.metrics().loc[["f1", "precision", "recall", "mAP", "tp", "fp", "fn"]].iterrows():
        is_count = key in ("tp", "fp", "fn")
        shown = [terms.shown("", int(value) if is_count else value) for value in (before, after)]
        rows[terms.title(str(key))] = [*shown, signed(after - before, is_count)]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["Without", "With", "Change"])


def _frame(view: View, presenter: ObjectPresenter, effect: SuppressionEffect) -> None:
    task, frames = effect.before.task, effect.frames()
    place = int(np.clip(view.state.get("thinned_frame", 0.0), 0, len(frames) - 1))
    frame, removed = frames[place], effect.removed_in(frames[place])
    note = f"loses {len(removed)}; the frames that lose most come first"
    st.html(markup.heading(f"Frame {frame_title(task.frames, frame)}", note))
    halos = drawing.highlight(geometry.outlines(task.predictions, removed))
    unsuppressed = ObjectPresenter(presenter.scenery, presenter.run, effect.before)
    drawn = frame_chart(presenter.scenery, [unsuppressed], presenter.study_frame(frame), Layers(under=halos))
    chart(drawn, "suppressed", "max(260px, calc(100vh - 325px))", view=frame)
    st.html(markup.outcome_legend({"removed": HALO}))
    text = f"{place + 1:,} / {len(frames):,} frames"
    sliders(view, "thinned", [Slider("thinned_frame", "Frame", place, 0, len(frames) - 1, 1, text, transport=True)])
