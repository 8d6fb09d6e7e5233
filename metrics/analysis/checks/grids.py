"""The usual mistakes in grids and label maps, tried on a frame or two: axes and class ids."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from bevlens.metrics.analysis.checks.findings import LEAST_GAIN, OWN_MERIT, Checked, Finding, judged, permuted_classes
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.grids import oriented
from bevlens.metrics.runtime.errors import some_of
from bevlens.metrics.scoring.grids.confusion import class_counts, mean_iou
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE
from bevlens.metrics.scoring.grids.measured import MeasuredCells
from bevlens.metrics.scoring.grids.pairs import Cells
from bevlens.metrics.scoring.grids.task import GridTask

FRAMES = 2
FEWEST_CELLS = 100  # in a smaller sample, anything fits by luck
_AS_STORED = ("x", "y", "z")


class _Correction(NamedTuple):
    axes: tuple[str, ...]
    meant: dict[int, int]  # predicted class -> the class that it stands for


def check(task: GridTask) -> Checked:
    """Axes and classes are tried together, since a wrong one of either can make the other look mended."""
    if not task.has_cells:
        return Checked()
    result = task.score()
    sample = [task.cells(frame) for frame in typical_frames(task, result.frame_counts(), FRAMES)]
    if sum(cells.labels.size for cells in sample) < FEWEST_CELLS:
        return Checked()
    tried = ("mirrored or exchanged axes", "inverted values" if len(task.layout.classes) == 2 else "class order")
    if result.headline_metrics()["mIoU"] > 1 - LEAST_GAIN:
        return Checked(tried)
    # The counts of the whole set are at hand, so classes alone need no sample.
    by_class = _Correction(_AS_STORED, permuted_classes(result.matrix[:, :-1]))
    matrices = {axes: _matrix(task, sample, axes) for axes in orientations([cells.labels.shape for cells in sample])}
    corrections = [by_class, *(_Correction(axes, {}) for axes in matrices)]
    corrections += [_Correction(axes, permuted_classes(matrices[axes][:, :-1])) for axes in list(matrices)[1:]]
    best, best_fit = by_class, -1.0
    for correction in corrections:
        fit = _fit(task, matrices[correction.axes], correction.meant)
        if fit > best_fit * (1 + OWN_MERIT):
            best, best_fit = correction, fit
    if best.axes == _AS_STORED:
        as_is, turned, metric = result.matrix, result.matrix, "mIoU"
    else:
        as_is, turned = matrices[_AS_STORED], matrices[best.axes]
        metric = f"mIoU on {'one frame' if len(sample) == 1 else f'{len(sample)} frames'}"
    finding = Finding(task.name, _mistake(task, best, turned), _conventions(task, best))
    return judged(tried, finding, metric, _fit(task, as_is, {}), _fit(task, turned, best.meant))


def typical_frames(task: MeasuredCells, frame_counts: Ints, count: int) -> Ints:
    """Frames that fit typically, so that one odd frame raises nothing."""
    tp, fp, fn = frame_counts.T
    candidates = np.flatnonzero((task.pairs.prediction_of >= 0) & (tp + fn > 0) & (tp + fp > 0))
    ranked = candidates[np.argsort(tp[candidates] / (tp + fp + fn)[candidates])]
    typical: Ints = ranked[len(ranked) // 2 :][:count]
    return typical


def _conventions(task: GridTask, correction: _Correction) -> dict[str, object]:
    """What to declare in place of what is declared."""
    conventions: dict[str, object] = {}
    if correction.axes != _AS_STORED:
        conventions["axes"] = ",".join(composed(task.predictions.axes, correction.axes)).removesuffix(",z")
    if correction.meant:
        names = task.layout.classes
        moves = {names[old]: names[new] for old, new in correction.meant.items()}
        declared = {name: task.predictions.renamed.get(name, name) for name in names}
        conventions["classes"] = {
            name: moves.get(now, now) for name, now in declared.items() if moves.get(now, now) != name
        }
    return conventions


def _mistake(task: GridTask, correction: _Correction, matrix: Ints) -> str:
    names, parts = task.layout.classes, []
    if correction.axes != _AS_STORED:
        parts.append(described(task, correction.axes))
    if correction.meant and len(names) == 2:
        parts.append("The predictions look inverted, with {} for {}".format(*names))
    elif correction.meant:
        seen = [f"{names[old]} means {names[new]}" for old, new in correction.meant.items() if matrix[new, old]]
        parts.append(f"Class ids look permuted ({some_of(seen, 3)})")
    return ". ".join(parts)


def orientations(shapes: Sequence[tuple[int, ...]]) -> Iterator[tuple[str, ...]]:
    """The plainest come first, and so win ties."""
    for (first, second), signs in product(permutations("xy"), product(("", "-"), repeat=2)):
        if first == "x" or all(shape[0] == shape[1] for shape in shapes):
            yield signs[0] + first, signs[1] + second, "z"
    if shapes[0][2] > 1:
        yield "x", "y", "-z"


def _matrix(task: GridTask, sample: Sequence[Cells], axes: Sequence[str]) -> Ints:
    count = len(task.layout.classes)
    matrix = np.zeros(count * (count + 1), np.int64)
    for cells in sample:
        predictions = oriented(cells.predicted_ids(DEFAULT_SCORE), axes)
        scored = cells.scored(task.default_mask)
        pairs = cells.labels[scored].astype(np.intp) * (count + 1) + np.minimum(predictions[scored], count)
        matrix += np.bincount(pairs, minlength=len(matrix))
    return matrix.reshape(count, count + 1)


def _fit(task: GridTask, matrix: Ints, meant: dict[int, int]) -> float:
    corrected = matrix.copy()
    corrected[:, list(meant.values())] = matrix[:, list(meant)]
    return float(np.nan_to_num(mean_iou(class_counts(corrected)[task.class_ids])))


def composed(declared: Sequence[str], further: Sequence[str]) -> list[str]:
    """The declaration that does both."""
    return [(axis[:-1] + declared["xyz".index(axis[-1])]).replace("--", "") for axis in further]


def described(task: MeasuredCells, axes: Sequence[str]) -> str:
    names = ("rows", "columns", "") if task.pairs.is_image else "xyz"
    mirrored = " and ".join(name for name, axis in zip(names, axes, strict=True) if axis[0] == "-")
    parts = [f"{names[0]} and {names[1]} exchanged"] if axes[0][-1] == "y" else []
    if mirrored:
        parts.append(f"{mirrored} mirrored")
    return f"The predictions seem to have {', with '.join(parts)}"
