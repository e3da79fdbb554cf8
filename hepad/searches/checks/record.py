"""The outcome of one check."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Check:
    """A test of whether something other than a particle explains a candidate.

    Attributes
    ----------
    name
        The name of the flag that the candidate gets if the check fails.
    value
        What the check measured.
    threshold
        The value at which the check begins to fail.
    passed
        Whether the value lies on the good side of the threshold.
    """

    name: str
    value: float
    threshold: float
    passed: bool

    @classmethod
    def at_least(cls, name: str, value: float, threshold: float) -> Self:
        """Make the record of a check that a large value passes.

        Parameters
        ----------
        name, value, threshold
            The fields of the record.

        Returns
        -------
        The record.
        """
        return cls(name, float(value), float(threshold), bool(value >= threshold))

    @classmethod
    def at_most(cls, name: str, value: float, threshold: float) -> Self:
        """Make the record of a check that a small value passes.

        Parameters
        ----------
        name, value, threshold
            The fields of the record.

        Returns
        -------
        The record.
        """
        return cls(name, float(value), float(threshold), bool(value <= threshold))
