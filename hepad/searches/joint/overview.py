"""What a result shows of a joint search as a whole: the sum of the channels' fits, and each event's weight."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.events import Events
from hepad.fit.curves import events_of, whole_background
from hepad.fit.measurement import Measurement
from hepad.searches.candidate import Candidate
from hepad.searches.channels import Channel
from hepad.searches.inputs import Inputs
from hepad.searches.joint.fit import JointExcess
from hepad.searches.spectrum.record import FittedPeak, SpectrumFit
from hepad.searches.spectrum.statistic import Hunted

Listed = Sequence[tuple[Candidate, JointExcess]]


class _Curves(NamedTuple):
    """One channel in the bins of all. `signals` has a row for each candidate."""

    used: Array
    counts: Floats
    variances: Floats
    background: Floats
    signals: Floats


def summed_fit(
    edges: Floats, hunts: Mapping[Channel, Hunted], listed: Listed, sums: Sequence[Channel], notes: Sequence[str]
) -> dict[Channel, SpectrumFit]:
    """Add up the channels' fits, for each of the `sums`. A channel's other peaks count as its background."""
    curves = {channel: _curves_of(channel, hunt, listed, edges) for channel, hunt in hunts.items()}
    fits = {}
    for total in sums:
        if not (channels := [channel for channel in hunts if total.includes(channel)]):
            continue
        used, counts, variances, background, signals = _summed([curves[channel] for channel in channels])
        peaks = [
            FittedPeak(one.mass, one.width, one.local_z or 0.0, signal, one.column)
            for (one, _), signal in zip(listed, signals, strict=True)
        ]
        breaks = {(one.kind, one.mass) for channel in channels for one in hunts[channel].found.breaks}
        fits[total] = SpectrumFit(
            edges=edges,
            counts=counts,
            expected=background + signals.sum(axis=0),
            background=background,
            dispersion=np.where(background > 0, variances / background.clip(1e-300), 1),
            peaks=tuple(sorted(peaks, key=lambda peak: peak.mass)),
            breaks=tuple(sorted(breaks, key=lambda pair: pair[::-1])),
            follows_reference=any(hunts[channel].scope.spectrum.reference is not None for channel in channels),
            notes=tuple(notes),
            unused=tuple(np.flatnonzero(used == 0).tolist()),
        )
    return fits


def _summed(parts: Sequence[_Curves]) -> _Curves:
    return _Curves(*(np.sum(values, axis=0) for values in zip(*parts, strict=True)))


def _curves_of(channel: Channel, hunt: Hunted, listed: Listed, edges: Floats) -> _Curves:
    spectrum = hunt.scope.spectrum
    signals = np.zeros((len(listed), len(spectrum.counts)))
    shown: list[Measurement] = []
    for k, (_, excess) in enumerate(listed):
        for own, alone in zip(excess.spectra, excess.by_channel, strict=True):
            is_new = not any(alone.peak.is_like(other.peak) for other in shown)
            if own.channel == channel and alone.peak.events > 0 and is_new:
                signals[k] = alone.counts
                shown.append(alone.measurement)
    others = [one for one in hunt.found.modelled if not any(one.peak.is_like(other.peak) for other in shown)]
    background = whole_background(hunt.scope, hunt.found._replace(modelled=[*shown, *others], weak=[]))
    background += sum(events_of(spectrum, one.peak) for one in others)

    def placed(values: Array) -> Floats:
        """Move them into the bins of all. Only a channel with a rounding of its own has other ones."""
        below = np.r_[0, np.cumsum(values * spectrum.is_used)]
        return np.diff(np.interp(edges, spectrum.edges, below))

    return _Curves(
        used=placed(spectrum.is_used),
        counts=placed(spectrum.counts),
        variances=placed(spectrum.dispersion * background),
        background=placed(background),
        signals=np.reshape([placed(signal) for signal in signals], (len(listed), len(edges) - 1)),
    )


def chances_of(excess: JointExcess, data: Events, inputs: Inputs) -> Array:
    """Return each event's chance of belonging to a peak, from the joint fit in its own channel."""
    chances = np.zeros(len(data), np.float32)
    for spectrum, fit in zip(excess.spectra, excess.shared.fits, strict=True):
        cells, is_inside = fit.start.cells, inputs.is_in(spectrum.channel, data)
        purity = cells.events_of(fit.peaks[0]) / fit.prediction.mean
        chances[is_inside] = np.interp(data.mass[is_inside], cells.centres, purity, left=0, right=0)
    return chances
