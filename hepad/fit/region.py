"""The spectrum of a region of the features, whose background is that of the other events times a transfer factor.

The transfer factor is the fit's usual smooth curve, with smaller bends. The other events fluctuate too. If the region
has t times their count, that multiplies the variance of each of its bins by 1 + t.
"""

from dataclasses import replace

import numpy as np

from hepad.core.arrays import Array
from hepad.fit import thresholds
from hepad.fit.background import first_model, smooth_between
from hepad.fit.cells import Cells
from hepad.fit.peak import Peak
from hepad.fit.reference import Reference, evened
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.surroundings import Surroundings
from hepad.fit.weights import smooth_dispersion
from hepad.fit.windows import fit_of_window


def region_spectrum(whole: MassSpectrum, inside: Array, outside: Array) -> MassSpectrum:
    """Return the spectrum of a region, from the counts `inside` and `outside` it in the bins of the `whole`."""
    widths = np.diff(whole.log_edges)
    used = whole.is_used
    densities = []
    for counts in (inside, outside):
        density = evened(counts[used].astype(float), whole.dispersion[used], widths[used]) / widths[used]
        densities.append(np.interp(whole.centres, whole.centres[used], density))
    dispersion = whole.dispersion * (1 + densities[0] / densities[1])
    reference = densities[1] * widths
    region = replace(whole, counts=inside * 1.0, dispersion=dispersion, reference=reference)
    return replace(region, bends=thresholds.TRANSFER_BENDS, slope=thresholds.TRANSFER_SLOPE)


def simulated_spectrum(whole: MassSpectrum, inside: Reference, outside: Reference) -> MassSpectrum | None:
    """Return the spectrum of a region in a weighted simulation, or None if it has too few events for a fit."""
    filled = np.flatnonzero(outside.values > 0)
    if len(filled) < thresholds.LEAST_BINS:
        return None
    # A table that was cut ends within a bin, so its outermost bins are left out.
    is_used = whole.is_used.copy()
    is_used[: filled[0] + 1] = False
    is_used[filled[-1] :] = False
    counts = inside.values.clip(0), outside.values.clip(0)
    if is_used.sum() < thresholds.LEAST_BINS or not all(values[is_used].any() for values in counts):
        return None
    dispersion = smooth_dispersion(counts[0] + counts[1], inside.variances + outside.variances, is_used)
    return region_spectrum(replace(whole, dispersion=dispersion, is_used=is_used), *counts)


def with_bends_of(scope: Scope, peak: Peak, simulated: MassSpectrum) -> Scope:
    """Start the transfer factor from that of a simulation, if the data around a peak then fit better.

    The simulation's factor is fitted with the same constraints as the data's. So a small simulation gives a straight
    line, which changes nothing, and a large one gives the bends that the data's few events could not tell from a peak.
    """
    spectrum = scope.spectrum
    assert spectrum.reference is not None
    ends = (0, len(spectrum.counts))
    family = smooth_between(simulated, ends)
    model = first_model(Cells.around(simulated, ends, []), family)
    coefficients = fit_of_window(replace(scope, spectrum=simulated), model, family).model.coefficients
    bends = coefficients[2:] @ family.basis(spectrum.centres)[2:]
    bent = replace(scope, spectrum=replace(spectrum, reference=spectrum.reference * np.exp(bends.clip(-20, 20))))
    return min(scope, bent, key=lambda one: Surroundings(one, peak, []).with_peak.score)
