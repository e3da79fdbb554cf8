"""A peak in a region of the features, fitted with a transfer factor for each era."""

from dataclasses import replace

import numpy as np

from hepad.fit.hunt import find_peaks
from hepad.fit.peak import Peak
from hepad.searches.candidate import Candidate, selection_of
from hepad.searches.channels import Channel
from hepad.searches.checks.table import flags_of
from hepad.searches.inputs import Inputs
from hepad.searches.joint.fit import ChannelSpectrum, joint_excess
from hepad.searches.regions.fit import RegionData
from hepad.searches.settings import Settings


def refitted_by_era(candidate: Candidate, share: float, settings: Settings, inputs: Inputs) -> Candidate:
    """Give a region's candidate the numbers of the eras' joint fit. `share` is the scan's of the false alarms.

    The scan saw all eras as one, so a change of their mixture with the mass could pass for a peak. Here it cannot.
    """
    pooled = RegionData.of(inputs.data, settings.range, settings.resolution, settings.masks)
    selection, mass = selection_of(candidate), float(pooled.for_fit(np.array(candidate.mass)))
    start = Peak(mass=mass, width=candidate.width / pooled.stretch(mass))
    spectra = []
    for era in settings.eras:
        channel = Channel(era.name, candidate.category)
        data = replace(pooled, events=inputs.data_in(channel), simulation=inputs.template_in(channel))
        is_inside = selection.contains(data.events)
        if (scope := data.scope_of(selection, is_inside, start, may_be_empty=True)) is not None:
            spectra.append(
                ChannelSpectrum(channel, scope, find_peaks(scope).terms, data.mass[is_inside], len(data.mass))
            )
    excess = joint_excess(spectra, start, (), settings.luminosities, by_category=False)
    if excess is None:
        text = "no era has enough events in its region for a fit of its own, so they were fitted as one"
        return replace(candidate, flags=candidate.flags | {"few_events": text})

    peak, stretch = excess.peak, pooled.stretch(excess.peak.mass)
    mass_error, width_error = map(excess.shared.error_of, ("mass", "width"))
    widest = max(excess.spectra, key=lambda one: one.scope.spectrum.span).scope
    checks = excess.checks()
    channels = [
        replace(fit, spectrum=replace(fit.spectrum, edges=pooled.mass_of(fit.spectrum.edges)))
        for fit in excess.channels
    ]
    return replace(
        candidate,
        mass=float(pooled.mass_of(np.array(peak.mass))),
        mass_error=mass_error and stretch * mass_error,
        width=stretch * peak.width,
        width_error=width_error and stretch * width_error,
        signal_events=excess.events[0],
        signal_events_error=excess.events[1],
        local_z=excess.shared.local_z,
        log_p=max(candidate.log_p, excess.log_global_p(widest) - float(np.log(share))),
        channels=tuple(channels),
        era_agreement=excess.era_agreement,
        checks=(*candidate.checks, *checks),
        flags=candidate.flags | flags_of(checks),
    )
