"""Whether predicted image boxes would fit far better if their columns or class numbers were read another way."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from bevlens.metrics.analysis.checks.findings import LEAST_GAIN, Finding, gain_sentence, is_sharp, permuted_classes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.readers.images.columns import BOX_FORMATS, Columns, numbered
from bevlens.metrics.scoring.objects.image_boxes import IMAGES
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.task import ObjectTask

_MOST_FRAMES, _MOST_PREDICTIONS = 300, 10_000
_LEAST_CONFUSED = 10  # a few boxes of the wrong class can always be explained by some other order
_OWN_MERIT = 0.02  # what an order fitted to these boxes must gain over a usual one

Conventions = dict[str, Any]


def find_mistakes(task: ObjectTask[ImageBoxes]) -> list[Finding]:
    if "columns" not in task.predictions.context or not len(task.predictions) or not len(task.labels):
        return []
    labels, columns = _sample(task)

    def scored(conventions: Conventions) -> ObjectResult:
        return ObjectTask(IMAGES, labels, columns.declaring(conventions).boxes(), task.rules).score()

    before = scored({}).matches.mean_ap
    if not before < 1 - LEAST_GAIN:
        return []
    layout = _best_layout(labels, columns)
    laid_out = scored(layout)
    fixes, after = layout, laid_out.matches.mean_ap
    for classes in _class_orders(laid_out, columns):
        fit = scored(layout | classes).matches.mean_ap
        if is_sharp(laid_out.matches.mean_ap, fit) and fit > after + _OWN_MERIT:
            fixes, after = layout | classes, fit
    if not is_sharp(before, after):
        return []
    metric = "mAP" if len(labels.frames) == len(task.frames) else f"mAP on {len(labels.frames):,} images"
    return [Finding(task.name, gain_sentence(_mistake(fixes), metric, before, after), fixes)]


def _sample(task: ObjectTask[ImageBoxes]) -> tuple[ImageBoxes, Columns]:
    """Labels and written predictions of images that are spread evenly over the data set."""
    columns: Columns = task.predictions.context["columns"]
    predicted = np.flatnonzero(np.bincount(task.predictions.frame))
    chosen = np.arange(len(task.frames))
    if (step := max(len(predicted) // _MOST_FRAMES, len(task.predictions) // _MOST_PREDICTIONS)) > 1:
        chosen = predicted[::step]
    place = np.full(len(task.frames) + 1, -1, np.int32)  # the last entry stands for frames that are not scored
    place[chosen] = np.arange(len(chosen))
    frames, frame = task.frames[chosen], place[task.frames.locate(columns.frames)][columns.frame]
    sampled = replace(columns, frames=frames, frame=frame)[np.flatnonzero(frame >= 0)]
    return task.labels.on_frames(frames, place[:-1]), sampled


def _best_layout(labels: ImageBoxes, columns: Columns) -> Conventions:
    """What to change about the columns. Classes are left aside, since they may be wrong as well."""
    reading = columns.reading
    labels = labels.with_classes((), dict.fromkeys(labels.classes, "object"))
    columns = columns.declaring({"classes": dict.fromkeys(columns.class_keys, "object")})

    def fit(changes: Conventions) -> float:
        boxes = columns.declaring(changes).boxes()
        return ObjectTask(IMAGES, labels, boxes).score().matches.mean_ap if (boxes.size >= 0).all() else 0.0

    layouts = (
        {"box_format": box_format, "score_column": score_column}
        for box_format, score_column in product(BOX_FORMATS, ("first", "last") if columns.holds_score else (None,))
    )
    changes = [{key: new for key, new in each.items() if new not in (None, getattr(reading, key))} for each in layouts]
    return max(sorted(changes, key=len), key=fit)


def _class_orders(result: ObjectResult, columns: Columns) -> Iterator[Conventions]:
    """The usual ways to number the classes, then the order that fits these boxes best."""
    task = result.task
    if len(result.confused_pairs()[0]) < _LEAST_CONFUSED:
        return
    listed = list((task.labels.context.get("class_ids") or {}).values())
    if all(key.isdecimal() for key in columns.class_keys):
        alphabetical = sorted(listed or (task.classes[cls] for cls in np.unique(task.labels.cls)))
        for names in (listed, alphabetical):
            if names:
                yield from ({"classes": names}, {"classes": numbered(names, first=1)})
    moved = permuted_classes(result.confusion().to_numpy()[:-1, :-1])
    meant = {task.classes[old].casefold(): task.classes[new] for old, new in moved.items()}
    names_now = {key: columns.reading.class_names.get(key, key) for key in columns.class_keys}
    yield {"classes": {key: meant.get(name.casefold(), name) for key, name in names_now.items()}}


def _mistake(fixes: Conventions) -> str:
    parts = []
    if "box_format" in fixes:
        parts.append(f"to be written as {BOX_FORMATS[fixes['box_format']]}")
    if "score_column" in fixes:
        parts.append(f"to have their score {'before' if fixes['score_column'] == 'first' else 'after'} the box")
    if "classes" in fixes:
        parts.append("to follow another list of classes")
    return f"The predicted image boxes seem {' and '.join(parts)}"
