"""The key under the main view."""

from bevlens.dashboard.charts.scene.rasters import HEIGHT_COLOURS, HEIGHT_STEPS_M
from bevlens.dashboard.charts.style import class_palette
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.scene.model import CAMERAS, PICTURE, SceneModel
from bevlens.metrics import Outcome

MOST_CLASSES = 16


def legend(scene: SceneModel) -> str:
    look, entries = scene.look, []
    if scene.objects and look.has_outcomes:
        entries += markup.outcome_entries(is_coloured=not look.by_class, with_sides="both" in look.extras)
    if scene.objects and "cut" in look.extras:
        entries.append(markup.stroke_entry(Outcome.CUT, "under the score threshold", not look.by_class))
    for each in scene.objects if look.by_class else ():
        colours = class_palette(each.result.task.classes)
        drawn = {group.colour for group in scene.view.objects[each.name].in_frame(scene.frame, look).groups}
        entries += [
            markup.dot_entry(name, colour)
            for name, colour in colours.items()
            if len(colours) <= MOST_CLASSES or colour in drawn
        ]
    if scene.projection != CAMERAS:
        if scene.cells:
            entries += markup.fill_entries("Pixels" if scene.projection == PICTURE else "Cells", scene.cells.legend)
        if scene.layers.lidar:
            colours_by_height = [colour for colour, _ in HEIGHT_COLOURS]
            entries.append(markup.ramp_entry(f"lidar, 0 to {HEIGHT_STEPS_M[-1]:g} m high", colours_by_height))
    return markup.key(entries)
