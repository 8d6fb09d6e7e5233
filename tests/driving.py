"""Driving the real dashboard in Chromium, for tests and benchmarks."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urljoin

from playwright.sync_api import expect, sync_playwright

from bevlens.dashboard.server.access import Access

BEVLENS = Path(sys.executable).with_name("bevlens")
PATIENCE_MS = 90_000  # a first run compiles the kernels
BROWSERS = ("chromium-headless-shell", "chromium", "google-chrome")  # the lightest first
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=PATIENCE_MS)


def address(url, *paths, page=""):
    return f"{url}/{page}?files={quote(json.dumps([str(path) for path in paths]))}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port, **popen):
    """Run a server until the block ends."""
    process = subprocess.Popen([str(part) for part in command], **popen)
    try:
        deadline = time.monotonic() + 600
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, "the server did not start"
            time.sleep(0.03)
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def serving(*arguments, **popen):
    """`bevlens view` with these arguments; yields its address."""
    port = free_port()
    with listening([BEVLENS, "view", *arguments, "--no-browser", "--port", port], port, **popen):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def chromium():
    found = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        if not found:
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
        browser = playwright.chromium.launch(executable_path=found, args=[*QUIET, "--enable-unsafe-swiftshader"])
        yield browser
        browser.close()


class Viewer:
    """One person with one tab."""

    def __init__(self, browser, url, **more):
        self.page = browser.new_context().new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.arrive(url, **more)

    def arrive(self, url, size=(1440, 900), theme="light", has_token=True):
        self.requests, self.errors = [], []
        self.page.set_viewport_size({"width": size[0], "height": size[1]})
        self.page.emulate_media(color_scheme=theme)
        if has_token:
            self.page.context.add_cookies(
                [{"name": Access().cookie, "value": Access().token, "url": urljoin(url, "/")}]
            )
        self.open(url)

    def leave(self):
        """Make the tab as good as new, but for the scripts that it has compiled."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.evaluate("() => origin === 'null' || (localStorage.clear(), sessionStorage.clear())")
        self.page.goto("about:blank")
        self.page.mouse.move(0, 0)
        self.page.mouse.up()
        self.page.context.clear_cookies()

    def open(self, url):
        self.page.goto(url)
        self.page.locator(".heading, [data-testid=stAlert]").first.wait_for(state="attached")
        self.settle()

    def settle(self):
        """Wait until the script has stopped and every chart is drawn, and require that nothing crashed."""
        self.page.wait_for_function(
            """() => {
              const idle = document.querySelector('[data-testid=stApp]').dataset.testScriptState === 'notRunning'
                && !document.querySelector('[data-testid=stSkeleton]')
                && [...document.querySelectorAll('.chart')].every((chart) => chart._fullLayout
                  && !chart.clicking && !chart.zooming && !chart.waiting)
                && [...document.querySelectorAll('.sliders')].every((group) => !group.panel?.busy
                  || (group.panel.resting && [...group.panel.rows.values()].some((row) => row.held)));
              window.idleSince = idle ? window.idleSince ?? performance.now() : null;
              return idle && performance.now() - window.idleSince > 250 && !(window.idleSince = null);
            }""",
            polling=50,
        )
        assert self.page.locator("[data-testid=stException], [class*=st-key-unexpected]").all_inner_texts() == []
        assert self.errors == []

    def go(self, title):
        self.page.locator("header").get_by_role("link", name=title).click()
        self.settle()

    def click(self, text):
        self.page.get_by_text(text, exact=True).locator("visible=true").first.click()
        self.settle()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label).click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.settle()

    def metric(self, name):
        """The locator of a headline metric, such as "boxes.mAP"."""
        return self.page.locator(f'[data-metric="{name}"] b')

    def slider(self, key):
        return self.page.locator(f'.slider[data-key="{key}"] input')

    def set(self, key, position):
        self.slider(key).fill(f"{position:g}")
        self.settle()

    @contextmanager
    def dragging(self, key, share):
        """Drag a slider to a share of its length, and hold it there during the block."""
        self.slider(key).hover()
        box = self.slider(key).bounding_box()
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=6)
        self.settle()
        yield
        self.page.mouse.up()

    def chart(self, key):
        return self.page.locator(f".st-key-chart-{key} .chart")

    def layout(self, key):
        return self.chart(key).evaluate("(chart) => chart.layout")

    def targets(self, key):
        """The outlines that answer hover and click."""
        return self.chart(key).evaluate("(chart) => chart.targets")

    def pixel(self, key, x, y):
        """Where on the page a point of a chart is."""
        return self.chart(key).evaluate(
            """(chart, [x, y]) => {
              chart.scrollIntoView({ block: 'nearest' });
              const { xaxis, yaxis } = chart._fullLayout, box = chart.getBoundingClientRect();
              return [box.left + xaxis._offset + xaxis.d2p(x), box.top + yaxis._offset + yaxis.d2p(y)];
            }""",
            [x, y],
        )

    def click_at(self, key, x, y):
        at = self.pixel(key, x, y)
        self.page.mouse.move(*at)
        self.page.wait_for_timeout(120)  # Plotly finds the hovered point a moment later
        self.page.mouse.click(*at)
        self.settle()

    def close(self):
        self.page.context.close()
