"""The score by which models with different terms are compared: −2 ln of the likelihood, averaged over all parameters.

The average over the smooth backgrounds comes from their family. Each term then pays for its parameters, by how much the
data have narrowed them down (Occam's factor; MacKay, Neural Computation 4 (1992) 415), and for its place in the window.
"""

from dataclasses import replace

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import UNCONSTRAINED, Family
from hepad.fit.model import Fit
from hepad.fit.scope import Scope


def score_of(scope: Scope, fit: Fit, family: Family) -> float:
    """Return a fitted model's score. Lower is better."""
    _, change = family.constraints_from(fit)
    return fit.deviance + change + _cost_of_terms(scope, fit, family.high - family.low)


def _cost_of_terms(scope: Scope, fit: Fit, window_length: float) -> float:
    """A term pays for its shape even if this fit held it fixed, since an earlier fit has chosen it."""
    terms = tuple(scope.freed(term) if term.free else term for term in fit.model.terms)
    model = replace(fit.model, terms=terms)
    information = Fit.at(model, model.parameters).information

    # The level and the slope are unconstrained. The family has paid for the other coefficients.
    spreads = np.where(model.constraints == UNCONSTRAINED, UNCONSTRAINED, 0)
    spreads = np.r_[spreads, [spread for term in terms for spread in term.prior_spreads]]
    narrowing = information * np.outer(spreads, spreads)
    cost = np.linalg.slogdet(narrowing + np.diag(1 + 1e-12 * narrowing.diagonal()))[1]

    for term in terms:
        if term.free:
            places = 1 + window_length / (4 * term.relative_width)
            cost += thresholds.TERM_COST + 2 * np.log(places)
    return float(cost)
