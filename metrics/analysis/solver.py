"""Finding the score threshold that best meets a goal, and checking the choice on scenes that it was not fitted to."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio, reaching
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.counts import Count, rates
from bevlens.metrics.scoring.curves import Curve, pr_curve
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Options
from bevlens.metrics.scoring.tracks.identities import time_ranks

ALL_CLASSES = "all classes"
FOLDS = 5


@dataclass(frozen=True)
class Goal:
    """The best F-beta, or the best recall at a least precision or at a most false positives per frame."""

    kind: Literal["f_score", "precision", "fp_per_frame"] = "f_score"
    value: float = 1.0  # beta, or the limit

    def __post_init__(self) -> None:
        allowed = {
            "f_score": 0 < self.value < math.inf,
            "precision": 0 <= self.value <= 1,
            "fp_per_frame": self.value >= 0,
        }
        if not allowed.get(self.kind):
            raise InputError("a goal is f_score with a beta above 0, precision in 0..1, or fp_per_frame of 0 or more.")

    def __str__(self) -> str:
        return {
            "f_score": f"best F{self.value:g}",
            "precision": f"best recall at a precision of {self.value:g} or more",
            "fp_per_frame": f"best recall at {self.value:g} false positives per frame or fewer",
        }[self.kind]

    def allows(self, tp: Count, fp: Count, frames: int) -> Bools:
        if self.kind == "precision":
            return ratio(tp, tp + fp) >= self.value
        return ratio(fp, frames) <= (self.value if self.kind == "fp_per_frame" else np.inf)

    def best_score(self, curve: Curve, frames: int) -> float:
        """NaN if no threshold that finds anything meets the goal."""
        steps = np.flatnonzero(self.allows(curve.tp, curve.fp, frames))
        if not len(steps):
            return np.nan
        return float(curve.score[curve.f_score(self.value).argmax() if self.kind == "f_score" else steps[-1]])

    def why_not(self, curve: Curve, frames: int) -> str:
        if not len(curve.score):
            return "no prediction matches a label" if curve.labels else "there are no labels"
        if self.kind == "precision":
            return f"no threshold gives a precision above {curve.precision.max():.3f}"
        return f"the first match already comes with {curve.fp[0] / frames:.3g} false positives per frame"


@dataclass(frozen=True, eq=False)
class Solution:
    """Tables have a row per labelled class, or the one row ALL_CLASSES."""

    goal: Goal
    per_class: bool
    fitted: pd.DataFrame  # score, counts and rates; NaN where the goal cannot be met
    unmet: dict[str, str]  # the reason, by row
    # Each part of the data scored at the threshold fitted to the rest, summed; None with a single frame.
    held_out: pd.DataFrame | None
    held_out_by: Literal["scenes", "stretches of frames"]
    parts: int

    def applied_to(self, options: Options) -> dict[str, Any]:
        """The options with the solved thresholds. A class whose goal cannot be met keeps its own."""
        solved = {str(name): float(score) for name, score in self.fitted["score"].dropna().items()}
        classes = {name: dict(own) for name, own in options.get("classes", {}).items()}
        if self.per_class:
            for name, score in solved.items():
                classes.setdefault(name, {})["score"] = score
            return {**options, "classes": classes}
        if not solved:
            return dict(options)
        classes = {name: {key: own[key] for key in own if key != "score"} for name, own in classes.items()}
        return {**options, "score": solved[ALL_CLASSES], "classes": {name: own for name, own in classes.items() if own}}


class _Ranked(NamedTuple):
    """The predictions that one threshold will cut, by falling score."""

    outcome: Ints
    score: Floats
    fold: Ints
    labels: Ints  # in each fold

    def curve(self, without: int | None = None) -> Curve:
        if without is None:
            return pr_curve(self.outcome, self.score, int(self.labels.sum()))
        outcome = np.maximum(self.outcome, (self.fold == without) * np.int8(Outcome.IGNORED))
        return pr_curve(outcome, self.score, int(self.labels.sum() - self.labels[without]))

    def counts(self, threshold: float, fold: int | None = None) -> tuple[int, int]:
        """TP and FP. A threshold of NaN keeps nothing."""
        kept = 0 if math.isnan(threshold) else reaching(self.score, threshold)
        outcome = self.outcome[:kept] if fold is None else self.outcome[:kept][self.fold[:kept] == fold]
        return int(np.count_nonzero(outcome == Outcome.TP.value)), int(np.count_nonzero(outcome == Outcome.FP.value))


def solve(matches: Matches, goal: Goal, *, per_class: bool = False) -> Solution:
    """The best score threshold on the subset that was matched. With `per_class`, each class meets the goal alone."""
    fold_of_frame, by_scene = _folds(matches.task.frames, matches.subset)
    frames, fold_frames = matches.frames_scored, np.bincount(fold_of_frame[fold_of_frame >= 0])
    fitted, held_out, unmet = {}, {}, {}
    for name, ranked in _rankings(matches, fold_of_frame, per_class).items():
        curve = ranked.curve()
        score = goal.best_score(curve, frames)
        if math.isnan(score):
            unmet[name] = goal.why_not(curve, frames)
            fitted[name] = held_out[name] = dict.fromkeys(("score", *_metrics(0, 0, 0, 1)), np.nan)
        else:
            score = shortest_like(score, ranked.score)
            fitted[name] = {"score": score, **_metrics(*ranked.counts(score), curve.labels, frames)}
            held_out[name] = _cross_validated(ranked, goal, fold_frames)
    columns = list(_metrics(0, 0, 0, 1))
    return Solution(
        goal,
        per_class,
        pd.DataFrame.from_dict(fitted, orient="index", columns=["score", *columns]),
        unmet,
        pd.DataFrame(list(held_out.values()), list(held_out), [*columns, "lowest_score", "highest_score", "holds"])
        if len(fold_frames) > 1
        else None,
        "scenes" if by_scene else "stretches of frames",
        len(fold_frames),
    )


def _folds(frames: Frames, subset: Subset) -> tuple[Ints, bool]:
    """Each frame's fold, or -1. Neighbouring frames look alike, so they stay together."""
    kept = np.flatnonzero(subset.keeps_frames(frames))
    kept = kept[np.argsort(time_ranks(frames)[kept])]
    scenes, scene = np.unique(frames.scene_index[kept], return_inverse=True)
    fold = np.full(len(frames), -1, np.int8)
    by_scene = len(scenes) > 1
    fold[kept] = scene % FOLDS if by_scene else np.arange(len(kept)) * min(FOLDS, len(kept)) // max(len(kept), 1)
    return fold, by_scene


