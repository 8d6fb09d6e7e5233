"""Each step of the Failures page: its Python against a budget of 150 ms, and its repaint against a bare app."""

import statistics
import sys
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import generated, timed, within
from bevlens.metrics import load
from bevlens.metrics.analysis.causes import describe, diagnose
from bevlens.metrics.analysis.ranking import Failures, Filters, Order, failures_of
from bevlens.metrics.analysis.slices import slice_table, weakest_slices
from bevlens.metrics.scoring.outcomes import Outcomes

BUDGET_S = 0.15
BARE_APP = """
import streamlit as st
st.session_state.clicks = st.session_state.get("clicks", 0) + 1
st.button("More", key="more")
st.html(f'<div class="heading">{st.session_state.clicks}</div>')
"""
# Seconds from a click to the frame after the one that shows other text.
REPAINT = """async ([clicked, watched]) => {
  const text = () => document.querySelector(watched)?.textContent, before = text(), start = performance.now();
  document.querySelector(clicked).click();
  while (!text() || text() === before) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""


def run(frames: int = 6_000, seed: int = 0) -> None:
    python_steps(frames, seed)
    repaints(frames, seed)


def python_steps(frames: int, seed: int) -> None:
    task = load(*synthetic.boxes(frames, seed)).run().tasks["boxes"]
    outcomes: Outcomes = task.score({"distance": 2})  # no score threshold, so nearly every prediction is a failure
    failures, fresh = failures_of(outcomes), count()

    def page(order: Order, **filters: object) -> None:
        # A range that differs each time, so that no answer is remembered.
        selection = failures.where(Filters(range_m=(0, 1_000 + next(fresh)), **filters))
        for entry in selection.entries(selection.ranked(order)[:12]):
            failures.diagnosis.sentence(entry.side, entry.index)

    def moved() -> Outcomes:
        return task.score({"distance": 2, "score": next(fresh) * 1e-9})

    missed = int(np.flatnonzero(failures.diagnosis.label_cause >= 0)[0])
    for what, call in {
        "rank by risk": lambda: page("risk"),
        "rank by confidence": lambda: page("confidence"),
        "rank by narrowness": lambda: page("narrowness"),
        "filter by cause, class and sector": lambda: page(
            "risk", causes=("background",), classes=("car", "bus"), bins=(("sector", ("front",)),)
        ),
        "worst frames": lambda: failures.where(Filters(range_m=(0, 1_000 + next(fresh)))).by_frame(),
        "describe one miss": lambda: describe(outcomes, "label", missed),
        "slices by scene": lambda: slice_table(outcomes, "scene"),
        "weakest slices": lambda: weakest_slices(outcomes),
        "causes after a slider move": lambda: Failures(diagnose(moved())).entry,
        "causes and their costs after a slider move": lambda: diagnose(moved()).costs(),
    }.items():
        within(f"Failures, {len(task.predictions):,} predictions: {what}", timed(call), BUDGET_S, 1)


def repaints(frames: int, seed: int, repeats: int = 7) -> None:
    from tests.driving import Viewer, chromium, free_port, listening, serving

    def write(folder: Path) -> None:
        for name, table in zip(("labels", "predictions"), synthetic.boxes(frames, seed), strict=True):
            table.to_parquet(folder / f"{name}.parquet")
        (folder / "bare.py").write_text(BARE_APP)

    def seconds(viewer: Viewer, clicked: str, watched: str) -> float:
        taken = viewer.page.evaluate(REPAINT, [clicked, watched])
        viewer.settle()
        return taken

    folder, port = generated(f"failures-{frames}-{seed}", write), free_port()
    bare = [sys.executable, "-m", "streamlit", "run", folder / "bare.py", f"--server.port={port}"]
    bare += ["--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false"]
    bare += ["--runner.postScriptGC=false", "--logger.hideWelcomeMessage=true"]
    with chromium() as browser:
        with listening(bare, port):
            viewer = Viewer(browser, f"http://127.0.0.1:{port}")
            floor = statistics.median(seconds(viewer, ".st-key-more button", ".heading") for _ in range(repeats))
            viewer.close()
        with serving(folder / "labels.parquet", folder / "predictions.parquet") as url:
            viewer = Viewer(browser, f"{url}/failures?boxes.score=0")

            def chosen(label: str, option: int) -> float:
                viewer.page.get_by_role("combobox", name=label).click()
                viewer.settle()
                return seconds(viewer, f"[role=option][data-key='{option}']", ".picker")

            def round_trip(turn: int) -> dict[str, float]:
                return {
                    "sort": chosen("Order", (turn + 1) % 3),
                    "filter": chosen("Show", 2 - turn % 2),
                    "turn a page": seconds(viewer, ".st-key-next-page button", ".picker"),
                    "jump to the Scene page": seconds(viewer, ".failure", ".st-key-object-card"),
                    "next failure": seconds(viewer, ".st-key-walk-N button", ".st-key-object-card"),
                    "back to the list": seconds(viewer, ".st-key-walk-back button", ".picker"),
                }

            turns = [round_trip(turn) for turn in range(repeats)]
    for step in turns[0]:
        within(f"Failures page, against a bare app: {step}", statistics.median(t[step] for t in turns), floor, 7)
