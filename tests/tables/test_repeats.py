import numpy as np
import pytest

from hepad.tables.doubts import doubt_of_copies
from hepad.tables.loader import load
from hepad.tables.repeats import event_groups, fold_keys
from hepad.tables.selection import TableRequest, select


def find_copies(columns, ids=None):
    """Return each row's original, or -1 if it is no copy."""
    groups = event_groups(columns, None, ids, at_any_mass=True)
    return np.where(groups == np.arange(len(groups)), -1, groups)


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


def test_a_copy_at_another_mass_counts_only_where_asked():
    features, masses = list(np.tile(rows(500), (2, 1)).T), rows(1000, seed=1)[:, 0]
    assert event_groups(features, masses, None, at_any_mass=True).tolist() == [*range(500), *range(500)]
    assert event_groups(features, masses, None, at_any_mass=False).tolist() == list(range(1000))


def test_the_message_names_both_files_even_among_many():
    def message(X, files):
        requests = [TableRequest(name=f"{k}.root", features=["a", "b", "c"]) for k in range(files)]
        tables = [dict(zip("abc", part.T, strict=True)) for part in np.split(X, files)]
        return doubt_of_copies(load(list(map(select, tables, requests))), "which is bad")

    X = rows(20_000)
    assert message(X, files=200) is None
    X[-100:] = X[100:200]
    assert message(X, files=200).startswith("199.root: 100 of 100 rows are copies of rows of 1.root, which is bad")
    assert message(X, files=1) is None  # half a percent


def test_a_chain_of_copies_shares_one_key():
    ids, contents = np.array([7, 7, 3, 9], np.uint64), np.array([1, 2, 2, 4], np.uint64)
    assert fold_keys(ids, contents).tolist() == [3, 3, 3, 9]
