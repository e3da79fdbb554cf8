"""What the heading of a published column says: its name in plain text, and whether it is per unit of mass."""

import re
import unicodedata

_IN_GEV = {"k": 1e-6, "m": 1e-3, "g": 1.0, "t": 1e3}
_UNIT = re.compile(r"\b([kMGT])eV\b")
_ANY_CASE_UNIT = re.compile(r"(?<![a-z])([kmgt])ev\b", re.IGNORECASE)
_PER_WIDTH = re.compile(r"(?:/|\bper\b)[\s(\[]*(\d+\.?\d*)?\s*([kMGT])eV|([kMGT])eV\)?(?:\*\*|\^)[{(]?-1")
_FONT = re.compile(r"\\(?:math[a-z]+|text[a-z]*)\s*\{([^{}]*)\}")
_SYMBOLS = {"ell": "ℓ", "pm": "±", "mp": "∓", "to": "→", "rightarrow": "→", "prime": "′", "sqrt": "√"}
_SYMBOLS |= {"lambda": "λ", "Lambda": "Λ", "rm": "", "it": "", "left": "", "right": ""}


def plain_heading(heading: str) -> str:
    r"""Return a heading without its LaTeX commands, and with the usual spelling of its unit.

    >>> plain_heading(r"$m_{J/\psi p}$ [MEV]")
    'm_{J/ψ p} [MeV]'
    """
    text = _FONT.sub(r"\1", heading).replace("$", "")
    text = re.sub(r"\\([A-Za-z]+)", lambda command: _symbol(command[1]), text)
    text = re.sub(r"\\.?|~", " ", text)
    text = _ANY_CASE_UNIT.sub(lambda unit: unit[1].upper().replace("K", "k") + "eV", text)
    return " ".join(text.split())


def stated_width(heading: str, mass_heading: str) -> float | None:
    """Return the width that values are given per, in the unit of the mass, or None if the heading names none.

    >>> stated_width("Events / 20 GeV", "m [TeV]"), stated_width("DN/DM [GEV**-1]", "m"), stated_width("Events", "m")
    (0.02, 1.0, None)
    """
    per_width = _PER_WIDTH.search(plain_heading(heading))
    if per_width is None:
        return None
    unit = per_width[2] or per_width[3]
    mass_unit = _UNIT.search(plain_heading(mass_heading))
    ratio = _IN_GEV[unit.lower()] / _IN_GEV[mass_unit[1].lower()] if mass_unit else 1.0
    return float(per_width[1] or 1) * ratio or None


def _symbol(command: str) -> str:
    case = "CAPITAL" if command[0].isupper() else "SMALL"
    try:
        return unicodedata.lookup(f"GREEK {case} LETTER {command.upper()}")
    except KeyError:
        return _SYMBOLS.get(command, command)
