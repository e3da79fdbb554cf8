"""One fit of several spectra. Each keeps its own background, breaks and neighbours, and they share one peak.

The spectra come in groups. A group has one yield, which its spectra share as they share the background under the peak.
Eras are such a group, since their luminosities and triggers scale the signal as they do the background. Categories
may be groups of their own, since a signal can favour any of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy.special import comb, gammaincc, gammaln, log_ndtr, logsumexp, ndtri_exp

from hepad.core.arrays import Floats, Ints
from hepad.fit.cells import Cells, all_bins
from hepad.fit.measurement import Measurement
from hepad.fit.model import Fit, Model, Prediction
from hepad.fit.peak import Peak
from hepad.fit.significance import local_significance
from hepad.fit.spectrum import MassSpectrum

_LEAST_START = 1e-3  # events; a peak without any says nothing of where it should move


class _Part(NamedTuple):
    """One spectrum's model. Its parameters are those of the whole at `indices`, times the `factors`."""

    model: Model
    indices: Ints
    factors: Floats

    def parameters_of(self, whole: Floats) -> Floats:
        return whole[self.indices] * self.factors


@dataclass(frozen=True, eq=False)
class _Together(Model):
    """The cells of all parts in a row. Its terms hold the first group's peak, the others' yields, and the rest."""

    parts: tuple[_Part, ...] = ()

    def predict(self, parameters: Floats) -> Prediction:
        predictions = [part.model.predict(part.parameters_of(parameters)) for part in self.parts]
        slopes = np.zeros((len(parameters), len(self.cells.counts)))
        first = 0
        for part, prediction in zip(self.parts, predictions, strict=True):
            slopes[part.indices, first : first + len(prediction.mean)] = part.factors[:, None] * prediction.slopes
            first += len(prediction.mean)
        mean = np.concatenate([prediction.mean for prediction in predictions])
        return Prediction(mean, np.concatenate([prediction.background for prediction in predictions]), slopes)


@dataclass(frozen=True, eq=False)
class SharedPeak:
    """A peak that was fitted in several spectra.

    Attributes
    ----------
    fit
        The fit of all.
    group_z
        The local significance in each group. It is negative for a deficit, if the yields may be negative.
    """

    fit: Fit
    group_z: Floats

    @property
    def peak(self) -> Peak:
        """The fitted shape. Its events are those of the first group."""
        return self.fit.peaks[0]

    @property
    def gain(self) -> float:
        """The sum of the groups' Z²."""
        return float(np.sum(self.group_z.clip(0) ** 2))

    @property
    def local_z(self) -> float:
        """The significance at this mass and width. It pays for each group's free yield."""
        return significance_of_free_yields(self.gain, len(self.group_z))

    @property
    def fits(self) -> list[Fit]:
        """The same point of the parameters, in each spectrum."""
        return [Fit.at(part.model, part.parameters_of(self.fit.parameters)) for part in _parts_of(self.fit)]

    def error_of(self, name: str) -> float | None:
        """Return the error of one of the peak's parameters, or None if it was not free."""
        names = [parameter.name for parameter in self.peak.free]
        if name not in names:
            return None
        return float(np.sqrt(self.fit.covariance.diagonal()[self.fit.start.places[0]][names.index(name)]))

    def events_in(self, spectra: Sequence[MassSpectrum]) -> tuple[float, float]:
        """Return the peak's events in all spectra, tails included, and their error."""
        events, gradient = 0.0, np.zeros(len(self.fit.parameters))
        for part, spectrum in zip(_parts_of(self.fit), spectra, strict=True):
            bins, place = all_bins(spectrum), part.model.places[0]
            values = part.parameters_of(self.fit.parameters)[place]
            curve, slopes = part.model.terms[0].curve_and_slopes(bins.mass, values)
            events += float(curve @ bins.length)
            gradient[part.indices[place]] += part.factors[place] * (slopes @ bins.length)
        return events, float(np.sqrt(np.abs(gradient @ self.fit.covariance @ gradient)))


def fit_together(measured: Sequence[Measurement], groups: Sequence[int], shares: Floats, peak: Peak) -> SharedPeak:
    """Fit one peak in the spectra of these measurements, which have chosen each one's window and background.

    Parameters
    ----------
    measured
        The yield of the peak in each spectrum.
    groups, shares
        Each spectrum's group, counted from 0, and its share of that group's yield.
    peak
        Where the fit starts, with its free parameters.
    """
    models = []
    for one in measured:
        # A neighbour is only as free as without the peak. Where the shares do not suit, it could else take its place.
        terms = (one.peak, *one.without.start.terms)
        models.append(replace(one.fit.model, dispersion=one.misfit * one.fit.model.dispersion, terms=terms))
    fit = _joined(models, groups, shares, peak).fit()

    # As in one spectrum, a peak that is not there has no error on its shape.
    parts = [
        part._replace(model=replace(part.model, dispersion=one.without.start.dispersion))
        for part, one in zip(_parts_of(fit), measured, strict=True)
    ]
    dispersion = np.concatenate([part.model.dispersion for part in parts])
    tested = SharedPeak(replace(_whole_of(fit), parts=tuple(parts), dispersion=dispersion).fit(), np.empty(0))
    gains, events = np.zeros((2, max(groups) + 1))
    for group, one, own in zip(groups, measured, tested.fits, strict=True):
        cells = own.start.cells
        gains[group] += one.without.minus_2_log_l - own.minus_2_log_l
        events[group] += np.sum(cells.events_of(own.peaks[0]) / cells.dispersion) / one.misfit
    gains = gains.clip(0)
    return SharedPeak(fit, np.where(events < 0, -np.sqrt(gains), list(map(local_significance, gains, events))))


