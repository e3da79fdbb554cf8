"""Check the settings that a user gives one of hepad's observables."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hepad.core.errors import HepadError, suggestion


def numbers_in(settings: Mapping[str, Any], kind: str, **ranges: tuple[float, float]) -> dict[str, float]:
    """Return the `settings` of a `kind` as numbers. Refuse one that has no range, or that lies outside its own."""
    numbers = {}
    for key, value in settings.items():
        if key not in ranges:
            raise HepadError(f"the observable '{kind}' has no setting '{key}'; {suggestion(key, ranges)}")
        numbers[key], (low, high) = math.nan, ranges[key]
        with suppress(TypeError, ValueError, OverflowError):
            numbers[key] = float(value)
        if not low <= numbers[key] <= high:
            raise HepadError(f"{key} of the observable '{kind}' must be from {low:g} to {high:g}, not '{value}'")
    return numbers
