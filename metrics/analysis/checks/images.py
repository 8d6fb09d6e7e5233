"""Whether predicted image boxes would fit far better if their columns or class numbers were read another way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from bevlens.metrics.analysis.checks.findings import (
    LEAST_GAIN,
    OWN_MERIT,
    Checked,
    Finding,
    is_sharp,
    judged,
    permuted_classes,
)
from bevlens.metrics.data.image_boxes import ImageBoxes, image_sizes
from bevlens.metrics.readers.conventions import by_number
from bevlens.metrics.readers.images.columns import BOX_FORMATS, LARGEST_SHARE, Columns
from bevlens.metrics.scoring.objects.image_boxes import IMAGES
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.task import ObjectTask

_MOST_FRAMES, _MOST_PREDICTIONS = 300, 10_000
_LEAST_CONFUSED = 10  # a few boxes of the wrong class can always be explained by some other order
_UNIT, _CLASS_ORDER = "pixels or shares of the image", "class order"

Conventions = dict[str, Any]


def check(task: ObjectTask[ImageBoxes]) -> Checked:
    if "columns" not in task.predictions.context or not len(task.predictions) or not len(task.labels):
        return Checked()
    if unscaled := _unscaled_shares(task):
        return Checked((_UNIT,), [unscaled])
    labels, columns = _sample(task)

    def scored(conventions: Conventions) -> ObjectResult:
        return ObjectTask(IMAGES, labels, columns.declaring(conventions).boxes(), task.rules).score()

    tried = (_UNIT, "corners or sizes", *(["the place of the score"] if columns.holds_score else []))
    before = scored({}).matches.mean_ap
    if not before < 1 - LEAST_GAIN:
        return Checked((*tried, _CLASS_ORDER)) if before > 0 else Checked()
    layout = _best_layout(labels, columns)
    laid_out = scored(layout)
    fixes, after = layout, laid_out.matches.mean_ap
    orders = list(_class_orders(laid_out, columns))
    for classes in orders:
        fit = scored(layout | classes).matches.mean_ap
        if is_sharp(laid_out.matches.mean_ap, fit) and fit > after + OWN_MERIT:
            fixes, after = layout | classes, fit
    if orders or laid_out.summary()["tp"] >= _LEAST_CONFUSED:
        tried += (_CLASS_ORDER,)
    metric = "mAP" if len(labels.frames) == len(task.frames) else f"mAP on {len(labels.frames):,} images"
    return judged(tried, Finding(task.name, _mistake(fixes), fixes), metric, before, after)


def _look_like_shares(boxes: ImageBoxes) -> bool:
    return not boxes.is_relative and bool(max(boxes.corners.max(), -boxes.corners.min()) <= LARGEST_SHARE)


def _unscaled_shares(task: ObjectTask[ImageBoxes]) -> Finding | None:
    """One side in shares of the image, where no trial can show it: in the labels, or without the images' sizes."""
    in_labels, in_predictions = _look_like_shares(task.labels), _look_like_shares(task.predictions)
    if in_labels == in_predictions or (in_predictions and (image_sizes(task.frames) > 0).any()):
        return None
    side, table = ("labels", "[labels]") if in_labels else ("predictions", "the run")
    advice = f'put conventions.images.unit = "shares" under {table} in bevlens.toml'
    if not (image_sizes(task.frames) > 0).any():
        advice = "write them in pixels, since the labels do not give the images' sizes"
    return Finding(task.name, f"The {side} all lie within two pixels, as shares of the image would. If so, {advice}.")


def _sample(task: ObjectTask[ImageBoxes]) -> tuple[ImageBoxes, Columns]:
    """Labels and written predictions of images that are spread evenly over the data set."""
    columns: Columns = task.predictions.context["columns"]
    frame = task.frames.locate(columns.frames)[columns.frame]
    predicted, count = np.unique(frame[frame >= 0]), np.count_nonzero(frame >= 0)
    step = max(len(predicted) // _MOST_FRAMES, count // _MOST_PREDICTIONS, 1)
    is_whole = step == 1 and count == len(task.predictions)
    chosen = np.arange(len(task.frames)) if is_whole else predicted[::step]
    place = np.full(len(task.frames) + 1, -1, np.int32)  # the last entry stands for frames that are not scored
    place[chosen] = np.arange(len(chosen))
    frames, frame = task.frames[chosen], place[frame]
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

    may_be_shares = np.median(columns.numbers) <= LARGEST_SHARE and (image_sizes(labels.frames) > 0).any()
    choices: dict[str, Iterable[str | None]] = {
        "box_format": BOX_FORMATS,
        "score_column": ("first", "last") if columns.holds_score else (None,),
        "unit": (None, "shares") if may_be_shares else (None,),
    }
    layouts = (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))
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
                yield from ({"classes": names}, {"classes": by_number(names, first=1)})
    moved = permuted_classes(result.confusion().to_numpy()[:-1, :-1])
    meant = {task.classes[old].casefold(): task.classes[new] for old, new in moved.items()}
    names_now = {key: columns.reading.class_names.get(key, key) for key in columns.class_keys}
    yield {"classes": {key: meant.get(name.casefold(), name) for key, name in names_now.items()}}


def _mistake(fixes: Conventions) -> str:
    parts = []
    if "box_format" in fixes:
        parts.append(f"to be written as {BOX_FORMATS[fixes['box_format']]}")
    if "unit" in fixes:
        parts.append("to be in shares of the image, not pixels")
    if "score_column" in fixes:
        parts.append(f"to have their score {'before' if fixes['score_column'] == 'first' else 'after'} the box")
    if "classes" in fixes:
        parts.append("to follow another list of classes")
    return f"The predicted image boxes seem {' and '.join(parts)}"
