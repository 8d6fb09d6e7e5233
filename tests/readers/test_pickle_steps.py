import pickle

from hypothesis import given
from hypothesis import strategies as st

from bevlens.metrics.readers.files.pickle_steps import tuples_in

LEAVES = st.none() | st.integers() | st.floats() | st.text() | st.just("long " * 20_000)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.lists(inner, min_size=1).map(tuple) | st.dictionaries(st.text(), inner)
)


def levels(value):
    """Of the tuples that start at this value, and the most of any within it."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    own, most = zip((0, 0), *map(levels, inner), strict=True)
    here = 1 + max(own) if isinstance(value, tuple) else 0
    return here, max(here, *most)


@given(VALUES, st.integers(2, 5))
def test_a_dry_run_finds_how_deep_tuples_go(value, protocol):
    assert tuples_in(b"skip" + pickle.dumps(value, protocol), 4)[0] == levels(value)[1]


def test_a_repeated_tuple_counts_for_each_further_use():
    pair = (1, 2)
    twice = (pair, pair)
    assert tuples_in(pickle.dumps([twice, twice]), 0) == (2, 2 + 6)
