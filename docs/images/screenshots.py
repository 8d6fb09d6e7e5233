"""Takes the tour's screenshots from the demo: `python docs/images/screenshots.py [PAGE...]`."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from driving import Viewer, chromium, serving  # noqa: E402

ADDRESSES = {
    "scene": "?frame=intersection-010",
    "scene-3d": "?frame=intersection-010&projection=3d&present=true",
    **{page: page for page in ("metrics", "failures", "tune", "compare", "tracks", "data")},
}

with serving() as url, chromium() as browser:
    for name in sys.argv[1:] or ADDRESSES:
        viewer = Viewer(browser, f"{url}/{ADDRESSES[name]}", theme="dark" if name.startswith("scene") else "light")
        viewer.page.screenshot(path=HERE / f"{name}.png")
        viewer.close()
