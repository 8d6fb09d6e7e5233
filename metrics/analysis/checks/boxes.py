"""The usual mistakes in files of 3D boxes."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np

from bevlens.metrics.analysis.checks.convention_search import (
    WRONG_AXES,
    WRONG_CLASSES,
    Attempt,
    Conventions,
    MistakeKind,
    Proximity,
    axes_mistake,
    corrected,
    far_apart,
    fits_better,
)
from bevlens.metrics.analysis.checks.findings import Checked, Finding, toml_lines
from bevlens.metrics.data.arrays import Floats, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.geometry.boxes import angle_between
from bevlens.metrics.readers.conventions import AS_READ, AXES, SIZE_ORDERS, BoxConventions, converted
from bevlens.metrics.readers.plain_tables import LACKS_Z
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.boxes import BOXES, distance, size_error
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Options

_PROXIMITY = Proximity(BOXES, "distance", reach_m=2.0, most_labels=1000)
_METRICS = {
    "BEV mAP": {"measure": "iou", "iou": 0.5},
    "3D mAP": {"measure": "iou3d", "iou": 0.5},
    "mAP at 2 m": {"measure": "distance", "distance": 2.0},
}
_SIDES = {"l": "length", "w": "width", "h": "height"}
_LARGEST_RADIANS = 20  # three turns
_LEVEL = 0.2  # boxes that are closer in z than this share of their height are level
_UPRIGHT = np.cos(np.radians(20))


def check(task: ObjectTask[Boxes], matches_volumes: bool = False) -> Checked:
    """Under a benchmark that matches centres as seen from above, z is tried only if the user `matches_volumes`."""
    start = Attempt.of(task, _PROXIMITY)
    in_labels = [_for_labels(finding) for finding in _evident(task.labels)]
    findings: list[Finding] = []
    tried: tuple[str, ...] = ()
    if len(start.labels):
        is_blind = task.measures[task.settings().measure].compute is distance
        tries_z = task.predictions.has_height and task.labels.has_height and (matches_volumes or not is_blind)
        without_z = _without_z(task) if tries_z else []
        tries_z = tries_z and not without_z
        # Against wrong headings in the labels, any correction of the predictions' would be wrong too.
        checks = [
            _place(task),
            WRONG_CLASSES,
            _SIZE,
            *([] if in_labels else [_HEADING]),
            *([_HEIGHT] if tries_z else []),
        ]
        metrics = {name: options for name, options in _METRICS.items() if options["measure"] in task.measures}
        attempt, found = corrected(start, checks, metrics)
        tried, findings = found.tried, found.findings + far_apart(attempt) + without_z
        findings += _floor_in_labels(attempt) if tries_z else []
    for evident in _evident(task.predictions):
        if findings and evident.conventions.keys() <= findings[0].conventions.keys():
            findings[0] = _adding(findings[0], evident.message)
        else:
            findings.append(evident)
    roles = task.benchmark_roles.predictions
    if findings and len(task.predictions) and not roles.plays.any():
        reason = roles.reasons[np.bincount(roles.reason).argmax()]
        findings[0] = _adding(findings[0], f"As it is, every prediction is dropped: {reason}.")
    return Checked(tried, in_labels + findings)


def check_in_3d(task: ObjectTask[Boxes], options: Options) -> Checked:
    """When matching by 3D IoU, z is tried whatever the benchmark."""
    return _check_volumes(task) if options.get("measure") == "iou3d" else Checked()


@memoized()
def _check_volumes(task: ObjectTask[Boxes]) -> Checked:
    return check(task, matches_volumes=True)


def _without_z(task: ObjectTask[Boxes]) -> list[Finding]:
    """Boxes without z stand on z = 0, which does no harm only if those of the other side do too."""
    sides = {"predictions": task.predictions, "labels": task.labels}
    for (name, boxes), (other_name, others) in permutations(sides.items()):
        if boxes.context.get(LACKS_Z) and len(others):
            floor_m = others.center[:, 2] - others.size[:, 2] / 2
            if np.median(np.abs(floor_m) / others.size[:, 2]) > _LEVEL:
                message = (
                    f"The {name} have no z column, so they stand on z = 0, while the {other_name} stand at about "
                    f"z = {np.median(floor_m):.1f} m. That spoils 3D IoU. Add z, or match by BEV IoU."
                )
                return [Finding(task.name, message)]
    return []


def _adding(finding: Finding, sentence: str) -> Finding:
    return replace(finding, message=f"{finding.message} {sentence}")


def _evident(table: Boxes) -> list[Finding]:
    """Mistakes that one file shows by itself."""
    boxes = converted(*table.context[AS_READ]) if AS_READ in table.context else table
    if not len(boxes):
        return []
    if (largest := np.abs(boxes.yaw).max()) > _LARGEST_RADIANS:
        message = f"Yaw reaches {largest:g}, far outside ±2π, so it looks like degrees."
        return [Finding("boxes", message, {"yaw_unit": "degrees"})]
    if boxes.quaternion is not None:
        is_declared = AS_READ in table.context and table.context[AS_READ].declared.get("quaternion_order") == "xyzw"
        other_order, shift = ("wxyz", -1) if is_declared else ("xyzw", 1)
        tilted = _tilted_share(boxes.quaternion)
        if tilted > 0.2 and _tilted_share(np.roll(boxes.quaternion, shift, axis=1)) < tilted / 10:
            message = f"{tilted:.0%} of the boxes are not upright; with quaternions read as {other_order} they are."
            return [Finding("boxes", message, {"quaternion_order": other_order})]
    return []


def _tilted_share(quaternions: Floats) -> float:
    squared = quaternions**2
    return float(np.mean(1 - 2 * ratio(squared[:, 1] + squared[:, 2], squared.sum(axis=1)) < _UPRIGHT))


def _for_labels(finding: Finding) -> Finding:
    advice = f"If so, put {toml_lines(finding)[0]} under [labels] in bevlens.toml."
    return Finding(finding.task, f"Labels: {finding.message} {advice}")


def _differing(attempt: Attempt[Boxes], **wanted: str | float) -> Conventions:
    """Those of the conventions that are not in force already."""
    native = {"frame": attempt.written.space, "z": "floor" if attempt.written.origin.z_is_floor else "centre"}
    current = BoxConventions(**{**native, **attempt.conventions})
    return {key: value for key, value in wanted.items() if getattr(current, key) != value}


def _place(task: ObjectTask[Boxes]) -> MistakeKind:
    """Another coordinate frame can be tried only with poses."""
    has_poses = task.frames.world_from_ego is not None or task.frames.ego_from_lidar is not None
    name = "coordinate frame and axes" if has_poses else WRONG_AXES.name
    return WRONG_AXES._replace(name=name, corrections=_place_corrections, mistake=_place_mistake)


def _place_corrections(attempt: Attempt[Boxes]) -> list[Conventions]:
    known = {"world": attempt.task.frames.world_from_ego, "lidar": attempt.task.frames.ego_from_lidar}
    spaces = [attempt.conventions.get("frame", attempt.written.space)]
    if known["world"] is not None or attempt.labels.space != "world":
        spaces += ["ego", *(space for space, poses in known.items() if poses is not None)]
    return [_differing(attempt, frame=space, axes=axes) for axes, space in product(AXES, dict.fromkeys(spaces))]


def _place_mistake(correction: Conventions) -> str:
    frame = [f"the predictions look to be in the {correction['frame']} frame"] if "frame" in correction else []
    return "; ".join(frame + ([axes_mistake(correction)] if "axes" in correction else []))


def _size_fit(attempt: Attempt[Boxes]) -> Floats:
    i, j, _ = attempt.pairs
    return (size_error(attempt.predictions, attempt.labels, i, j) < 0.45).astype(float)


def _size_corrections(attempt: Attempt[Boxes]) -> list[Conventions]:
    orders = sorted(SIZE_ORDERS, key=lambda order: order[2] != "h")
    return [{"size_order": order} for order in orders if attempt.written.has_height or order[2] == "h"]


def _size_mistake(correction: Conventions) -> str:
    order = correction["size_order"]
    moved = [_SIDES[meant] for meant, held in zip("lwh", order, strict=True) if meant != held]
    if len(moved) == 3:
        return "the sizes look out of order, with {}, {} and {} in place of length, width and height".format(
            *map(_SIDES.get, order)
        )
    return f"{' and '.join(moved)} look swapped" if moved else "the declared size order looks wrong"


def _heading_fit(attempt: Attempt[Boxes]) -> Floats:
    i, j, _ = attempt.pairs
    error_deg = np.degrees(angle_between(attempt.predictions.yaw[i], attempt.labels.yaw[j]))
    return (error_deg < 15).astype(float)


def _heading_corrections(attempt: Attempt[Boxes]) -> list[Conventions]:
    if attempt.written.quaternion is not None:
        readings = [{"quaternion_order": order} for order in ("wxyz", "xyzw")]
    else:
        could_be_degrees = np.abs(attempt.written.yaw).max() > np.pi
        readings = [{"yaw_unit": unit} for unit in (("degrees", "radians") if could_be_degrees else ("radians",))]
    return [
        _differing(attempt, **reading, yaw_sign=sign, yaw_offset_deg=offset)
        for offset, sign, reading in product((0, -90, 90, 180), (1, -1), readings)
    ]


def _heading_mistake(correction: Conventions) -> str:
    wording = {
        "quaternion_order": "the quaternions look to be in {} order",
        "yaw_unit": "yaw looks to be in {}",
        "yaw_sign": "the sign of yaw looks reversed",
        "yaw_offset_deg": "yaw looks to need an offset of {}°",
    }
    return "; ".join(wording[key].format(value) for key, value in correction.items())


def _height_fit(attempt: Attempt[Boxes], raised: float = 0.0) -> Floats:
    """Whether each prediction lies `raised` heights above its label."""
    i, j, _ = attempt.pairs
    above = (attempt.predictions.center[i, 2] - attempt.labels.center[j, 2]) / attempt.labels.size[j, 2]
    fit: Floats = (np.abs(above - raised) < _LEVEL).astype(float)
    return fit


def _height_mistake(correction: Conventions) -> str:
    side = "low" if correction["z"] == "floor" else "high"
    return f"the predictions sit half a height {side}, as if z were the {correction['z']} of each box"


def _floor_in_labels(attempt: Attempt[Boxes]) -> list[Finding]:
    level, raised = _height_fit(attempt), _height_fit(attempt, raised=0.5)
    if not len(level) or not fits_better(level, raised):
        return []
    message = f"{raised.mean():.0%} sit half a height below their predictions, as if z were the floor of each box."
    return [_for_labels(Finding("boxes", message, {"z": "floor"}))]


_SIZE = MistakeKind("size order", _size_corrections, _size_fit, "the share of right sizes", _size_mistake)
_HEADING = MistakeKind(
    "heading", _heading_corrections, _heading_fit, "the share of headings within 15°", _heading_mistake
)
_HEIGHT = MistakeKind(
    "z at the floor or the centre",
    lambda _: [{"z": "floor"}, {"z": "centre"}],
    _height_fit,
    "the share of boxes at the right height",
    _height_mistake,
)
