import numpy as np
import pytest

from hepad.checks.copies import copies_message, find_copies


def rows(count, columns=3, seed=0):
    return np.random.default_rng(seed).normal(100, 20, (count, columns)).astype(np.float32)


@pytest.mark.parametrize("columns", [1, 2, 6])
def test_each_copy_points_to_its_original(columns):
    X = rows(500, columns)
    np.testing.assert_array_equal(find_copies(list(np.r_[X, X[:200]].T)), np.r_[np.full(500, -1), np.arange(200)])


def test_a_resampled_table():
    drawn = np.random.default_rng(1).integers(0, 3000, 3000)
    assert np.sum(find_copies(list(rows(3000)[drawn].T)) >= 0) == 3000 - len(set(drawn))


def test_rows_that_agree_by_chance_are_no_copies():
    X, rng = rows(30_000), np.random.default_rng(1)
    blank = np.where(rng.random((30_000, 1)) < 0.1, [np.nan, -999, 0], X)
    differing_late = np.column_stack([np.r_[X[:15_000], X[:15_000]], X[:, 0]])
    tree_scores = rng.random(500)[rng.zipf(1.5, (30_000, 1)) % 500]
    for table in (X[:, :1], X[:, :1].round(2), X[:, :2].round(1), X.astype(int), blank, differing_late, tree_scores):
        assert np.all(find_copies(list(table.T)) == -1)


def test_smeared_copies_are_known_by_their_id_and_distinct_events_may_share_one():
    ids = np.arange(200, dtype=np.uint64).repeat(50)
    smeared = rows(200).repeat(50, axis=0) * np.random.default_rng(1).normal(1, 0.002, (10_000, 3))
    assert np.sum(find_copies(list(smeared.T), ids) >= 0) == 9800
    for columns in (1, 3):
        assert np.all(find_copies(list(rows(10_000, columns).T), ids) == -1)
    assert np.all(find_copies([np.sort(rows(10_000)[:, 0])], 0 * ids) == -1)


def test_the_message_names_both_files_even_among_many():
    X, files = rows(20_000), [(f"{k}.root", 100) for k in range(200)]
    assert copies_message(files, find_copies(list(X.T))) is None
    X[-100:] = X[100:200]
    assert copies_message(files, find_copies(list(X.T))) == "199.root: 100 of 100 rows are copies of rows of 1.root"
    assert copies_message([("all.root", 20_000)], find_copies(list(X.T))) is None  # half a percent
