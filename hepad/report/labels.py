"""A result's labels as matplotlib and HTML show them. Users' text stays text, but for lowered or raised parts."""

import re

from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from hepad.report.font import has_letter
from hepad.report.style import literal
from hepad.searches.labels import Labels

_SCRIPT = re.compile(r"([_^])\{((?:[^\W_]|[ +=.,()/'*−-])+)\}")
_SCRIPTS = re.compile(rf"(?:{_SCRIPT.pattern})+")
_LETTER = 0.56 / 72  # the width of a wide letter in inches, for each point of its size
_MOST_LETTERS = 60
_PRIME = "\u0374"  # the Greek numeral sign, which the font has, looks the same


def typeset(label: str) -> str:
    r"""Return a label for matplotlib.

    >>> print(typeset("τ_{3}^{β=2} of $x_1$"))
    τ$\mathregular{{}_{3}^{β{=}2}}$ of \$x_1\$
    """

    def lettered(text: str, borrowed: str) -> str:
        """Beside a formula, matplotlib takes no missing letter from another font unless it is told to."""
        return "".join(c if c.isascii() or has_letter(c) else borrowed % c for c in text)

    def formula(scripts: re.Match[str]) -> str:
        parts = dict(_SCRIPT.findall(scripts[0]))  # a formula may have only one of each kind
        texts = (text.replace(" ", r"\ ").replace("=", "{=}").replace("'", _PRIME) for text in parts.values())
        joined = "".join(f"{sign}{{{text}}}" for sign, text in zip(parts, texts, strict=True))
        return r"$\mathregular{{}" + lettered(joined, r"\mathrm{%s}") + "}$"  # each further font slows the PDF

    text = literal(re.sub(r"\\(?=[_^]|[^\x00-\x7f])", r"\\ ", label.replace("′", _PRIME)))  # or it would escape a $
    if not _SCRIPTS.search(text):
        return text
    return re.sub(rf"{_SCRIPTS.pattern}|[^\x00-\x7f]", lambda m: formula(m) if m[1] else lettered(m[0], "$%s$"), text)


def axis_label(labels: Labels, column: str) -> str:
    """Return a column's name and unit for matplotlib."""
    if (label := labels.label_of(column)) is not None:
        return typeset(label)
    half = _MOST_LETTERS // 2
    return literal(column if len(column) <= _MOST_LETTERS else f"{column[:half]}…{column[-half:]}")


def name_axis(axis: Axis, labels: Labels, column: str, *, before: str = "", size: float | None = None) -> None:
    """Label an axis with a column, in letters that are small enough to fit along it, and at most the style's."""
    size = size or float(axis.label.get_fontsize())
    box, figure = axis.axes.get_position(), axis.axes.figure.figure
    width, height = figure.get_size_inches() * box.size
    room, write = (width, axis.axes.set_xlabel) if axis is axis.axes.xaxis else (height, axis.axes.set_ylabel)
    text = before + (labels.label_of(column) or column[:_MOST_LETTERS])
    write(before + axis_label(labels, column), fontsize=_fitting(text, room, size))


def _fitting(text: str, inches: float, size: float) -> float:
    return min(size, inches / (_LETTER * len(_SCRIPT.sub(r"\2", text))))


def html_label(labels: Labels, column: str, *, with_unit: bool = True) -> Markup:
    """Return a column's name, and perhaps its unit, as HTML."""
    if (label := labels.label_of(column)) is None:
        return escape(column)
    return html_text(label if with_unit else labels.name_of(column))


def html_text(text: str) -> Markup:
    """Return a text as HTML, with the parts that it lowers or raises."""
    tags = {"_": "sub", "^": "sup"}
    escaped = str(escape(text)).replace("&#39;", "'")  # a prime may be raised
    return Markup(_SCRIPT.sub(lambda part: f"<{tags[part[1]]}>{part[2]}</{tags[part[1]]}>", escaped))


def conditions(labels: Labels) -> str:
    """Return the luminosity and the energy, as far as they are known.

    >>> conditions(Labels(luminosity=138, sqrt_s=13600))
    '138 fb⁻¹, √s = 13.6 TeV'
    """
    parts = [f"{labels.luminosity:g} fb⁻¹"] if labels.luminosity else []
    if energy := labels.sqrt_s:
        parts.append("√s = " + (f"{energy / 1000:g} TeV" if energy >= 1000 else f"{energy:g} GeV"))
    return ", ".join(parts)


def stamp(axes: Axes, labels: Labels, right: Axes | None = None) -> None:
    """Write the experiment above the left corner, and the luminosity and energy above the right one of `right`."""
    right, text = right or axes, conditions(labels)
    width = axes.figure.figure.get_figwidth() * (right.get_position().x1 - axes.get_position().x0)
    name = labels.experiment or ""
    axes.set_title(typeset(name), loc="left", y=1, fontsize=_fitting(f"{name} ", width - 14 * _LETTER * len(text), 19))
    right.set_title(text, loc="right", y=1, fontsize=15)
