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
from bevlens.dashboard.pages.data import opening
from bevlens.dashboard.view import View
from bevlens.metrics import Run
from bevlens.metrics.analysis.checks.findings import Finding, toml_lines
from bevlens.metrics.analysis.label_statistics import label_sizes, size_distributions


def show(view: View) -> None:
    study = view.study
    scenes = f" in {len(study.frames.scenes):,} scenes" if study.frames.has_scenes else ""
    note = f"{len(study.frames):,} frames{scenes}" if len(study.frames) else ""
    if study.runs:
        st.html(markup.heading(study.project.title, note) + markup.table(view.shared.sources(view.run), kind="words"))
        _checks(view)
    with st.container(border=True):
        st.html(markup.heading("Open other files", "the format is recognised from the content"))
        opening.show(view.state)
    if sized := list(view.shared.sized_labels):
        statistics = st.expander("Label sizes and anchor shapes", key="label-sizes", on_change="rerun")
        if statistics.open:
            with statistics:
                _label_statistics(view, widgets.task_choice(view.state, sized))


def _checks(view: View) -> None:
    declared = workspace.edits(view.state).conventions
    is_clean = True
    for run in view.study.runs.values():
        named = f"{run.name}: " if len(view.study.runs) > 1 else ""
        findings = run.findings + run.further_findings(view.presenter(task, run).result for task in run.tasks)
        for number, finding in enumerate(findings):
            st.warning(widgets.literal(named + finding.message), icon=":material/warning:")
            if finding.conventions:
                st.button(
                    "Declare this convention",
                    f"declare-{run.name}-{number}",
                    on_click=_declare,
                    args=(view, run, finding),
                )
        official = (run.official(task) for task in run.protocols)
        remarks = [*run.warnings[len(run.findings) :], *(text for each in official if each for text in each.warnings)]
        if remarks:
            st.info("  \n".join(widgets.literal(named + text) for text in remarks))
        is_clean &= not (findings or remarks)
        if run.name in declared:
            by_task = {task: own for task, own in declared[run.name].items() if task in run.tasks}
            lines = [line for task, own in by_task.items() for line in toml_lines(Finding(task, "", own))]
            st.html(
                markup.remark(
                    f"Declared for {run.name} in this view. To keep it, add this to the run's table in bevlens.toml:"
                )
            )
            st.code("\n".join(lines), language="toml")
    if declared:
        st.button("Read the files as they are", on_click=view.state.set, args=("conventions", None))
    if is_clean:
        st.success(
            "Every frame pairs up, and no usual mistake in sizes, angles, axes or class ids would improve the fit."
        )
    if not workspace.is_owner():
        st.html(markup.remark("Other paths open only on a server that is not shared, by the link that it printed."))


def _declare(view: View, run: Run, finding: Finding) -> None:
    declared = workspace.edits(view.state).conventions
    already = view.study.project.runs[run.name].conventions.get(finding.task, {})
    declared.setdefault(run.name, {})[finding.task] = {**already, **finding.conventions}
    view.state.set("conventions", declared)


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
