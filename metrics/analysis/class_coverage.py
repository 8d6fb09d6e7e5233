"""Classes that only one side knows, or that a benchmark drops. Usually the two sides name them differently."""

from collections.abc import Iterator, Sequence

import msgspec

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.class_names import likely_meant
from bevlens.metrics.runtime.errors import some_of
from bevlens.metrics.scoring.objects.measured import MeasuredObjects

_MOST_COMPARED = 100  # finding partners takes the square of the number of classes


def class_warnings(task: MeasuredObjects) -> Iterator[str]:
    predicted, labelled = (_present(task.labels.classes, counts) for counts in task.class_counts)
    if task.rules.classes:
        # A benchmark's own labels hold further classes by design.
        sides = {"predictions": predicted} | ({} if task.labels.origin.protocol else {"labels": labelled})
        for side, counts in sides.items():
            if dropped := {name: count for name, count in counts.items() if name not in task.classes}:
                joining = _joining(task.name, list(dropped), task.classes, side)
                yield f"The benchmark lacks these classes, so their {side} are not scored: {_listed(dropped)}.{joining}"
    elif labelled and predicted:
        # A class that a file lists, as COCO's do, is known to it even where it does not occur.
        known = {side: {name.casefold() for name in task.listed_classes.of(side)} for side in ("prediction", "label")}
        unlabelled = {name: count for name, count in predicted.items() if name.casefold() not in known["label"]}
        unpredicted = {name: count for name, count in labelled.items() if name.casefold() not in known["prediction"]}
        if unlabelled:
            joining = _joining(task.name, list(unlabelled), list(unpredicted or labelled), "predictions")
            yield f"Only the predictions have these classes, so all of them are false: {_listed(unlabelled)}.{joining}"
        if unpredicted:
            yield f"Only the labels have these classes, so all of them are missed: {_listed(unpredicted)}."


def _present(classes: Sequence[str], counts: Ints) -> dict[str, int]:
    return {name: count for name, count in zip(classes, counts.tolist(), strict=True) if count}


def _listed(counts: dict[str, int]) -> str:
    return some_of([f"{name} ({count:,})" for name, count in counts.items()], 12)


def _joining(task: str, names: Sequence[str], partners: Sequence[str], side: str) -> str:
    """A sentence with the line that gives these classes their likely partners' names; empty if none has one."""
    meant = {
        name: partner for name in names[:_MOST_COMPARED] if (partner := likely_meant(name, partners[:_MOST_COMPARED]))
    }
    if not meant and len(names) == len(partners) == 1:
        meant = {names[0]: partners[0]}
    if not meant:
        return ""
    guesses = some_of([f"{name} is {partner}" for name, partner in meant.items()], 3)
    entries = ", ".join(" = ".join(msgspec.json.encode(each).decode() for each in pair) for pair in meant.items())
    table = "[labels]" if side == "labels" else "the run"
    return f" If {guesses}, put this under {table} in bevlens.toml: conventions.{task}.classes = {{ {entries} }}"
