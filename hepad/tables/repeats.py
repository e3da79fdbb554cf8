"""Which rows are the same event. There are three answers, for three degrees of certainty.

- A *repeat* has the ids and the values of an earlier row, as when two data sets have triggers in common. It is the same
  event for certain, and is left out of the data. The ids alone would not do, since simulated samples reuse them.
- A *copy* has the values of an earlier row, or its ids and nearly its values, more often than chance explains. It is
  kept, shares the earlier row's *group*, and is warned of.
- Rows with equal ids or equal values *may* be one event. They share a *key*, so that they fall into one fold.
"""

from collections.abc import Sequence

import numpy as np

from hepad.core.arrays import Array, Columns, Ints, Mask
from hepad.core.hashes import count_repeated, row_hashes
from hepad.features.ids import IDS
from hepad.tables.copies import exact_copies, smeared_copies

UNKNOWN = np.uint64(0)
"""The identity of a row that cannot be identified, and so is never a repeat."""

_MOST_ROWS_FOR_EACH_ID = 100


def id_hashes(ids: Sequence[Columns], used: Sequence[Mask]) -> Array | None:
    """Return a hash of the event id of the `used` rows of several inputs, or None if none has event numbers.

    A row of an input without them gets a number that no other row has.
    """
    numbered = [columns for columns in ids if "event" in columns]
    if not numbered:
        return None
    names = [name for name in IDS if all(name in columns for columns in numbered)]
    hashes = np.arange(sum(int(mask.sum()) for mask in used), dtype=np.uint64)
    start = 0
    for columns, mask in zip(ids, used, strict=True):
        stop = start + int(mask.sum())
        if "event" in columns:
            hashes[start:stop] = row_hashes(columns[name][mask] for name in names)
        start = stop
    return hashes


def most_rows_of_one_id(ids: Array) -> int:
    """Return how many rows share the commonest id."""
    return int(np.unique(ids, return_counts=True)[1].max(initial=0))


def is_placeholder(ids: Array) -> bool:
    """Tell whether so many rows share an id that the column is a placeholder, such as all zeros, and no id."""
    return most_rows_of_one_id(ids) > max(_MOST_ROWS_FOR_EACH_ID, len(ids) / 100)


class SeenEvents:
    """Finds the repeats among rows that come in chunks. It keeps 8 bytes for each row."""

    def __init__(self) -> None:
        self._seen: list[Array] = []  # sorted arrays, each under half as long as the one before

    def mark(self, identities: Array) -> Mask:
        """Return which rows have come before. `identities` has a hash of each row's ids and values, or `UNKNOWN`."""
        new, first_rows = np.unique(identities, return_index=True)
        for seen in self._seen:
            places = np.searchsorted(seen, new).clip(max=len(seen) - 1)
            is_new = seen[places] != new
            new, first_rows = new[is_new], first_rows[is_new]
        is_repeat = identities != UNKNOWN
        is_repeat[first_rows] = False

        # Merging arrays of like length keeps them few, at a cost of n log n in all.
        while self._seen and len(self._seen[-1]) <= 2 * len(new):
            new = np.sort(np.concatenate([self._seen.pop(), new]), kind="stable")
        if len(new):
            self._seen.append(new)
        return is_repeat


def event_groups(features: Sequence[Array], masses: Array | None, ids: Array | None, *, at_any_mass: bool) -> Ints:
    """Return, for each row, the first row of its event. That is the row itself, unless it is a copy.

    Parameters
    ----------
    features, masses
        The rows' values. There must be a feature or a mass.
    ids
        A hash of each row's event id, by which smeared copies are found.
    at_any_mass
        Whether a copy may have another mass, as in a template that was resampled.
    """
    comparisons = []
    if masses is not None:
        comparisons.append([masses, *features])
    if masses is None or (at_any_mass and len(features)):
        comparisons.append(list(features))
    has_shared_ids = ids is not None and count_repeated(ids) > 0 and not is_placeholder(ids)

    rows = np.arange(len(comparisons[0][0]))
    originals = rows
    for columns in comparisons:
        originals = np.minimum(originals, exact_copies(columns))
        if ids is not None and has_shared_ids:
            originals = np.minimum(originals, smeared_copies(columns, ids))
    while not np.array_equal(originals[originals], originals):  # a copy of a copy
        originals = originals[originals]
    return originals


def fold_keys(ids: Array, contents: Array) -> Array:
    """Return each row's id, except that rows which are linked by an equal id or equal contents all take their least."""
    if not count_repeated(contents):
        return ids
    from scipy.sparse import coo_array, csgraph  # slow to load, and most tables have no copies

    # Ids and contents are the nodes of a graph, in which each row links its id to its contents.
    distinct_ids, id_nodes = np.unique(ids, return_inverse=True)
    content_nodes = len(distinct_ids) + np.unique(contents, return_inverse=True)[1]
    nodes = len(distinct_ids) + len(contents)
    links = coo_array((np.ones(len(ids), bool), (id_nodes, content_nodes)), shape=(nodes, nodes))
    component_count, component_of_node = csgraph.connected_components(links, directed=False)

    component_of_row = component_of_node[id_nodes]
    least_ids = np.full(component_count, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least_ids, component_of_row, ids)
    return least_ids[component_of_row]
