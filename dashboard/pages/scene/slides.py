"""The Scene page as slides that stand alone: the view, a caption and the key. Nothing here calls a widget."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape
from itertools import starmap

from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.scene.headline import legend
from bevlens.dashboard.pages.scene.model import ABOVE, CAMERAS, SceneModel
from bevlens.dashboard.pages.scene.playlist import Playlist
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.render.browser import Pane, Slide
from bevlens.dashboard.view import View
from bevlens.metrics.runtime import progress


def scenes_at(view: View, positions: range) -> Iterator[SceneModel]:
    """What the viewer would see at these positions of their playlist. Their state is copied at once."""
    playlist = Playlist(own := replace(view, state=view.state.copy()))

    def scene_at(done: int, position: int) -> SceneModel:
        progress.report("Drawing", done / len(positions))
        if len(positions) > 1 or position != playlist.position:  # a picture keeps the selected object
            playlist.go_to(position)
        return SceneModel(own.afresh())

    return starmap(scene_at, enumerate(positions))


def slide(scene: SceneModel) -> Slide:
    panes = [Pane(scene.chart(), scene.zoom(scene.projection))]
    if scene.projection == CAMERAS and len(scene.cameras) > 1:  # a single picture fills the slide
        panes.append(Pane(scene.chart(ABOVE), scene.zoom(ABOVE)))
    elif scene.has_side_view and scene.projection != CAMERAS:
        panes.append(Pane(scene.chart(CAMERAS)))
    caption = _title(scene) + "".join(_counts(scene, task) for task in scene.shown)
    return Slide(caption, panes, legend(scene), "dark" if scene.state.get("dark", True) else "light")


def _title(scene: SceneModel) -> str:
    view, frames = scene.view, scene.view.study.frames
    place = f"{frames.scene[scene.frame]} · " * frames.has_scenes + f"frame {frames.ids[scene.frame]}"
    subject = f"{scene.alone.capitalize()}s alone" if scene.alone else view.run.name
    notes = dict.fromkeys([subject, view.study.project.title, *([f"only {view.subset}"] if view.subset else [])])
    return f"<div><b>{escape(place)}</b>{markup.remark(' · '.join(filter(None, notes)))}</div>"


def _counts(scene: SceneModel, task: FramePresenter) -> str:
    title, counts, settings = task.title, task.count_badges(scene.frame) or "not scored", task.settings_text
    if task.counted_unit and not scene.alone:
        title += f", {task.counted_unit}" + " of the whole frame" * task.counts_whole_frames
    if scene.alone:
        objects, score = scene.view.objects.get(task.name), task.result.options.get("score")
        counts = f"{objects.count_in(scene.frame):,} in this frame" if objects else ""
        settings = f"score ≥ {score:g}" if score else ""
    return f'<div class="task"><b>{escape(title)}</b>{counts}{markup.remark(settings)}</div>'
