"""Which peaks are sought in a spectrum, on which kind of background, and the trials that this costs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr

from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.background import Dijet, Family, smooth_between
from hepad.fit.breaks import Break
from hepad.fit.cells import window_ends
from hepad.fit.line_shape import LineShape
from hepad.fit.peak import Peak
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term, Widths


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

    def with_dijet_formula(self, sqrt_s: float) -> "Scope":
        """Return the scope whose background is the dijet formula, without the bins beyond the collision energy."""
        bins = int(np.searchsorted(self.spectrum.edges[1:], sqrt_s))
        if self.spectrum.counts[bins:].any():
            cause = f"the dijet formula ends at √s = {sqrt_s:g}, but the spectrum has events beyond that"
            raise HepadError(f"{cause}; give `sqrt_s=` in the unit of the mass, or a lower `range=`")
        return replace(self, spectrum=self.spectrum.between(slice(0, bins)), dijet_sqrt_s=sqrt_s)

    def widths_at(self, mass: float) -> Widths:
        """Return the widths that a peak of this mass can have. A given resolution may be too large."""
        if self.line_shape is not None:
            return Widths(self.line_shape.relative_width, self.line_shape.relative_width)
        narrowest = max(
            (self.resolution or 0) / 2, thresholds.NARROWEST_PEAK_IN_BINS * self.spectrum.bin_width_at(mass)
        )
        widest = min(thresholds.WIDEST_PEAK, self.spectrum.span / 5)
        return Widths(narrowest, max(narrowest, widest))

    def families_between(self, ends: tuple[int, int]) -> list[Family]:
        """Return the kinds of background that are tried between two of the spectrum's edges, the simplest first."""
        if self.dijet_sqrt_s is None:
            return [smooth_between(self.spectrum, ends)]
        low, high = self.spectrum.log_edges[list(ends)]
        return [Dijet(low, high, self.dijet_sqrt_s, parameters) for parameters in (4, 5)]

    def windows_around(self, peak: Peak) -> list[tuple[int, int]]:
        """Return the windows that are tried for a peak. The dijet formula is always fitted to the whole spectrum."""
        reaches = thresholds.REACHES if self.dijet_sqrt_s is None else [np.inf]
        windows = (window_ends(self.spectrum, peak, reach) for reach in reaches)
        return list(dict.fromkeys(windows))

    def is_sought(self, peak: Term) -> bool:
        """Tell whether a peak lies in the searched range, and not within a gap or a mask."""
        own_bin = np.searchsorted(self.spectrum.edges[1:-1], peak.mass)
        return self.searched.low <= peak.mass < self.searched.high and bool(self.spectrum.is_used[own_bin])

    def is_at_resolution(self, peak: Peak) -> bool:
        """Tell whether a peak has no width but the known resolution."""
        return self.resolution is not None and abs(peak.relative_width / self.resolution_at(peak.mass) - 1) < 0.01

    def resolution_at(self, mass: float) -> float:
        """Return the relative width of a peak that has none of its own."""
        return max(self.resolution or 0, self.widths_at(mass).narrowest)

    def freed(self, term: Term) -> Term:
        """Return a term with its size and its shape free for a fit. A peak at the known resolution stays there."""
        if isinstance(term, Break):
            return self.freed_break(term)
        assert isinstance(term, Peak)
        return self.freed_peak(term, at_resolution=self.is_at_resolution(term))

    def freed_break(self, term: Break, widest: float = np.inf, reach: float = np.inf) -> Break:
        """Return a break with all its parameters free. Its width and its move may be limited, as shares of its mass."""
        narrowest = self.spectrum.bin_width_at(term.mass) / 8
        widths = Widths(narrowest, float(np.clip(widest, 2 * narrowest, 2 * thresholds.WIDEST_PEAK)))
        return term.with_free_shape(widths, min(reach, 10 * max(term.relative_width, 8 * narrowest), 0.3))

    def freed_peak(self, peak: Peak, *, at_resolution: bool) -> Peak:
        """Return a peak with its yield and its shape free for a fit, and with or without a width of its own."""
        widths = self.widths_at(peak.mass)
        if at_resolution:
            widths = Widths(self.resolution_at(peak.mass), self.resolution_at(peak.mass))
        return peak.with_free_shape(widths, Window(self.spectrum.edges[0], self.spectrum.edges[-1]))

    def log_expected_maxima(self, local_z: float, peak: Peak) -> float:
        """Return the logarithm of the expected number of masses and widths at which noise is as significant.

        A small such number is the global p-value (Gross and Vitells, arXiv:1005.1891). For Gaussian peaks
        it has a closed form (Siegmund and Worsley, Ann. Statist. 23 (1995) 608). Narrow peaks have many more places
        than wide ones, so each factor in width gets an equal share of the chance, and pays for its own places.
        """
        low, high = np.log(np.clip(self.searched, *self.spectrum.edges[[0, -1]]))
        places = max(high - low, 0) / peak.relative_width
        widths = self.widths_at(peak.mass)
        log_widths = np.log(widths.widest / widths.narrowest)
        share = 1.0
        if self.resolution and log_widths > 0:
            share = 1 - thresholds.SHARE_AT_RESOLUTION
            if self.is_at_resolution(peak):
                share = thresholds.SHARE_AT_RESOLUTION
                log_widths = 0.0
        along_mass = places * np.sqrt(0.5) / (2 * np.pi)
        along_width = log_widths * np.sqrt(0.5) / (2 * np.pi)
        along_both = places * log_widths * local_z / 2 / (2 * np.pi) ** 1.5
        maxima = np.log(along_mass + along_width + along_both + 1e-300) - local_z**2 / 2
        return float(np.logaddexp(maxima, log_ndtr(-local_z)) - np.log(share))
