"""The rarer settings of a task: its measures and length gate, or a grid's mask and height band."""

from typing import Any

import numpy as np

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.objects.shape import CLOSENESS
from bevlens.metrics.scoring.objects.task import ObjectTask

NO_LENGTH_LIMIT_M = 30.0


def measure_choices(view: View, task: ObjectTask[Any]) -> None:
    name, title, options = task.name, terms.TASK_TITLES[task.name], view.result(task.name).options
    for option, label, kinds in (("measure", "match by", CLOSENESS), ("angle_method", "angle", ("angle",))):
        titles = {key: measure.title for key, measure in task.measures.items() if measure.kind in kinds}
        if len(titles) > 1:
            widgets.select(view.state, f"{name}.{option}", f"{title}: {label}", titles, options[option])
    if "length" in task.measures:
        length = options.get("length")

        def set_length(metres: float) -> None:
            view.set_options(name, length=metres if metres < NO_LENGTH_LIMIT_M else False)

        text, value = ("any", NO_LENGTH_LIMIT_M) if length is None else (f"≤ {length:g} m", length)
        gate = Slider(f"{name}.length", "Length difference", value, 0, NO_LENGTH_LIMIT_M, 0.5, text, on_move=set_length)
        sliders(view, "length", [gate], title)


def occupancy_settings(view: View, task: GridTask) -> None:
    options, layout, group = view.result(task.name).options, task.layout, []
    if task.masks:
        masks = {name: f"Seen by {name}" for name in task.masks} | {"none": "Every cell"}
        widgets.select(view.state, "occupancy.mask", "Visibility mask", masks, options["mask"])
    edges = (layout.origin[2] + layout.voxel_size[2] * np.arange(len(layout.centres(2)) + 1)).round(6).tolist()
    low, high = options.get("height") or (edges[0], edges[-1])

    def set_band(bottom: float, top: float) -> None:
        view.set_options(task.name, height=False if (bottom, top) == (edges[0], edges[-1]) else [bottom, top])

    if len(edges) > 2:
        lowest = Slider(
            "low",
            "Lowest height",
            low,
            text=f"{low:g} m",
            stops=edges[:-1],
            on_move=lambda z: set_band(z, max(z, high)),
        )
        highest = Slider(
            "high",
            "Highest height",
            high,
            text=f"{high:g} m",
            stops=edges[1:],
            on_move=lambda z: set_band(min(z, low), z),
        )
        group += [lowest, highest]
    if layout.drivable:
        tolerance = options.get("tolerance")

        def set_tolerance(metres: float) -> None:
            view.set_options(task.name, tolerance=metres or False)

        text, explanation = f"< {tolerance:g} m" if tolerance else "off", "Adds the boundary F1 of the drivable area."
        group.append(
            Slider("edge", "Road edge tolerance", tolerance or 0, 0, 3, 0.1, text, explanation, on_move=set_tolerance)
        )
    sliders(view, "occupancy-more", group, "Occupancy")
