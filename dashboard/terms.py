"""What each metric is called, how it is written, and what it means."""

import re
from collections.abc import Hashable, Mapping
from math import isnan
from numbers import Integral, Real
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = "Mapping[Hashable, float] | pd.Series[float]"  # of a table of `Differences`
_AP = "the area under the precision envelope, over all scores"
_TERMS = {
    "tp": ("TP", "True positives: predictions that match a label."),
    "fp": ("FP", "False positives: predictions that match no label."),
    "fn": ("FN", "False negatives: labels that no prediction matches."),
    "labels": ("Labels", "The labels that count."),
    "predictions": ("Predictions", "The predictions that count."),
    "precision": ("Precision", "The share of predictions that are right: TP / (TP + FP)."),
    "recall": ("Recall", "The share of labels that are found: TP / (TP + FN)."),
    "f1": ("F1", "The harmonic mean of precision and recall, with all counts pooled."),
    "macro_f1": ("Macro F1", "The harmonic mean of the classes' mean precision and mean recall."),
    "mean_f1": ("Mean F1", "The mean of the classes' F1s."),
    "fp_per_frame": ("FP per frame", "False positives, over the number of frames that are scored."),
    "score": ("Score", "A prediction counts if its score is at least this."),
    "calibration_error": ("Calibration error", "The mean gap between score and precision, in ten bands of score."),
    "AP": ("AP", f"Average precision: {_AP}."),
    "mAP": ("mAP", f"The mean, over classes that have labels, of {_AP}."),
    "AP_50_95": ("AP 0.50:0.95", "AP averaged over IoU thresholds from 0.50 to 0.95."),
    "mAP_50_95": ("mAP 0.50:0.95", "mAP averaged over IoU thresholds from 0.50 to 0.95."),
    "AP_05_10_15": ("AP 0.5:1.5 m", "AP averaged over Chamfer thresholds of 0.5, 1.0 and 1.5 m."),
    "mAP_05_10_15": ("mAP 0.5:1.5 m", "mAP averaged over Chamfer thresholds of 0.5, 1.0 and 1.5 m."),
    "classes_in_mAP": ("Classes in mAP", "The classes that have labels; the others stay out of the mean."),
    "heading_error_deg": ("Heading error", "The mean heading error of the matches."),
    "heading_error_cos": ("Heading 1−cos", "The mean of 1 − cos of the matches' heading errors."),
    "position_error_m": ("Position error", "The mean distance between the centres of the matches."),
    "position_error_px": ("Position error", "The mean distance between the centres of the matches."),
    "size_error": ("Size error", "The mean of 1 − IoU of the matches' sizes, with centres and headings aligned."),
    "velocity_error_mps": ("Velocity error", "The mean velocity error of the matches that have a velocity."),
    "angle_error_deg": ("Angle error", "The mean angle between matched lines."),
    "chamfer_error_m": ("Chamfer distance", "The mean Chamfer distance between matched lines."),
    "length_error_m": ("Length error", "The mean difference in length between matched lines."),
    "IoU": ("IoU", "Cells in both label and prediction, over cells in either."),
    "mIoU": ("mIoU", "The mean IoU of the classes that appear. Free space is not one of them."),
    "fwIoU": ("Weighted IoU", "The classes' IoUs, each weighted by its share of the labelled cells."),
    "global_accuracy": ("Global accuracy", "The share of all scored cells that have the right class."),
    "mean_accuracy": ("Mean accuracy", "The mean over classes of the share of their cells that are right."),
    "BF": ("Boundary F1", "The F1 of boundary cells that lie within the tolerance of the other boundary."),
    "mean_BF": ("Boundary F1", "Boundary F1, averaged over the classes of each image and then over images."),
    "detection_rate": ("Detection rate", "The share of true trajectories that are found."),
    "false_rate": ("False rate", "The share of estimated trajectories that are false."),
    "mae_m": ("Mean error", "Each matched trajectory's mean absolute error, averaged over the trajectories."),
    "pooled_mae_m": ("Pooled error", "The mean absolute error over all frames of the matched trajectories."),
    "rmse_m": ("RMS error", "The root of the mean squared error over all frames of the matched trajectories."),
    "bias_m": ("Bias", "How far matched predictions run ahead of their labels, on average."),
    "IDSW": ("ID switches", "How often a labelled track is matched to another predicted track than before."),
    "DetA": ("DetA", "Detection accuracy: TP / (TP + FP + FN), averaged over overlap thresholds."),
    "AssA": ("AssA", "Association accuracy: how much of the two tracks of a match coincide, on average."),
    "LocA": ("LocA", "Localisation accuracy: the mean overlap of the matches, over overlap thresholds."),
    "Frag": ("Fragments", "How often a labelled track is lost and then found again."),
    "MT": ("Mostly tracked", "Labelled tracks that are matched in over 80% of their frames."),
    "PT": ("Partly tracked", "Labelled tracks that are matched in 20% to 80% of their frames."),
    "ML": ("Mostly lost", "Labelled tracks that are matched in under 20% of their frames."),
    "MOTA": ("MOTA", "Tracking accuracy: 1 − (FN + FP + ID switches) / labelled boxes."),
    "MOTP": ("MOTP", "The mean overlap of the matched boxes."),
    "IDF1": ("IDF1", "The F1 of the boxes that have the right track id."),
    "HOTA": ("HOTA", "The geometric mean of detection and association accuracy, over overlap thresholds."),
}
_VIEWS = {"occupied_": "Free against occupied, whatever the class", "drivable_": "The drivable area, seen from above"}
_UNITS = {"_px": " px", "_deg": "°", "_m": " m", "_mps": " m/s"}
_DECIMALS = {" px": 1, "°": 1, " m": 2, " m/s": 2, "": 3}


