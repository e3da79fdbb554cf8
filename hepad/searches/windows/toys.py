"""Repeat the window counts on toys, and turn their largest significances into a global p-value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from hepad.core import provenance
from hepad.core.events import Events, digest_of
from hepad.core.regions import Window
from hepad.searches.scorers import UNKNOWN
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment
from hepad.searches.windows.counts import summarise
from hepad.searches.windows.crossfit import fit_window
from hepad.searches.windows.tally import tallies_of
from hepad.templates.template import ToyMaker

_TOYS_TO_EXTRAPOLATE = 19


@dataclass(frozen=True)
class Toys:
    """All that a worker needs to make and search toy number k."""

    maker: ToyMaker
    windows: Sequence[Window]
    settings: Settings

    def experiment(self, *index: int) -> Experiment:
        """Return the toy that these numbers name. It is the same on any worker."""
        seed = (self.settings.seed, *index)
        return Experiment(*self.maker.draw(np.random.default_rng(seed)), seed)

    def __call__(self, index: int) -> list[list[float | None]]:
        """Return the toy's local significance for each window and cut."""
        experiment, settings = self.experiment(1, index), self.settings
        with threadpool_limits(1, user_api="blas"):
            tallies = [tallies_of(fit_window(experiment, one, settings), settings.efficiencies) for one in self.windows]
        results = summarise(self.windows, tallies, settings)
        return [[point.local_z for point in result.working_points] for result in results]


def toy_key(
    observed: Experiment, windows: Sequence[Window], settings: Settings, sample: Events | None, method: str
) -> str | None:
    """Return a hash of all that decides these toys, or None if some of that cannot be recorded."""
    template, deciding = observed.template, settings.deciding()
    if template.settings() is None or UNKNOWN in provenance.to_json(deciding):
        return None
    tables = [digest_of(events) for events in (observed.data, sample) if events]
    return provenance.digest([deciding, template.name, template.settings(), windows, method, tables])


@dataclass(frozen=True, repr=False)
class Calibration:
    """How the best window's local significance compares with those of the toys.

    Attributes
    ----------
    method, assumes
        How the toys were made, and what the p-value therefore takes for granted.
    largest_z
        Each toy's largest local significance.
    reached
        The number k of the N toys that reach the data's. It is None in a blind search, as are `p` and `z`.
    p, z
        The global p-value (k + 1)/(N + 1), and the same in standard deviations.
    is_bound
        Whether no toy reached the data, so that the true p-value may be far smaller.
    extrapolated_p
        In that case, the tail of a Gumbel distribution fitted to the toys. It is a guess, not a measurement.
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
    def of(cls, method: str, assumes: str, largest_z: Sequence[float], observed: float | None) -> Self:
        """Compare the data with the toys.

        Parameters
        ----------
        method, assumes, largest_z
            As the attributes of those names.
        observed
            The data's largest local significance, or None in a blind search.

        Returns
        -------
        The calibration, with its p-value unless the search is blind.
        """
        about = method, assumes, tuple(largest_z)
        if observed is None:
            return cls(*about, None, None, None, False, None)
        reached = sum(z >= observed for z in largest_z)
        p, tail = (reached + 1) / (len(largest_z) + 1), None
        if not reached and len(set(largest_z)) >= _TOYS_TO_EXTRAPOLATE:
            from scipy.stats import gumbel_r  # slow to load

            tail = min(p, float(gumbel_r.sf(observed, *gumbel_r.fit(largest_z))))
        return cls(*about, reached, p, max(0.0, float(-ndtri(p))), not reached, tail)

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
