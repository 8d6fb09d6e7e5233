"""From launching `bevlens view` to its first chart, against the start of a bare Streamlit app."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.browser import started, started_bare
from benchmarks.harness import BEVLENS, against, empty_cache, note, preload, timed_process
from benchmarks.inputs import project
from benchmarks.inputs.boxes import box_files
from benchmarks.inputs.grids import occ3d_files
from benchmarks.inputs.images import coco_files
from benchmarks.inputs.lidar_benchmarks import FRAMES, benchmark_files
from benchmarks.inputs.maps import line_files
from benchmarks.inputs.nuscenes import nuscenes_files
from tests.driving import chromium

ROUNDS = 7
VALIDATION_FRAMES = 6000


def _boxes_and_map(frames: int, seed: int) -> list[Path]:
    boxes, lines = box_files(frames, seed), line_files(frames, seed)
    preload(*boxes, *lines)
    return [project(boxes=boxes, polylines=lines)]


# Each set's title, the frames of its validation split, and its files.
SETS: dict[str, tuple[str, int, Callable[[int, int], Sequence[Path]]]] = {
    "nuscenes": ("nuScenes", 6019, nuscenes_files),
    "plain": ("Plain boxes and a map", VALIDATION_FRAMES, _boxes_and_map),
    "kitti": ("KITTI", FRAMES["kitti"], partial(benchmark_files, "kitti")),
    "coco": ("COCO", 5000, coco_files),
    "occ3d": ("Occ3D", 6040, occ3d_files),
}
PARTS = ("demo", *SETS)


def run(frames: int = VALIDATION_FRAMES, seed: int = 0, only: Sequence[str] = PARTS) -> None:
    note("bevlens --help", timed_process(BEVLENS, "--help").cost)
    with chromium() as browser, empty_cache() as cache:

        def seconds(files: Sequence[Path] | None) -> float:
            with started_bare(browser) if files is None else started(browser, files) as server:
                while any(cache.rglob("*.part")):  # the server is still writing what the next start reads
                    time.sleep(0.1)
                return server.start_seconds

        seconds([])  # compiles the kernels
        starts = {"Start on the demo": []} if "demo" in only else {}
        for title, validation, make in (SETS[name] for name in only if name in SETS):
            count = max(2, validation * frames // VALIDATION_FRAMES)
            preload(*(files := make(count, seed)))
            note(f"Start on {title}, {count:,} frames: first load", f"{seconds(files):.3g} s")
            starts[f"Start on {title}, {count:,} frames: reopened"] = files
        # In turns, so that a slow spell of the machine falls on all alike.
        rounds = [[seconds(None), *(seconds(files) for files in starts.values())] for _ in range(ROUNDS)]
    bare, *medians = map(statistics.median, zip(*rounds, strict=True))
    for what, median in zip(starts, medians, strict=True):
        against(f"{what} (bare app's start)", median, bare)
