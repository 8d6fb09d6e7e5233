"""Each step of the Failures page: the time of its Python, and its repaint against a bare app."""

import statistics
from itertools import count

import numpy as np

from benchmarks.browser import bare_click_seconds, bare_slider_seconds, repaint_seconds, slider_seconds, started
from benchmarks.harness import against, empty_cache, note, timed
from benchmarks.inputs.boxes import box_files, boxes
from benchmarks.inputs.sensors import sensor_files
from benchmarks.inputs.tracks import track_files
from bevlens.dashboard.presenters.sentences import diagnosed_sentence
from bevlens.metrics import ObjectResult, load
from bevlens.metrics.analysis.failures.causes import describe, diagnose
from bevlens.metrics.analysis.failures.ranking import Failures, Filters, Order, failures_of
from bevlens.metrics.analysis.slices.objects import ObjectSlices, weakest_slices
from tests.driving import Viewer, chromium


def run(frames: int = 6_000, seed: int = 0) -> None:
    python_steps(frames, seed)
    repaints(frames, seed)
    galleries_and_sliders(frames, seed)


def python_steps(frames: int, seed: int) -> None:
    task = load(*boxes(frames, seed)).run().tasks["boxes"]
    result = task.score({"distance": 2})  # no score threshold, so nearly every prediction is a failure
    failures, fresh = failures_of(result), count()

    def page(order: Order, **filters: object) -> None:
        # A range that differs each time, so that no answer is remembered.
        selection = failures.where(Filters(range_m=(0, 1_000 + next(fresh)), **filters))
        for entry in selection.entries(selection.ranked(order)[:12]):
            diagnosed_sentence(failures.diagnosis, entry.side, entry.index)

    def moved() -> ObjectResult:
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
        "describe one miss": lambda: describe(result, "label", missed),
        "slices by scene": lambda: ObjectSlices(result).table("scene"),
        "weakest slices": lambda: weakest_slices(result),
        "causes after a slider move": lambda: Failures(diagnose(moved())).entry,
        "causes and their costs after a slider move": lambda: diagnose(moved()).costs(),
    }.items():
        note(f"Failures, {len(task.predictions):,} predictions: {what}", f"{timed(call):.3g} s")


def repaints(frames: int, seed: int, repeats: int = 7) -> None:
    with chromium() as browser, empty_cache():
        floor = bare_click_seconds(browser)
        with started(browser, box_files(frames, seed)) as server:
            viewer = Viewer(browser, f"{server.url}/failures?boxes.score=0")
            turns = [_round_trip(viewer, turn) for turn in range(repeats)]
    for step in turns[0]:
        against(f"Failures page, against a bare app: {step}", statistics.median(t[step] for t in turns), floor)


def galleries_and_sliders(frames: int, seed: int, repeats: int = 7) -> None:
    with chromium() as browser, empty_cache():
        click, slider = bare_click_seconds(browser), bare_slider_seconds(browser)
        with started(browser, sensor_files(frames, seed)) as server:
            viewer = Viewer(browser, f"{server.url}/failures?listing=gallery")
            turn, laps = viewer.page.locator(".st-key-next-page button:visible").first, []
            for _ in range(repeats):
                laps.append(repaint_seconds(viewer.page, [".picker"], turn.click))
                viewer.settle()
            against("Failures page, against a bare app: a page of photographs", statistics.median(laps), click)
            viewer.click("List")
            against(
                "Failures page, against a bare slider",
                slider_seconds(viewer, "boxes.distance", '[data-live="causes"]'),
                slider,
            )
        with started(browser, track_files(frames, seed)) as server:
            against(
                "Tracks page, against a bare slider",
                slider_seconds(Viewer(browser, server.url), "tracks.iou", '[data-live="cards"]'),
                slider,
            )


def _round_trip(viewer: Viewer, turn: int) -> dict[str, float]:
    def seconds(clicked: str, watched: str) -> float:
        taken = repaint_seconds(viewer.page, [watched], viewer.page.locator(clicked).first.click)
        viewer.settle()
        return taken

    def chosen(label: str, option: int) -> float:
        viewer.page.get_by_role("combobox", name=label).click()
        viewer.settle()
        return seconds(f"[role=option][data-key='{option}']", ".picker")

    return {
        "sort": chosen("Order", (turn + 1) % 3),
        "filter": chosen("Show", 2 - turn % 2),
        "turn a page": seconds(".st-key-next-page button:visible", ".picker"),
        "jump to the Scene page": seconds(".failure", ".st-key-object-card"),
        "next failure": seconds(".st-key-walk-N button:visible", ".st-key-object-card"),
        "back to the list": seconds(".st-key-walk-back button:visible", ".picker"),
    }
