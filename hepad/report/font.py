"""The font of all figures: Fira Sans, which mplhep brings, without its tables of ligatures and kerning.

A PDF embeds the letters that it uses. To pick them out, those tables would be decoded for each figure anew, which
takes longer than all the drawing.
"""

import tempfile
from functools import cache
from pathlib import Path

import matplotlib
import mplhep  # noqa: F401  (importing it registers its fonts)
from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager, get_font

_FULL, _PLAIN = "Fira Sans", "Fira Sans for hepad"


@cache
def font_family() -> str:
    """Return the name under which matplotlib knows the font. The file is made once, in matplotlib's own cache."""
    full = Path(findfont(FontProperties(family=[_FULL], style="normal", weight="normal", stretch="normal")))
    plain = Path(matplotlib.get_cachedir()) / f"hepad-{full.stat().st_size}-{full.name}"
    try:
        if not plain.is_file():
            with TTFont(full, recalcTimestamp=False) as font, tempfile.TemporaryDirectory(dir=plain.parent) as folder:
                for table in {"GDEF", "GPOS", "GSUB"}.intersection(font.keys()):
                    del font[table]
                font.save(draft := Path(folder) / plain.name)
                draft.replace(plain)
    except OSError:  # as on a full disk
        return _FULL
    fontManager.ttflist.append(FontEntry(fname=str(plain), name=_PLAIN, weight=400, size="scalable"))
    return _PLAIN


@cache
def has_letter(letter: str) -> bool:
    """Tell whether the font can write this character."""
    return bool(get_font(findfont(FontProperties(family=[font_family()]))).get_char_index(ord(letter)))
