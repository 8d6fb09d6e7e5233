"""What the input checks of all tasks share: a finding, and when the evidence is enough for one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.scoring.assignment import best_assignment

LEAST_GAIN = 0.15
OWN_MERIT = 0.02  # what a further or less usual correction must gain over a plainer one


@dataclass(frozen=True)
class Finding:
    task: str
    message: str
    # What to declare for the predictions: each key replaces a declared one. Empty if no declaration would help.
    conventions: dict[str, Any] = field(default_factory=dict)

    @property
    def warning(self) -> str:
        lines = "".join(f"\n  {line}" for line in toml_lines(self))
        advice = f" To declare it, add this to the run's table in bevlens.toml:{lines}" if lines else ""
        return self.message + advice


@dataclass(frozen=True)
class Checked:
    """The outcome of a task's input checks. With too little to go on, nothing is tried."""

    tried: tuple[str, ...] = ()  # what was ruled out or found, such as "axes" and "class order"
    findings: list[Finding] = field(default_factory=list)


def is_sharp(before: float, after: float) -> bool:
    """Whether a fit between 0 and 1, such as mAP or mIoU, rose by more than a poor model's luck would explain."""
    return after - before >= LEAST_GAIN or (after >= 0.05 and after >= 5 * before)


def gain_sentence(mistake: str, metric: str, before: float, after: float) -> str:
    return f"{mistake}: correcting that takes {metric} from {before:.2f} to {after:.2f}."


def judged(tried: tuple[str, ...], finding: Finding, metric: str, before: float, after: float) -> Checked:
    """With the finding, and what its correction gains, only if that is sharp."""
    message = gain_sentence(finding.message, metric, before, after)
    return Checked(tried, [replace(finding, message=message)] if is_sharp(before, after) else [])


def permuted_classes(confusion: Ints | Floats) -> dict[int, int]:
    """Predicted class -> the labelled class that it seems to stand for; empty if the classes are in order.

    `confusion` is square, with labels as rows, predictions as columns and no background.
    """
    own = np.diag(confusion)
    if not (confusion > own + own[:, None]).any():
        return {}
    # A class keeps its place unless another fits twice as well: a model may truly take most buses for trucks.
    weight = confusion + np.diag(own + 1e-6)
    label, predicted = np.nonzero(weight)
    chosen = best_assignment(label, predicted, weight[label, predicted])
    # The classes that nothing speaks for take the places that are left.
    meant, predicted = (
        np.r_[side[chosen], np.delete(np.arange(len(own)), side[chosen])] for side in (label, predicted)
    )
    return {int(old): int(new) for new, old in sorted(zip(meant, predicted, strict=True)) if old != new}


def toml_lines(finding: Finding) -> list[str]:
    """The lines that declare a finding's conventions, for the run's table in bevlens.toml."""
    given = {key: value for key, value in finding.conventions.items() if value is not None}
    return [f"conventions.{finding.task}.{key} = {_toml(value)}" for key, value in given.items()]


def _toml(value: object) -> str:
    import tomlkit

    if not isinstance(value, Mapping):
        return str(tomlkit.item(value).as_string())
    table = tomlkit.inline_table()
    table.update(value)
    return table.as_string()
