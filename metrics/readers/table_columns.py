"""The columns of plain tables: their names, a team's own names for them, and the error for missing ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, some_of

COLUMNS = Vocabulary(
    {
        "frame": ("frame_id",),
        "scene": ("scene_id", "log", "log_id", "sequence", "sequence_id"),
        "class": ("label", "category", "class_name", "category_name", "cls"),
        "score": ("confidence", "conf"),
        **{axis: (f"{axis}_m", f"c{axis}", f"center_{axis}", f"centre_{axis}", f"t{axis}_m") for axis in "xyz"},
        **{side: (side[0], f"{side}_m") for side in ("length", "width", "height")},
        "yaw": ("heading", "yaw_rad", "heading_rad"),
        **dict.fromkeys(("qw", "qx", "qy", "qz", "points"), ()),
        **{f"v{axis}": (f"velocity_{axis}", f"vel_{axis}") for axis in "xy"},
        "track": ("track_id", "track_uuid", "tracking_id"),
        "lidar_points": ("num_lidar_pts", "num_lidar_points", "lidar_pts", "num_interior_pts", "num_points_in_gt"),
        "geometry": ("wkt", "geom"),
    },
    text=("frame", "scene", "class"),
    stand_ins={
        "frame": ("sample_token", "frame_idx", "frame_index", "timestamp_ns", "timestamp"),
        "scene": ("scene_name", "scene_token", "seq"),
        "class": ("detection_name", "type", "class_id", "category_id", "label_id"),
        "score": ("detection_score", "probability"),
    },
)
FOOTPRINT = ("x", "y", "length", "width")
QUATERNION = ("qw", "qx", "qy", "qz")


class Wanted(NamedTuple):
    needed: tuple[str, ...]
    optional: tuple[str, ...]


_WANTED = {
    "boxes": Wanted(
        ("frame", "class", *FOOTPRINT, "yaw"),
        ("scene", "z", "height", "vx", "vy", "track", "lidar_points", "ignore", *QUATERNION),
    ),
    "polylines": Wanted(("frame", "class", "geometry"), ("scene", "ignore")),
    "layers": Wanted(("frame", "class", "geometry"), ("scene",)),
}
_DECLARABLE = {
    task: (*wanted.needed, "score", *wanted.optional, *(["points"] if task == "polylines" else []))
    for task, wanted in _WANTED.items()
}


class MissingColumns(InputError):
    """A plain table lacks columns, or calls them otherwise. It holds all that a page needs to ask which is which."""

    def __init__(self, sheet: Sheet, is_labels: bool, task: str, required: list[str]) -> None:
        self.path, self.is_labels, self.task = sheet.path, is_labels, task
        self.columns = tuple(sheet.headers.values())
        self.recognised = {name: header for name, header in sheet.headers.items() if name in COLUMNS.synonyms}
        score = () if is_labels else ("score",)
        self.wanted = {name: Wanted(each.needed + score, each.optional) for name, each in _WANTED.items()}
        self.wanted["layers"] = Wanted(_WANTED["layers"].needed, _WANTED["layers"].optional + score)
        self.missing = tuple(name for name in required if name not in sheet.columns)
        example = ", ".join(f'{name} = "..."' for name in self.missing)
        if self.missing == ("score",):
            need = "Predictions need it; if these are the labels, give the labels first."
        else:
            need = f"{'Labelled' if is_labels else 'Predicted'} {task} need {', '.join(required)}."
        problem = (
            f"this column is missing. {need} The columns here are: {some_of(self.columns, 20) or 'none'}. "
            f"To use one of those, put columns = {{ {example} }} under "
            f"{'[labels]' if is_labels else 'the run'} in bevlens.toml."
        )
        super().__init__(problem, sheet.path, field=", ".join(self.missing))

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


def by_task(columns: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """One mapping for all of a side's tables, as a mapping for each task. Unknown names stay, to be refused."""
    known = {name for names in _DECLARABLE.values() for name in names}
    return {
        task: {name: header for name, header in columns.items() if name in names or name not in known}
        for task, names in _DECLARABLE.items()
    }


def declared_columns(source: Source) -> dict[str, Mapping[str, str]]:
    """By task, for the tasks that this source may hold."""
    tasks = (task for task in _WANTED if source.task in (None, task))
    return {task: columns for task in tasks if (columns := source.declared_columns(task, _DECLARABLE[task]))}
