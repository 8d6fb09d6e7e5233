"""Each task through the command line, Python and every page: on a tiny input, at validation size and at ten times that.

The command line is a first load. Python and the browser then reopen the files with the cache that it left. The browser
gets the predictions twice, so that Compare has two runs. Each step is timed once, and lasts in the browser until the
page's last change, which for a dimmed chart comes after the slider has rested.
Grids and masks are hard links to a few distinct files, each of which is read anew.
"""

import json
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from playwright.sync_api import Browser

from benchmarks.browser import PATIENCE_MS, last_change_seconds, started
from benchmarks.harness import BEVLENS, Files, against, empty_cache, evaluated, measured, note, preload
from benchmarks.inputs.boxes import box_files
from benchmarks.inputs.grids import DISTINCT_MASKS, SCENE_FRAMES, mask_files, occ3d_files
from benchmarks.inputs.images import coco_files
from benchmarks.inputs.maps import line_files
from benchmarks.inputs.nuscenes import SWEEPS, trainval_files
from benchmarks.inputs.tracks import SEQUENCES, track_files
from tests.driving import Viewer, chromium

VALIDATION_FRAMES, TRAINVAL_SAMPLES = 6000, 34_149
IN_PYTHON = """
import json, sys, time
start = time.perf_counter()
from bevlens.metrics import evaluate, load
study = load(*sys.argv[2:])
evaluate(study).to_dict()
loaded = time.perf_counter()
evaluate(study, **json.loads(sys.argv[1])).to_dict()
print(loaded - start, time.perf_counter() - loaded)
"""
Step = tuple[str, float, str]  # what was measured, its value and its unit


class Case(NamedTuple):
    title: str
    files: Callable[[int, int], Files]  # from frames and a seed
    slider: str
    other_threshold: dict[str, object]
    tiny_frames: int = 2
    share: float | None = None  # another shape has one size: this share of the validation frames


BOXES = Case("Boxes", box_files, "boxes.iou", {"iou": 0.6})
LINES = Case("Polylines", line_files, "polylines.chamfer", {"chamfer": 0.8})
CASES = {
    "boxes": BOXES,
    "polylines": LINES,
    "occupancy": Case(f"Occupancy ({SCENE_FRAMES} distinct)", occ3d_files, "range", {"height": [0, 2]}, SCENE_FRAMES),
    "images": Case("Image boxes", coco_files, "images.iou", {"iou": 0.6}),
    "masks": Case(f"Masks of 320 x 180 ({DISTINCT_MASKS} distinct)", mask_files, "masks.tolerance", {"tolerance": 3}),
    "tracks": Case("Tracks", track_files, "tracks.iou", {"iou": 0.6}, 2 * SEQUENCES),
    "crowded": BOXES._replace(
        title="3,000 boxes a frame", files=partial(box_files, labelled=350, predicted=3000), share=0.1
    ),
    "long-lines": LINES._replace(title="1,000-point lines", files=partial(line_files, points=1000), share=0.01),
    "classes": BOXES._replace(title="Boxes of 100 classes", files=partial(box_files, classes=100), share=1),
}
PARTS = (*CASES, "trainval", "memory")


def run(frames: int = VALIDATION_FRAMES, seed: int = 0, only: Sequence[str] = PARTS) -> None:
    failed = []
    with chromium() as browser:
        for case in (CASES[name] for name in only if name in CASES):
            try:
                _sizes(browser, case, frames, seed)
            except Exception:  # the other cases are still worth their time
                traceback.print_exc()
                note(case.title, "FAILED")
                failed.append(case.title)
    if "trainval" in only:
        samples = TRAINVAL_SAMPLES * frames // VALIDATION_FRAMES
        process = evaluated(trainval_files(samples, frames, seed))
        what = f"nuScenes tables of {samples:,} samples and {samples * (1 + SWEEPS):,} poses"
        note(what, process.cost)
    if "memory" in only:
        evaluated(box_files(BOXES.tiny_frames, seed))  # compiles the kernels
        note(f"Boxes, {10 * frames:,} frames: command line alone", evaluated(box_files(10 * frames, seed)).cost)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def _sizes(browser: Browser, case: Case, frames: int, seed: int) -> None:
    def report(count: int, tenth: dict[str, float]) -> dict[str, float]:
        values = {}
        for step, value, unit in _steps(browser, case, case.files(count, seed)):
            what, values[step] = f"{case.title}, {count:,} frames: {step}", value
            if step in tenth:
                against(f"{what} (a tenth of them)", value, tenth[step], unit)
            else:
                note(what, f"{value:.4g} {unit}")
        return values

    evaluated(case.files(case.tiny_frames, seed))  # compiles the kernels
    if case.share:
        report(max(round(frames * case.share), case.tiny_frames), {})
    else:
        report(case.tiny_frames, {})
        report(10 * frames, report(frames, {}))


def _steps(browser: Browser, case: Case, files: Files) -> Iterator[Step]:
    preload(*files)
    with empty_cache():
        process = measured(BEVLENS, "eval", *files, "--json", "-")
        yield "command line, first load", process.seconds, "s"
        yield "command line, peak memory", process.peak_mb, "MB"
        process = measured(sys.executable, "-c", IN_PYTHON, json.dumps(case.other_threshold), *files)
        first, again = map(float, process.output.split())
        yield "Python, reopen and evaluate", first, "s"
        yield "Python, another threshold", again, "s"
        yield "Python, peak memory", process.peak_mb, "MB"
        with started(browser, [*files, files[1]]) as server:
            yield "browser, reopen two runs to the first chart", server.start_seconds, "s"
            viewer = Viewer(browser, server.url)
            yield from _pages(viewer, case.slider)
            viewer.close()
            yield "browser, the server's peak memory", server.memory_mb(peak=True), "MB"


def _pages(viewer: Viewer, key: str) -> Iterator[Step]:
    """The first page is open already."""
    viewer.page.set_default_timeout(PATIENCE_MS)
    for place, link in enumerate(viewer.page.locator("header").get_by_role("link").all()):
        title = link.inner_text()
        if place:
            yield f"{title}, first opening", last_change_seconds(viewer, link.click), "s"
        if viewer.slider(key).count():
            move = partial(viewer.slider(key).press, "ArrowLeft")
            yield f"{title}, {key} slider", last_change_seconds(viewer, move), "s"
            if key == "range":  # a filter would change what the next page opens on
                last_change_seconds(viewer, partial(viewer.slider(key).press, "ArrowRight"))
