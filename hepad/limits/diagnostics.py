"""What a reviewer asks of a limit's fit: its goodness in each category, its nuisance parameters, and its bias."""

from functools import cached_property

import numpy as np
from scipy.special import chdtrc, kl_div
from scipy.stats import poisson

from hepad.core.arrays import Floats, Mask
from hepad.limits.records import CategoryFit, Nuisance, Recovery
from hepad.limits.selections import Selection
from hepad.limits.thresholds import RECOVERY_STRENGTHS, RECOVERY_TOYS
from hepad.stats.binned import BinnedModel, likelihood_of
from hepad.stats.minimum import lowest_minimum
from hepad.stats.profile import covariance_of
from hepad.stats.significance import asimov_significance
from hepad.stats.toy_limits import fitted_strengths

_MANY_EVENTS = 30.0  # a count's deviance then has the mean 1 and the variance 2
_WIDEST_CONSTRAINT = 2.0  # of a curve that is listed, in the background's logarithm; a wider one is as good as free
_LEAST_IMPACT = 0.05  # of a curve that is listed, over the best fit's error


class Diagnostics:
    """The best fit of a selection's model, with a signal."""

    def __init__(self, selection: Selection, model: BinnedModel) -> None:
        self._selection, self._model = selection, model
        self._likelihood = likelihood_of(model)
        self._best = lowest_minimum(self._likelihood, self._likelihood.observed, None).parameters
        self._expected, self._slopes = self._likelihood.expected(self._best)

    @cached_property
    def _covariance(self) -> Floats:
        return covariance_of(self._likelihood.expansion(self._best, self._likelihood.observed).information)

    @property
    def fit_p(self) -> float:
        """The goodness of the whole fit."""
        return self._p_value(np.ones(len(self._expected), bool))

    def _p_value(self, bins: Mask) -> float:
        """Compare the deviance of some bins with the χ² distribution that has its mean and its variance."""
        expected, slopes = self._expected[bins], self._slopes[:, bins]
        deviance = 2 * kl_div(self._model.observed[bins], expected).sum()
        counts = np.arange(3 * _MANY_EVENTS)[:, None]
        few = np.minimum(expected, _MANY_EVENTS)
        chances, deviances = poisson.pmf(counts, few), 2 * kl_div(counts, few)
        means = np.sum(chances * deviances, axis=0)
        variances = np.sum(chances * (deviances - means) ** 2, axis=0)

        fitted_parameters = np.sum(slopes * (self._covariance @ slopes) / np.maximum(expected, 1e-4))
        mean = max(means.sum() - fitted_parameters, 1.0)
        scale = max(variances.sum() - 2 * fitted_parameters, 2.0) / (2 * mean)
        return float(chdtrc(mean / scale, deviance / scale))

    def categories(self, *, blind: bool) -> tuple[CategoryFit, ...]:
        """Return the fit in each category, the loosest first. Its counts are events, and no longer scaled."""
        cells, model = self._selection.background, self._model
        background, error = model.fitted_background()
        pulls = asimov_significance(model.observed - background, background)
        fits = []
        for k, (channel, tails) in enumerate(self._selection.labels):
            bins = cells.category == k
            dispersion = cells.dispersion[bins]
            fit = CategoryFit(
                era=channel.era,
                category=channel.category,
                tails=tails,
                low=cells.low[bins],
                high=cells.high[bins],
                observed=None if blind else cells.counts[bins],
                dispersion=dispersion,
                background=dispersion * background[bins],
                background_error=dispersion * error[bins],
                signal=dispersion * model.signal[bins],
                pulls=None if blind else pulls[bins],
                fit_p=None if blind else self._p_value(bins),
            )
            fits.append(fit)
        return tuple(fits)

    def nuisances(self) -> dict[str, Nuisance]:
        """Return all systematics and the constrained curves of the background that matter, the largest impact first."""
        likelihood, curves = self._likelihood, self._model.curves
        assert curves is not None
        errors = np.sqrt(self._covariance.diagonal().clip(1e-300))
        impacts = self._covariance[0] / errors

        def nuisance(index: int, centre: float, width: float) -> Nuisance:
            pull = float((self._best[index] - centre) / width)
            return Nuisance(pull=pull, error=float(errors[index] / width), impact=float(impacts[index]))

        found = {}
        for index, systematic in enumerate(self._model.systematics, likelihood.thetas.start):
            found[systematic.name] = nuisance(index, 0.0, 1.0)
        for k, name in enumerate(self._selection.background.names):
            index = likelihood.curves.start + k
            is_constrained = name.startswith("coefficient") and curves.widths[k] < _WIDEST_CONSTRAINT
            if is_constrained and abs(impacts[index]) > _LEAST_IMPACT * errors[0]:
                found[name] = nuisance(index, curves.centres[k], curves.widths[k])
        return dict(sorted(found.items(), key=lambda item: -abs(item[1].impact)))


def recoveries(model: BinnedModel, median_limit: float, seed: int) -> tuple[Recovery, ...]:
    """Fit toys with signals of a few times the median limit."""
    found = []
    for k, multiple in enumerate(RECOVERY_STRENGTHS):
        injected = multiple * median_limit
        fitted = fitted_strengths(model, injected, RECOVERY_TOYS, np.random.default_rng([seed, 6, k]))
        spread = float(fitted.std(ddof=1))
        found.append(Recovery(injected=injected, fitted=float(fitted.mean()), spread=spread, toys=RECOVERY_TOYS))
    return tuple(found)
