"""The matcher and its figures against a slow, plain implementation, on random crowded scenes."""

from collections import Counter

import numpy as np
import pytest
import shapely
from shapely import affinity

from bevlens.metrics import Subset, load
from bevlens.metrics.scoring.objects.boxes import BOXES
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from tests.scenes import car, labelled, predicted

CLASSES = ("bus", "car", "van")


def random_boxes(rng, count):
    boxes = []
    for _ in range(count):
        x, y = rng.uniform(0, 7), rng.uniform(-2, 2) + 14 * (rng.random() < 0.15)
        length, yaw, score = rng.uniform(3, 6), rng.normal(0, 0.6), rng.integers(1, 10) / 10
        frame, cls = f"f{rng.integers(2)}", str(rng.choice(CLASSES))
        boxes.append(car(frame=frame, cls=cls, x=x, y=y, length=length, width=3.0, yaw=yaw, score=score))
    return boxes


def iou(a, b):
    first, second = (
        affinity.translate(
            affinity.rotate(shapely.box(0, 0, box["length"], box["width"]), box["yaw"], use_radians=True),
            box["x"] - box["length"] / 2,
            box["y"] - box["width"] / 2,
        )
        for box in (a, b)
    )
    return first.intersection(second).area / first.union(second).area


def cost(a, b, options):
    if "iou" in options:
        return -iou(a, b) or np.inf
    return np.hypot(a["x"] - b["x"], a["y"] - b["y"])


def setting(options, name, box):
    return options["classes"].get(box["class"], {}).get(name, options[name])


def passes(prediction, label, options):
    limit = -setting(options, "iou", label) if "iou" in options else setting(options, "distance", label)
    turn = np.degrees(np.arccos(np.cos(prediction["yaw"] - label["yaw"])))
    return cost(prediction, label, options) <= limit and turn <= options["angle"]


def suppressed(predictions, options):
    kept = []
    for box in predictions:
        rivals = [k for k in kept if k["frame"] == box["frame"]]
        rivals = [k for k in rivals if options["nms_across_classes"] or k["class"] == box["class"]]
        if options["nms"] is None or all(iou(box, rival) <= options["nms"] for rival in rivals):
            kept.append(box)
    return kept


def within(boxes, subset):
    near = [box for box in boxes if not subset.range_m or np.hypot(box["x"], box["y"]) < subset.range_m[1]]
    return [box for box in near if box["class"] in (subset.classes or CLASSES)]


def naive_match(predictions, labels, options, claim, same_class=True):
    """Each prediction's label, or None."""
    taken, partners = [], []
    for box in predictions:
        rivals = [g for g in labels if g["frame"] == box["frame"] and (g["class"] == box["class"]) == same_class]
        if claim == Claim.BEST_FREE:
            rivals = [g for g in rivals if g not in taken and passes(box, g, options)]
        best = min(rivals, key=lambda label: cost(box, label, options), default=None)
        hit = best is not None and best not in taken and passes(box, best, options)
        if hit or (best is not None and claim == Claim.NEAREST_FIRST):
            taken.append(best)
        partners.append(best if hit else None)
    return partners


def naive_ap(scores, hits, labels):
    cuts = sorted(set(scores), reverse=True)
    kept = [[hit for score, hit in zip(scores, hits, strict=True) if score >= cut] for cut in cuts]
    found = [0, *map(sum, kept)]
    return sum((found[k + 1] - found[k]) * max(map(np.mean, kept[k:])) for k in range(len(cuts))) / labels


def random_settings(rng, claim):
    by_overlap = claim != Claim.NEAREST_FIRST and rng.random() < 0.5
    name, low, high = ("iou", 0.05, 0.5) if by_overlap else ("distance", 0.5, 8)
    options = {
        name: rng.uniform(low, high),
        "angle": rng.choice([180, 40]),
        "score": rng.choice([0, 0.3]),
        "nms": rng.choice([None, 0.35]),
        "nms_across_classes": bool(rng.integers(2)),
        "classes": {"bus": {name: rng.uniform(low, high), "score": 0.5}},
    }
    return options, [Subset(), Subset(range_m=(0, 6)), Subset(classes=("bus", "car"))][rng.integers(3)]


@pytest.mark.parametrize("claim", Claim, ids=lambda claim: claim.name)
@pytest.mark.parametrize("seed", range(12))
def test_figures_equal_a_naive_implementation(seed, claim):
    rng = np.random.default_rng([seed, claim])
    labels, predictions = random_boxes(rng, 18), random_boxes(rng, 26)
    options, subset = random_settings(rng, claim)
    tables = load(labelled(*labels), predicted(*predictions)).run().tasks["boxes"]
    result = ObjectTask(BOXES, tables.labels, tables.predictions, Rules(claim=claim)).score(options, subset)

    ranked = sorted(predictions, key=lambda box: -box["score"])
    labels, ranked = within(labels, subset), within(suppressed(ranked, options), subset)
    outcomes = list(zip(ranked, naive_match(ranked, labels, options, claim), strict=True))
    kept = [(box, label) for box, label in outcomes if box["score"] >= setting(options, "score", box)]
    false = [box for box, label in kept if label is None]
    missed = [label for label in labels if label not in [partner for _, partner in kept]]
    tp, fp, fn = (Counter(box["class"] for box in boxes) for boxes in ([b for b, g in kept if g], false, missed))

    table = result.classes()
    for name, row in table.iterrows():
        assert (row["tp"], row["fp"], row["fn"]) == (tp[name], fp[name], fn[name])
        own = [(box["score"], label is not None) for box, label in outcomes if box["class"] == name]
        ap = naive_ap([s for s, _ in own], [h for _, h in own], row["labels"]) if row["labels"] else np.nan
        assert row["AP"] == pytest.approx(ap, nan_ok=True)

    present = list(tp + fp + fn)
    precision, recall = (np.mean([tp[c] / max(tp[c] + wrong[c], 1) for c in present]) for wrong in (fp, fn))
    assert [result.summary()[name] for name in ("f1", "macro_f1", "mean_f1")] == pytest.approx(
        [
            2 * tp.total() / (2 * tp.total() + fp.total() + fn.total()),
            2 * precision * recall / (precision + recall or 1),
            np.mean([2 * tp[c] / (2 * tp[c] + fp[c] + fn[c]) for c in present]),
        ]
    )

    false.sort(key=lambda box: (-box["score"], box["class"]))  # in a confusion, ties go by class
    confused = naive_match(false, missed, options, Claim.BEST_FREE, same_class=False)
    cells = Counter({(name, name): count for name, count in tp.items()})
    cells.update((g["class"] if g else "background", box["class"]) for box, g in zip(false, confused, strict=True))
    cells.update((label["class"], "background") for label in missed if label not in confused)
    assert {cell: count for cell, count in result.confusion().stack().items() if count} == cells
