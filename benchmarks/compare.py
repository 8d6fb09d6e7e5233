"""The Compare page in Chromium, against a bare Streamlit app with one slider."""

from functools import partial

from benchmarks.browser import bare_slider_seconds, last_change_seconds, slider_seconds, started
from benchmarks.harness import against, empty_cache
from benchmarks.inputs.boxes import box_files
from benchmarks.inputs.grids import occ3d_files
from tests.driving import Viewer, chromium


def run(frames: int = 6_000, seed: int = 0) -> None:
    boxes = [*box_files(frames, seed), box_files(frames, seed, model=1)[1]]
    labels, grids = occ3d_files(frames, seed)
    with chromium() as browser, empty_cache():
        floor = bare_slider_seconds(browser)
        for title, files, key in (("boxes", boxes, "boxes.iou"), ("occupancy", [labels, grids, grids], "range")):
            with started(browser, files) as server:
                viewer, what = Viewer(browser, f"{server.url}/compare"), f"Compare, {frames:,} frames of {title}"
                # A run against itself has the same verdict at any range, so that slider is watched at the leaderboard.
                watched = '[data-live="leaderboard"]' if key == "range" else '[data-live="verdict"]'
                against(f"{what}: {key} slider to the verdict", slider_seconds(viewer, key, watched), floor)
                seconds = last_change_seconds(viewer, partial(viewer.page.keyboard.press, "ArrowLeft"))
                against(f"{what}: {key} slider to the page's last change", seconds, floor)
                viewer.close()
