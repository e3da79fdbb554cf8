"""A binned model in the form that pyhf and Combine can state: each curve of its background becomes a systematic.

Those programs move a histogram along straight lines, and give every such move a Gaussian constraint. So the curves are
replaced by their tangents at the best fit, and one that is free gets a constraint that is far wider than its error.
"""

from dataclasses import replace

import numpy as np

from hepad.stats.binned import BinnedModel, at_best_fit
from hepad.stats.curves import uncorrelated
from hepad.stats.systematic import Systematic

BACKGROUND = "background_"
"""How the names of the background's systematics begin."""

_WIDEST_CONSTRAINT = 5.0  # in errors of the fit; it shrinks them by 2%, and a wider one would make bins negative
_LARGEST_MOVE = 0.95  # of a bin's background


def linearised(model: BinnedModel) -> BinnedModel:
    """Return a model without curves whose likelihood is nearly the same around the best fit."""
    if model.curves is None:
        return model
    model = at_best_fit(model)
    assert model.curves is not None
    curves = uncorrelated(model.curves, model.background, model.signal)
    widths = np.minimum(curves.widths, _WIDEST_CONSTRAINT)
    centres = curves.centres * (widths / curves.widths) ** 2  # so each constraint pulls on the fit as it did
    moves, offset = widths[:, None] * curves.shapes, centres @ curves.shapes

    # A bin whose background is hardly known would become negative on a straight line, so it moves less.
    reach = np.abs(offset) + _WIDEST_CONSTRAINT * np.linalg.norm(curves.shapes, axis=0)
    # So does one that the fit without a signal empties, when it bends the background into a large excess.
    fall = np.log(model.background / model.fitted_background()[0]).clip(0)
    reach += _WIDEST_CONSTRAINT * fall
    damping = _LARGEST_MOVE / np.maximum(reach, _LARGEST_MOVE)
    factor = 1 + damping * offset
    systematics = []
    for one in model.systematics:
        systematics.append(one if one.background is None else replace(one, background=one.background * factor))
    for k, move in enumerate(damping * moves):
        sides = model.background * (factor + np.outer([-1, 1], move))
        systematics.append(Systematic(f"{BACKGROUND}{k}", background=sides))
    return replace(model, background=model.background * factor, systematics=tuple(systematics), curves=None)
