"""The arguments, thresholds and subset flags that the commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from bevlens.dashboard.launch import Overrides
from bevlens.metrics import InputError

Labels = Annotated[Path, typer.Argument(help="Labels, or a bevlens.toml or its folder.", show_default=False)]
JsonPath = Annotated[Path | None, typer.Option("--json", help="Write JSON here; - is standard output.")]
RunName = Annotated[
    str | None,
    typer.Option(help="The run of a bevlens.toml; else the one that it names, or its first.", metavar="NAME"),
]
Predictions = Annotated[Path | None, typer.Argument(help="Predictions.", show_default=False)]


def option_in(panel: str, text: str, metavar: str | None = None, *names: str) -> object:
    """An option that the help lists under the heading `panel`."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


_threshold = functools.partial(option_in, "Thresholds")
_part = functools.partial(option_in, "Subset")


@dataclass(frozen=True)
class Flags:
    protocol: Annotated[
        list[str] | None,
        typer.Option(help="The benchmark to score by, in place of the one the labels imply; or none.", metavar="NAME"),
    ] = None
    iou: Annotated[float | None, _threshold("Match boxes by IoU, at least this.")] = None
    distance: Annotated[float | None, _threshold("Match boxes by centre distance, in metres.")] = None
    chamfer: Annotated[float | None, _threshold("Match polylines within this many metres.")] = None
    angle: Annotated[float | None, _threshold("The largest heading or line angle error, in degrees.")] = None
    score: Annotated[float | None, _threshold("Count predictions with at least this score. AP is not cut.")] = None
    measure: Annotated[str | None, _threshold("iou, iou3d or distance; chamfer, l1 or frechet.")] = None
    angle_method: Annotated[str | None, _threshold("heading or axis; ends, segments or weighted.")] = None
    length: Annotated[float | None, _threshold("The largest length difference of polylines, in metres.")] = None
    nms: Annotated[float | None, _threshold("Suppress boxes that overlap a better one by more than this.")] = None
    mask: Annotated[str | None, _threshold("Occupancy's visibility mask: camera, lidar or none.")] = None
    height: Annotated[str | None, _threshold("Occupancy's height band, in metres.", metavar="LOW:HIGH")] = None
    tolerance: Annotated[float | None, _threshold("For boundary F1: pixels for masks, metres for occupancy.")] = None
    mae: Annotated[float | None, _threshold("The largest mean error of a whole trajectory, in metres.")] = None
    overlap: Annotated[float | None, _threshold("The least time overlap of two trajectories.")] = None
    scenes: Annotated[list[str] | None, _part("Score this scene. May be repeated.", "NAME", "--scene")] = None
    frames: Annotated[list[str] | None, _part("Score this frame. May be repeated.", "ID", "--frame")] = None
    classes: Annotated[list[str] | None, _part("Score this class. May be repeated.", "NAME", "--class")] = None
    range_m: Annotated[str | None, _part("Score this range in metres: 30, or 30:50.", "[NEAR:]FAR", "--range")] = None
    sector_deg: Annotated[str | None, _part("Score this sector in degrees: -35:35.", "FROM:TO", "--sector")] = None

    @property
    def overrides(self) -> Overrides:
        others = ("protocol", "scenes", "frames", "classes", "range_m", "sector_deg")
        thresholds = {name: value for name, value in asdict(self).items() if value is not None and name not in others}
        if self.height:
            thresholds["height"] = list(_span(self.height, "--height"))
        subset = {name: tuple(getattr(self, name)) for name in ("scenes", "frames", "classes") if getattr(self, name)}
        if self.range_m:
            subset["range_m"] = _span(self.range_m if ":" in self.range_m else f"0:{self.range_m}", "--range")
        if self.sector_deg:
            subset["sector_deg"] = _span(self.sector_deg, "--sector")
        return Overrides(tuple(self.protocol or ()), thresholds, subset)


def with_flags(command: Callable[..., None], without: tuple[str, ...] = ()) -> Callable[..., None]:
    """Show typer each field of `Flags` in place of the command's parameter `flags`."""
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "flags"]
    shared = {name: each for name, each in inspect.signature(Flags).parameters.items() if name not in without}

    @functools.wraps(command)
    def collecting(**given: Any) -> None:
        flags = Flags(**{name: given.pop(name) for name in shared})
        command(flags=flags, **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    collecting.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    collecting.__annotations__ = {each.name: each.annotation for each in parameters}
    return collecting


def _span(text: str, flag: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"{flag} takes two numbers with a colon between them, such as 0:30.") from None
    return low, high
