"""What each figure is called, how it is written, and what it means."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bevlens.metrics.data.subset import Subset
    from bevlens.metrics.scoring.objects.shape import Measure

TASK_TITLES = {
    "boxes": "Boxes",
    "polylines": "Map lines",
    "occupancy": "Occupancy",
    "images": "Image boxes",
    "masks": "Masks",
    "tracks": "Tracks",
}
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
    "IDSW": ("ID switches", "How often a labelled track's partner differs from its last one."),
    "DetA": ("DetA", "Detection accuracy: TP / (TP + FP + FN), averaged over overlap thresholds."),
    "AssA": ("AssA", "Association accuracy: how much of the two tracks of a match coincide, on average."),
    "LocA": ("LocA", "Localisation accuracy: the mean overlap of the matches, over overlap thresholds."),
    "Frag": ("Fragments", "How often a labelled track is lost and then found again."),
    "MT": ("Mostly tracked", "Labelled tracks that are matched in over 80% of their frames."),
    "PT": ("Partly tracked", "Labelled tracks that are matched in 20% to 80% of their frames."),
    "ML": ("Mostly lost", "Labelled tracks that are matched in under 20% of their frames."),
    "MOTA": ("MOTA", "1 less misses, false boxes and identity switches per labelled box."),
    "MOTP": ("MOTP", "The mean overlap of the matched boxes."),
    "IDF1": ("IDF1", "The F1 of boxes that carry the right identity."),
    "HOTA": ("HOTA", "The geometric mean of detection and association accuracy, over overlap thresholds."),
}
_VIEWS = {"occupied_": "Free against occupied, whatever the class", "drivable_": "The drivable area, seen from above"}
_UNITS = {"_px": "{:.1f} px", "_deg": "{:.1f}°", "_m": "{:.2f} m", "_mps": "{:.2f} m/s"}


def title(key: str) -> str:
    for prefix in _VIEWS:
        if key.startswith(prefix):
            rest = title(key.removeprefix(prefix))
            return f"{prefix[:-1].capitalize()} {rest[0].lower() + rest[1:] if rest[1:3].islower() else rest}"
    return _TERMS[key][0] if key in _TERMS else key.replace("_", " ")


def explanation(key: str) -> str:
    for prefix, view in _VIEWS.items():
        if key.startswith(prefix):
            return f"{view}. {explanation(key.removeprefix(prefix))}"
    return _TERMS[key][1] if key in _TERMS else ""


def shown(key: str, value: object) -> str:
    """A figure as people read it. An undefined one is a dash."""
    if value is None or value != value:
        return "–"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, Real):
        return str(value)
    return next((form for unit, form in _UNITS.items() if key.endswith(unit)), "{:.3f}").format(value)


def compact(count: int) -> str:
    if count < 10_000:
        return f"{count:,}"
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.1f}M"


def shortened(name: str, letters: int) -> str:
    return name if len(name) <= letters else f"{name[: letters - 1]}…"


def cell_name(task: str) -> str:
    return "pixel" if task == "masks" else "cell"


def sign_of(measure: "Measure") -> str:
    """How a value must stand to its threshold."""
    if measure.is_overlap:
        return ">" if measure.strict else "≥"
    return "<" if measure.strict else "≤"


def subset_note(subset: "Subset") -> str:
    """To follow a list of settings."""
    return f"; subset: {subset}" if subset else ""


def standing(subset: "Subset") -> str:
    """To follow a benchmark's name."""
    return "rule on a subset, not the benchmark's figures" if subset else "official figures"


def threshold_text(task: Any, options: Mapping[str, Any]) -> str:
    """The one setting that a task's figures depend on most, such as "BEV IoU ≥ 0.5"."""
    return settings_text(task, options).split(", ")[0]


def settings_text(task: Any, options: Mapping[str, Any], *, with_score: bool = True) -> str:
    """Every threshold in force, with its unit."""
    parts, given = [], {name: value for name, value in options.items() if value is not None}
    if measure := getattr(task, "measures", {}).get(given.get("measure")):
        shared = f"{sign_of(measure)} {given.pop(measure.kind):g}{measure.unit}"
        parts.append(f"{measure.title} {_with_classes(task, given, measure.kind, shared)}")
    if given.get("angle", 180) < 180:
        parts.append(f"{task.measures[given['angle_method']].title.lower()} ≤ {given['angle']:g}°")
    if "mask" in given:
        parts.append("no mask" if given["mask"] == "none" else f"{given['mask']} mask")
    if not given.get("overlap"):
        given.pop("overlap", None)
    forms = {
        "mae": "mean error < {:g} m",
        "iou": "IoU ≥ {:g}",
        "overlap": "time overlap ≥ {:g}",
        "length": "length within {:g} m",
        "height": "height {0[0]:g} to {0[1]:g} m",
        "tolerance": "boundary tolerance {:g} " + ("px" if task.name == "masks" else "m"),
        "nms": "suppressed above IoU {:g}",
    }
    parts += [form.format(given[name]) for name, form in forms.items() if name in given]
    if with_score and (score := score_text(task, given)):
        parts.append(f"score {score}")
    return ", ".join(parts) or f"every {cell_name(task.name)}"


def score_text(task: Any, options: Mapping[str, Any]) -> str:
    """To follow the word "score"; empty if nothing is cut."""
    return _with_classes(task, options, "score", "" if options.get("score") is None else f"≥ {options['score']:g}")


def own_values(options: Mapping[str, Any], option: str) -> dict[str, float]:
    """The classes that have their own value of a threshold."""
    return {name: own[option] for name, own in options.get("classes", {}).items() if option in own}


def _with_classes(task: Any, options: Mapping[str, Any], option: str, shared: str) -> str:
    """The shared threshold with its exceptions. It is left out if no class uses it."""
    own = own_values(options, option)
    if not own:
        return shared
    listed = "; ".join(f"{name} {value:g}" for name, value in own.items())
    if not shared or len(own) >= len(task.classes):
        return "by class" + (f" ({listed})" if len(own) < 3 else "")
    return f"{shared} ({listed if len(own) < 3 else f'{len(own)} classes have their own'})"
