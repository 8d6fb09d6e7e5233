"""A probability threshold for each BEV layer."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
import streamlit as st

from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.layers import LayerPresenter
from bevlens.dashboard.view import View


def show(view: View, presenter: LayerPresenter) -> None:
    if not presenter.result.task.has_probabilities:
        st.info("These predictions are masks without probabilities, so there is no threshold to tune.")
        return
    own = wording.own_values(presenter.result.options, "score")
    iou = presenter.result.iou_by_threshold()[list(presenter.colours)]

    def set_own(scores: Mapping[str, float]) -> None:
        view.set_options(presenter.name, classes={name: {"score": score} for name, score in scores.items()})

    def set_one(name: str, score: float) -> None:
        set_own(own | {name: score})

    left, right = st.columns([0.62, 0.38], gap="medium")
    with left, st.container(gap="xsmall"):
        st.html(markup.heading("IoU by threshold", "a click sets the threshold that the layers share"))
        chart(
            presenter.iou_chart,
            "layer-iou",
            280,
            on_click=lambda click: view.set_options(presenter.name, score=min(max(round(click.x, 2), 0), 1)),
        )
        st.html(markup.table(_table(presenter, iou, own), presenter.colours))
    with right, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Use each layer's best", on_click=set_own, args=(iou.idxmax().to_dict(),), type="primary")
            st.button("Share one threshold", on_click=set_own, args=({},), type="tertiary", disabled=not own)
        scores = presenter.thresholds[list(presenter.colours)].to_dict().items()
        group = [
            Slider(f"layer.{name}", str(name), score, text=f"≥ {score:.2f}", on_move=partial(set_one, str(name)))
            for name, score in scores
        ]
        sliders(view, "layers", group, "Layer")
        st.html(markup.remark("A layer's own threshold holds on every page and in the export."))


def _table(presenter: LayerPresenter, iou: pd.DataFrame, own: Mapping[str, float]) -> pd.DataFrame:
    table = presenter.classes.loc[iou.columns, ["IoU", "precision", "recall"]]
    table.insert(0, "Threshold", [f"{'● ' * (name in own)}{presenter.thresholds[name]:g}" for name in iou.columns])
    return table.assign(**{"Best at": iou.idxmax().map("{:g}".format), "Best IoU": iou.max()})
