"""Several tasks drawn on one frame, which is a position in `study.frames`.

Each function here makes a chart from its arguments alone, so it serves the page, the report and a rendered file alike.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bevlens.dashboard.charts.scene.bev import bev_chart, flat_chart, outline_of
from bevlens.dashboard.charts.scene.cameras import Mosaic, mosaic_chart
from bevlens.dashboard.charts.scene.drawing import CellLook, Drawing, Layers
from bevlens.dashboard.charts.scene.geometry import is_line
from bevlens.dashboard.charts.scene.solid import solid_chart
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics.data.image_boxes import image_sizes


def frame_chart(scenery: Scenery, presenters: Iterable[FramePresenter], frame: int, layers: Layers) -> Chart:
    """From above, unless every task lies in the picture."""
    ordered = _from_the_bottom(presenters)
    on_ground = [each for each in ordered if not each.style.in_picture]
    if ordered and not on_ground:
        return picture_chart(scenery, ordered, frame, layers)
    window, layers = _scored_window(scenery, on_ground), together(on_ground, layers)
    shown = layers.zoom or window
    drawn = scenery.road(frame, names_of(on_ground)) if layers.road else Drawing()
    drawn = sum((each.drawing(frame, layers) for each in on_ground), drawn + layers.under)
    if layers.lidar:
        drawn += scenery.lidar(frame, shown)
    return bev_chart(sum((each.notes(frame, layers, shown) for each in on_ground), drawn), window)


def frame_legend(presenters: Iterable[FramePresenter], frame: int) -> str:
    """Of a `frame_chart` with the default layers."""
    ordered = _from_the_bottom(presenters)
    drawn = [each for each in ordered if not each.style.in_picture] or ordered
    entries = markup.outcome_entries() if any(isinstance(each, ObjectPresenter) for each in drawn) else []
    for cells in filter(None, (each.cells(frame, together(drawn, Layers()).cells) for each in drawn)):
        entries += markup.entries("fill", cells.legend)
    return markup.key(entries)


def picture_chart(scenery: Scenery, presenters: Iterable[FramePresenter], frame: int, layers: Layers) -> Chart:
    """Image boxes and masks over their photograph."""
    ordered = _from_the_bottom(presenters)
    drawn = sum((each.drawing(frame, layers) for each in ordered), layers.under)
    photograph = scenery.photograph(frame)
    images = [photograph, *drawn.images] if photograph else drawn.images
    width, height = image_sizes(scenery.study.frames[frame : frame + 1])[0]
    if any(isinstance(each, ObjectPresenter) and each.is_relative for each in ordered):
        width = height = 1.0
    elif not width > 0:
        corners = np.array([[64, 64], *(target["points"].max(axis=0) for target in drawn.targets)])
        width, height = (images[-1]["sizex"], images[-1]["sizey"]) if images else corners.max(axis=0)
    drawn = replace(drawn, images=[image | {"sizex": width, "sizey": height} for image in images])
    window = (0, float(width), float(height), 0)
    drawn = sum((each.notes(frame, layers, layers.zoom or window) for each in ordered), drawn)
    return flat_chart(Drawing([outline_of(*window)]) + drawn, window)


def space_chart(scenery: Scenery, presenters: Iterable[FramePresenter], frame: int, layers: Layers) -> Chart:
    """In 3D."""
    ordered = _from_the_bottom(presenters)
    layers = together(ordered, layers)
    drawn = scenery.solid_road(frame, names_of(ordered)) if layers.road else Drawing()
    if layers.lidar:
        drawn += scenery.solid_lidar(frame)
    drawn = sum((each.solids(frame, layers) for each in ordered), drawn)
    return solid_chart(drawn, scenery.reach_m, scenery.ground_m)


def cameras_chart(
    scenery: Scenery, presenters: Iterable[FramePresenter], frame: int, layers: Layers, mosaic: Mosaic, width_px: int
) -> Chart:
    """`width_px` is that of the enlarged photograph."""
    drawn = (each.through_cameras(frame, layers, mosaic.tiles) for each in _from_the_bottom(presenters))
    return mosaic_chart(mosaic, scenery.camera_pictures(mosaic, width_px), sum(drawn, Drawing()))


def together(presenters: Sequence[FramePresenter], layers: Layers) -> Layers:
    """On the ground, a grid gives way to the objects that are drawn with it."""
    objects = [each for each in presenters if isinstance(each, ObjectPresenter) and not each.style.in_picture]
    boxed = tuple(name.lower() for each in objects if not is_line(each.task.labels) for name in each.task.classes)
    return replace(layers, cells=CellLook(layers.cells.mode, boxed, is_backdrop=bool(objects)))


def names_of(presenters: Iterable[FramePresenter]) -> frozenset[str]:
    return frozenset(each.name for each in presenters)


def _from_the_bottom(presenters: Iterable[FramePresenter]) -> list[FramePresenter]:
    return sorted(presenters, key=lambda each: list(STYLES).index(each.name))


def _scored_window(scenery: Scenery, presenters: Sequence[FramePresenter]) -> tuple[float, ...]:
    range_m = presenters[0].result.subset.range_m if presenters else None
    limit_m = max(1.05 * range_m[1], 8) if range_m else np.inf
    return tuple(np.clip(scenery.window, -limit_m, limit_m).tolist())
