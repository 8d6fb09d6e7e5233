"""What is loaded, and does anything about it look wrong?"""

import pandas as pd
import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.charts.sizes import size_scatter
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.comparison import FACT_TITLES
from bevlens.dashboard.pages.data import checks, opening, rules
from bevlens.dashboard.presenters.wording import counted
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.label_statistics import label_sizes, size_distributions


def show(view: View) -> None:
    study = view.study
    scenes = f" in {counted(len(study.frames.scenes), 'scene')}" if study.frames.has_scenes else ""
    note = counted(len(study.frames), "frame") + scenes if len(study.frames) else ""
    if study.runs:
        st.html(markup.heading(study.project.title, note) + markup.table(view.shared.sources(view.run), kind="words"))
        if facts := [f"{FACT_TITLES[key]}: {value:,.6g}" for key, value in view.run.facts.items()]:
            st.html(markup.heading(view.run.name, " · ".join(facts)))
        checks.show(view)
    if study.runs and not study.alone:
        st.html(checks.rows_table(view))
        if view.objects:
            _rules(view)
    with st.container(border=True):
        st.html(markup.heading("Open other files", "the format is recognised from the content"))
        opening.show(view.state)
    if not workspace.is_owner():
        st.html(markup.remark("To open other paths, start bevlens without sharing, and use the link that it prints."))
    if sized := list(view.shared.sized_labels):
        statistics = st.expander("Label sizes and anchor shapes", key="label-sizes", on_change="rerun")
        if statistics.open:
            with statistics:
                _label_statistics(view, widgets.task_choice(view.state, sized))


def _rules(view: View) -> None:
    editor = st.expander("Rules and class names", key="rules-editor", on_change="rerun")
    if editor.open:
        with editor:
            titles = {name: each.title for name, each in view.objects.items()}
            task = widgets.segments(view.state, "ruled", "Task", titles) if len(titles) > 1 else next(iter(titles))
            rules.show(view, view.objects[task])


def _label_statistics(view: View, task: str) -> None:
    sizes = label_sizes(view.shared.sized_labels[task])
    count = min(max(view.state.get("anchors", 6), 1), 20)
    anchors = view.shared.anchors(task, count)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        chart(size_scatter(sizes, anchors), "sizes", 380)
    with right:
        text = f"{count}: mean best IoU {anchors.mean_iou:.3f}"
        explanation = "Shapes clustered by IoU, with centres and headings aligned."
        sliders(view, "anchors", [Slider("anchors", "Anchor shapes", count, 1, 20, 1, text, explanation)])
        shapes = anchors.shapes.rename(columns={"mean_iou": "mean IoU"}).rename(lambda row: row + 1)
        st.html(markup.table(shapes.rename_axis(f"Sizes in {sizes.unit}")))
    spread = size_distributions(sizes)
    spread.index = pd.Index([f"{cls}, {side}" for cls, side in spread.index], name=f"Sizes in {sizes.unit}")
    st.html(markup.table(spread))
