"""Jets from FastJet (Cacciari, Salam and Soyez, arXiv:1111.6097), through its awkward interface."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import awkward as ak
import fastjet
import numpy as np

from hepad.core.arrays import Floats, Ints, Mask
from hepad.jets.particles import Particles

FASTJET = "FastJet (M. Cacciari, G. P. Salam and G. Soyez, Eur. Phys. J. C 72 (2012) 1896)"
MIN_JET_PT = 20.0
_NO_BEAM = 1000.0  # FastJet's largest radius
_TILED_UP_TO = 1000
_FAR_RAPIDITY = 10

# The banner is written past sys.stdout, into the results. FastJet is credited in the provenance of each output.
# The setting is shared by all of FastJet's sequences, and this class is the public way to it.
fastjet.ClusterSequenceArea.set_fastjet_banner_stream(None)


class LeadingJets(NamedTuple):
    """The hardest jets of some events. A jet that an event lacks has NaN for its momentum, and no constituents."""

    found: Mask  # the events with at least two jets
    p4: Floats  # of those events' jets, the hardest first: (events, jets, 4)
    constituents: Particles  # of the same jets, in the same order


def leading_jets(events: Particles, radius: float, n_jets: int = 2) -> LeadingJets:
    """Cluster each event with anti-kT, and return the `n_jets` hardest jets of those that have at least two."""
    found = events.counts >= 2
    events = events.subset(found)
    if not len(events):
        return LeadingJets(found, np.empty((0, n_jets, 4)), events)
    # All strategies give the same jets. The last argument, the number of parameters, picks the right overload.
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, float(radius), fastjet.E_scheme, _strategy(events), 1)
    sequence = fastjet.ClusterSequence(events.to_awkward(), definition)
    jets, members = Particles.of_vectors(sequence.inclusive_jets(MIN_JET_PT)), sequence.constituent_index(MIN_JET_PT)

    p4, jet_counts = jets.p4, jets.counts
    by_event_then_pt = np.lexsort([-np.hypot(p4[:, 0], p4[:, 1]), np.repeat(np.arange(len(events)), jet_counts)])
    two = jet_counts >= 2
    exists = np.arange(n_jets) < jet_counts[two, None]
    hardest = by_event_then_pt[(_starts(jet_counts)[two, None] + np.arange(n_jets))[exists]]
    members = ak.flatten(members)[hardest]
    kept, counts = np.full((*exists.shape, 4), np.nan), np.zeros(exists.shape, np.int64)
    kept[exists], counts[exists] = p4[hardest], ak.to_numpy(ak.num(members))
    rows = ak.to_numpy(ak.flatten(members)) + np.repeat(_starts(events.counts)[two], counts.sum(axis=1))
    found[found] = two
    return LeadingJets(found, kept, Particles(events.p4.take(rows, 0), counts.ravel()))


def _strategy(events: Particles) -> int:
    """Return the fastest of FastJet's strategies that is safe for these events.

    Its tiling can crash if an event's largest rapidity is huge, or a rounding error away from a whole number.
    """
    with np.errstate(divide="ignore"):
        top = np.arctanh(np.maximum.reduceat(events.p4[:, 2] / events.p4[:, 3], _starts(events.counts)).clip(-1, 1))
    if np.abs(top).max() > _FAR_RAPIDITY or np.abs(top - top.round()).min() < 1e-6:
        return fastjet.N2Plain
    return fastjet.N2Tiled if events.counts.max() <= _TILED_UP_TO else fastjet.Best


def exclusive_kt_subjets(jets: Particles, ns: Iterable[int]) -> list[ak.Array]:
    """Return, for each N, each jet's N kT subjets, or its particles if it has fewer. No jet may be empty."""
    definition = fastjet.JetDefinition(fastjet.kt_algorithm, _NO_BEAM)
    sequence = fastjet.ClusterSequence(jets.to_awkward(), definition)
    with warnings.catch_warnings():  # fastjet warns against algorithms other than kT even when given kT
        warnings.filterwarnings("ignore", "dcut and exclusive jets")
        return [sequence.exclusive_jets_up_to(n) for n in ns]


def _starts(counts: Ints) -> Ints:
    """Return where each list starts, when lists of these lengths lie end to end."""
    return counts.cumsum() - counts
