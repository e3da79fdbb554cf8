"""Whether the rows that a model scores hold values like those that it was trained on."""

from collections.abc import Sequence

import numpy as np

from hepad.checks.summary import Summaries, spread_rows, summaries_from_json, summarise
from hepad.checks.values import Doubt, compare_with
from hepad.core.arrays import Columns
from hepad.core.provenance import Record

_MOST_ROWS = 1 << 13  # of each chunk that is scored


def trained_values(provenance: Record, name: str) -> Summaries:
    """Return the summaries of the features in the `provenance` of the model `name`. An older model has none."""
    return summaries_from_json(provenance.get("feature_values") or {}, name)


def unlike_training(trained: Summaries, table: str, features: Sequence[str], columns: Columns) -> list[Doubt]:
    """Return what is suspicious in rows that are being scored.

    Parameters
    ----------
    trained
        What `trained_values` gave for the model.
    table
        The name of the table that the rows are from.
    features
        The model's features.
    columns
        Those features, and any columns that they are derived from. Rows that are not `selected`, if that is among the
        columns, need not have sensible values, and nor do rows in which all features are NaN.
    """
    if not trained:
        return []
    rows = spread_rows(len(columns[features[0]]), _MOST_ROWS)
    sample = {name: columns[name][rows] for name in dict.fromkeys([*features, *trained, "selected"]) if name in columns}
    usable = ~np.all([np.isnan(sample[name]) for name in features], axis=0) & (sample.get("selected", 1) == 1)
    summaries = summarise({name: values[usable] for name, values in sample.items() if name in trained})
    return compare_with((table, summaries), ("the model's training", trained))
