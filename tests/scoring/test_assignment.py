import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from bevlens.metrics.scoring.assignment import best_assignment


def test_the_best_pair_is_given_up_for_a_better_total():
    chosen = best_assignment(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([0.9, 0.8, 0.7]))
    assert chosen.tolist() == [1, 2]


def test_pairs_without_weight_are_never_chosen():
    assert best_assignment(np.array([0, 1]), np.array([0, 1]), np.array([0.0, -1.0])).tolist() == []


@pytest.mark.parametrize("with_ties", [False, True])
def test_the_total_equals_that_of_a_dense_solver(with_ties):
    rng = np.random.default_rng(0)
    for _ in range(500):
        shape = rng.integers(1, 14, 2)
        dense = (rng.integers(1, 4, shape) if with_ties else rng.random(shape)) * (rng.random(shape) < rng.random())
        row, column = rng.permutation(np.argwhere(dense)).T
        chosen = best_assignment(row, column, dense[row, column])
        assert len(set(row[chosen])) == len(set(column[chosen])) == len(chosen)
        best = dense[linear_sum_assignment(dense, maximize=True)].sum()
        assert dense[row[chosen], column[chosen]].sum() == pytest.approx(best)
