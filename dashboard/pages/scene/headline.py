"""The words around the scene: the metrics over it, and the key under it."""

from html import escape

from bevlens.dashboard.charts.scene.rasters import HEIGHT_COLOURS, HEIGHT_STEPS_M
from bevlens.dashboard.charts.style import class_palette
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.scene.model import CAMERAS, PICTURE, SceneModel
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.metrics import Outcome

MOST_CLASSES = 16  # in the key


def headline(scene: SceneModel) -> str:
    """A card for each task; while presenting, a sentence as the report would say it."""
    faults = markup.remark(f"⚠ {scene.sensor_fault}") if scene.sensor_fault else ""
    if scene.alone:
        return markup.heading(f"{scene.alone.capitalize()}s alone", _inventory(scene)) + faults
    notices = "".join(map(markup.remark, _notices(scene))) + faults
    if scene.is_presenting:
        speaker = next(iter(scene.objects or scene.shown or scene.in_view))
        return f'<p class="claim">{escape(next(speaker.sentences()))}</p>{notices}'
    room = {1: 9, 2: 5}.get(len(scene.tasks), 4)
    cards = [each.card(scene.view.subset, room, _this_frame(scene, each)) for each in scene.tasks.values()]
    return markup.cards(cards) + notices


def large_cards(scene: SceneModel) -> str:
    tasks = () if scene.alone else scene.shown
    return markup.cards((each.card(scene.view.subset, 3) for each in tasks), "large stacked")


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


def _this_frame(scene: SceneModel, task: FramePresenter) -> str:
    unit, counts = (
        task.counted_unit and f", {task.counted_unit}",
        task.count_badges(scene.frame) or "not scored",
    )
    extent = "Whole frame" if task.counts_whole_frames else "This frame"
    return f'<div class="this-frame">{extent}{unit}: {counts}</div>'


def _inventory(scene: SceneModel) -> str:
    objects = scene.view.objects.values()
    counts = [f"{each.title}: {each.count_in(scene.frame):,} in this frame." for each in objects]
    return " ".join([*counts, f"Without {'predictions' if scene.alone == 'label' else 'labels'}, nothing is scored."])


def _notices(scene: SceneModel) -> list[str]:
    view = scene.view
    notices = [f"Only a subset is scored: {view.subset}."] if view.subset else []
    if scene.is_presenting:
        return notices
    notices += [note for each in scene.tasks.values() if (note := each.official_note(view.subset))][:1]
    findings = view.run.findings or view.run.further_findings(each.result for each in view.objects.values())
    return notices + [f"⚠ {finding.message} See the Data page." for finding in findings[:1]]
