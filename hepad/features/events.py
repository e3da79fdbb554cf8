"""A file of particles: its events, and the columns that pass through to what is made of them."""

from collections.abc import Sequence
from dataclasses import replace

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.core.errors import HepadError
from hepad.features.derived import TAU
from hepad.features.dijet import DijetSettings, dijet_columns
from hepad.features.settings import FeatureSettings
from hepad.features.table import OWN_COLUMNS, Table, origin, own_ids
from hepad.io.formats import open_source
from hepad.io.inputs import Input
from hepad.io.particle_layouts import UNITS, Collections, in_gev
from hepad.io.particles import ParticleOptions, find_particles
from hepad.io.source import Source, folded
from hepad.jets.cluster import FASTJET, MIN_JET_PT
from hepad.jets.particles import BadParticle

_SAMPLE_EVENTS = 50
_STEP_PARTICLES, _STEP_EVENTS = 400_000, 1000
_LHC_ENERGY = 14_000.0
_DELPHES_EVENT = {"event": "Event.Number", "weight": "Event.Weight"}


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
        self.source, self._dijet, self._table = source, dijet, Table(source)
        self.layout = find_particles(source, options)
        self.origin = origin(file, source) | {"particles": str(self.layout), "clustered_by": FASTJET}
        self.kept = list(dict.fromkeys([*self._table.passed_through, *self._table.matching(keep)]))
        computed = set(map(folded, dijet.optional_columns))
        if clash := [
            name for name in self.kept if name in OWN_COLUMNS or TAU.fullmatch(name) or folded(name) in computed
        ]:
            raise source.error(f"the column '{clash[0]}' has the name of one of hepad's; leave it out of `keep=`")
        self._labels = self._open_labels(file.labels) if file.labels else None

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

    def _open_labels(self, path: str) -> tuple[Source, str]:
        """Open a file with one label for each event, and return it with the name of its column of labels."""
        if self.layout.label or self.source.find("label"):
            raise self.source.error("it has labels of its own; leave out `labels=`")
        labels = self.source.resources.enter_context(open_source(Input(path)))
        column = labels.find("label") or next(iter(labels.columns), "")
        if (len(labels.columns) != 1 and not labels.find("label")) or not labels.columns[column].is_number:
            raise labels.error("it is not a list of labels; give one number a line")
        if labels.rows != self.source.rows:
            cause = f"it has {labels.rows:,} labels, but {self.source.name} has {self.source.rows:,} events"
            raise labels.error(f"{cause}; give the labels of that file")
        return labels, column

    def passed_through(self, start: int, stop: int) -> Columns:
        """Return the ids, labels, weights and kept columns of the events from `start` to `stop`."""
        columns = own_ids(start, stop) | self._table.read(self.kept, start, stop)
        for name, branch in _DELPHES_EVENT.items():
            if name not in columns and not self._table.has(name) and branch in self.source.columns:
                first = ak.firsts(self.source.read([branch], start, stop)[branch])
                columns[name] = ak.to_numpy(ak.fill_none(first, np.int8(name == "weight")))
        if labels := self._labels or (self.layout.label and (self.source, self.layout.label)):
            columns["label"] = _whole_labels(*labels, start, stop)
        return columns

    def has_variation(self, variation: str) -> bool:
        """Return whether any branch of the particles has a twin whose name ends in `_<variation>`."""
        return isinstance(self.layout, Collections) and self.layout.varied(self.source, variation) != self.layout

    def features(self, start: int, stop: int, *, only: str | None = None, variation: str | None = None) -> Columns:
        """Return the dijet columns of the events from `start` to `stop`, in single precision, as they are stored.

        With `only`, the name of a flag, just the events that have it get their observables. With a `variation`, the
        particles come from the branches of that variation.
        """
        layout = self.layout
        if variation and isinstance(layout, Collections):
            layout = layout.varied(self.source, variation)
        try:
            columns = dijet_columns(in_gev(layout.read(self.source, start, stop), self._unit), self._dijet, only=only)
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


def _whole_labels(source: Source, column: str, start: int, stop: int) -> Array:
    """Read a range of labels, and refuse any that is no whole number, which means that the column is something else."""
    labels = source.read([column], start, stop)[column]
    if (bad := labels % 1 != 0).any():
        cause = f"event {start + bad.argmax()} has {labels[bad.argmax()]:g} where a label should be"
        raise HepadError(f"{source.name}: {cause}; labels are whole numbers, and come after the particles")
    return labels
