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
        colours, drawn = (
            class_palette(each.task.classes),
            {own.colour for own in each.in_frame(scene.frame, look).groups},
        )
        is_few = len(colours) <= MOST_CLASSES
        entries += markup.entries(
            "dot", {name: colour for name, colour in colours.items() if is_few or colour in drawn}
        )
    if scene.projection != CAMERAS and scene.cells:
        entries.append(f'<span class="group">{"Pixels" if scene.projection == PICTURE else "Cells"}</span>')
        entries += markup.entries("fill", scene.cells.legend)
    if scene.projection != CAMERAS and scene.layers.lidar:
        ramp = f"linear-gradient(90deg,{','.join(colour for colour, _ in HEIGHT_COLOURS)})"
        entries += markup.entries("fill ramp", {f"lidar, 0 to {HEIGHT_STEPS_M[-1]:g} m high": ramp})
    return markup.key(entries)
