import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepad.learners.bumps.fine_shapes import BINS, LEAST_MEMBERSHIP, MISSING, PRIOR, SHAPES, SHELLS
from hepad.learners.bumps.members import binned, framed, shell_counts
from hepad.learners.trees.binning import edge_table


def test_the_prior_of_the_shapes_adds_up_to_one():
    assert PRIOR.sum() == pytest.approx(1)


@given(st.lists(st.integers(0, len(SHAPES) - 1), min_size=2, max_size=2), st.integers(1, 300))
def test_a_region_holds_the_rows_that_its_shapes_give(region, rows):
    rng = np.random.default_rng(rows)
    bins, cell = rng.integers(BINS + 1, size=(1, 2, rows), dtype=np.uint8), rng.integers(3, size=rows)
    is_shown = rng.random(rows) < 0.75
    membership = SHAPES[region[0], bins[0, 0]] * SHAPES[region[1], bins[0, 1]]
    inside, wanted = is_shown & (membership >= LEAST_MEMBERSHIP), np.zeros((SHELLS, 3))
    np.add.at(wanted, (np.rint(-np.log2(membership[inside])).astype(int), cell[inside]), 1)
    np.testing.assert_array_equal(shell_counts(framed(bins, cell, is_shown), np.array([region]), 3)[0, 0], wanted)


def test_a_value_is_in_the_bin_after_the_edges_below_it():
    edges = edge_table([np.arange(BINS - 1.0), [0.5]])
    X = np.array([[-np.inf, 0, 0.1, 38, np.inf, np.nan], [0, 0.5, 0.6, np.inf, np.nan, -1]]).T
    assert binned(X, edges).tolist() == [[0, 0, 1, 38, 39, MISSING], [0, 0, 1, 1, MISSING, 0]]
