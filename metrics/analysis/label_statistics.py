"""The sizes of labelled boxes, and the anchor shapes that would fit them best."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Groups, Ints, defined_mean
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.runtime.parallel import kernel

QUANTILES = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
_SAMPLE, _STARTS, _MOST_ROUNDS = 5_000, 5, 50


class Sizes(NamedTuple):
    """Of the labels that have one: crowds and empty boxes are left out."""

    sides: Floats  # (n, 2) or (n, 3)
    names: tuple[str, ...]  # of the sides
    unit: str
    cls: Ints
    classes: tuple[str, ...]

    def of_class(self, name: str) -> "Sizes":
        chosen = self.cls == self.classes.index(name)
        return self._replace(sides=self.sides[chosen], cls=self.cls[chosen])


class Anchors(NamedTuple):
    shapes: pd.DataFrame  # a row per anchor, the smallest first: its sides, "labels" and their "mean_iou"
    mean_iou: float  # of each label with its best anchor


def label_sizes(labels: Boxes | ImageBoxes) -> Sizes:
    names: tuple[str, ...]
    if isinstance(labels, ImageBoxes):
        labels = labels.in_pixels()[~labels.flagged("crowd")]
        names, unit = ("width", "height"), "share of the image" if labels.is_relative else "px"
    else:
        names, unit = ("length", "width", "height") if labels.has_height else ("length", "width"), "m"
    sides = labels.size[:, : len(names)]
    solid = (sides > 0).all(axis=1)
    return Sizes(sides[solid], names, unit, labels.cls[solid], labels.classes)


def size_distributions(sizes: Sizes) -> pd.DataFrame:
    """A row per class and side: the number of labels, and the mean and quantiles of that side."""
    rows = {}
    by_class = Groups(sizes.cls, len(sizes.classes))
    for cls in np.unique(sizes.cls).tolist():
        for name, side in zip(sizes.names, sizes.sides[by_class[cls]].T, strict=True):
            rows[sizes.classes[cls], name] = (len(side), side.mean(), *np.quantile(side, list(QUANTILES.values())))
    index = pd.MultiIndex.from_tuples(list(rows), names=["class", "side"])
    return pd.DataFrame(list(rows.values()), index, ["labels", "mean", *QUANTILES])


def anchor_shapes(sizes: Sizes, count: int) -> Anchors:
    """k-means with 1 − IoU as the distance, centres and headings aligned. Fewer distinct sizes give fewer anchors.

    The anchors are fitted to a seeded sample, and measured on every label.
    """
    random, sides = np.random.default_rng(0), sizes.sides
    if not len(sides):
        return Anchors(pd.DataFrame(columns=[*sizes.names, "labels", "mean_iou"]), np.nan)
    sample = sides[random.choice(len(sides), min(len(sides), _SAMPLE), replace=False)]
    fits = (_refined(sample, _spread(sample, count, random)) for _ in range(_STARTS))
    anchors = max(fits, key=lambda fit: fit[0])[1]
    anchors = anchors[np.argsort(anchors.prod(axis=1))]
    nearest, iou = _best_anchors(sides, anchors)
    members = pd.Series(iou).groupby(nearest).agg(labels="size", mean_iou="mean")
    shapes = pd.DataFrame(anchors, columns=list(sizes.names)).join(members, how="inner").reset_index(drop=True)
    return Anchors(shapes, defined_mean(iou))


def _spread(sides: Floats, count: int, random: np.random.Generator) -> Floats:
    """Starting shapes, each drawn from the sizes that the earlier ones fit worst."""
    chosen: list[Floats] = []
    misfit = np.ones(len(sides))
    while len(chosen) < max(count, 1) and misfit.max() > 1e-9:
        chosen.append(sides[random.choice(len(sides), p=misfit**2 / (misfit**2).sum())])
        misfit = np.minimum(misfit, 1 - _best_anchors(sides, chosen[-1][None])[1])
    return np.array(chosen)


def _refined(sides: Floats, anchors: Floats) -> tuple[float, Floats]:
    """The best mean IoU on the way, and its anchors: a round of k-means can also lower it."""
    best = (0.0, anchors)
    for _ in range(_MOST_ROUNDS):
        nearest, iou = _best_anchors(sides, anchors)
        best = max(best, (float(iou.mean()), anchors), key=lambda fit: fit[0])
        members = np.bincount(nearest, minlength=len(anchors))[:, None]
        # IoU depends on ratios, so the centre of a cluster is its geometric mean.
        logs = np.column_stack([np.bincount(nearest, side, len(anchors)) for side in np.log(sides).T])
        moved = np.where(members > 0, np.exp(logs / np.maximum(members, 1)), anchors)
        if np.allclose(moved, anchors, rtol=1e-3, atol=0):
            break
        anchors = moved
    return best


@kernel
def _best_anchors(sides: Floats, anchors: Floats) -> tuple[Ints, Floats]:
    nearest, best = np.zeros(len(sides), np.int64), np.zeros(len(sides))
    for i in range(len(sides)):
        for anchor in range(len(anchors)):
            shared, own, other = 1.0, 1.0, 1.0
            for axis in range(sides.shape[1]):
                shared *= min(sides[i, axis], anchors[anchor, axis])
                own *= sides[i, axis]
                other *= anchors[anchor, axis]
            iou = shared / (own + other - shared)
            if iou > best[i]:
                nearest[i], best[i] = anchor, iou
    return nearest, best
