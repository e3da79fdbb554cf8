"""A result's labels as matplotlib and HTML show them. Users' text stays text, but for lowered or raised parts."""

import re
from html import escape

from matplotlib.axes import Axes

from hepad.report.style import literal
from hepad.searches.labels import Labels

_SCRIPT = re.compile(r"([_^])\{((?:[^\W_]|[ +=.,()/'*−-])+)\}")
_SCRIPTS = re.compile(rf"(?:{_SCRIPT.pattern})+")


def typeset(label: str) -> str:
    r"""Return a label for matplotlib.

    >>> print(typeset("τ_{3}^{β=2} of $x_1$"))
    τ${}_{\mathrm{3}}^{\mathrm{β{=}2}}$ of \$x_1\$
    """

    def formula(scripts: re.Match[str]) -> str:
        parts = dict(_SCRIPT.findall(scripts[0]))  # a formula may have only one of each kind
        texts = (text.replace(" ", r"\ ").replace("=", "{=}").replace("'", "′") for text in parts.values())
        return "${}" + "".join(rf"{sign}{{\mathrm{{{text}}}}}" for sign, text in zip(parts, texts, strict=True)) + "$"

    return _SCRIPTS.sub(formula, literal(label.replace("\\", "∖")))


def axis_label(labels: Labels, column: str, *, before: str = "") -> str:
    """Return a column's name and unit for matplotlib."""
    return before + (literal(column) if (label := labels.label_of(column)) is None else typeset(label))


def html_label(labels: Labels, column: str, *, with_unit: bool = True) -> str:
    """Return a column's name, and perhaps its unit, as HTML."""
    if (label := labels.label_of(column)) is None:
        return escape(column)
    tags = {"_": "sub", "^": "sup"}
    text = escape(label if with_unit else labels.name_of(column), quote=False)
    return _SCRIPT.sub(lambda part: f"<{tags[part[1]]}>{part[2]}</{tags[part[1]]}>", text)


def stamp(axes: Axes, labels: Labels, right: Axes | None = None) -> None:
    """Write the experiment above the left corner, and the luminosity and energy above the right one of `right`."""
    if labels.experiment:
        axes.set_title(typeset(labels.experiment), loc="left", fontsize=19 if len(labels.experiment) < 25 else 14)
    parts = [typeset(f"{labels.luminosity:g} fb^{{−1}}")] if labels.luminosity else []
    if energy := labels.sqrt_s:
        parts.append("√s = " + (f"{energy / 1000:g} TeV" if energy >= 1000 else f"{energy:g} GeV"))
    if parts:
        (right or axes).set_title(", ".join(parts), loc="right", fontsize=16)
