"""How each task is named and drawn. A new task of an existing family needs one record here."""

from typing import Literal, NamedTuple


class TaskStyle(NamedTuple):
    title: str
    presenter: Literal["objects", "grids", "layers", "tracks"] = "objects"
    unit: str = "object"  # what TP, FP and FN count
    card_metrics: tuple[str, ...] = ("f1", "precision", "recall", "tp", "fp", "fn")  # after its headline metric
    in_picture: bool = False  # drawn over a camera image instead of from above
    fills_sidebar: bool = False  # on a page about this task, its settings replace those of the other tasks
    angle_title: str = "Angle error"


STYLES = {  # as drawn, from the bottom
    "layers": TaskStyle("BEV layers", "layers", "cell", ("precision", "recall", "mAP")),
    "occupancy": TaskStyle("Occupancy", "grids", "cell", ("occupied_IoU", "drivable_IoU", "AP"), fills_sidebar=True),
    "masks": TaskStyle("Masks", "grids", "pixel", ("global_accuracy", "mean_accuracy", "mean_BF"), in_picture=True),
    "polylines": TaskStyle("Map lines", unit="line"),
    "boxes": TaskStyle("Boxes", angle_title="Heading error"),
    "images": TaskStyle("Image boxes", in_picture=True),
    "tracks": TaskStyle(
        "Tracks", "tracks", card_metrics=("MOTA", "IDF1", "detection_rate", "false_rate"), fills_sidebar=True
    ),
}