def shares_of_background(measured: Sequence[Measurement], groups: Sequence[int], totals: Sequence[float]) -> Floats:
    """Return each spectrum's share of its group's background under the peak.

    Where there is hardly any, as in an empty tail, the spectra share one more event as they share their `totals`.
    """
    under_peak = np.zeros(len(measured))
    for k, one in enumerate(measured):
        cells, peak = one.fit.start.cells, replace(one.peak, events=1.0)
        density = one.fit.prediction.background / cells.summed(cells.length)
        under_peak[k] = 4 * peak.width * (cells.events_of(peak) @ density)
    sizes = under_peak + np.divide(totals, np.bincount(groups, totals)[groups])
    return sizes / np.bincount(groups, sizes)[groups]


def significance_of_free_yields(gain: float, yields: int) -> float:
    """Return the significance of a fall in −2 ln L by `gain`, from so many independent yields of 0 or more.

    Without a signal, each is above 0 half of the time. So the gain follows a binomial mixture of χ² distributions
    (Shapiro, Int. Stat. Rev. 56 (1988) 49).

    >>> round(significance_of_free_yields(25, 1), 2), round(significance_of_free_yields(25, 3), 2)
    (5.0, 4.49)
    """
    if gain <= 0:
        return 0.0
    degrees = np.arange(1, yields + 1)
    with np.errstate(divide="ignore"):
        log_tails = np.log(gammaincc(degrees / 2, gain / 2))
    # Far out, the tail is too small for a float, and the first term of its series takes over.
    far_out = (degrees / 2 - 1) * np.log(gain / 2) - gain / 2 - gammaln(degrees / 2)
    log_tails = np.where(log_tails > -600, log_tails, far_out)
    log_tails[0] = np.log(2) + log_ndtr(-np.sqrt(gain))
    log_p = logsumexp(log_tails, b=comb(yields, degrees) / 2.0**yields)
    return max(-float(ndtri_exp(log_p)), 0.0)


def _joined(models: Sequence[Model], groups: Sequence[int], shares: Floats, peak: Peak) -> _Together:
    """Put the models side by side, with one peak in place of their first terms."""
    events = np.bincount(groups, [model.terms[0].values[0] for model in models]).clip(_LEAST_START)
    size = peak.free[0]._replace(scale=100 * events.sum() + 1e6)
    peaks = [replace(peak, events=float(events[0]), free=(size, *peak.free[1:]))]
    peaks += [replace(peak, events=float(own), free=(size,)) for own in events[1:]]

    coefficients = np.concatenate([model.coefficients for model in models])
    of_shape = len(coefficients) + np.arange(1, len(peak.free))
    of_yields = np.r_[len(coefficients), len(coefficients) + len(peak.free) + np.arange(len(events) - 1)]
    next_coefficient, next_of_terms = 0, len(coefficients) + len(peak.free) + len(events) - 1
    parts = []
    for model, group, share in zip(models, groups, shares, strict=True):
        own = replace(model, terms=(peaks[0], *model.terms[1:]))
        count, of_neighbours = len(own.coefficients), len(own.free) - len(peak.free)
        smooth, neighbours = next_coefficient + np.arange(count), next_of_terms + np.arange(of_neighbours)
        indices = np.concatenate([smooth, [of_yields[group]], of_shape, neighbours])
        parts.append(_Part(own, indices, np.where(np.arange(len(indices)) == count, share, 1.0)))
        next_coefficient += count
        next_of_terms += of_neighbours

    arrays = [np.concatenate([getattr(model.cells, field.name) for model in models]) for field in fields(Cells)]
    return _Together(
        cells=Cells(*arrays),
        dispersion=np.concatenate([model.dispersion for model in models]),
        basis=np.empty((0, 0)),  # each part has its own
        constraints=np.concatenate([model.constraints for model in models]),
        coefficients=coefficients,
        terms=(*peaks, *(term for model in models for term in model.terms[1:])),
        parts=tuple(parts),
    )


def _whole_of(fit: Fit) -> _Together:
    assert isinstance(fit.model, _Together)
    return fit.model


def _parts_of(fit: Fit) -> tuple[_Part, ...]:
    return _whole_of(fit).parts
