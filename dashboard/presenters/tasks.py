"""How each task is named and drawn. A new task of an existing family needs one record here."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TaskStyle:
    title: str
    unit: str = "object"  # what TP, FP and FN count
    in_picture: bool = False  # drawn over a camera image instead of from above
    fills_sidebar: bool = False  # on a page about this task, its settings replace those of the other tasks
    card_metrics: tuple[str, ...] = ("f1", "precision", "recall", "tp", "fp", "fn")  # after its headline metric


@dataclass(frozen=True, kw_only=True)
class ObjectStyle(TaskStyle):
    shape: Literal["box", "line", "rectangle"]
    angle_title: str = "Angle error"


GRID_STYLES = {
    "occupancy": TaskStyle(
        "Occupancy", "cell", fills_sidebar=True, card_metrics=("occupied_IoU", "drivable_IoU", "AP")
    ),
    "masks": TaskStyle("Masks", "pixel", in_picture=True, card_metrics=("global_accuracy", "mean_accuracy", "mean_BF")),
}
LAYER_STYLES = {"layers": TaskStyle("BEV layers", "cell", card_metrics=("precision", "recall", "mAP"))}
OBJECT_STYLES = {
    "polylines": ObjectStyle("Map lines", "line", shape="line"),
    "boxes": ObjectStyle("Boxes", shape="box", angle_title="Heading error"),
    "images": ObjectStyle("Image boxes", in_picture=True, shape="rectangle"),
}
TRACK_STYLES = {
    "tracks": TaskStyle("Tracks", fills_sidebar=True, card_metrics=("MOTA", "IDF1", "detection_rate", "false_rate")),
}
STYLES: dict[str, TaskStyle] = LAYER_STYLES | GRID_STYLES | OBJECT_STYLES | TRACK_STYLES  # as drawn, from the bottom
