"""Trying other conventions on a sample of boxes or polylines, one kind of mistake after another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self

import numpy as np

from bevlens.metrics.analysis.checks.findings import (
    LEAST_GAIN,
    OWN_MERIT,
    Checked,
    Finding,
    gain_sentence,
    is_sharp,
    permuted_classes,
)
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Shaped
from bevlens.metrics.readers.conventions import AS_READ, AXES, class_names, converted
from bevlens.metrics.runtime.errors import some_of
from bevlens.metrics.scoring.objects.pairs import all_neighbours
from bevlens.metrics.scoring.objects.shape import Shape
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Options

Conventions = Mapping[str, Any]

_WRITTEN_CLASS = "class as written"
_ENOUGH_OBJECTS = 5  # fewer may fit by chance, unless nearly everything does
_NEARLY_ALL = 0.8


class Proximity(NamedTuple):
    """How a task tells that a prediction stands for a label, whatever its class, size or heading."""

    shape: Shape
    measure: str
    reach_m: float
    most_labels: int  # in the sample


@dataclass(frozen=True, eq=False)
class Attempt(Generic[Shaped]):
    """The sample under one set of conventions."""

    task: ObjectTask[Shaped]
    proximity: Proximity
    frames: Ints  # those sampled
    labels: Shaped  # those that count
    written: Shaped  # the predictions as their file has them
    best: Shaped  # the best-scored of those: a flood of weak ones would fit any convention
    conventions: Conventions

    @classmethod
    def of(cls, task: ObjectTask[Shaped], proximity: Proximity) -> Self:
        sample: Shaped
        sample, declared = task.predictions.context.get(AS_READ, (task.predictions, {}))
        sample = sample.on_frames(task.frames, task.frames.locate(sample.frames))
        counted = task.benchmark_roles.labels.counts
        per_frame = np.bincount(task.labels.frame[counted], minlength=len(task.frames))
        frames = np.intersect1d(sample.frame, np.flatnonzero(per_frame))
        frames = frames[:: per_frame[frames].sum() // proximity.most_labels + 1]
        labels = task.labels[np.flatnonzero(counted & np.isin(task.labels.frame, frames))]
        written = replace(sample, extra={**sample.extra, _WRITTEN_CLASS: sample.cls})[np.isin(sample.frame, frames)]
        best = written[np.argsort(-written.score, kind="stable")[: max(2 * len(labels), 20)]]
        return cls(task, proximity, frames, labels[: 2 * proximity.most_labels], written, best, declared)

    def declaring(self, changes: Conventions) -> Self:
        return replace(self, conventions={**self.conventions, **changes})

    def read(self, written: Any) -> Shaped:
        """As the task would hold these predictions."""
        aligned = converted(written, self.conventions).aligned_with(self.labels)
        prepared: Shaped = self.task.rules.prepare(aligned)
        return prepared.with_classes(self.labels.classes)

    @cached_property
    def predictions(self) -> Shaped:
        return self.read(self.best)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints, Floats]:
        """The prediction that stands for each label that has one, that label, and how far apart they are."""
        shape, measure, reach_m, _ = self.proximity
        i, j = all_neighbours(shape, self.predictions, np.arange(len(self.predictions)), self.labels, reach_m)
        apart = shape.measures[measure].compute(self.predictions, self.labels, i, j)
        # Of predictions that are about as close, the best-scored.
        order = np.lexsort((-self.predictions.score[i], np.floor(4 * apart / reach_m), j))
        order = order[apart[order] < reach_m]
        order = order[np.unique(j[order], return_index=True)[1]]
        return i[order], j[order], apart[order]

    def mean_ap(self, metrics: Iterable[Options]) -> list[float]:
        labels = self.task.labels[np.isin(self.task.labels.frame, self.frames)]
        rules = replace(self.task.rules, prepare=lambda objects: objects)
        task = ObjectTask(self.task.shape, labels, self.read(self.written), rules)
        return [task.match(task.settings(options)).mean_ap for options in metrics]


class MistakeKind(NamedTuple):
    name: str  # of what is tried
    corrections: Callable[[Attempt[Any]], Iterable[Conventions]]  # the plainest first
    fit: Callable[[Attempt[Any]], Floats]  # 0 to 1 for each label, or for each pair
    metric: str  # what the mean of `fit` is called
    mistake: Callable[[Conventions], str]  # what a correction says was wrong


def corrected(
    start: Attempt[Shaped], checks: Sequence[MistakeKind], metrics: Mapping[str, Options]
) -> tuple[Attempt[Shaped], Checked]:
    """The trial with every sharp correction made, and one finding for all: some only help together."""
    attempt, mistakes, changes, proof = start, [], dict[str, Any](), []
    tried = []
    for check in checks:
        if not _can_tell(attempt, check):
            continue
        tried.append(check.name)
        if correction := _best_correction(attempt, check):
            before, attempt = attempt, attempt.declaring(correction)
            mistakes.append(check.mistake(correction))
            changes |= correction
            proof.append((check.metric, check.fit(before).mean(), check.fit(attempt).mean()))
    if not changes:
        return attempt, Checked(tuple(tried))
    scores = zip(metrics, start.mean_ap(metrics.values()), attempt.mean_ap(metrics.values()), strict=True)
    metric, was, becomes = next((each for each in scores if is_sharp(*each[1:])), proof[0])
    if len(attempt.written) < len(attempt.task.predictions) / 2:
        metric = f"{metric}, on a sample,"
    mistake = "; ".join(mistakes)
    message = gain_sentence(mistake[0].upper() + mistake[1:], metric, was, becomes)
    return attempt, Checked(tuple(tried), [Finding(attempt.task.name, message, changes)])


def fits_better(before: Floats, after: Floats) -> bool:
    """Whether many objects gain and few lose. A model that flips two headings in three has no wrong convention."""
    gained, lost = np.maximum(after - before, 0).sum(), np.maximum(before - after, 0).sum()
    beyond_chance = gained - lost >= _ENOUGH_OBJECTS or after.mean() >= _NEARLY_ALL
    return bool(is_sharp(before.mean(), after.mean()) and gained >= 3 * lost and beyond_chance)


def _can_tell(attempt: Attempt, check: MistakeKind) -> bool:
    """Positions alone decide the pairs, so a few pairs among many labels are chance meetings."""
    return len(check.fit(attempt)) >= min(4 * _ENOUGH_OBJECTS, len(attempt.labels) / 2)


def _best_correction(attempt: Attempt, check: MistakeKind) -> Conventions:
    before = check.fit(attempt)
    if before.mean() > 1 - LEAST_GAIN:
        return {}
    best: Conventions = {}
    best_fit = before
    for correction in check.corrections(attempt):
        fit = check.fit(attempt.declaring(correction))
        if len(fit) == len(before) and fit.mean() > best_fit.mean() + OWN_MERIT:
            best, best_fit = correction, fit
    return best if fits_better(before, best_fit) else {}


def position_fit(attempt: Attempt) -> Floats:
    _, label, apart = attempt.pairs
    fit = np.zeros(len(attempt.labels))
    fit[label] = 1 - (apart / attempt.proximity.reach_m) ** 2
    return fit


def axes_mistake(correction: Conventions) -> str:
    axes = correction["axes"]
    named = {"x,y": "the declared axes look wrong", "y,x": "x and y look exchanged"}
    named |= {"x,-y": "y looks mirrored", "-x,y": "x looks mirrored", "-x,-y": "x and y both look mirrored"}
    return named.get(axes, "the axes look exchanged, with {} forward and {} left".format(*axes.split(",")))


def _class_fit(attempt: Attempt) -> Floats:
    i, j, _ = attempt.pairs
    fit: Floats = (attempt.predictions.cls[i] == attempt.labels.cls[j]).astype(float)
    return fit


def _class_corrections(attempt: Attempt) -> list[Conventions]:
    (i, j, _), predictions = attempt.pairs, attempt.predictions
    confusion = np.zeros((len(predictions.classes),) * 2)
    np.add.at(confusion, (attempt.labels.cls[j], predictions.cls[i]), 1)
    meant = permuted_classes(confusion)
    seen = [old for old, new in meant.items() if confusion[new, old]]
    is_numbered = any(predictions.classes[old].isdigit() for old in seen)
    if len(seen) < 2 and not is_numbered and sum(confusion[meant[old], old] for old in seen) < 4 * _ENOUGH_OBJECTS:
        return []  # one class taken for another a few times is an ordinary error
    everything = attempt.read(attempt.written)
    names = class_names(attempt.conventions)
    for written, now in sorted(set(zip(everything.extra[_WRITTEN_CLASS], everything.cls, strict=True))):
        if now in seen:
            names[attempt.written.classes[written]] = predictions.classes[meant[now]]
    return [{"classes": names}]


def _class_mistake(correction: Conventions) -> str:
    names = {old: new for old, new in correction["classes"].items() if old != new}
    if len(names) == 2 and all(names.get(new) == old for old, new in names.items()):
        return "the classes {} and {} look exchanged".format(*names)
    readings = some_of([f"{old} for {new}" for old, new in names.items()])
    return f"the classes look permuted or named otherwise ({readings})" if names else "the declared classes look wrong"


WRONG_AXES = MistakeKind(
    "axes", lambda _: [{"axes": axes} for axes in AXES], position_fit, "the fit of positions", axes_mistake
)
WRONG_CLASSES = MistakeKind("class order", _class_corrections, _class_fit, "the share of right classes", _class_mistake)


def far_apart(attempt: Attempt) -> list[Finding]:
    """For a difference of frames that no declaration can mend, because the files hold no poses."""
    if len(attempt.pairs[0]) or not len(attempt.predictions):
        return []
    extents = (attempt.proximity.shape.extents(objects, 0.0) for objects in (attempt.predictions, attempt.labels))
    predicted, labelled = (np.median(np.hypot(*(each[:, :2] + each[:, 2:]).T / 2)) for each in extents)
    if max(predicted, labelled) < max(200, 5 * min(predicted, labelled)):
        return []
    message = (
        f"Labels lie about {labelled:,.0f} m from the origin and predictions about {predicted:,.0f} m, and none meet. "
        "Their coordinate frames (world and ego) or their units probably differ."
    )
    return [Finding(attempt.task.name, message)]