def title(key: str) -> str:
    for prefix in _VIEWS:
        if key.startswith(prefix):
            rest = title(key.removeprefix(prefix))
            return f"{prefix[:-1].capitalize()} {rest[0].lower() + rest[1:] if rest[1:3].islower() else rest}"
    return _TERMS[key][0] if key in _TERMS else official_title(key)


def official_title(key: str) -> str:
    """An underscore stays only before a subscript, as in DET_l."""
    return re.sub(r"_(?![a-z]$)|(?<![A-Z])_", " ", key)


def explanation(key: str) -> str:
    for prefix, view in _VIEWS.items():
        if key.startswith(prefix):
            return f"{view}. {explanation(key.removeprefix(prefix))}"
    return _TERMS[key][1] if key in _TERMS else ""


def shown(key: str, value: object) -> str:
    """A metric as people read it. An undefined one is a dash."""
    if value is None or value != value:
        return "–"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, Real):
        return str(value)
    return f"{value:.{_DECIMALS[unit(key)]}f}{unit(key)}"


def written(value: object) -> str:
    """A value from one of a file's own columns."""
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def unit(key: str) -> str:
    return next((symbol for ending, symbol in _UNITS.items() if key.endswith(ending)), "")


def cause_title(cause: str) -> str:
    return cause.replace("_", " ")


def compact(count: int) -> str:
    if count < 10_000:
        return f"{count:,}"
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.1f}M"


def shortened(name: str, letters: int) -> str:
    return name if len(name) <= letters else f"{name[: letters - 1]}…"


def signed(value: float, whole: bool = False) -> str:
    if isnan(value):
        return "–"
    sign = "" if round(value, 0 if whole else 3) == 0 else "+" if value > 0 else "−"
    return f"{sign}{abs(value):,.{0 if whole else 3}f}"


def interval(row: Row, whole: bool = False) -> str:
    return "–" if isnan(row["low"]) else f"{signed(row['low'], whole)} to {signed(row['high'], whole)}"
