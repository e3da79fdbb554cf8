"""What figures say about the experiment, and the names and units on their axes."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hepad.searches.config import SearchConfig

_WITH_UNIT = re.compile(r"(.*?)\s*\[([^\[\]]+)\]\s*", re.DOTALL)
_NAMES = {"mjj": "m_{jj} [GeV]", "delta_mass": "Δm_{J} [GeV]", "delta_r": "ΔR_{jj}", "delta_eta": "Δη_{jj}"}
_OF_A_JET = {"mass": "m [GeV]", "pt": "p_{T} [GeV]", "eta": "η", "phi": "φ", "n": "Constituents"}
_JET_COLUMN = re.compile(r"(light|heavy)_(\w+)")
_TAU = re.compile(r"tau(\d\d?)(?:_b(\d+))?")
_LEAST_DIJET_MASS = 50.0  # GeV; a smaller mjj is in another unit


@dataclass(frozen=True)
class Labels:
    """What a result's figures are labelled with. Anything that was not given is None, and is left out.

    Attributes
    ----------
    experiment
        The text above each figure's left corner, such as "CMS Open Data".
    luminosity, sqrt_s
        The integrated luminosity per fb and the collision energy in GeV, which stand above the right corner.
    columns
        The label of each column that has its own, such as "m_{μμ} [GeV]". hepad's columns have theirs by default.
    """

    experiment: str | None = None
    luminosity: float | None = None
    sqrt_s: float | None = None
    columns: dict[str, str] = field(default_factory=dict)

    def label_of(self, column: str) -> str | None:
        """Return a column's label with its unit, or None if it has only its name."""
        return self.columns.get(column) or _usual_label(column.lower())

    def name_of(self, column: str) -> str:
        """Return a column's label without its unit."""
        label = self.label_of(column)
        return match[1] if label and (match := _WITH_UNIT.fullmatch(label)) else label or column

    def unit_of(self, column: str, largest: float = float("inf")) -> str | None:
        """Return the unit in a column's label. hepad's own is not trusted if the `largest` mjj is too small for it."""
        if column not in self.columns and column.lower() == "mjj" and largest < _LEAST_DIJET_MASS:
            return None
        return match[2] if (match := _WITH_UNIT.fullmatch(self.label_of(column) or "")) else None


def labels_of(config: "SearchConfig") -> Labels:
    return Labels(config.experiment, config.luminosity, config.sqrt_s, dict(config.labels))


def _usual_label(column: str) -> str | None:
    """
    >>> [_usual_label(name) for name in ("heavy_tau21_b1", "light_tau3_b05", "light_mass", "x")]
    ['τ_{21}, heavier jet', 'τ_{3}^{β=0.5}, lighter jet', 'm, lighter jet [GeV]', None]
    """
    if not (parts := _JET_COLUMN.fullmatch(column)):
        return _NAMES.get(column)
    jet, own = {"light": "lighter jet", "heavy": "heavier jet"}[parts[1]], parts[2]
    if tau := _TAU.fullmatch(own):
        beta = "" if tau[2] in (None, "1") else "^{β=" + re.sub("^0", "0.", tau[2]) + "}"
        return f"τ_{{{tau[1]}}}{beta}, {jet}"
    if own not in _OF_A_JET:
        return None
    name, _, unit = _OF_A_JET[own].partition(" ")
    return f"{name}, {jet} {unit}".strip()
