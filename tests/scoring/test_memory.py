"""A large table is never held twice, and working in parts changes nothing."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bevlens.metrics import evaluate, load
from bevlens.metrics.data import arrays
from bevlens.metrics.geometry import neighbours
from bevlens.metrics.runtime import parallel


def boxes(count, seed, classes=3):
    random = np.random.default_rng(seed)
    numbers = ["x", "y", "z", "length", "width", "height", "yaw", "vx", "vy", "score"]
    table = pd.DataFrame(random.uniform(1, 9, (count, len(numbers))), columns=numbers)
    return table.assign(frame=random.integers(200, size=count), label=random.integers(classes, size=count))


def test_sorting_the_predictions_takes_the_room_of_one_column():
    tracemalloc.start()
    try:
        task = load(boxes(10, 0), boxes(50_000, 1)).run().tasks["boxes"]
        before = tracemalloc.get_traced_memory()[0]
        tracemalloc.reset_peak()
        predictions = task.predictions
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.5 < (peak - before) / predictions.center.nbytes < 1.5
    assert (np.lexsort((-predictions.score, predictions.cls)) == np.arange(len(predictions))).all()


@pytest.mark.parametrize(("classes", "labels"), [(3, 6000), (3, 500), (900, 3000)])
def test_the_size_of_parts_changes_no_result(monkeypatch, classes, labels):
    sides = boxes(labels, 0, classes), boxes(3000, 1, classes)
    whole = evaluate(*sides, distance=2).to_dict()
    assert whole["boxes"]["summary"]["tp"]
    monkeypatch.setattr(arrays, "_BLOCK_ROWS", 700)
    monkeypatch.setattr(neighbours, "in_chunks", lambda function, count: parallel.in_chunks(function, count, 500))
    assert evaluate(*sides, distance=2).to_dict() == whole
