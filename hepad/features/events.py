"""A file of particles: its events, and the columns that pass through to what is made of them."""

from collections.abc import Sequence
from dataclasses import replace

import awkward as ak
import numpy as np

from hepad.core.arrays import Columns, Mask
from hepad.features.dijet import DijetSettings, dijet_columns
from hepad.features.passing import PassedThrough
from hepad.features.settings import FeatureSettings
from hepad.features.table import origin
from hepad.io.inputs import Input
from hepad.io.particle_layouts import UNITS, Collections, in_gev
from hepad.io.particles import ParticleOptions, doubts_of, find_particles
from hepad.io.source import Source
from hepad.jets.cluster import FASTJET, MIN_JET_PT
from hepad.jets.particles import BadParticle

_SAMPLE_EVENTS = 50
_STEP_PARTICLES, _STEP_EVENTS = 400_000, 1000
_LHC_ENERGY = 14_000.0


class EventFile:
    """An open file of particles, which gives the dijet table of any range of its events.

    Parameters
    ----------
    file, source
        The file as the user named it, and its open reader.
    options
        Which of its columns hold the particles, and in what unit.
    dijet
        How to make the dijet table.
    keep
        Names or wildcards of further columns to pass through.
    likely_unit
        The unit to take if `options` has none, unless the momenta show that it is not this file's.

    Attributes
    ----------
    layout
        Where the particles were found.
    origin
        The file's entry in the `sources` of the provenance.
    settings
        How its features are made, for the provenance.
    passed_through
        Gives the ids, labels, weights and kept columns of a range of events.
    doubts
        The reasons to think that clustering these particles is not what the user wants.
    step
        The number of events to process at once.
    """

    def __init__(
        self,
        file: Input,
        source: Source,
        options: ParticleOptions,
        dijet: DijetSettings,
        keep: Sequence[str] = (),
        *,
        likely_unit: str | None = None,
    ) -> None:
        self.source, self._dijet = source, dijet
        self.layout = find_particles(source, options)
        self.origin = origin(file, source) | {"particles": str(self.layout), "clustered_by": FASTJET}
        self.passed_through = PassedThrough(file, source, keep, dijet.optional_columns, self.layout.label)
        self.doubts = doubts_of(source, self.layout)

        sample = self.layout.read(source, 0, _SAMPLE_EVENTS)
        momenta = np.abs(sample["pt" if "pt" in sample.fields else "px"])
        self._unit = options.unit or (likely_unit if _could_be_in(likely_unit, momenta) else None)
        if self._unit is None and _are_too_hard(momenta):
            raise source.error('most events have a particle above 14 TeV, so this is not in GeV; give `unit="MeV"`')
        self.settings = self._described(options)
        self.step = int(np.clip(_STEP_PARTICLES * len(sample) // max(ak.count(momenta), 1), 1, _STEP_EVENTS))

    def _described(self, options: ParticleOptions) -> FeatureSettings:
        """Return the dijet settings together with the way in which this file's particles are read."""
        layout = self.layout
        roles = layout.parts[0] if isinstance(layout, Collections) else layout.extras
        is_one_collection = isinstance(layout, Collections) and len(layout.parts) == 1
        return replace(
            self._dijet.described(),
            puppi=True if "weight" in roles else None if options.puppi else False,
            unit=self._unit,
            particles=options.collection,
            branches=dict(options.branches) or None,
            pt_branch=str(roles.get("pt") or roles["px"]) if is_one_collection else None,
        )

    def has_variation(self, variation: str) -> bool:
        """Return whether any branch of the particles has a twin whose name ends in `_<variation>`."""
        return isinstance(self.layout, Collections) and self.layout.varied(self.source, variation) != self.layout

    def features(
        self,
        start: int,
        stop: int,
        *,
        only: str | None = None,
        variation: str | None = None,
        wanted: Mask | None = None,
    ) -> Columns:
        """Return the dijet columns of the events from `start` to `stop`, in single precision, as they are stored.

        With `only`, the name of a flag, just the events that have it get their observables. With a `variation`, the
        particles come from the branches of that variation. Events that are not `wanted` count as empty.
        """
        layout = self.layout
        if variation and isinstance(layout, Collections):
            layout = layout.varied(self.source, variation)
        particles = in_gev(layout.read(self.source, start, stop), self._unit)
        try:
            columns = dijet_columns(particles if wanted is None else particles.mask[wanted], self._dijet, only=only)
        except BadParticle as bad:
            raise self.source.error(f"event {start + bad.index} {bad.fault}") from None
        return {
            name: value.astype(np.float32) if value.dtype == np.float64 else value for name, value in columns.items()
        }


def _are_too_hard(momenta: ak.Array) -> bool:
    """Return whether most events have a particle whose momentum, in GeV, is more than the LHC can give."""
    return bool(2 * ak.sum(ak.any(momenta > _LHC_ENERGY, axis=1)) > len(momenta))


def _could_be_in(unit: str | None, momenta: ak.Array) -> bool:
    """Return whether in this unit the events are neither too hard for the LHC, nor all too soft to hold a jet."""
    if unit not in UNITS:
        return False
    scaled = momenta * UNITS[unit]
    return not _are_too_hard(scaled) and bool(ak.any(ak.sum(scaled, axis=1) > MIN_JET_PT))
