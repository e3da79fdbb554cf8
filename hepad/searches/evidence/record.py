"""The evidence against mass, as a search's result holds it."""

from dataclasses import dataclass

from hepad.core.arrays import Floats


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evidence:
    """The search for peaks in regions of the features. It looks at a row of masses, which are called sites.

    Attributes
    ----------
    masses, widths
        Each site's mass, and the standard deviation of the peaks that it is meant for. The range is covered
        several times, from narrow peaks to wide ones.
    log_e
        The natural logarithm of each site's part of the e-value. Every trial is paid for, so exp(-log_e) is a global
        p-value, and 15.1 is 5σ. It is NaN where there are too few events, and it counts flagged regions too. A
        blind search has None.
    unclosed
        The masses at which an excess failed a check, so that the background is not understood there.
    moving
        The features in which the background has a structure that moves with the mass.
    signal_for_5_sigma
        A rough guide to the sensitivity at each site: the events that a peak needs in a region of three features that
        keeps 0.1% of the background. No feature is read for it. A blind search takes the masses from a stiff fit.
    toy_log_e
        For each toy, the logarithm of the e-value of its best region.
    toy_p
        The p-value (k + 1)/(N + 1), if k of the N toys reach the data's best trusted candidate. It is None without
        toys, and in a blind search.
    """

    masses: Floats
    widths: Floats
    log_e: Floats | None = None
    unclosed: tuple[float, ...] = ()
    moving: tuple[str, ...] = ()
    signal_for_5_sigma: Floats
    toy_log_e: tuple[float, ...] = ()
    toy_p: float | None = None

    def __repr__(self) -> str:
        return f"Evidence(sites={len(self.masses)}, unclosed={len(self.unclosed)}, toy_p={self.toy_p})"
