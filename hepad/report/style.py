"""The look that all plots share."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib.style
import mplhep
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from hepad.report.font import font_family

# The colour-blind safe cycle of M. Petroff, arXiv:2107.02270.
_COLOURS = ["#3f90da", "#bd1f01", "#ffa90e", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"]
MARKERS = "osD^v<>P"
SIC_LABEL = r"SIC $= \epsilon_S\,/\,\sqrt{\epsilon_B}$"
SIGNAL_EFFICIENCY_LABEL = r"Signal efficiency $\epsilon_S$"
_PIXELS_AN_INCH = 60  # all figures are shown with letters of one size, unless the page is too narrow
_CHANGES = {
    "axes.formatter.use_mathtext": False,  # a formula for each tick is slow
    "axes.prop_cycle": cycler(color=_COLOURS),
    "figure.figsize": (8, 6.5),
    "font.size": 19,
    "mathtext.fontset": "stixsans",
    "legend.fontsize": 15,
    "lines.linewidth": 2.2,
    "pdf.fonttype": 42,  # TrueType: journals refuse Type 3
    "savefig.dpi": 110,
    "text.usetex": False,
}

Drawings = dict[str, Callable[[], Figure]]
"""For the name of each figure, a function that draws it. Call it in hepad's `style`."""


@contextmanager
def style() -> Iterator[None]:
    """Apply hepad's style inside a `with` block, and leave matplotlib's global style as it was."""
    fonts = {"font.family": [font_family(), "DejaVu Sans"]}  # TrueType, unlike the style's own
    with matplotlib.style.context(["default", mplhep.style.ROOT, _CHANGES, fonts]):
        yield


class StyledFigure(Figure):
    """A figure that keeps hepad's style when it is saved later on, since fonts and ticks are settled only then."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style():
            super().savefig(*arguments, **options)

    def _ipython_display_(self) -> None:
        """A notebook's own way to show a figure needs pyplot to be in use, and would draw without the style."""
        from IPython.display import display

        output = {"image/png": png_text(self), "text/plain": repr(self)}
        display(output, metadata={"image/png": {"width": shown_width(self)}}, raw=True)


class Figures(dict[str, Figure]):
    """Figures by name. A notebook shows each under its name."""

    def _ipython_display_(self) -> None:
        from IPython.display import display

        for name, figure in self.items():
            display({"text/plain": name}, raw=True)
            display(figure)


def png_text(figure: Figure) -> str:
    """Return a figure as a PNG in base 64, as a page or a notebook holds it."""
    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return base64.b64encode(stream.getvalue()).decode()


def shown_width(figure: Figure) -> int:
    """Return a figure's width on a page, in pixels."""
    return round(figure.get_figwidth() * _PIXELS_AN_INCH)


def literal(text: str) -> str:
    """Return a user's text with its dollar signs escaped, so that matplotlib does not read it as a formula."""
    return text.replace("$", r"\$")


def save_pdf(figure: Figure, path: Path | BinaryIO) -> None:
    """Write a figure as PDF. The file has no date, so that equal plots have equal bytes."""
    figure.savefig(path, format="pdf", metadata={"CreationDate": None})


def save(figure: Figure, pdf: Path, png: Path) -> None:
    """Write a figure as PDF and as PNG, whatever the suffixes of the two paths."""
    save_pdf(figure, pdf)
    figure.savefig(png, format="png")
