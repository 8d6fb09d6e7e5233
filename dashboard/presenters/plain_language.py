"""A result in sentences, for people who do not read PR curves."""

import re
from collections.abc import Iterator
from typing import Any

from bevlens.dashboard import terms
from bevlens.metrics.analysis.failures.causes import MEANINGS, diagnose
from bevlens.metrics.analysis.slices.objects import class_recall_within, weakest_slices
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.objects.result import ObjectResult

NEAR_M = 30.0
MOST_CLASSES = 5
_IRREGULAR = {"person": "people", "sheep": "sheep"}


def sentences(result: Any) -> list[str]:
    if isinstance(result, ObjectResult):
        return list(_about_objects(result))
    return list(_about_cells(result) if isinstance(result, GridResult) else _about_tracks(result.summary()))


def _about_objects(outcomes: ObjectResult) -> Iterator[str]:
    figures, task = outcomes.headline_metrics(), outcomes.task
    if figures["tp"] + figures["fn"] == 0:
        yield "Nothing is labelled here."
        return
    near = class_recall_within(outcomes, NEAR_M)
    where = f" within {NEAR_M:g} m" if task.positions else ""
    if finds := [f"{_of_100(row.recall)} {_plural(str(row.Index))}" for row in near[:MOST_CLASSES].itertuples()]:
        yield f"It finds {_listed([finds[0] + where, *(each.replace(' of every 100', '') for each in finds[1:])])}."
    yield f"Over the whole set it finds {_of_100(figures['recall'])} labelled {_things(task.name)}."
    if figures["tp"] + figures["fp"]:
        per_frame = figures["fp"] / outcomes.matches.subset.keeps_frames(task.frames).sum()
        right = _of_100(figures["precision"])
        yield f"{right} that it reports are right, which leaves {per_frame:,.1f} false ones a frame."
    costs = diagnose(outcomes).costs().dropna()
    if len(costs) and costs.max() >= 0.005:
        cause = str(costs.idxmax())
        meaning = MEANINGS[cause][0].lower() + MEANINGS[cause][1:].rstrip(".")
        gain = f"repairing it would add {costs.max():.2f} to mAP"
        yield f"Its costliest kind of mistake is “{cause.replace('_', ' ')}” ({meaning}): {gain}."
    for row in weakest_slices(outcomes, 1).to_dict("records"):
        standing = f"{row['metric']} is {row['value']:.0%} there, against {row['overall']:.0%} overall"
        yield f"It is weakest where {row['title'].lower()} is {row['bin']}: {standing}."


def _about_cells(result: GridResult) -> Iterator[str]:
    figures, classes = result.headline_metrics(), result.classes()["IoU"].dropna()
    if classes.empty:
        yield "Nothing is labelled here."
    elif "occupied_recall" in figures:
        yield f"It sees {_of_100(figures['occupied_recall'])} occupied cells as occupied, and calls the others free."
    else:
        yield f"It gives {_of_100(figures['global_accuracy'])} pixels the right class."
    if figures.get("drivable_IoU", 0) > 0:
        yield f"Its drivable area and the labelled one overlap by {figures['drivable_IoU']:.0%}."
    if len(classes) > 1:
        best = f"{classes.idxmax()} (IoU {classes.max():.2f})"
        worst = f"{classes.idxmin()} (IoU {classes.min():.2f})"
        yield f"It does best on {best} and worst on {worst}."


def _about_tracks(figures: dict[str, float]) -> Iterator[str]:
    if figures.get("detection_rate", -1) >= 0 and figures["false_rate"] >= 0:
        found, false = _of_100(figures["detection_rate"]), _of_100(figures["false_rate"])
        yield f"It follows {found} true trajectories; {false} of its own match none."
    if "IDSW" in figures:
        yield f"It switches identity {terms.shown('IDSW', figures['IDSW'])} times."


def _of_100(share: Any) -> str:
    """Never 100 or 0 by rounding alone: "every one" and "none" are claims."""
    if share != share:
        return "none of the"
    count = round(100 * share)
    return f"{min(max(count, 1), 99) if 0 < share < 1 else count} of every 100"


def _things(task: str) -> str:
    return "lines" if task == "polylines" else "objects"


def _plural(name: str) -> str:
    words = name.replace("_", " ").lower()
    if not re.fullmatch(r"[a-z ]+", words):
        return f"of class “{name}”"
    if words in _IRREGULAR:
        return _IRREGULAR[words]
    if re.search(r"[^aeiou]y$", words):
        return words[:-1] + "ies"
    return words + ("es" if re.search(r"(bus|ss|x|sh|ch)$", words) else "" if words.endswith("s") else "s")


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
