"""The test of a candidate that was found in several categories together."""

from dataclasses import replace

import numpy as np

from hepad.core.errors import HepadError
from hepad.fit.peak import Peak
from hepad.fit.together import fit_together
from hepad.searches.candidate import Candidate
from hepad.searches.channels import with_flags
from hepad.searches.checks.excess import Excess
from hepad.searches.inputs import Inputs
from hepad.searches.joint.fit import ChannelSpectrum, JointExcess
from hepad.searches.settings import Settings
from hepad.searches.spectrum.statistic import SpectrumSearch


def frozen_in_categories(
    search: SpectrumSearch, inputs: Inputs, settings: Settings, candidate: Candidate
) -> tuple[JointExcess, Excess, dict[str, str]]:
    """Fit one yield, which the categories share as they did in the search.

    Return that fit, the most significant category's own, and the flags of the spectra.
    """
    spectra, sizes = [], []
    flags: dict[str, str] = {}
    peak = Peak(mass=candidate.mass, width=candidate.width)
    for channel in settings.channels:
        binned, mass = search.binned_events(inputs.data_in(channel))
        hunt = search.hunted(binned, mass)
        flags = with_flags(flags, binned.flags, channel)
        if hunt and (spectrum := ChannelSpectrum(channel, hunt.scope, hunt.found.terms, mass, len(mass))).holds(peak):
            spectra.append(spectrum)
            sizes.append(sum(fit.signal_events for fit in candidate.channels if fit.category == channel.category))
    shares = np.clip(sizes, 0, None)
    if not shares.any():
        cause = f"it has too few events around {candidate.mass:.5g} in the candidate's categories to fit a background"
        raise HepadError(f"{inputs.tables['data'].name}: {cause}; give more data, in the units of the search")

    peak = replace(peak, line_shape=spectra[0].scope.line_shape).with_free_size()
    peak = replace(peak, free=(peak.free[0]._replace(low=-np.inf),))
    measured = [spectrum.measured(peak) for spectrum in spectra]
    joint = JointExcess(spectra, fit_together(measured, [0] * len(spectra), shares / shares.sum(), peak), (), {})
    return joint, max(joint.by_channel, key=lambda excess: excess.measurement.local_z), flags
