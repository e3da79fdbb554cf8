"""The freedom of a background whose shape is fitted: curves that are added to its logarithm."""

from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.masks import all_visible

_LEAST_PRECISION = 1e-10  # of a constraint, over that of the whole fit


@dataclass(frozen=True, eq=False, repr=False)
class BackgroundCurves:
    """Curves by which a fit may bend a background. It is multiplied by exp(Σ coefficient × shape).

    Attributes
    ----------
    shapes
        A row for each curve, with its value in each bin.
    widths, centres
        The standard deviation and the mean of the Gaussian constraint on each coefficient. A large width leaves it
        free.
    """

    shapes: Floats
    widths: Floats
    centres: Floats

    def __post_init__(self) -> None:
        for name in ("shapes", "widths", "centres"):
            object.__setattr__(self, name, np.asarray(all_visible(getattr(self, name), name), float))
        are_alike = self.shapes.ndim == 2 and self.widths.shape == self.centres.shape == self.shapes.shape[:1]
        if not (are_alike and np.isfinite(self.shapes.T + self.widths + self.centres).all() and all(self.widths > 0)):
            raise HepadError("a background's curves need finite numbers: for each a row, a width above 0 and a centre")

    def __repr__(self) -> str:
        return f"BackgroundCurves(curves={len(self.shapes)}, bins={self.shapes.shape[1]})"


def uncorrelated(curves: BackgroundCurves, background: Floats, signal: Floats | None = None) -> BackgroundCurves:
    """Return sums of the curves that a fit of this background measures independently, each with an error of 1.

    If a `signal` is given, its strength is free in that fit.
    """
    information = (curves.shapes * background) @ curves.shapes.T + np.diag(curves.widths**-2)
    if signal is not None:
        overlap = curves.shapes @ signal
        information -= np.outer(overlap, overlap) / np.sum(signal**2 / background)
    units = information.diagonal() ** -0.5
    regular = information * np.outer(units, units) + 1e-12 * np.eye(len(units))
    return mixed(curves, np.linalg.inv(np.linalg.cholesky(regular)) * units)


def mixed(curves: BackgroundCurves, mixing: Floats) -> BackgroundCurves:
    """Return the freedom along some sums of the curves, a row of `mixing` each, with the same constraints.

    The sums are turned among each other until their constraints are independent. The freest comes first.
    """
    precisions, rotation = np.linalg.eigh((mixing * curves.widths**-2) @ mixing.T)
    precisions = precisions.clip(_LEAST_PRECISION)
    rotation *= np.sign(rotation[np.abs(rotation).argmax(axis=0), np.arange(len(rotation))])  # eigh may give either
    mixing = rotation.T @ mixing
    pulls = mixing @ (curves.centres / curves.widths**2)
    return BackgroundCurves(mixing @ curves.shapes, precisions**-0.5, pulls / precisions)
