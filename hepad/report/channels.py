"""A candidate in each era and category: a table of its yields, and a figure of its fits."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from hepad.report.axes import draw_counts, prepared
from hepad.report.candidates import with_error
from hepad.report.distributions import finish_grid, grid_of
from hepad.report.evidence import curves_of
from hepad.report.labels import name_axis
from hepad.report.peak_fits import MOST_FITS
from hepad.report.style import literal
from hepad.searches.candidate import Candidate
from hepad.searches.channels import Channel
from hepad.searches.fit_records import ChannelFit
from hepad.searches.result import SearchRecord

_LEAST_GLOBAL_Z = 2
_MOST_PANELS = 12


def shown_candidates(result: SearchRecord) -> list[tuple[str, Candidate]]:
    """Return the first candidate with several channels and the next significant ones, with their figures' names."""
    joint = [candidate for candidate in result.candidates if candidate.channels]
    shown = joint[:1] + [candidate for candidate in joint[1:] if candidate.global_z >= _LEAST_GLOBAL_Z]
    return [(f"channels_{k + 1}", candidate) for k, candidate in enumerate(shown[:MOST_FITS])]


def channel_rows(result: SearchRecord, candidate: Candidate, sign: str = "±") -> Iterator[list[str]]:
    """Yield a header and a row for each channel. If there are categories too, a row for each era follows."""
    luminosities = {era["name"]: era["luminosity"] for era in result.provenance["settings"].get("era", ())}
    has_rates = len(luminosities) > 1 and all(luminosities.values())

    def yields(fits: Sequence[ChannelFit]) -> list[str]:
        events = sum(fit.signal_events for fit in fits)
        error = float(np.linalg.norm([fit.signal_events_error for fit in fits]))
        divisors = [1, luminosities[fits[0].era]] if has_rates else [1]
        return [with_error(events / divisor, error / divisor).replace("+-", sign) for divisor in divisors]

    yield ["In", "Events", *["Events per inverse fb"] * has_rates, "Local Z", "Failed checks"]
    for fit in candidate.channels:
        yield [str(Channel(fit.era, fit.category)), *yields([fit]), f"{fit.local_z:z.1f}", ", ".join(fit.flags)]
    for era in dict.fromkeys(fit.era for fit in candidate.channels if fit.era):
        if len(own := [fit for fit in candidate.channels if fit.era == era]) > 1:
            yield [f"{era}, all categories", *yields(own), "", ""]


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
