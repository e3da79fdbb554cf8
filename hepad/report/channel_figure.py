"""The figure of a candidate's fit in each era and category."""

from matplotlib.figure import Figure

from hepad.report.axes import draw_counts, prepared
from hepad.report.distributions import finish_grid, grid_of
from hepad.report.evidence import curves_of
from hepad.report.labels import name_axis
from hepad.report.style import literal
from hepad.searches.candidate import Candidate
from hepad.searches.channels import Channel
from hepad.searches.fit_records import ChannelFit
from hepad.searches.result import SearchRecord

_MOST_PANELS = 12


def channel_title(fit: ChannelFit) -> str:
    """Return what a figure says of one channel."""
    return literal(f"{Channel(fit.era, fit.category)}: {fit.local_z:z.1f}σ")


def channels_figure(result: SearchRecord, candidate: Candidate) -> Figure:
    """Draw each channel's events with their fit. Of very many, the most significant are drawn."""
    strongest = sorted(candidate.channels, key=lambda fit: -fit.local_z)[:_MOST_PANELS]
    shown = [fit for fit in candidate.channels if fit in strongest]
    figure, places = grid_of(len(shown), 4.2)
    for fit, place in zip(shown, places, strict=True):
        axes = prepared(figure.add_subplot(place), 4, minor=0)
        draw_counts(axes, fit.spectrum.edges, fit.spectrum.counts, *curves_of(fit.spectrum))
        axes.text(0.5, 0.92, channel_title(fit), transform=axes.transAxes, ha="center", va="top", fontsize=15)
        name_axis(axes.xaxis, result.labels, result.mass)
    finish_grid(figure, result.labels, figure.axes)
    return figure
