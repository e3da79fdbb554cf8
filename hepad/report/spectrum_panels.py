"""The parts that the figures of a fitted spectrum share. Heights are events for each unit of mass."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hepad.core.arrays import Floats
from hepad.report.axes import log_scale
from hepad.report.labels import typeset
from hepad.report.shown_bins import ShownBins, used_bins
from hepad.searches.result import SearchRecord
from hepad.searches.spectrum.record import Curve, SpectrumFit

FIT = {"color": "C1", "linewidth": 1.8, "zorder": 3.2}
BACKGROUND = {"color": "C0", "linewidth": 1.8, "linestyle": "--", "zorder": 3.1}
_LINEAR_RATIO = 30  # of the highest point to the lowest, above which the scale is logarithmic


def draw_data(axes: Axes, shown: ShownBins, less: Floats | float = 0.0, label: str | None = None) -> None:
    """Draw the counts that the fit has seen, `less` some events in each bin."""
    is_drawn = shown.is_used
    if axes.get_yscale() == "log":
        is_drawn = is_drawn & (shown.counts > 0)
    heights = (shown.counts - less) / shown.widths
    errors = shown.errors / shown.widths
    look: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 3.5, "linewidth": 0.9, "label": label}
    axes.errorbar(shown.centres[is_drawn], heights[is_drawn], errors[:, is_drawn], **look)


def line_of(spectrum: SpectrumFit, curve: Curve) -> tuple[Floats, Floats]:
    """Return a curve's masses and heights. The height is NaN in the bins that were not fitted."""
    centres = (spectrum.edges[1:] + spectrum.edges[:-1]) / 2
    heights = curve.counts / np.diff(spectrum.edges)[curve.bins]
    return centres[curve.bins], np.where(used_bins(spectrum)[curve.bins], heights, np.nan)


def draw_curve(axes: Axes, spectrum: SpectrumFit, curve: Curve, **look: Any) -> None:
    """Draw a curve over the data."""
    axes.plot(*line_of(spectrum, curve), **look)


def shade_unused(axes: Axes, shown: ShownBins, label: str | None = None) -> None:
    """Hatch the gaps and the masks."""
    borders = shown.edges[np.diff(np.r_[True, shown.is_used, True])]
    for low, high in borders.reshape(-1, 2):
        axes.axvspan(low, high, facecolor="white", edgecolor="0.75", hatch="//", linewidth=0, zorder=0.5, label=label)
        label = None


def density_scale(axes: Axes, result: SearchRecord, shown: ShownBins, fit: Floats, room: float) -> None:
    """Show the data and the heights of their `fit`, and leave the share `room` of the panel free above them."""
    heights = (shown.counts / shown.widths)[shown.is_used]
    below, above = (shown.errors / shown.widths)[:, shown.is_used]
    most = max(np.max(heights + above), np.nanmax(fit))
    positive = heights[heights > 0]
    is_subtracted = result.spectrum_fit is not None and result.spectrum_fit.offset is not None
    if not is_subtracted and len(positive) and most > _LINEAR_RATIO * np.quantile(positive, 0.1):
        least = positive.min() / 2
        log_scale(axes.yaxis, least, least * (most / least) ** (1 / (1 - room)))
    else:
        least = np.min(heights - below)
        if 0 <= least < most / 2:
            least = 0
        else:
            least -= (most - least) / 20
        axes.set_ylim(least, least + (most - least) / (1 - room))
    axes.set_ylabel(typeset(f"Events / {result.labels.unit_of(result.mass) or 'unit of mass'}"))
