"""Record demo.gif: the dashboard on the synthetic demo while the IoU slider is dragged.

PYTHONPATH=tests .venv/bin/python docs/images/record_demo.py
"""

from io import BytesIO
from pathlib import Path

from driving import Viewer, chromium, serving
from PIL import Image

WINDOW, CLIP = (1280, 800), (1120, 700)
RISING = [0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8]
THUMB_PX = 16


def pictures(viewer):
    slider = viewer.slider("boxes.iou")
    box, low, high = slider.bounding_box(), float(slider.get_attribute("min")), float(slider.get_attribute("max"))
    slider.hover()
    viewer.page.mouse.down()
    for iou in RISING:
        along = THUMB_PX / 2 + (box["width"] - THUMB_PX) * (iou - low) / (high - low)
        viewer.page.mouse.move(box["x"] + along, box["y"] + box["height"] / 2)
        viewer.settle()
        yield Image.open(BytesIO(viewer.page.screenshot())).convert("RGB").resize(CLIP, Image.Resampling.LANCZOS)


def save(rising, path):
    """There and back. With one palette, each frame stores only what has changed."""
    palette = rising[len(rising) // 2].quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *others = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in rising + rising[-2:0:-1])
    pauses = [1200 if place % (len(rising) - 1) == 0 else 260 for place in range(1 + len(others))]
    first.save(path, save_all=True, append_images=others, duration=pauses, loop=0)


if __name__ == "__main__":
    with serving() as url, chromium() as browser:
        viewer = Viewer(browser, f"{url}/?frame=intersection-010", size=WINDOW, theme="dark")
        save(list(pictures(viewer)), Path(__file__).with_name("demo.gif"))
