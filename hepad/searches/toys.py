"""Pseudo-experiments without a signal, which repeat the whole search, and the global p-value that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import gumbel_r, norm
from threadpoolctl import threadpool_limits

from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.searches.counting import Experiment, train_window
from hepad.searches.events import Events
from hepad.searches.scan import summarise
from hepad.searches.settings import Settings
from hepad.templates.morph import Morph

ASSUMPTIONS = {
    "permuted masses": (
        "The toys are the data with their masses permuted and their features morphed to match. They show the effects"
        " of chance, training and the scan, but not the faults of the morph: the p-value assumes that the background"
        " changes smoothly with the mass, and that any non-closure is like that of the other windows."
    ),
    "exchanged rows": (
        "The toys exchange events of like mass between data and template. The p-value assumes that the template is"
        " the background, but for a non-closure like that of the other windows."
    ),
    "background sample": (
        "The toys are drawn from a background sample. The p-value assumes that it describes the data's background."
    ),
}
_SLICES, _DEGREE = 10, 3
_NEIGHBOURS = 64
_TOYS_TO_EXTRAPOLATE = 19


@dataclass(frozen=True)
class Toys:
    """All that a worker needs to make and search toy number k."""

    observed: Experiment
    windows: Sequence[Window]
    settings: Settings
    sample: Events | None
    morph: Morph | None
    span: tuple[float, float]  # of the masses that the search uses

    @classmethod
    def of(cls, observed: Experiment, windows: Sequence[Window], settings: Settings, sample: Events | None) -> Self:
        span = min(w.low for w in windows) - settings.sideband, max(w.high for w in windows) + settings.sideband

        def needed(events: Events | None) -> Events | None:
            own = None if events is None else events.between(*span)
            return None if own is None else replace(own, X=own.X[:, : len(settings.features)])

        data, table, sample, morph = needed(observed.data), needed(observed.table), needed(sample), None
        assert data is not None
        if sample is not None and len(sample) < len(data):
            cause = f"has {len(sample):,} rows from {span[0]:g} to {span[1]:g}, fewer than the data's {len(data):,}"
            raise HepadError(f"the sample for toys {cause}; give a larger one, or none")
        if sample is None and table is None:
            edges = np.linspace(0, len(data), _SLICES + 1).astype(int).tolist()
            morph = Morph.fit(data.mass, data.X, list(map(slice, edges, edges[1:])), _DEGREE)
        return cls(Experiment(data, table, observed.seed), windows, settings, sample, morph, span)

    @property
    def method(self) -> str:
        return "permuted masses" if self.morph else "exchanged rows" if self.sample is None else "background sample"

    def key(self) -> str:
        tables = [events.digest() for events in (self.observed.data, self.observed.table, self.sample) if events]
        return provenance.key(self.settings.to_json(), self.windows, self.method, tables)

    def experiment(self, *index: int) -> Experiment:
        data, table, seed = self.observed
        rng = np.random.default_rng(seed := (*seed, *index))
        if self.sample is not None:
            return Experiment(self.sample[np.sort(rng.choice(len(self.sample), len(data), replace=False))], table, seed)
        if self.morph is not None:  # a signal in the data is spread over all masses, where it is background
            other = data[rng.permutation(len(data))]
            return Experiment(
                replace(other, mass=data.mass, X=self.morph.move(other.X, other.mass, data.mass)), None, seed
            )
        assert table is not None
        # Masses and weights stay where they are. Blocks end at the windows' edges, so no event crosses one.
        mass = np.r_[data.mass, table.mass]
        order = np.argsort(mass, kind="stable")
        region = np.searchsorted(np.unique(self.windows), mass[order], side="right")
        source = np.empty(len(mass), np.int64)
        source[order] = order[np.lexsort((rng.random(len(mass)), np.arange(len(mass)) // _NEIGHBOURS, region))]
        X, keys = np.concatenate([data.X, table.X])[source], np.r_[data.keys, table.keys][source]
        first = len(data)
        return Experiment(
            replace(data, X=X[:first], keys=keys[:first]), replace(table, X=X[first:], keys=keys[first:]), seed
        )

    def __call__(self, index: int) -> list[list[float | None]]:
        """The toy's local Z, for each window and working point."""
        experiment = self.experiment(1, index)
        with threadpool_limits(1, user_api="blas"):
            trained = (train_window(experiment, window, self.settings, 1) for window in self.windows)
            results = summarise(self.windows, trained, self.settings)
        return [[point.local_z for point in result.working_points] for result in results]


@dataclass(frozen=True, repr=False)
class Calibration:
    """`p` is (k + 1)/(N + 1), where k of the N toys reach the data's largest local Z.

    With k = 0 it is only a bound. `extrapolated_p` is then the tail of a Gumbel fit to the toys: no measurement.
    """

    method: str
    assumes: str
    largest_z: tuple[float, ...]
    reached: int | None
    p: float | None
    z: float | None
    is_bound: bool
    extrapolated_p: float | None

    @classmethod
    def of(cls, method: str, largest_z: Sequence[float], observed: float | None) -> Self:
        about = method, ASSUMPTIONS[method], tuple(largest_z)
        if observed is None:
            return cls(*about, None, None, None, False, None)
        reached = sum(z >= observed for z in largest_z)
        p, tail = (reached + 1) / (len(largest_z) + 1), None
        if not reached and len(set(largest_z)) >= _TOYS_TO_EXTRAPOLATE:
            tail = min(p, float(gumbel_r.sf(observed, *gumbel_r.fit(largest_z))))
        return cls(*about, reached, p, max(0.0, float(norm.isf(p))), not reached, tail)

    def __repr__(self) -> str:
        return f"Calibration({self})"

    def __str__(self) -> str:
        if self.p is None:
            return f"without a signal, the largest local Z has a median of {np.median(self.largest_z):.2f}"
        counted = f"{self.reached} of {len(self.largest_z):,} toys reach the data"
        if not self.is_bound:
            return f"p = {self.p:.3g} (Z = {self.z:.2f}): {counted}"
        tail = (
            "" if self.extrapolated_p is None else f"; an extrapolation, not a measurement: {self.extrapolated_p:.1g}"
        )
        return f"p <= {self.p:.3g}, only a bound: {counted}{tail}"
