"""Telling labels from predictions."""

from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

HAS_SCORES = "has_scores"  # in the context of labels whose format looks alike on both sides


def claims(source: Source, *, holds_labels: bool, holds_predictions: bool) -> bool:
    """A file that was named is claimed for either side, so that `check_side` can say what is wrong."""
    if source.is_guess:
        return holds_labels if source.is_labels else holds_predictions
    return holds_labels or holds_predictions


def check_side(source: Source, *, holds_labels: bool) -> None:
    if holds_labels != source.is_labels:
        found, wanted = ("labels", "predictions") if holds_labels else ("predictions", "labels")
        raise InputError(f"holds {found}, but is given as {wanted}. Labels come first.", source.path)


def labels_have_scores(source: Source, task: str) -> bool:
    return task in source.labels and bool(source.labels[task].context.get(HAS_SCORES))


def check_order(source: Source, task: str, *, is_marked_as_labels: bool) -> None:
    """Either sign alone is no proof: labels may come from a model, and labels may be scored against themselves."""
    if is_marked_as_labels and labels_have_scores(source, task):
        raise InputError("holds labels, and what is given as labels holds scores. Labels come first.", source.path)
