"""Several tasks drawn on one frame, which is a position in `study.frames`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bevlens.dashboard.charts.scene.bev import bev_chart, picture_chart
from bevlens.dashboard.charts.scene.drawing import Layers
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics.data.image_boxes import image_sizes


def frame_chart(scenery: Scenery, presenters: Iterable[FramePresenter], frame: int, layers: Layers) -> Chart:
    """From above, unless every task lies in the picture."""
    ordered = sorted(presenters, key=lambda each: list(STYLES).index(each.name))
    on_ground = [each for each in ordered if not each.style.in_picture]
    drawn = sum((each.drawing(frame, layers, len(ordered) == 1) for each in on_ground or ordered), layers.under)
    if on_ground or not ordered:
        return bev_chart(drawn + scenery.lidar(frame) if layers.lidar else drawn, scenery.window)
    photograph = scenery.photograph(scenery.picture_file(frame))
    images = [photograph, *drawn.images] if photograph else drawn.images
    width, height = image_sizes(scenery.study.frames[frame : frame + 1])[0]
    if any(isinstance(each, ObjectPresenter) and each.is_relative for each in ordered):
        width = height = 1.0
    elif not width > 0:
        corners = np.array([[64, 64], *(target["points"].max(axis=0) for target in drawn.targets)])
        width, height = (images[-1]["sizex"], images[-1]["sizey"]) if images else corners.max(axis=0)
    stretched = [image | {"sizex": width, "sizey": height} for image in images]
    return picture_chart(replace(drawn, images=stretched), float(width), float(height))
