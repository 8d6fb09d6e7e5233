"""`bevlens stmap`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import option_in
from bevlens.dashboard.cli.terminal import err, out, text
from bevlens.metrics import InputError
from bevlens.metrics.runtime import outputs
from bevlens.metrics.runtime.errors import writing

if TYPE_CHECKING:
    from bevlens.metrics.stmap.layout import Extraction
    from bevlens.metrics.stmap.traffic_map import TrafficMap


_road = partial(option_in, "Road and time")
_vehicles = partial(option_in, "Finding vehicles")


def command(
    source: Annotated[Path, typer.Argument(help="A video, a folder of frames, or a map image.", show_default=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder for the tracks, mask, map and overlay; or the tracks' .csv."),
    ] = None,
    scanline: Annotated[str | None, _road("Pixels along one lane, in its direction.", "'X,Y X,Y ...'")] = None,
    calibration: Annotated[
        str | None, _road("Four or more pixels, each with its metres across and along the road.", "'X,Y,M,M ...'")
    ] = None,
    metres_per_row: Annotated[float | None, _road("An even scale, in place of a calibration.", "M")] = None,
    first_metre: Annotated[float | None, _road("Where the map starts on that scale; else 0.", "M")] = None,
    first_frame: Annotated[int | None, _road("The number of the first frame; else 1.", "N")] = None,
    fps: Annotated[float | None, _road("Frames per second; else the video's, or 10.", "N")] = None,
    lane: Annotated[int | None, _road("The lane's number; else 1.", "N")] = None,
    method: Annotated[str | None, _vehicles("The background: median, the default, or dmd.", "NAME")] = None,
    rank: Annotated[int | None, _vehicles("The rank of the DMD, which it implies; else 1.", "N")] = None,
    threshold: Annotated[float | None, _vehicles("The least difference from the road; else 0.08.", "0..1")] = None,
    mask: Annotated[Path | None, _vehicles("A mask made elsewhere, in place of a background.", "IMAGE")] = None,
    model: Annotated[Path | None, _vehicles("A model from stmap-train, in place of a background.", "FILE")] = None,
    fill: Annotated[int | None, _vehicles("Fill holes of up to this size; else 8.", "ROWS")] = None,
    speck: Annotated[int | None, _vehicles("Remove specks of up to this size; else 4.", "ROWS")] = None,
    join: Annotated[int | None, _vehicles("Join pieces that line up within this; else 20.", "ROWS")] = None,
) -> None:
    """Extract vehicle trajectories from a spatial-temporal map."""
    from bevlens.metrics.project.file import MAP_FORMATS
    from bevlens.metrics.scoring.task import checked
    from bevlens.metrics.stmap.layout import Extraction, MapLayout, idle_settings
    from bevlens.metrics.stmap.traffic_map import TrafficMap

    points = {"scanline": _points(scanline, 2, "--scanline"), "calibration": _points(calibration, 4, "--calibration")}
    scale = {"metres_per_row": metres_per_row, "first_metre": first_metre, "first_frame": first_frame}
    layout = checked({**points, **scale, "fps": fps, "lane": lane}, MapLayout, "stmap")
    vehicles = {"method": method or (None if rank is None else "dmd"), "rank": rank, "threshold": threshold}
    given = {**points, **scale, **vehicles, "model": model, "mask": mask}
    for key, reason in idle_settings(given, source.suffix.lower() in MAP_FORMATS):
        raise InputError(f"--{key.replace('_', '-')} has no effect {reason}. Leave it out.")
    settings = checked(vehicles | {"fill": fill, "speck": speck, "join": join}, Extraction, "stmap")
    files = _output_files(output, source) if output else {}
    outputs.check_outputs(files.values(), [source, mask, model])
    with terminal.showing_progress():
        traffic = TrafficMap.read(source, layout, mask, model)
        contents = _contents(traffic, settings) if files else {}
    _print(traffic, settings)
    for kind, file in files.items():
        with writing(file.parent):
            file.parent.mkdir(parents=True, exist_ok=True)
        terminal.write_output(file, contents[kind])
        out.print(text(f"Wrote {file}"), soft_wrap=True)
    if not files:
        err.print("Nothing was written. -o FOLDER saves the tracks, the mask, the map and an overlay.")
    elif not layout.is_calibrated:
        terminal.warn(["Without --calibration or --metres-per-row, Local_Y counts the map's rows and not feet."])


def _points(given: str | None, size: int, flag: str) -> list[tuple[float, ...]]:
    try:
        numbers = [float(each) for each in (given or "").replace(",", " ").replace(";", " ").split()]
        return list(zip(*[iter(numbers)] * size, strict=True))
    except ValueError:
        raise InputError(f"{flag} takes points of {size} numbers each, with a point as the decimal mark.") from None


def _output_files(output: Path, source: Path) -> dict[str, Path]:
    is_file = output.suffix.lower() == ".csv"
    folder, stem = (output.parent, output.stem) if is_file else (output, source.resolve().stem)
    files = {"tracks": output if is_file else folder / f"{stem}.tracks.csv"}
    return files | {kind: folder / f"{stem}.{kind}.png" for kind in ("mask", "map", "overlay")}


def _contents(traffic: "TrafficMap", settings: "Extraction") -> dict[str, str | bytes]:
    from bevlens.dashboard.charts.traffic_map import overlay, png

    pictures = {"mask": traffic.mask(settings), "map": traffic.pixels, "overlay": overlay(traffic, settings)}
    tracks = traffic.ngsim_table(settings).to_csv(index=False, lineterminator="\n")
    return {"tracks": tracks, **{kind: png(pixels) for kind, pixels in pictures.items()}}


def _print(traffic: "TrafficMap", settings: "Extraction") -> None:
    (rows, frames), tracks = traffic.pixels.shape[:2], traffic.tracks(settings)
    out.print(text(f"{tracks['track'].nunique():,} vehicles", "bold") + text(f" in {frames:,} frames of {rows:,} rows"))
    if settings.method == "dmd" and traffic.given_mask is None:
        eigenvalues = ", ".join(f"{value:.5f}" for value in traffic.modes(settings.rank).eigenvalues[:8])
        out.print(text(f"DMD eigenvalues, the background's first: {eigenvalues}"))
