"""From particles to the dijet table."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Columns, Mask
from hepad.core.columnar import eagerly, is_dask
from hepad.core.errors import HepadError
from hepad.core.regions import SIGNAL_REGION, TRIGGER, SignalRegion
from hepad.features.further_jets import checked_n_jets, further_kinematics, further_names, jet_names
from hepad.features.kinematics import KINEMATICS, by_mass, kinematics
from hepad.features.settings import FeatureSettings
from hepad.io.memory import with_jet_definition
from hepad.io.source import folded
from hepad.jets.built_in.tau import BETAS, Subjettiness
from hepad.jets.cluster import leading_jets
from hepad.jets.observable import Observable, checked_observables, record_of, values_of
from hepad.jets.particles import MASS_RESOLUTION, BadParticle, Particles, coordinates, momenta
from hepad.jets.subjettiness import MAX_N


def dijet_features(
    particles: Any,
    *,
    radius: float = 1.0,
    trigger: float = TRIGGER,
    window: Sequence[float] = SIGNAL_REGION,
    n: Iterable[int] = range(1, MAX_N + 1),
    beta: Iterable[float] | float = BETAS,
    axes: str = "one-pass",
    observables: Iterable[Observable | str] = (),
    n_jets: int = 2,
) -> Any:
    """Cluster each event with anti-kT, and describe its two hardest jets.

    Parameters
    ----------
    particles : awkward.Array or dask_awkward.Array
        Events × particles in GeV, with pt, eta, phi and optionally mass, or any Lorentz vectors.
    radius : float
        The anti-kT radius.
    trigger : float
        An event is `selected` if it has two jets and the harder one's pT is above this, in GeV.
    window : pair of float
        A selected event is `in_sr` if its dijet mass `mjj` is between these two, in GeV.
    n : iterable of int
        The values of N, from 1 to 9, for which the N-subjettiness τN is computed.
    beta : float or iterable of float
        The angular exponents for which each τN is computed.
    axes : {"one-pass", "kt"}
        How the axes of τN are found; see `nsubjettiness`.
    observables : list of Observable or str
        What to compute for each jet besides τN: objects of your own, or hepad's "softdrop", "ecf" and "efp". Settings
        follow a name after colons, as in "softdrop:z_cut=0.2" or "efp:degree=4".
    n_jets : int
        How many of the hardest jets to describe, from 2 to 9. A third has the columns `jet3_pt` and so on, and adds the
        masses `m_light_jet3`, `m_heavy_jet3` and `mjjj`. They are NaN in an event without it.

    Returns
    -------
    awkward.Array or dask_awkward.Array
        One record for each event, with the jets named `light` and `heavy` by their mass. With fewer than two jets its
        numbers are NaN. The array remembers these settings, and so does a model that is trained on it.

    Notes
    -----
    A particle that is None or has pT = 0 is left out. An event that is None gives a row of NaN that is not `selected`.

    hepad's own observables follow these conventions:

    - Angles are distances in rapidity and azimuth, and z is a particle's share of the scalar sum of the jet's pT.
    - Soft drop clusters all of a jet's constituents again with Cambridge/Aachen. `r0` does not follow `radius`, and
      matters only if `beta` is not 0. Where no splitting passes, one particle is left, and `zg` and `rg` are 0; FastJet
      gives −1.
    - C2, D2 and N2 are those of the ungroomed jet, and are 0 for a jet of under three particles.
    - A polynomial's name lists the edges of its graph: `efp_01_02_12` is the triangle. There are 53 connected graphs up
      to degree 5, and 489 up to 7. The polynomial of any other graph is a product of these. From degree 6, the time
      grows with the fourth power of the number of constituents.

    Further jets have all the columns of `light`, and masses such as `m_heavy_jet3` and `m_jet3_jet4`. They change
    neither the first two jets nor the selection. In an event without a third jet, `jet3_n` is 0.

    Examples
    --------
    >>> import awkward as ak, hepad
    >>> event = ak.zip({"pt": [[900.0, 900.0, 1700.0]], "eta": [[0.2, -0.2, 0.0]], "phi": [[0.0, 0.0, 3.1]]})
    >>> (row,) = hepad.dijet_features(event, n=[1, 2], beta=1)
    >>> print(f"{row.mjj:.0f} {row.heavy_mass:.0f} {row.heavy_tau1_b1:.0f} {row.in_sr}")
    3534 362 360 True
    """
    settings = DijetSettings.with_taus(radius, trigger, window, Subjettiness.of(n, beta, axes), observables, n_jets)
    events = coordinates(particles)
    if events.ndim != 2:
        raise HepadError(f"particles must be events × particles, not {events.ndim}-dimensional")
    records = eagerly(partial(_records, settings), events)
    remember = partial(with_jet_definition, jets=settings.described().to_json())
    return records.map_partitions(remember, label="hepad") if is_dask(records) else remember(records)


@dataclass(frozen=True)
class DijetSettings:
    """All that decides the dijet table of given particles. The fields mean what they do in `dijet_features`."""

    radius: float
    trigger: float
    window: SignalRegion
    axes: str
    observables: tuple[Observable, ...]  # τN among them
    n_jets: int = 2

    @classmethod
    def with_taus(
        cls, radius: float, trigger: float, window: Sequence[float], taus: Subjettiness, others: Any, n_jets: int
    ) -> Self:
        """Return the settings for these `taus` and a user's `observables=`, among which "tau" adds nothing."""
        further = [one for one in checked_observables(others) if not isinstance(one, Subjettiness)]
        return cls(radius, trigger, SignalRegion.of(window), taus.axes, (taus, *further), checked_n_jets(n_jets))

    def __post_init__(self) -> None:
        if not 0.01 <= self.radius <= 10:
            raise HepadError(f"the radius must be from 0.01 to 10, not {self.radius}")
        if not 0 <= self.trigger < math.inf:
            raise HepadError(f"the trigger must be a pT in GeV of 0 or more, not {self.trigger}")
        for name, count in Counter(observable.name for observable in self.observables).items():
            if count > 1:
                raise HepadError(f"{count} observables are named '{name}'; give each a name of its own")
        taken = {*KINEMATICS, "light_n"}
        for observable in self.observables:
            for column in observable.columns:
                if (name := folded(f"light_{column}")) in taken:
                    raise HepadError(f"the observable '{observable.name}' gives '{column}', which is taken; rename it")
                taken.add(name)

    @property
    def optional_columns(self) -> list[str]:
        """The names of the table's columns that depend on the settings: those of observables and of further jets."""
        jets = jet_names(self.n_jets)
        observed = [f"{jet}_{column}" for one in self.observables for jet in jets for column in one.columns]
        return [*observed, *further_names(self.n_jets), *(f"{jet}_n" for jet in jets[2:])]

    def described(self) -> FeatureSettings:
        """Return the settings in the form that tables and models record."""
        return FeatureSettings(
            radius=float(self.radius),
            axes=self.axes,
            trigger=float(self.trigger),
            window=(self.window.low, self.window.high),
            observables={observable.name: record_of(observable) for observable in self.observables},
        )


