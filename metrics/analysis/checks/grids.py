"""The usual mistakes in grids and label maps, tried on a frame or two: axes and class ids."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

import numpy as np

from bevlens.metrics.analysis.checks.findings import Finding, gain_sentence, is_sharp, permuted_classes
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.grids import oriented
from bevlens.metrics.runtime.errors import some_of
from bevlens.metrics.scoring.grids.confusion import class_counts, mean_iou
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE
from bevlens.metrics.scoring.grids.pairs import Cells
from bevlens.metrics.scoring.grids.task import GridTask

FRAMES = 2
FEWEST_CELLS = 100  # in a smaller sample, anything fits by luck
GOOD_FIT = 0.7
_AS_STORED = ("x", "y", "z")


def find_mistakes(task: GridTask) -> list[Finding]:
    return _axis_mistakes(task) or _class_mistakes(task)


def _axis_mistakes(task: GridTask) -> list[Finding]:
    """The frames are those that fit typically, so that one odd frame raises nothing."""
    result = task.score()
    tp, fp, fn = result.frame_counts().T
    candidates = np.flatnonzero((task.pairs.prediction_of >= 0) & (tp + fn > 0) & (tp + fp > 0))
    if not len(candidates) or result.headline_metrics()["mIoU"] > GOOD_FIT:
        return []
    ranked = candidates[np.argsort(tp[candidates] / (tp + fp + fn)[candidates])]
    sample = [task.cells(frame) for frame in ranked[len(ranked) // 2 :][:FRAMES]]
    if sum(cells.labels.size for cells in sample) < FEWEST_CELLS:
        return []
    fits = {axes: _fit(task, _matrix(task, sample, axes)) for axes in _orientations(sample)}
    best = max(fits, key=lambda axes: fits[axes])
    if not is_sharp(fits[_AS_STORED], fits[best]):
        return []
    declared = _composed(task.predictions.axes, best)
    metric = f"mIoU on {'one frame' if len(sample) == 1 else f'{len(sample)} frames'}"
    message = gain_sentence(_described(task, best), metric, fits[_AS_STORED], fits[best])
    return [Finding(task.name, message, {"axes": ",".join(declared).removesuffix(",z")})]


def _class_mistakes(task: GridTask) -> list[Finding]:
    """The counts of the whole set are at hand, so no sample is needed."""
    matrix, names = task.score().matrix, task.layout.classes
    if task.has_probabilities or matrix.sum() < FEWEST_CELLS or not (meant := permuted_classes(matrix[:, :-1])):
        return []
    corrected = matrix.copy()
    corrected[:, list(meant.values())] = matrix[:, list(meant)]
    before, after = _fit(task, matrix), _fit(task, corrected)
    if not is_sharp(before, after):
        return []
    moves = {names[old]: names[new] for old, new in meant.items()}
    declared = {name: task.predictions.renamed.get(name, name) for name in names}
    renamed = {name: moves.get(now, now) for name, now in declared.items() if moves.get(now, now) != name}
    examples = some_of([f"{names[old]} means {names[new]}" for old, new in meant.items() if matrix[new, old]], 3)
    message = gain_sentence(f"Class ids look permuted ({examples})", "mIoU", before, after)
    return [Finding(task.name, message, {"classes": renamed})]


def _orientations(sample: Sequence[Cells]) -> Iterator[tuple[str, ...]]:
    """The plainest come first, and so win ties."""
    shapes = [cells.labels.shape for cells in sample]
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
        if not task.pairs.is_image:
            scored &= (cells.labels != task.layout.free) | (predictions != task.layout.free)
        pairs = cells.labels[scored].astype(np.intp) * (count + 1) + np.minimum(predictions[scored], count)
        matrix += np.bincount(pairs, minlength=len(matrix))
    return matrix.reshape(count, count + 1)


def _fit(task: GridTask, matrix: Ints) -> float:
    return float(np.nan_to_num(mean_iou(class_counts(matrix)[task.class_ids])))


def _composed(declared: Sequence[str], further: Sequence[str]) -> list[str]:
    """The declaration that does both."""
    return [(axis[:-1] + declared["xyz".index(axis[-1])]).replace("--", "") for axis in further]


def _described(task: GridTask, axes: Sequence[str]) -> str:
    names = ("rows", "columns", "") if task.pairs.is_image else "xyz"
    mirrored = " and ".join(name for name, axis in zip(names, axes, strict=True) if axis[0] == "-")
    parts = [f"{names[0]} and {names[1]} exchanged"] if axes[0][-1] == "y" else []
    if mirrored:
        parts.append(f"{mirrored} mirrored")
    return f"The predictions seem to have {', with '.join(parts)}"
