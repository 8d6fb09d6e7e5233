"""The pages in Chromium, against a bare Streamlit app with one slider."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks import synthetic
from benchmarks.boxes import nuscenes
from benchmarks.harness import BEVLENS, at_least, generated, note, preload, within
from benchmarks.maps import write_maps
from tests.driving import Viewer, chromium, free_port, listening

BARE_APP = Path(__file__).parent / "peers" / "bare_app.py"
BARE_FLAGS = [
    *("--server.address=127.0.0.1", "--server.headless=true", "--server.fileWatcherType=none"),
    *("--browser.gatherUsageStats=false", "--runner.postScriptGC=false"),
]
PROJECT = """
labels = {{ boxes = "{boxes}", polylines = "map_labels.json" }}
runs.baseline = {{ boxes = "{boxes}/results.json", polylines = "map_predictions.json" }}
"""
BARE_TEXT, SCENE = "[data-testid=stText]", ".st-key-chart-scene .main-svg"
# From a key press or click to the frame after the one in which every watched node has changed.
STOPWATCH = """(selectors) => {
  const content = (node) => node?.text ?? node?.innerHTML;
  const read = () => selectors.map((each) => content(document.querySelector(each)));
  const before = read();
  window.lap = new Promise((done) => {
    const start = (event) => {
      const poll = () => read().every((now, i) => now !== undefined && now !== before[i])
        ? requestAnimationFrame(() => done(performance.now() - event.timeStamp)) : requestAnimationFrame(poll);
      poll();
    };
    for (const kind of ["keydown", "pointerup"]) addEventListener(kind, start, { once: true, capture: true });
    setTimeout(() => done(null), 60000);
  });
}"""
DRAG = """async (key) => {
  const input = document.querySelector(`.slider[data-key="${key}"] input`);
  const chart = document.querySelector(".st-key-chart-pr-boxes .chart");
  let [repaints, shown] = [0, chart.text];
  for (const start = performance.now(); performance.now() - start < 3000; await new Promise(requestAnimationFrame)) {
    input.value = input.max * (0.1 + 0.8 * (performance.now() - start) / 3000);
    input.dispatchEvent(new Event("input"));
    if (chart.text !== shown) [repaints, shown] = [repaints + 1, chart.text];
  }
  return repaints / 3;
}"""


def run(frames: int = 6019, seed: int = 0) -> None:
    boxes = nuscenes(frames, seed)

    def write(folder: Path) -> None:
        write_maps(folder, synthetic.frame_ids(frames), seed)
        (folder / "bevlens.toml").write_text(PROJECT.format(boxes=f"../{boxes.name}"))

    project = generated(f"pages-{frames}-{seed}", write)
    with chromium() as browser, tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CACHE_HOME=home, XDG_DATA_HOME=home)
        _starts(browser, boxes)
        with _started(browser, None) as (page, _, _):
            page.locator("[data-testid=stSlider] :is(input, [role=slider])").first.focus()
            floor = _latency(page, [BARE_TEXT], lambda _: page.keyboard.press("ArrowRight"))
        with _started(browser, [project]) as (page, server, _):
            url = page.url
            page.context.close()
            viewer = Viewer(browser, url)
            _scene(viewer, f"{frames:,} frames", floor)
            _other_pages(viewer, floor)
            _viewers(browser, viewer, server)


def slider_seconds(files: list[Path], key: str) -> float:
    """How long one slider of the Scene page takes to repaint on these files."""
    with chromium() as browser, tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CACHE_HOME=home, XDG_DATA_HOME=home)
        with _started(browser, files) as (page, _, _):
            return _slider(Viewer(browser, page.url), key, repeats=7)


def _starts(browser: Browser, boxes: Path) -> None:
    def seconds(arguments: list[Path] | None, repeats: int = 3) -> float:
        laps = []
        for _ in range(repeats):
            with _started(browser, arguments) as (_, _, lap):
                laps.append(lap)
        return statistics.median(laps)

    bare, files = seconds(None), [boxes, boxes / "results.json"]
    within("Start to the demo's first figure (bare app's start)", seconds([]), bare, 2)
    note("Start to the first figure of nuScenes files, first load", f"{seconds(files, 1):.1f} s")
    within("The same, reopened (bare app's start)", seconds(files), bare, 3)


@contextmanager
def _started(browser: Browser, arguments: list[Path] | None) -> Iterator[tuple[Page, subprocess.Popen, float]]:
    """A page with an empty browser cache, its server, and the seconds to its first figure. None is the bare app."""
    port, page = free_port(), browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    command = [BEVLENS.with_name("streamlit"), "run", BARE_APP, *BARE_FLAGS, f"--server.port={port}"]
    if arguments is not None:
        command = [BEVLENS, "view", *arguments, "--no-browser", "--port", port]
    preload(*command)
    start = time.perf_counter()
    with listening(command, port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        page.goto(f"http://127.0.0.1:{port}")
        drawn = BARE_TEXT if arguments is None else SCENE
        page.wait_for_function("(drawn) => document.querySelector(drawn)", arg=drawn, timeout=600_000)
        yield page, server, time.perf_counter() - start
        page.context.close()


def _latency(page: Page, watched: list[str], act: Callable[[int], object], repeats: int = 15) -> float:
    """Median seconds. The first lap is left out: it may measure a column of pairs, once."""
    laps = []
    for lap in range(repeats + 1):
        page.evaluate(STOPWATCH, watched)
        act(lap)
        laps.append(page.evaluate("window.lap") / 1000)
        page.wait_for_timeout(700)
    return statistics.median(laps[1:])


def _slider(viewer: Viewer, key: str, *watched: str, repeats: int = 15) -> float:
    viewer.slider(key).focus()
    label = f'.slider[data-key="{key}"] output'
    return _latency(viewer.page, [label, *watched], lambda _: viewer.page.keyboard.press("ArrowLeft"), repeats)


def _scene(viewer: Viewer, size: str, floor: float) -> None:
    viewer.set("boxes.angle", 14)
    for key in ("boxes.distance", "boxes.angle", "boxes.score", "polylines.chamfer"):
        seconds = _slider(viewer, key, f".st-key-chart-pr-{key.split('.')[0]} .chart", repeats=11)
        within(f"Scene, {size}: {key} slider to repaint (bare slider)", seconds, floor, 3.5)
    at_least("Scene: repaints while dragging", viewer.page.evaluate(DRAG, "boxes.distance"), 8, "a second")
    viewer.set("boxes.distance", 2)
    viewer.slider("boxes.distance").blur()
    step = _latency(viewer.page, [".st-key-chart-scene .chart"], lambda _: viewer.page.keyboard.press("ArrowRight"))
    within("Scene: next frame (bare slider)", step, floor, 3.5)


def _other_pages(viewer: Viewer, floor: float) -> None:
    for title in ("Metrics", "Failures", "Tune"):
        viewer.go(title)
        seconds = _slider(viewer, "boxes.distance", repeats=5)
        note(f"{title}: distance slider to repaint", f"{seconds:.3g} s, {seconds / floor:.1f}x the bare slider")


def _viewers(browser: Browser, viewer: Viewer, server: subprocess.Popen) -> None:
    def resident_mb() -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])) / 1024

    def move(times: int) -> None:
        for lap in range(times):
            viewer.slider("boxes.distance").fill(f"{0.5 + lap % 80 / 20:g}")
            viewer.page.wait_for_function(
                "() => [...document.querySelectorAll('.sliders')].every((s) => !s.panel?.awaited && !s.panel?.isLive)"
            )

    viewer.go("Scene")
    move(100)
    settled = resident_mb()
    move(1000)
    within("Server memory after 1,000 more slider moves (before them)", resident_mb(), settled, 1.1, "MB")
    alone = resident_mb()
    for _ in range(4):
        Viewer(browser, viewer.page.url.split("?")[0])
    within("Server memory with five viewers (one viewer)", resident_mb(), alone, 1.1, "MB")