def dijet_columns(events: ak.Array, settings: DijetSettings, *, only: str | None = None) -> Columns:
    """Return the dijet table of `events`, which are lists of particles as `coordinates` gives them.

    With `only`, which is "selected" or "in_sr", the observables are computed just for the events that have that flag.
    """
    parts = [_describe(batch, settings, only) for batch in Particles.of(events).batches()]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _records(settings: DijetSettings, events: ak.Array) -> ak.Array:
    try:
        return ak.zip(dijet_columns(events, settings))
    except BadParticle as bad:
        raise HepadError(f"event {bad.index} {bad.fault}") from None


def _describe(events: Particles, settings: DijetSettings, only: str | None) -> Columns:
    """Return the dijet table of one batch of events."""
    n_jets, names = settings.n_jets, jet_names(settings.n_jets)
    found, p4, constituents = leading_jets(events, settings.radius, n_jets)
    jets = momenta(p4.reshape(-1, 4))
    mass = np.where(np.isnan(jets.E), np.nan, np.where(jets.mass > MASS_RESOLUTION * jets.E, jets.mass, 0))
    mass, momentum = _spread(mass.reshape(-1, n_jets), found, np.nan), _spread(p4[..., :3], found, np.nan)
    columns = kinematics(momentum[:, :2], mass[:, :2], settings.trigger, settings.window)
    if n_jets > 2:
        columns |= further_kinematics(momentum, mass)

    def by_name(values: Array) -> Iterator[tuple[str, Array]]:
        return zip(names, [*by_mass(values, mass), *np.moveaxis(values, 1, 0)[2:]], strict=True)

    counts = _spread(constituents.counts.reshape(-1, n_jets), found, 0)
    columns |= {f"{jet}_n": own.astype(np.int32) for jet, own in by_name(counts)}
    wanted = (counts > 0) & (found if only is None else columns[only])[:, None]  # events × jets
    constituents = constituents.subset(wanted[found].ravel())
    for observable in settings.observables:
        named = values_of(observable, constituents)
        values = _spread(np.column_stack(list(named.values())), wanted.ravel(), np.nan)
        for jet, of_jet in by_name(values.reshape(-1, n_jets, len(named))):
            columns |= {f"{jet}_{name}": of_jet[:, k] for k, name in enumerate(named)}
    return columns


def _spread(values: Array, rows: Mask, fill: float) -> Array:
    """Return an array as long as the mask `rows`, with `values` where that is true and `fill` elsewhere."""
    spread = np.full((len(rows), *values.shape[1:]), fill, values.dtype)
    spread[rows] = values
    return spread
