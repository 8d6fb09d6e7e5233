"""`bevlens render`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, Predictions, RunName, with_flags
from bevlens.dashboard.launch import Launch
from bevlens.metrics.runtime import outputs
from bevlens.metrics.runtime.errors import InputError, some_of

if TYPE_CHECKING:
    from bevlens.dashboard.pages.scene.model import SceneModel
    from bevlens.dashboard.view import View


@partial(with_flags, without=("scenes", "frames"))  # here they choose what is drawn, and the thresholds stay the same
def command(
    flags: Flags,
    output: Annotated[Path, typer.Option("--output", "-o", help="A frame as .png, or a scene as .mp4 or .gif.")],
    labels: Annotated[
        Path | None,
        typer.Argument(help="Labels; either side alone; or a bevlens.toml or its folder.", show_default=False),
    ] = None,
    predictions: Predictions = None,
    scene: Annotated[str | None, typer.Option(help="The scene to draw; else the first.", metavar="NAME")] = None,
    frame: Annotated[str | None, typer.Option(help="The frame to draw, or a clip's first.", metavar="ID")] = None,
    projection: Annotated[
        Literal["above", "3d", "cameras", "picture"] | None,
        typer.Option("--view", help="Else above, or picture for image boxes and masks."),
    ] = None,
    run: RunName = None,
    count: Annotated[int | None, typer.Option(help="End a clip after this many frames.", min=1)] = None,
    fps: Annotated[int | None, typer.Option(help="A clip's frames per second; else 10.", min=1, max=50)] = None,
    light: Annotated[bool, typer.Option("--light", help="Draw on white.")] = False,
) -> None:
    """Draw a frame or a scene as the dashboard does, without a screen; of a synthetic demo if no files are given."""
    from bevlens.dashboard.pages.scene.slides import scenes_at, slide
    from bevlens.dashboard.render.browser import find_browser
    from bevlens.dashboard.render.encoding import format_of
    from bevlens.dashboard.view import View
    from bevlens.metrics import load
    from bevlens.metrics.project.one_side import project_to_view

    kind = format_of(output)
    if not kind.is_clip and (count or fps):
        raise InputError("--count and --fps are for a clip, whose name ends in .mp4 or .gif.")
    if not output.parent.is_dir():
        raise InputError("its folder does not exist.", output)
    find_browser()
    project = project_to_view(labels or Launch().first_paths[0], [predictions] if predictions else [])
    terminal.check_outputs(project, output)
    with terminal.showing_progress():
        study = load(project.with_only(run) if project.runs or run else project, protocol=flags.protocol)
        view = View.of(study, flags.overrides)
        if "Scene" not in view.pages:
            raise InputError("these files hold no boxes, lines or grids to draw on a frame.")
        scored = flags.overrides.evaluate(study)
        warnings = dict.fromkeys(view.run.warnings if study.alone else scored.warnings)
        view.state.update(projection=projection, dark=not light)
        positions = _positions(view, scene, frame, is_clip=kind.is_clip)[:count]
        if len(positions) > kind.most_frames:
            problem = f"a {output.suffix} holds at most {kind.most_frames:,} frames, and this has {len(positions):,}."
            raise InputError(f"{problem} Choose a part with --frame and --count.")
        if projection:
            _require_view(scenes_at(view, positions), projection)
        scenes = (_checked(each, projection, output, warnings) for each in scenes_at(view, positions))
        content = kind.render(map(slide, scenes), fps or 10)
    terminal.warn(warnings)
    terminal.write_output(output, content)
    terminal.err.print(terminal.text(f"Wrote {output}" + f" ({len(positions):,} frames)" * (len(positions) > 1)))


def _positions(view: "View", scene: str | None, frame: str | None, *, is_clip: bool) -> range:
    """In the viewer's playlist."""
    from bevlens.dashboard.pages.scene.playlist import Playlist

    playlist, frames = Playlist(view), view.study.frames
    within = " in the subset of bevlens.toml" * (len(playlist.order) < len(frames))
    if scene is not None:
        names = [frames.scenes[each] for each in playlist.scenes] if frames.has_scenes else []
        if scene not in names:
            known = f"Choose from {some_of(names, 10)}." if names else "These files have no scenes."
            raise InputError(f"there is no scene {scene!r}{within}. {known}")
        playlist.go_to(playlist.starts[names.index(scene)])
        playlist = Playlist(view)
    if frame is not None:
        among = range(len(playlist.order)) if scene is None else playlist.in_scene
        if (found := playlist.find(frame)) is None or found not in among:
            known = some_of(frames.names[playlist.order[among]].tolist())
            raise InputError(f"there is no frame {frame!r}{f' in {scene}' if scene else within}. Choose from {known}.")
        playlist.go_to(found)
        playlist = Playlist(view)
    whole = playlist.in_scene
    if is_clip and frame is None:
        return whole
    return range(playlist.position, whole.stop if is_clip else playlist.position + 1)


def _require_view(scenes: Iterable["SceneModel"], projection: str) -> None:
    offered: dict[str, str] = {}
    reason = ""
    for scene in scenes:
        if scene.projection == projection:
            return
        offered |= scene.projections
        reason = f" {scene.sensor_fault}" if scene.sensor_fault else reason
    lacking = {"cameras": "no cameras", "picture": "no image boxes or masks"}.get(projection, "only images")
    raise InputError(f"--view {projection}: there are {lacking} here. Choose from {', '.join(offered)}.{reason}")


def _checked(scene: "SceneModel", projection: str | None, output: Path, warnings: dict[str, None]) -> "SceneModel":
    """Refuse to replace a photograph, also another frame's, and add to `warnings` what cannot be drawn."""
    photographs = [scene.scenery.picture_file(scene.frame), *(camera.image for camera in scene.cameras.values())]
    outputs.check_outputs([output], (file.with_stem(output.stem) for file in photographs if file))
    if projection not in (None, scene.projection):
        warnings["Some frames have no cameras, and are drawn from above."] = None
    if scene.sensor_fault:
        warnings[scene.sensor_fault] = None
    return scene
