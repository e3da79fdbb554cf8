"""From particles to the dijet table."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Columns, Mask
from hepad.core.columnar import eagerly
from hepad.core.errors import HepadError
from hepad.core.regions import SIGNAL_REGION, TRIGGER, SignalRegion
from hepad.features.kinematics import JETS, by_mass, kinematics, tau_name
from hepad.io.memory import with_jet_definition
from hepad.jets.cluster import leading_jets
from hepad.jets.particles import BadParticle, Particles, coordinates, momenta
from hepad.jets.subjettiness import MAX_N, checked_axes, checked_betas, checked_ns, taus

BETAS = (0.5, 1.0, 2.0)
_MASS_RESOLUTION = 3e-8  # of E² − p² in double precision, relative to E


def dijet_features(
    particles: Any,
    *,
    radius: float = 1.0,
    trigger: float = TRIGGER,
    window: Sequence[float] = SIGNAL_REGION,
    n: Iterable[int] = range(1, MAX_N + 1),
    beta: Iterable[float] | float = BETAS,
    axes: str = "one-pass",
) -> Any:
    """Cluster each event with anti-kT, and describe its two hardest jets.

    Parameters
    ----------
    particles
        Awkward events × particles in GeV, with pt, eta, phi and optionally mass, or any Lorentz vectors.
    radius
        The anti-kT radius.
    trigger
        An event is `selected` if it has two jets and the harder one's pT is above this.
    window
        A selected event is `in_sr` if its mjj is inside this.
    n, beta, axes
        Which τN to compute; see `nsubjettiness`.

    Returns
    -------
    One record an event. With fewer than two jets its numbers are NaN.
    """
    settings = DijetSettings.of(radius, trigger, window, n, beta, axes)
    events = coordinates(particles)
    if events.ndim != 2:
        raise HepadError(f"particles must be events × particles, not {events.ndim}-dimensional")
    return eagerly(partial(_records, settings), events)


@dataclass(frozen=True)
class DijetSettings:
    radius: float
    trigger: float
    window: SignalRegion
    n: tuple[int, ...]
    beta: tuple[float, ...]
    axes: str

    @classmethod
    def of(
        cls,
        radius: float,
        trigger: float,
        window: Sequence[float],
        n: Iterable[int],
        beta: Iterable[float] | float,
        axes: str,
    ) -> Self:
        """From users' values, which are checked."""
        if not 0.01 <= radius <= 10:
            raise HepadError(f"the radius must be from 0.01 to 10, not {radius}")
        if not 0 <= trigger < math.inf:
            raise HepadError(f"the trigger must be a pT in GeV of 0 or more, not {trigger}")
        ns, betas = tuple(dict.fromkeys(checked_ns(n))), tuple(dict.fromkeys(checked_betas(beta)))
        return cls(float(radius), float(trigger), SignalRegion.of(window), ns, betas, checked_axes(axes))

    @property
    def jet_definition(self) -> dict[str, Any]:
        """What must agree between the tables that one model sees."""
        return {"radius": self.radius, "axes": self.axes}


def dijet_columns(events: ak.Array, settings: DijetSettings, *, only: str | None = None) -> Columns:
    """The table of events of `coordinates`. With `only`, a flag's name, just the events that have it get their τN."""
    parts = [_describe(batch, settings, only) for batch in Particles.of(events).batches()]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _records(settings: DijetSettings, events: ak.Array) -> ak.Array:
    try:
        return with_jet_definition(ak.zip(dijet_columns(events, settings)), settings.jet_definition)
    except BadParticle as bad:
        raise HepadError(f"event {bad.index} {bad.fault}") from None


def _describe(events: Particles, settings: DijetSettings, only: str | None) -> Columns:
    found, p4, constituents = leading_jets(events, settings.radius)
    jets = momenta(p4.reshape(-1, 4))
    mass = _spread(np.where(jets.mass > _MASS_RESOLUTION * jets.E, jets.mass, 0).reshape(-1, 2), found, np.nan)
    columns = kinematics(_spread(p4[..., :3], found, np.nan), mass, settings.trigger, settings.window)
    for jet, counts in zip(JETS, by_mass(_spread(constituents.counts.reshape(-1, 2), found, 0), mass), strict=True):
        columns[f"{jet}_n"] = counts.astype(np.int32)

    wanted = found if only is None else columns[only]
    values = taus(constituents.subset(wanted[found].repeat(2)), settings.n, settings.beta, settings.axes)
    values = _spread(values.reshape(-1, 2, *values.shape[1:]), wanted, np.nan)
    for jet, of_jet in zip(JETS, by_mass(values, mass), strict=True):
        for b, beta in enumerate(settings.beta):
            columns |= {tau_name(jet, n, beta): of_jet[:, b, k] for k, n in enumerate(settings.n)}
    return columns


def _spread(values: Array, rows: Mask, fill: float) -> Array:
    """`values` in the given rows, and `fill` in the others."""
    spread = np.full((len(rows), *values.shape[1:]), fill, values.dtype)
    spread[rows] = values
    return spread
