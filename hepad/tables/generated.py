"""A simulated sample's sum of weights before any cut, which NanoAOD keeps in the tree `Runs`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hepad.core.errors import HepadError
from hepad.features.table import open_table
from hepad.io.formats import format_of
from hepad.io.inputs import Input, is_url


def sum_in_runs(paths: Iterable[str], branch: str) -> float:
    """Return the sum of a `branch` of the tree Runs, such as genEventSumw, over the files of one sample."""
    total = 0.0
    for path in paths:
        is_root_file = is_url(path) or (Path(path).is_file() and format_of(path) == "root")
        if not is_root_file:
            raise HepadError(f"{path or 'a table in memory'} is no ROOT file with a tree Runs")
        with open_table(Input(path, "Runs")) as runs:
            name = f"{branch}_" if runs.has(f"{branch}_") else branch  # as some versions of NanoAOD spell it
            total += float(runs.numbers([name])[name].sum(dtype=np.float64))
    return total
