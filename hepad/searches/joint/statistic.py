"""The search of the spectra of several channels.

Each channel's own spectrum, and their sums, propose peaks. A proposal is then fitted in the channels together, each
with its own background: in all with one yield, in all with a yield for each category, and in its category alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hepad.core.arrays import Array
from hepad.fit import thresholds
from hepad.fit.binning import OUTLIERS, fitted_window
from hepad.fit.hunt import LARGEST_LISTED_P
from hepad.fit.line_shape import LineShape
from hepad.fit.neighbours import overlap
from hepad.fit.peak import Peak
from hepad.searches.candidate import Candidate
from hepad.searches.channels import ALL_EVENTS, Channel, joined_notes, with_flags
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.rivals import edge
from hepad.searches.checks.table import checks_of, flags_of
from hepad.searches.inputs import Inputs
from hepad.searches.joint.fit import ChannelSpectrum, JointExcess, joint_excess
from hepad.searches.joint.overview import chances_of, summed_fit
from hepad.searches.settings import Settings
from hepad.searches.spectrum.recording import column_name
from hepad.searches.spectrum.statistic import NAME, Hunted, SpectrumSearch
from hepad.searches.statistic import Experiment, Findings, Statistic


class Hypothesis(NamedTuple):
    """Where a signal may lie, whether each category has a yield of its own, and its share of the false alarms."""

    channels: Channel
    by_category: bool
    share: float


class _Fitted(NamedTuple):
    """A joint fit, and the excesses of single or summed spectra that proposed it. `sums` hold its events."""

    hypothesis: Hypothesis
    excess: JointExcess
    log_p: float
    proposals: Sequence[Excess]
    sums: Sequence[Hunted]


def hypotheses_of(settings: Settings) -> list[Hypothesis]:
    """Return the ways in which the categories are tested. The eras always share the signal."""
    categories = list(settings.categories)
    if len(categories) < 2:
        return [Hypothesis(ALL_EVENTS, by_category=False, share=1.0)]
    as_background, freely, alone = thresholds.KINDS_OF_SHARING
    together = [
        Hypothesis(ALL_EVENTS, by_category=False, share=as_background),
        Hypothesis(ALL_EVENTS, by_category=True, share=freely),
    ]
    share = alone / len(categories)
    return [*together, *(Hypothesis(Channel(category=name), by_category=False, share=share) for name in categories)]


class JointSearch(Statistic):
    """Find the peaks that the channels of the `inputs` share. `line_shape` is the signal's, if the user gave one."""

    def __init__(self, settings: Settings, inputs: Inputs, line_shape: LineShape | None = None) -> None:
        self._settings, self._inputs, self._line_shape = settings, inputs, line_shape

    def find(self, experiment: Experiment) -> Findings:
        with threadpool_limits(1):  # the matrices are small, and their sums then have one order on any machine
            return self._find(experiment)

    def _find(self, experiment: Experiment) -> Findings:
        hypotheses = hypotheses_of(self._settings)
        channels, pooling_notes = self._channels()
        hunts, flags, notes = self._hunted(channels, [one.channels for one in hypotheses])
        spectra = [
            ChannelSpectrum(channel, hunt.scope, hunt.found.terms, hunt.mass, hunt.scope.spectrum.counts.sum())
            for channel, hunt in hunts.items()
            if channel in channels
        ]
        if not spectra:
            return Findings(flags=flags)
        fitted = [one for hypothesis in hypotheses for one in self._fitted(hypothesis, hunts, spectra)]
        listed = _listed(sorted(fitted, key=lambda one: one.log_p))

        candidates: list[Candidate] = []
        columns: dict[str, Array] = {}
        for candidate, excess in listed:
            name = column_name(candidate.mass, columns)
            columns[name] = chances_of(excess, experiment.data, self._inputs)
            candidates.append(replace(candidate, column=name))
        pairs = [(candidate, excess) for candidate, (_, excess) in zip(candidates, listed, strict=True)]
        own_hunts = {one.channel: hunts[one.channel] for one in spectra}
        fits = summed_fit(
            hunts[ALL_EVENTS].scope.spectrum.edges,
            own_hunts,
            pairs,
            [one.channels for one in hypotheses],
            pooling_notes + notes,
        )
        return Findings(candidates, flags, columns, {"spectrum_fit": fits[ALL_EVENTS], "summed_fits": fits})

    def _channels(self) -> tuple[list[Channel], list[str]]:
        """Return the channels to fit, and a note for each category whose eras are too small to be fitted apart."""
        settings, channels, notes = self._settings, [], []
        window = fitted_window(settings.range, settings.resolution)
        for whole in dict.fromkeys(Channel(category=channel.category) for channel in settings.channels):
            eras = [channel for channel in settings.channels if whole.includes(channel)]
            events = len(self._inputs.data_in(whole).between(*window))
            if len(eras) > 1 and events < thresholds.LEAST_ERA_EVENTS * len(eras):
                notes.append(whole.said_of(f"The eras have only {events:,} events together, so they are fitted as one"))
                eras = [whole]
            channels += eras
        return channels, notes

    def _hunted(
        self, channels: Sequence[Channel], sums: Sequence[Channel]
    ) -> tuple[dict[Channel, Hunted], dict[str, str], list[str]]:
        """Search all events, each channel, and the other `sums` of channels. All have the bins of the first."""
        hunts: dict[Channel, Hunted] = {}
        flags: dict[str, str] = {}
        notes, left_out = {}, []
        for channel in dict.fromkeys([ALL_EVENTS, *channels, *sums]):
            template, sharing = self._inputs.template_in(channel), self._inputs.sharing_of(channel)
            search = SpectrumSearch(self._settings, template, self._line_shape, sharing)
            edges = hunts[ALL_EVENTS].scope.spectrum.edges if hunts else None
            binned, mass = search.binned_events(self._inputs.data_in(channel), edges)
            if (hunt := search.hunted(binned, mass)) is not None:
                hunts[channel] = hunt
            if channel in channels or not hunts:
                flags = with_flags(flags, binned.flags, channel)
                notes[channel] = binned.notes
            elif channel == ALL_EVENTS:
                left_out = [note for note in binned.notes if OUTLIERS in note]
            if not hunts:
                break
        return hunts, flags, left_out + joined_notes(notes)

    def _fitted(
        self, hypothesis: Hypothesis, hunts: dict[Channel, Hunted], spectra: Sequence[ChannelSpectrum]
    ) -> Iterator[_Fitted]:
        """Fit each place that the hypothesis's spectra propose."""
        own_spectra = [one for one in spectra if hypothesis.channels.includes(one.channel)]
        excesses = [
            one for channel in hunts if hypothesis.channels.includes(channel) for one in hunts[channel].excesses
        ]
        scope = hunts.get(hypothesis.channels, hunts[ALL_EVENTS]).scope
        sums = [hunts[channel] for channel in dict.fromkeys([ALL_EVENTS, hypothesis.channels]) if channel in hunts]
        for proposals in _by_place(excesses):
            strongest = proposals[0].measurement
            neighbours = [term for term in strongest.others if isinstance(term, Peak)]
            arguments = own_spectra, strongest.peak, neighbours, self._settings.luminosities
            excess = joint_excess(*arguments, by_category=hypothesis.by_category)
            if excess is not None and scope.is_sought(excess.peak):
                log_p = excess.log_global_p(scope) - float(np.log(hypothesis.share))
                yield _Fitted(hypothesis, excess, log_p, proposals, sums)


