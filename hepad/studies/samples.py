"""The background and signal of a study, and the disjoint parts that a fit takes from them."""

import hashlib
import math
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Ints, Mask
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.regions import SignalRegion
from hepad.features.preparation import AS_STORED, Preparation
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.io.inputs import Input
from hepad.studies.settings import Settings
from hepad.tables.files import without_empty_files
from hepad.tables.loader import LoadedTable, load
from hepad.tables.selection import CLASSES, TableRequest, select
from hepad.tables.weights import Weighting


@dataclass(frozen=True)
class Sample:
    """Where the rows of one class come from. A table with labels gives only its rows of that class."""

    files: tuple[Input, ...]
    is_signal: bool
    features: tuple[str, ...]
    window: SignalRegion
    preparation: Preparation = AS_STORED

    def __str__(self) -> str:
        return listing((file.path for file in self.files), most=3)


class Pool(NamedTuple):
    """The rows of one sample, from which fits draw their parts. `digest` changes with their content."""

    table: LoadedTable  # of the selected rows inside the window
    inside: Mask  # of all selected rows
    settings: FeatureSettings
    digest: str

    @property
    def X(self) -> Array:
        return self.table.X


def read_pool(sample: Sample) -> Pool:
    """Read the selected rows of the sample's class from all its files."""
    request = TableRequest(
        preparation=sample.preparation,
        features=sample.features,
        is_signal=sample.is_signal,
        window=sample.window,
        weighting=Weighting(if_unused="a study counts rows, so its column '{column}' is not used"),
    )
    inputs = [select(file, request) for file in without_empty_files(sample.files)]
    for part in inputs:
        if not part.used_at_any_mass.any():
            cause = f"it has no selected row of {CLASSES[sample.is_signal]}"
            raise HepadError(f"{part.name}: {cause}; check that this is the right table")
    table = load(inputs)
    inside = np.concatenate([part.used[part.used_at_any_mass] for part in inputs])
    settings = agreed_settings((part.name, part.settings.for_features(sample.features)) for part in inputs)
    digest = hashlib.sha256(table.X.data)
    digest.update(inside.data)
    return Pool(table, inside, settings, digest.hexdigest()[:32])


@lru_cache(maxsize=4)
def known_pool(sample: Sample, digest: str) -> Pool:
    """Read a sample again in a worker, and refuse it if its `digest` is no longer the one that the plan saw."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HepadWarning)  # the planning has given them
        pool = read_pool(sample)
    if pool.digest != digest:
        raise HepadError(f"{sample}: it has changed since the study began, or differs on a worker; run it again")
    return pool


class Sizes(NamedTuple):
    """The number of rows in each part of a fit. The first three count background."""

    data: int
    template: int
    test: int
    signal: int  # that trains, in the data or as the supervised class
    before_window: bool  # whether `signal` also counts rows outside the window
    test_signal: int


def sizes_of(settings: Settings, signal_inside: int, scale: float | None) -> Sizes:
    """Return the sizes that the settings ask for. `signal_inside` is the number of signal rows in the window.

    With a `scale`, the background's parts shrink by that factor and the injected signal by its root, which keeps S/√B.
    """
    data, template, test = (
        max(1, math.floor(rows * (scale or 1))) for rows in (settings.data, settings.template_rows, settings.test)
    )
    test_signal = settings.test_signal if scale is None else max(1, min(settings.test_signal, signal_inside // 3))
    if settings.mode == "supervised":
        most = settings.supervised_signal if scale is None else max(1, signal_inside - test_signal)
        return Sizes(0, template, test, min(settings.supervised_signal, most), False, test_signal)
    if settings.s_over_sqrt_b is not None:
        return Sizes(data, template, test, round(settings.s_over_sqrt_b * math.sqrt(data)), False, test_signal)
    if scale is None:
        return Sizes(data, template, test, settings.inject, True, test_signal)
    signal = round(settings.inject * settings.share_in_window * math.sqrt(data / settings.data))
    return Sizes(data, template, test, signal, False, test_signal)


class Parts(NamedTuple):
    """The rows of each part of a fit, as row numbers in the pool of the background or of the signal."""

    data: Ints
    template: Ints
    test: Ints
    signal: Ints
    test_signal: Ints


def draw_background(sizes: Sizes, rows: int, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Return the rows of the data, the template and the test, which share none.

    Training takes from the front of one shuffle and the test from its end, so the test stays as the other sizes change.
    """
    if (needed := sum(sizes[:3])) > rows:
        parts = f"{sizes.data:,} data + {sizes.template:,} template + {sizes.test:,} test = {needed:,}"
        raise HepadError(f"{rows:,} background rows are in the window, but {parts} are needed")
    order = rng.permutation(rows)
    return order[: sizes.data], order[sizes.data : sizes.data + sizes.template], order[-sizes.test :]


def draw_signal(sizes: Sizes, inside: Mask, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the signal rows for training and for the test. `inside` says which selected rows are in the window."""
    shuffle = rng.permutation(len(inside))
    order = (inside.cumsum() - 1)[shuffle[inside[shuffle]]]
    if sizes.before_window and sizes.signal > len(inside):
        raise HepadError(f"there are {len(inside):,} selected signal rows, but {sizes.signal:,} are to be injected")
    trained = int(inside[shuffle[: sizes.signal]].sum()) if sizes.before_window else sizes.signal
    if trained + sizes.test_signal > len(order):
        parts = f"{trained:,} to train + {sizes.test_signal:,} to test = {trained + sizes.test_signal:,}"
        raise HepadError(f"{len(order):,} signal rows are in the window, but {parts} are needed")
    return order[:trained], order[-sizes.test_signal :]