def _rankings(matches: Matches, fold_of_frame: Ints, per_class: bool) -> dict[str, _Ranked]:
    task, counted = matches.task, matches.label_roles.counts
    labels = np.bincount(
        task.labels.cls[counted] * FOLDS + fold_of_frame[task.labels.frame[counted]],
        minlength=len(task.classes) * FOLDS,
    ).reshape(-1, FOLDS)
    fold = fold_of_frame.take(task.predictions.frame)
    if not per_class:
        order = task.by_score
        score = task.falling_scores
        return {ALL_CLASSES: _Ranked(matches.outcome.take(order), score, fold.take(order), labels.sum(axis=0))}
    parts = {int(cls): matches.of_class(int(cls)) for cls in np.flatnonzero(matches.label_counts)}
    return {
        task.classes[cls]: _Ranked(matches.outcome[part], task.predictions.score[part], fold[part], labels[cls])
        for cls, part in parts.items()
    }


def _cross_validated(ranked: _Ranked, goal: Goal, fold_frames: Ints) -> dict[str, float]:
    frames = int(fold_frames.sum())
    scores = [goal.best_score(ranked.curve(fold), frames - size) for fold, size in enumerate(fold_frames)]
    tp, fp = np.sum([ranked.counts(score, fold) for fold, score in enumerate(scores)], axis=0)
    return {
        **_metrics(tp, fp, int(ranked.labels.sum()), frames),
        "lowest_score": float(np.fmin.reduce(scores)),
        "highest_score": float(np.fmax.reduce(scores)),
        "holds": bool(tp and goal.allows(tp, fp, frames)),
    }


def _metrics(tp: int, fp: int, labels: int, frames: int) -> dict[str, float]:
    counts = {"tp": tp, "fp": fp, "fn": labels - tp}
    return counts | {name: float(rate) for name, rate in rates(**counts).items()} | {"fp_per_frame": fp / frames}


def shortest_like(score: float, falling_scores: Floats) -> float:
    """The number with the fewest decimals, from two up, that keeps the same predictions as this score."""
    kept = reaching(falling_scores, score)
    below = falling_scores[kept] if kept < len(falling_scores) else -np.inf
    floors = (float(Decimal(repr(score)).quantize(Decimal(10) ** -places, ROUND_FLOOR)) for places in range(2, 16))
    return next((floor for floor in floors if floor > below), score)