def _by_place(excesses: Sequence[Excess]) -> list[list[Excess]]:
    """Group the excesses that are one peak, the strongest first. Of the places that noise often gives, keep one."""
    places: list[list[Excess]] = []
    for excess in sorted(excesses, key=lambda one: one.measurement.log_global_p):
        # The fit of one spectrum has already told its own peaks apart.
        others = [place for place in places if all(one.scope is not excess.scope for one in place)]
        if place := next((place for place in others if place[0].peak.is_like(excess.peak)), None):
            place.append(excess)
        elif not places or excess.measurement.log_global_p < np.log(LARGEST_LISTED_P):
            places.append([excess])
    return places


def _listed(fitted: Sequence[_Fitted]) -> list[tuple[Candidate, JointExcess]]:
    """Return one candidate for each particle, from fits in order of significance.

    A flagged candidate does not hide a trusted one, since a turn-on in one category may lie beside a peak in another.
    """
    listed: list[tuple[Candidate, JointExcess]] = []
    for one in fitted:
        if listed and one.log_p >= np.log(LARGEST_LISTED_P):
            break
        stronger = [candidate for candidate, excess in listed if _are_one_peak(excess, one.excess)]
        if any(candidate.trusted for candidate in stronger):
            continue
        candidate = _candidate(one)
        is_elsewhere = all(other.category != candidate.category for other in stronger)
        if not stronger or (candidate.trusted and is_elsewhere):
            listed.append((candidate, one.excess))
    return listed


def _are_one_peak(stronger: JointExcess, weaker: JointExcess) -> bool:
    """They are two if the weaker was fitted beside something that is still more like the stronger."""
    distance = stronger.peak.separation(weaker.peak)
    beside = [peak for fit in weaker.shared.fits for peak in fit.peaks[1:] if peak.is_like(stronger.peak)]
    return stronger.peak.is_like(weaker.peak) and all(peak.separation(stronger.peak) > distance for peak in beside)


def _has_step_at(peak: Peak, hunt: Hunted) -> bool:
    """Tell whether a spectrum has a break beside a peak, or a clear excess there that a break explains as well."""
    if any(overlap(peak, term) for term in hunt.found.breaks):
        return True
    clear = [one for one in hunt.excesses if one.measurement.log_global_p < np.log(thresholds.LARGEST_MODELLED_P)]
    return any(overlap(peak, one.peak) and not edge(one).passed for one in clear)


def _candidate(fitted: _Fitted) -> Candidate:
    excess, shared = fitted.excess, fitted.excess.shared
    # A step that all channels have shows only in their sum, and that sum also has bumps which no channel has. So the
    # checks of a peak are made in the one spectrum whose significance is most like that of the joint fit.
    alike = min(fitted.proposals, key=lambda one: abs(one.measurement.local_z - shared.local_z))
    is_step_known = any(_has_step_at(excess.peak, hunt) for hunt in fitted.sums)
    checks = (*checks_of(alike), *excess.checks(is_step_known=is_step_known))
    return Candidate(
        mass=excess.peak.mass,
        mass_error=shared.error_of("mass"),
        width=excess.peak.width,
        width_error=shared.error_of("width"),
        signal_events=excess.events[0],
        signal_events_error=excess.events[1],
        local_z=shared.local_z,
        log_p=fitted.log_p,
        category=fitted.hypothesis.channels.category,
        channels=excess.channels,
        era_agreement=excess.era_agreement,
        checks=checks,
        flags=flags_of(checks),
        statistic=NAME,
    )
