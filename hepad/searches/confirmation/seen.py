"""Refuse data that the first search has seen. Its choice of the region and the mass would make an excess in them."""

import numpy as np

from hepad.core.arrays import Array, Columns, Floats, Mask
from hepad.core.errors import HepadError, warn_of
from hepad.core.hashes import row_hashes
from hepad.features.ids import IDS
from hepad.io.histogram import Histogram
from hepad.searches.result import SearchRecord
from hepad.searches.tables import ROW_HASH, Loaded
from hepad.tables.repeats import is_placeholder

_REMEDY = "a test needs events that the search has not seen, so give other data"
_SLICES = 30  # of the mass, in each of which rows agree by chance about equally often
_CLEAR = 5.0  # standard deviations
_NEVER = 0.01  # rows that are expected to agree by chance


def refuse_seen_rows(search: SearchRecord, table: Loaded) -> None:
    """Compare the rows that passed the cuts with those of the search: by their ids, and by their values."""
    if search.scores is None:
        cause = "the search holds no rows, so it cannot be told whether it saw these"
        warn_of([f"{table.name}: {cause}; make sure that it did not"])
        return
    was_used = search.scores[ROW_HASH] != 0 if ROW_HASH in search.scores else slice(None)
    first = {name: values[was_used] for name, values in search.scores.items()}
    if shared := _shared_ids(first, {name: values[table.events.rows] for name, values in table.ids.items()}):
        raise HepadError(f"{table.name}: {shared:,} of its events have ids that the search saw; {_REMEDY}")

    first_mass = first[search.mass]
    if ROW_HASH in first:
        old, new = first[ROW_HASH], table.content_hashes
    else:  # hepad 0.2.0 kept only the masses
        old, new = row_hashes([first_mass]), row_hashes([table.events.mass])
    is_match = np.isin(new, old)
    by_chance, error = _matches_by_chance(first_mass, _has_twin(old), table.events.mass)
    most = by_chance + _CLEAR * error
    if ROW_HASH in first and _chance_of_equal_rows(table) * len(old) * len(new) < _NEVER:
        most = 0
    if is_match.sum() > most or np.array_equal(np.sort(old), np.sort(new)):
        shared = int(is_match.sum())
        raise HepadError(f"{table.name}: {shared:,} of its rows have the values of rows that the search saw; {_REMEDY}")
    if most > len(new) / 2:
        cause = "it has no event ids, and its values are too coarse to tell whether the search saw some of its rows"
        warn_of([f"{table.name}: {cause}; make sure that it did not"])


def refuse_seen_bins(search: SearchRecord, histogram: Histogram, counts: Floats) -> None:
    """Refuse a histogram whose fitted `counts` are those of the search."""
    fit = search.spectrum_fit
    if fit is not None and len(fit.counts) == len(counts) and np.allclose(fit.counts, counts):
        raise HepadError(f"{histogram.name}: it has the very counts that the search saw; {_REMEDY}")
    warn_of([f"{histogram.name}: a histogram has no rows, so make sure that it holds none of the search's events"])


def _shared_ids(first: Columns, second: Columns) -> int:
    names = [name for name in IDS if name in first and name in second]
    if "event" not in names:
        return 0
    old, new = (row_hashes(columns[name] for name in names) for columns in (first, second))
    return 0 if is_placeholder(old) or is_placeholder(new) else int(np.isin(new, old).sum())


def _chance_of_equal_rows(table: Loaded) -> float:
    """Return the chance that two different events agree in their mass and in their features."""
    chance = 1.0
    for hashes in (row_hashes([table.events.mass]), table.feature_hashes):
        counts = np.unique(hashes, return_counts=True)[1].astype(float)
        chance *= (counts @ (counts - 1) + 1) / len(hashes) ** 2
    return chance


def _has_twin(hashes: Array) -> Mask:
    _, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[which] > 1


def _matches_by_chance(first_mass: Floats, has_twin: Mask, new_mass: Floats) -> tuple[float, float]:
    """Return how many new rows would equal a row of the search by chance, and the error of that number.

    A new row does so about as often as one of the search's own rows equals another (Good, Biometrika 40 (1953) 237).
    """
    edges = np.nanquantile(first_mass, np.arange(1, _SLICES) / _SLICES)
    slice_of_first = np.searchsorted(edges, first_mass)
    rows = np.bincount(slice_of_first, minlength=_SLICES)
    new_rows = np.bincount(np.searchsorted(edges, new_mass), minlength=_SLICES)
    chance = np.bincount(slice_of_first, has_twin, _SLICES) / rows.clip(1)
    new_per_old = len(new_mass) / len(first_mass)
    variance = (new_rows @ (chance * (1 - chance)) + new_per_old) * (1 + 2 * new_per_old)
    return float(new_rows @ chance), float(np.sqrt(variance))
