"""Small scenes that can be worked out on paper."""

import pandas as pd

from bevlens.metrics import evaluate

CAR = {
    "frame": "f1",
    "class": "car",
    "x": 10.0,
    "y": 0.0,
    "z": 1.0,
    "length": 4.0,
    "width": 2.0,
    "height": 2.0,
    "yaw": 0.0,
}


def car(**changes):
    """A 4 x 2 x 2 m car, 10 m ahead. `cls` stands for the column "class"."""
    return CAR | {"class" if name == "cls" else name: value for name, value in changes.items()}


def labelled(*boxes):
    return pd.DataFrame(list(boxes), columns=None if boxes else list(CAR))


def predicted(*boxes):
    return pd.DataFrame([{"score": 0.9} | box for box in boxes], columns=None if boxes else [*CAR, "score"])


def scored(labels, predictions, **options):
    """The evaluation of two lists of boxes."""
    return evaluate(labelled(*labels), predicted(*predictions), **options)


def counts(part):
    return tuple(part.summary[name] for name in ("tp", "fp", "fn"))
