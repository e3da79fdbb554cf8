"""Which peaks are sought in a spectrum, on which kind of background, and the trials that this costs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.line_shape import LineShape
from hepad.fit.peak import Peak, Widths
from hepad.fit.spectrum import MassSpectrum


@dataclass(frozen=True, eq=False)
class Scope:
    """What a search of one spectrum looks for.

    Attributes
    ----------
    spectrum
        The data.
    searched
        The masses at which a peak is a candidate.
    resolution
        The width over the mass of a peak without a width of its own, if that is known.
    line_shape
        The only shape that a peak can have, if that is known.
    dijet_sqrt_s
        The collision energy, if the background is the dijet formula. Otherwise it is any smooth curve.
    """

    spectrum: MassSpectrum
    searched: Window
    resolution: float | None = None
    line_shape: LineShape | None = None
    dijet_sqrt_s: float | None = None

    def widths_at(self, mass: float) -> Widths:
        """Return the widths that a peak of this mass can have."""
        if self.line_shape is not None:
            return Widths(self.line_shape.relative_width, self.line_shape.relative_width)
        narrowest = max(self.resolution or 0, thresholds.NARROWEST_PEAK_IN_BINS * self.spectrum.bin_width_at(mass))
        widest = min(thresholds.WIDEST_PEAK, self.spectrum.span / 5)
        return Widths(narrowest, max(narrowest, widest))

    def is_at_resolution(self, peak: Peak) -> bool:
        """Tell whether a peak has no width but the known resolution."""
        return self.resolution is not None and peak.relative_width < 1.01 * self.widths_at(peak.mass).narrowest

    def freed(self, peak: Peak, *, at_resolution: bool = False) -> Peak:
        """Return a peak with its yield and its shape free for a fit."""
        widths = self.widths_at(peak.mass)
        if at_resolution:
            widths = Widths(widths.narrowest, widths.narrowest)
        return peak.with_free_shape(widths, Window(self.spectrum.edges[0], self.spectrum.edges[-1]))

    def log_expected_maxima(self, local_z: float, peak: Peak) -> float:
        """Return the logarithm of the chance that noise is as significant at any mass and width.

        The chance is about the expected number of such places (Gross and Vitells, arXiv:1005.1891). For Gaussian peaks
        it has a closed form (Siegmund and Worsley, Ann. Statist. 23 (1995) 608). Narrow peaks have many more places
        than wide ones, so each factor in width gets an equal share of the chance, and pays for its own places.
        """
        low, high = np.log(np.clip(self.searched, *self.spectrum.edges[[0, -1]]))
        places = (high - low) / peak.relative_width
        widths = self.widths_at(peak.mass)
        log_widths = np.log(widths.widest / widths.narrowest)
        shares = 1.0
        if self.resolution and log_widths > 0:
            shares, log_widths = (1 / 0.8, 0.0) if self.is_at_resolution(peak) else (1 / 0.2, log_widths)
        along_mass = ROUGH * places * np.sqrt(0.5) / (2 * np.pi)
        along_width = log_widths * np.sqrt(0.5) / (2 * np.pi)
        along_both = ROUGH * places * log_widths * local_z / 2 / (2 * np.pi) ** 1.5
        maxima = np.log(along_mass + along_width + along_both + 1e-300) - local_z**2 / 2
        return float(np.logaddexp(maxima, log_ndtr(-local_z)) + np.log(shares))


ROUGH = 1.2
