"""The small records of a limit: a category's fit, a nuisance parameter, a test of the fit, an interpolated mass."""

from dataclasses import dataclass

from hepad.core.arrays import Floats


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CategoryFit:
    """The events of one category in the fit of a limit.

    Attributes
    ----------
    era, category
        The search's era and category that it is of. None stands for all.
    tails
        The scores that it holds, as the shares (low, high) of the background that score higher. (0, 1) is all events.
        The loosest category also has all events in the far sidebands.
    low, high
        The masses at which each bin begins and ends. Masked masses and vetoes lie between bins.
    observed
        The events in each bin. It is None if the limit is blind.
    dispersion
        Each count's variance over its mean, which is 1 for plain counts.
    background, background_error
        The background as it is fitted without a signal, and its error.
    signal
        The events that a signal of 1 fb gives.
    pulls
        Each count's distance from that background, in standard deviations. It is None if the limit is blind.
    fit_p
        The p-value of its counts in the best fit with a signal. It is None if the limit is blind or of release 0.2.
    """

    era: str | None = None
    category: str | None = None
    tails: tuple[float, float]
    low: Floats
    high: Floats
    observed: Floats | None
    dispersion: Floats
    background: Floats
    background_error: Floats
    signal: Floats
    pulls: Floats | None
    fit_p: float | None

    def __repr__(self) -> str:
        return f"CategoryFit(tails={self.tails}, bins={len(self.low)}, background={self.background.sum():.5g})"


@dataclass(frozen=True, kw_only=True)
class Nuisance:
    """A constrained parameter in the best fit with a signal.

    Attributes
    ----------
    pull, error
        Its distance from the centre of its constraint, and its error, both in widths of that constraint.
    impact
        By how many fb the best fit moves if the parameter is raised by its error.
    """

    pull: float
    error: float
    impact: float


@dataclass(frozen=True, kw_only=True)
class Recovery:
    """What the fit finds in toys of its own background with a known signal. All cross-sections are in fb.

    Attributes
    ----------
    injected
        The true cross-section.
    fitted, spread
        The mean and the standard deviation of the toys' best fits.
    toys
        Their number.
    """

    injected: float
    fitted: float
    spread: float
    toys: int


@dataclass(frozen=True, kw_only=True)
class InterpolatedLimit:
    """The limits at a mass between two simulated ones. All cross-sections are in fb.

    Attributes
    ----------
    mass, family, theory
        The signal's mass, its family, and the cross-section on a straight line between the logarithms of the samples'.
    observed, expected, inclusive_expected, local_z, best_fit, best_fit_interval, flags
        As for a `LimitPoint`.
    """

    mass: float
    family: str
    theory: float | None
    observed: float | None
    expected: tuple[float, ...]
    inclusive_expected: float
    local_z: float | None
    best_fit: float | None
    best_fit_interval: tuple[float, float] | None
    flags: dict[str, str]
