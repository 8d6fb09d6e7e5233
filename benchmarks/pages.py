"""The pages in Chromium, with cameras, lidar and a city's map, against a bare Streamlit app with one slider."""

from playwright.sync_api import Browser

from benchmarks.browser import Server, bare_slider_seconds, key_seconds, repaint_seconds, slider_seconds, started
from benchmarks.harness import against, empty_cache, note
from benchmarks.inputs import project
from benchmarks.inputs.maps import line_files
from benchmarks.inputs.sensors import sensor_files
from tests.driving import Viewer, chromium

WATCHED = {  # on each page, what is in sight and follows the slider
    "Metrics": ['[data-live="classes"]', ".st-key-chart-curves .chart", ".confusion"],
    "Failures": ['[data-live="causes"]'],
    "Tune": [f".st-key-chart-{key} .chart" for key in ("rates", "false", "pr", "match", "grid")],
}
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
PLAY = """async () => {
  const play = document.querySelector('.transport [title="Play or pause"]');
  const chart = document.querySelector(".st-key-chart-scene .chart");
  let [frames, shown] = [0, chart.text];
  play.click();
  for (const start = performance.now(); performance.now() - start < 3000; await new Promise(requestAnimationFrame)) {
    if (chart.text !== shown) [frames, shown] = [frames + 1, chart.text];
  }
  play.click();
  return frames / 3;
}"""


def run(frames: int = 6019, seed: int = 0) -> None:
    both = project(boxes=sensor_files(frames, seed), polylines=line_files(frames, seed))
    with chromium() as browser, empty_cache():
        floor = bare_slider_seconds(browser)
        with started(browser, [both]) as server:
            viewer = Viewer(browser, f"{server.url}/?speed=20")
            _scene(viewer, f"{frames:,} frames", floor)
            _other_pages(viewer, floor)
            _viewers(browser, viewer, server)


def _scene(viewer: Viewer, size: str, floor: float) -> None:
    viewer.set("boxes.angle", 14)
    for key in ("boxes.distance", "boxes.angle", "boxes.score", "polylines.chamfer"):
        seconds = slider_seconds(viewer, key, f".st-key-chart-pr-{key.split('.')[0]} .chart", repeats=11)
        against(f"Scene, {size}: {key} slider to repaint (bare slider)", seconds, floor)
    note("Scene: repaints while dragging", f"{viewer.page.evaluate(DRAG, 'boxes.distance'):.3g} a second")
    viewer.set("boxes.distance", 2)
    viewer.slider("boxes.distance").blur()
    step = key_seconds(viewer.page, [".st-key-chart-scene .chart"], "ArrowRight")
    against("Scene: next frame (bare slider)", step, floor)
    note("Scene: playback at the highest speed", f"{viewer.page.evaluate(PLAY):.3g} frames a second")
    viewer.settle()
    viewer.click("3D")
    viewer.page.evaluate("document.activeElement.blur()")
    step = key_seconds(viewer.page, [".st-key-chart-scene .chart"], "ArrowRight", repeats=7)
    against("Scene: next frame in 3D, rendered in software (bare slider)", step, floor)
    viewer.click("Above")


def _other_pages(viewer: Viewer, floor: float) -> None:
    for title, watched in WATCHED.items():
        link = viewer.page.locator("header").get_by_role("link", name=title)
        against(f"{title}: first opening (bare slider)", repaint_seconds(viewer.page, watched, link.click), floor)
        viewer.settle()
        seconds = slider_seconds(viewer, "boxes.distance", *watched)
        against(f"{title}: distance slider to repaint (bare slider)", seconds, floor)


def _viewers(browser: Browser, viewer: Viewer, server: Server) -> None:
    def move(times: int) -> None:
        for lap in range(times):
            viewer.slider("boxes.distance").fill(f"{0.5 + lap % 80 / 20:g}")
            viewer.page.wait_for_function(
                "() => [...document.querySelectorAll('.sliders')].every((s) => !s.panel?.awaited && !s.panel?.isLive)"
            )

    viewer.go("Scene")
    move(100)
    settled = server.memory_mb()
    move(1000)
    against("Server memory after 1,000 more slider moves (before them)", server.memory_mb(), settled, "MB")
    alone = server.memory_mb()
    for _ in range(4):
        Viewer(browser, server.url)
    against("Server memory with five viewers (one viewer)", server.memory_mb(), alone, "MB")
