"""Stopwatches for Chromium, and the bare Streamlit app that is their floor."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page

from benchmarks.harness import BEVLENS, PEERS
from tests.driving import Viewer, free_port, listening

PATIENCE_MS = 900_000
BARE_APP = [
    *(BEVLENS.with_name("streamlit"), "run", PEERS / "bare_app.py"),
    *("--server.address=127.0.0.1", "--server.headless=true", "--server.fileWatcherType=none"),
    *("--browser.gatherUsageStats=false", "--runner.postScriptGC=false"),
]
BARE_TEXT, CHART = "[data-testid=stText]", ".chart .main-svg"
FAILURE = "[data-testid=stException], [data-testid=stAlertContentError]"
CONTENT = ".heading, .card, .table, .picker, .chart, .slider output"
# From a key press or click to the frame after each one in which what every selector shows has changed.
STOPWATCH = """([selectors, patience]) => {
  const shown = (node) => (node.matches(".chart") ? node._fullLayout && node.text : node.textContent);
  const read = () => selectors.map((each) => [...document.querySelectorAll(each)].map(shown).filter(Boolean));
  const differs = (now, was) => now.length && (now.length !== was.length || now.some((it, i) => it !== was[i]));
  const watch = (window.stopwatch = new AbortController());
  let seen = read();
  watch.first = new Promise((done, fail) => {
    const poll = (start) => {
      if (watch.signal.aborted) return;
      const now = read();
      if (now.every((each, i) => differs(each, seen[i]))) {
        seen = now;
        requestAnimationFrame(() => done((watch.last = (performance.now() - start) / 1000)));
      }
      requestAnimationFrame(() => poll(start));
    };
    for (const kind of ["keydown", "pointerup"]) {
      addEventListener(kind, (event) => poll(event.timeStamp), { once: true, capture: true, signal: watch.signal });
    }
    setTimeout(() => fail(new Error(`no change in ${selectors}`)), patience);
  });
  watch.first.catch(() => {});
}"""


class Server(NamedTuple):
    url: str
    pid: int
    start_seconds: float  # from launching it to its first chart, with an empty browser cache

    def memory_mb(self, *, peak: bool = False) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0]) / 1024


def started(browser: Browser, files: Sequence[Path]) -> AbstractContextManager[Server]:
    """`bevlens view`, once it has shown a chart."""
    return _started(browser, [BEVLENS, "view", *files, "--no-browser", "--port"], CHART)


def started_bare(browser: Browser) -> AbstractContextManager[Server]:
    return _started(browser, [*BARE_APP, "--server.port"], BARE_TEXT)


def repaint_seconds(page: Page, watched: list[str], act: Callable[[], object]) -> float:
    """Until each of the watched selectors shows something else."""
    page.evaluate(STOPWATCH, [watched, 60_000])
    act()
    return page.evaluate("stopwatch.first.finally(() => stopwatch.abort())")


def last_change_seconds(viewer: Viewer, act: Callable[[], object]) -> float:
    """Until the last heading, metric, table or chart of the page has changed."""
    viewer.page.evaluate(STOPWATCH, [[CONTENT], PATIENCE_MS])
    act()
    viewer.page.evaluate("stopwatch.first")
    try:
        viewer.settle()
    finally:
        _require_no_failure(viewer.page)
    return viewer.page.evaluate("stopwatch.abort() ?? stopwatch.last")


def key_seconds(page: Page, watched: list[str], key: str, repeats: int = 15) -> float:
    return _median_seconds(page, watched, lambda: page.keyboard.press(key), repeats)


def slider_seconds(viewer: Viewer, key: str, *watched: str, repeats: int = 9) -> float:
    """Until the slider's label and every watched part show one step down. The page comes to rest between steps."""
    viewer.slider(key).focus()
    watching, laps = [f'.slider[data-key="{key}"] output', *watched], []
    for _ in range(repeats + 1):
        laps.append(repaint_seconds(viewer.page, watching, lambda: viewer.page.keyboard.press("ArrowLeft")))
        viewer.settle()
    return statistics.median(laps[1:])


def bare_slider_seconds(browser: Browser) -> float:
    with started_bare(browser) as server, _tab(browser) as page:
        page.goto(server.url)
        page.locator("[data-testid=stSlider] :is(input, [role=slider])").first.focus()
        return key_seconds(page, [BARE_TEXT], "ArrowRight")


def bare_click_seconds(browser: Browser) -> float:
    with started_bare(browser) as server, _tab(browser) as page:
        page.goto(server.url)
        return _median_seconds(page, [BARE_TEXT], page.get_by_role("button", name="More").click, 7)


def _median_seconds(page: Page, watched: list[str], act: Callable[[], object], repeats: int) -> float:
    """The first lap is left out: it may measure a column of pairs, once."""
    laps = []
    for _ in range(repeats + 1):
        page.wait_for_timeout(700)
        laps.append(repaint_seconds(page, watched, act))
    return statistics.median(laps[1:])


@contextmanager
def _started(browser: Browser, command: list[object], drawn: str) -> Iterator[Server]:
    """`command` ends in the flag that takes the port."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with _tab(browser) as page:
        start = time.perf_counter()
        with listening([*command, port], port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            page.goto(url)
            page.wait_for_function("(either) => document.querySelector(either)", arg=f"{drawn}, {FAILURE}")
            seconds = time.perf_counter() - start
            _require_no_failure(page)
            page.close()
            yield Server(url, process.pid, seconds)


def _require_no_failure(page: Page) -> None:
    if shown := page.locator(FAILURE).all_inner_texts():
        raise RuntimeError(f"{page.url} shows: {shown[0]}")


@contextmanager
def _tab(browser: Browser) -> Iterator[Page]:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
