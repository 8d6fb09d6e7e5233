"""A headless browser that draws slides with the pages' own chart script."""

import base64
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import msgspec

from bevlens.dashboard.charts import plotly_script
from bevlens.dashboard.charts.style import Chart, as_json
from bevlens.metrics import InputError

WIDTH_PX, HEIGHT_PX = 1280, 720
_HERE = Path(__file__).parent
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_ARGUMENTS = ("--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--enable-unsafe-swiftshader")
_PATIENCE_MS = 120_000
_GET_A_BROWSER = "Install Chromium, or run: playwright install --with-deps chromium"


class Pane(msgspec.Struct):
    content: Chart
    zoom: Sequence[float] | None = None  # as `components.chart` takes it


class Slide(msgspec.Struct):
    caption: str  # HTML, as is `key`
    panes: Sequence[Pane]  # the main view, and perhaps one beside it
    key: str
    theme: Literal["light", "dark"]


def find_browser() -> str:
    """The program to run. An `InputError` says what to install."""
    if not (find_spec("playwright") and find_spec("av")):
        raise InputError("rendering needs an extra: pip install 'bevlens[render]'")
    if named := os.environ.get("BEVLENS_BROWSER"):
        if found := shutil.which(named):
            return found
        raise InputError(f"BEVLENS_BROWSER is {named}, which is not a program.")
    if found := next(filter(None, map(shutil.which, _BROWSERS)), None):
        return found
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if found := shutil.which(playwright.chromium.executable_path):
            return found
    raise InputError(f"rendering needs a browser, and none was found. {_GET_A_BROWSER}")


@contextmanager
def drawing(scale: float) -> Iterator[Callable[[Slide], bytes]]:
    """A function from a slide to a PNG, with `scale` pixels to each of the slide's own."""
    program = find_browser()
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, args=_ARGUMENTS)
        except Error as error:
            raise InputError(f"did not start as a browser. {_GET_A_BROWSER}", program) from error
        page = browser.new_page(
            viewport={"width": WIDTH_PX, "height": HEIGHT_PX}, device_scale_factor=scale, offline=True
        )
        page.set_default_timeout(_PATIENCE_MS)
        page.set_content(_document())
        page.evaluate("prepare", (_HERE / "../components/chart.js").read_text("utf-8"))

        def png(slide: Slide) -> bytes:
            page.evaluate("show", as_json(slide).decode())
            return page.screenshot()

        yield png


def _document() -> str:
    style = "".join((_HERE / name).read_text("utf-8") for name in ("../html/markup.css", "slide.css"))
    # The dashboard's typeface, since a server may have no fonts of its own.
    for font in Path(str(files("streamlit"))).glob("static/static/media/SourceSansVF-Upright*.woff2"):
        source = f"url(data:font/woff2;base64,{base64.b64encode(font.read_bytes()).decode()})"
        style += f'@font-face {{ font-family: "Source Sans"; font-weight: 100 900; src: {source}; }}'
    pane = '<div class="chart-frame"><div class="chart"></div><div class="chart-tip" hidden></div></div>'
    scripts = (f"<script>{path.read_text('utf-8')}</script>" for path in (plotly_script.path(), _HERE / "slide.js"))
    body = f"<header></header><main>{pane * 2}</main><footer></footer>{''.join(scripts)}"
    return f'<!doctype html><meta charset="utf-8"><style>{style}</style><body>{body}</body>'
