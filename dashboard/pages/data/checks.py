"""What the input checks found, and what became of each row."""

from collections.abc import Iterator

import pandas as pd
import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.edits import Edits
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.view import View
from bevlens.metrics import Run
from bevlens.metrics.analysis.checks.findings import Finding, toml_lines


def show(view: View) -> None:
    clean = [_show_findings(view, run) for run in view.study.runs.values()]
    if all(clean) and not view.study.alone:
        st.success("  \n".join(map(literal, ["Every frame pairs up, and these checks found nothing.", *_tried(view)])))
    _show_declared(view)


def rows_table(view: View) -> str:
    """Of the chosen run, at the thresholds and filters in force."""
    lines = []
    for task in view.run.tasks:
        presenter = view.presenter(task)
        for side, rows in zip(("Labels", "Predictions"), reversed(presenter.result.rows()), strict=True):
            counts = f"{rows.read:,} {wording.row_unit(task)}", f"{rows.scored:,}"
            lines.append((presenter.title, side, *counts, wording.left_out_text(rows) or "none"))
    table = pd.DataFrame(lines, columns=["Task", "Side", "Read", "Scored", "Left out"]).set_index("Task")
    heading = markup.heading("Rows", f"{view.run.name}, at the thresholds in force{wording.subset_note(view.subset)}")
    return heading + markup.table(table, kind="words")


def _show_findings(view: View, run: Run) -> bool:
    """Returns whether there was nothing to say."""
    named = f"{run.name}: " if len(view.study.runs) > 1 else ""
    findings = run.findings + run.further_findings(view.presenter(task, run).result for task in run.tasks)
    for number, finding in enumerate(findings):
        st.warning(literal(named + finding.message), icon=":material/warning:")
        if finding.conventions:
            key = f"declare-{run.name}-{number}"
            st.button("Declare this convention", key, on_click=_declare, args=(view, run, finding))
    official = (run.official(task) for task in run.protocols)
    remarks = [*run.warnings[len(run.findings) :], *(text for each in official if each for text in each.warnings)]
    if remarks:
        st.info("  \n".join(literal(named + text) for text in remarks))
    return not (findings or remarks)


def _tried(view: View) -> Iterator[str]:
    """Only what was tried on every run."""
    for task in view.run.tasks:
        each = [run.checked[task].tried for run in view.study.runs.values() if task in run.tasks]
        tried = [what for what in each[0] if all(what in own for own in each)]
        yield f"{view.presenter(task).title}: {'; '.join(tried) or 'none was run'}."


def _show_declared(view: View) -> None:
    edits = workspace.edits(view.state)
    sides = {"[labels]": edits.label_conventions} | {f"the run {name}": own for name, own in edits.conventions.items()}
    for place, by_task in sides.items():
        in_force = ((task, own) for task, own in by_task.items() if task in view.study.tasks)
        if lines := [line for task, own in in_force for line in toml_lines(Finding(task, "", own))]:
            st.html(markup.remark(f"Declared in this view. To keep it, add this under {place} in bevlens.toml:"))
            st.code("\n".join(lines), language="toml")
    if edits:
        st.button("Read the files as they are", on_click=Edits().store, args=(view.state,))


def _declare(view: View, run: Run, finding: Finding) -> None:
    declared = {**view.study.project.runs[run.name].conventions.get(finding.task, {}), **finding.conventions}
    workspace.edits(view.state).with_conventions(run.name, finding.task, declared).store(view.state)
