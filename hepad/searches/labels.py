"""What figures say about the experiment, and the names and units on their axes."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hepad.core.errors import HepadError, suggestion, warn_of
from hepad.io.source import folded
from hepad.searches.options import SearchOptions, luminosity_of

_WITH_UNIT = re.compile(r"(.*?)\s*\[([^\[\]]+)\]\s*")
_NAMES = {"mjj": "m_{jj} [GeV]", "delta_mass": "Δm_{J} [GeV]", "delta_r": "ΔR_{jj}", "delta_eta": "Δη_{jj}"}
_OF_A_JET = {"mass": "m [GeV]", "pt": "p_{T} [GeV]", "eta": "η", "phi": "φ", "n": "Constituents"}
_OF_A_JET |= {"msoftdrop": "m_{SD} [GeV]", "msd": "m_{SD} [GeV]", "zg": "z_{g}", "rg": "R_{g}"}
_JET_COLUMN = re.compile(r"(light|heavy)_(\w+)")
_WITH_BETA = re.compile(r"(tau|[cdne])(\d\d?)(?:_?b(\d+))?")
_DIJET_MASSES = (50.0, 50_000.0)  # in GeV; a typical mjj outside these is in TeV or in MeV
_IN_GEV = {"MeV": 1e-3, "GeV": 1.0, "TeV": 1e3}
_MOST_CHARACTERS = 40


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
    in_gev
        Whether hepad's columns are in GeV, as usual. If they cannot be, their labels have no unit.
    """

    experiment: str | None = None
    luminosity: float | None = None
    sqrt_s: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    in_gev: bool = True

    def label_of(self, column: str) -> str | None:
        """Return a column's label with its unit, or None if it has only its name."""
        own = next((label for name, label in self.columns.items() if folded(name) == folded(column)), None)
        usual = _usual_label(column.lower())
        return own or (usual if self.in_gev or not usual else usual.removesuffix(" [GeV]"))

    def name_of(self, column: str) -> str:
        """Return a column's label without its unit."""
        label = self.label_of(column)
        return match[1] if label and (match := _WITH_UNIT.fullmatch(label)) else label or column

    def unit_of(self, column: str) -> str | None:
        """Return the unit in a column's label, if it has one."""
        return match[2] if (match := _WITH_UNIT.fullmatch(self.label_of(column) or "")) else None


def labels_of(config: SearchOptions, columns: Sequence[str], typical_mass: float) -> Labels:
    """Return a search's labels, and warn of any that is for none of the `columns` that it shows."""
    texts, shown = label_texts(config.labels), [config.mass, *columns]
    for name in texts:
        if folded(name) not in map(folded, shown):
            message = f"no figure shows a column '{name}', so its label is not used; {suggestion(name, shown)}"
            warn_of([message])
    low, high = _DIJET_MASSES if folded(config.mass) == "mjj" else (-math.inf, math.inf)
    labels = Labels(config.experiment, luminosity_of(config), None, texts, low < typical_mass < high)
    unit = labels.unit_of(config.mass) or ("GeV" if labels.in_gev else "TeV" if typical_mass <= low else "MeV")
    return replace(labels, sqrt_s=config.sqrt_s and config.sqrt_s * _IN_GEV.get(unit, 1.0))


def label_texts(given: Any) -> dict[str, str]:
    """Return a user's `labels=` as the text for each column.

    >>> label_texts(["M = m_{μμ} [GeV]"]) == label_texts({"M": "m_{μμ} [GeV]"})
    True
    """
    items = () if given is None else given if isinstance(given, list | tuple) else [given]
    pairs = given.items() if isinstance(given, Mapping) else (str(item).partition("=")[::2] for item in items)
    texts: dict[str, str] = {}
    for name, text in pairs:
        if not (isinstance(name, str) and isinstance(text, str) and name.strip() and text.strip()):
            raise HepadError(f'{name!r:.60} has no label; write COLUMN=TEXT, such as "M=m_{{ll}} [GeV]"')
        if folded(name := name.strip()) in map(folded, texts):
            raise HepadError(f"'{name}' has two labels; keep one")
        texts[name] = text.strip()
    return texts


def check_labels(config: SearchOptions) -> None:
    """Refuse labels that no figure could hold."""
    for text in filter(None, [config.experiment, *label_texts(config.labels).values()]):
        if not _fits_a_figure(text):
            raise HepadError(f"{text!r:.60} cannot label a figure; give a line of up to {_MOST_CHARACTERS} characters")


def with_title_as_label(given: Any, title: str) -> dict[str, str]:
    """Return a user's `labels=`. The title of a histogram's axis that ends in a unit is its own label by default."""
    texts = label_texts(given)
    if _WITH_UNIT.fullmatch(title) and _fits_a_figure(title) and folded(title) not in map(folded, texts):
        texts[title] = title
    return texts


def _fits_a_figure(text: str) -> bool:
    return len(re.sub(r"[_^]\{|\}", "", text)) <= _MOST_CHARACTERS and text.isprintable()


def _usual_label(column: str) -> str | None:
    """Return the label of one of hepad's own columns.

    >>> [_usual_label(name) for name in ("heavy_tau21_b1", "light_tau3_b05", "light_mass", "x")]
    ['τ_{21}, heavier jet', 'τ_{3}^{β=0.5}, lighter jet', 'm, lighter jet [GeV]', None]
    """
    if not (parts := _JET_COLUMN.fullmatch(column)):
        return _NAMES.get(column)
    jet, own = {"light": "lighter jet", "heavy": "heavier jet"}[parts[1]], parts[2]
    if match := _WITH_BETA.fullmatch(own):
        letter = {"tau": "τ", "e": "e"}.get(match[1], match[1].upper())
        beta = "" if match[3] in (None, "1") else "^{β=" + re.sub("^0", "0.", match[3]) + "}"
        return f"{letter}_{{{match[2]}}}{beta}, {jet}"
    if own not in _OF_A_JET:
        return None
    name, _, unit = _OF_A_JET[own].partition(" ")
    return f"{name}, {jet} {unit}".strip()
