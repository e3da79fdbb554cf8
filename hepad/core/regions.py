"""Ranges of mass. There are two kinds, and they differ in what happens to an event that lies exactly on an edge.

A search tiles the spectrum with windows, so each event must be in exactly one of two adjacent ones. The papers' signal
region is a single cut, which they define without its edges.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Mask
from hepad.core.errors import HepadError

MAX_WINDOWS = 200


class Window(NamedTuple):
    """A range of a search: the masses with low <= mass < high.

    Attributes
    ----------
    low, high
        Its edges, in the unit of the mass column.
    """

    low: float
    high: float

    @classmethod
    def of(cls, limits: Sequence[float]) -> Self:
        """Make a window from what a user gave, or refuse it.

        Parameters
        ----------
        limits
            Two masses, the lower one first.

        Returns
        -------
        The window between them.
        """
        return cls(*_checked(limits))

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    def widened(self, margin: float) -> "Window":
        """Make a wider window.

        Parameters
        ----------
        margin
            What to add on each side.

        Returns
        -------
        The new window.
        """
        return Window(self.low - margin, self.high + margin)

    def overlaps(self, other: "Window") -> bool:
        """Compare two windows.

        Parameters
        ----------
        other
            The second one.

        Returns
        -------
        Whether some mass is in both. Windows that only touch do not overlap.
        """
        return self.low < other.high and other.low < self.high

    def contains(self, mass: Array) -> Mask:
        """Test masses against the window.

        Parameters
        ----------
        mass
            An array of masses.

        Returns
        -------
        For each, whether it is in the window.
        """
        return (mass >= self.low) & (mass < self.high)

    def rows(self, ascending_mass: Array) -> slice:
        """Find the window in sorted masses, without testing each.

        Parameters
        ----------
        ascending_mass
            An array of masses in ascending order.

        Returns
        -------
        The slice of it that is in the window.
        """
        return slice(*np.searchsorted(ascending_mass, self).tolist())


def scan_windows(first: float, last: float, step: float, width: float) -> tuple[Window, ...]:
    """Return windows of one width, centred from `first` to `last`."""
    if not (0 < step < np.inf and 0 <= (last - first) / step < MAX_WINDOWS):
        raise HepadError(f"a scan from {first:g} to {last:g} in steps of {step:g} must give 1 to {MAX_WINDOWS} windows")
    centres = (first + k * step for k in range(int((last - first) / step + 1e-9) + 1))
    return tuple(Window.of([float(f"{centre + side * width / 2:.12g}") for side in (-1, 1)]) for centre in centres)


def span_of(windows: Sequence[Window]) -> Window:
    """Return the range from the lowest edge of these windows to the highest."""
    return Window(min(window.low for window in windows), max(window.high for window in windows))


class SignalRegion(NamedTuple):
    """The papers' cut low < mjj < high, in GeV. It sets `in_sr`, and selects the rows to train and evaluate on."""

    low: float
    high: float

    @classmethod
    def of(cls, limits: Sequence[float]) -> Self:
        """Return the region between two `limits` that a user gave, which are checked."""
        return cls(*_checked(limits))

    def __str__(self) -> str:
        return f"{self.low:g} < mjj < {self.high:g}"

    def contains(self, mjj: Array) -> Mask:
        """Return, for each entry of the array `mjj`, whether it passes the cut."""
        return (mjj > self.low) & (mjj < self.high)


def _checked(limits: Sequence[float]) -> tuple[float, float]:
    if len(limits) != 2 or not limits[0] < limits[1]:
        raise HepadError(f"the window {tuple(limits)} is empty; give two masses, the lower one first")
    return float(limits[0]), float(limits[1])


SIGNAL_REGION = SignalRegion(3300.0, 3700.0)
TRIGGER = 1200.0
"""The least pT of the leading jet in the LHC Olympics data, in GeV."""
