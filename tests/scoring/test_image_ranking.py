import numpy as np
import pytest

from bevlens.metrics.data.arrays import falling_order


@pytest.mark.parametrize("count", [0, 1, 2, 5000])
def test_equal_scores_stay_in_their_order(count):
    scores = np.random.default_rng(0).normal(size=count).round(1)
    assert falling_order(scores).tolist() == np.argsort(-scores, kind="stable").tolist()
