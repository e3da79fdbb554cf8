"""One candidate's fit alone: in a figure of its own, or in the user's axes."""

from numbers import Integral

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.core.errors import HepadError
from hepad.report import evidence
from hepad.report.axes import draw_counts, figure_of
from hepad.report.channel_figure import channel_title, channels_figure
from hepad.report.labels import name_axis
from hepad.report.peak_figure import draw_peak, peak_figure
from hepad.report.style import style
from hepad.searches.candidate import Candidate
from hepad.searches.fit_records import RegionSpectrum
from hepad.searches.result import SearchRecord


def candidate(result: SearchRecord, which: int | Candidate = 0, *, ax: Axes | None = None) -> Figure:
    """Draw the fit from which a candidate's numbers come: that of all events, or that of its region.

    Parameters
    ----------
    result
        What `hepad.search` or `hepad.load_result` returned.
    which
        One of `result.candidates`, or its index there. By default it is the most significant.
    ax
        Matplotlib axes of your own. They get the events, the fit, its background and a legend, in your style. Of
        several eras or categories, they get the one with the largest significance.

    Returns
    -------
    The figure that holds `ax`. Without `ax` it is the report's figure of that fit, which also has the pulls.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> from matplotlib.figure import Figure
    >>> rng = np.random.default_rng(0)
    >>> masses = np.r_[100 + rng.exponential(30, 5000), rng.normal(125, 2, 300)]
    >>> result = hepad.search(np.histogram(masses, 60, (100, 160)))
    >>> ax = Figure().subplots()
    >>> hepad.plot.candidate(result, ax=ax).savefig("fit.pdf")
    >>> sorted(text.get_text() for text in ax.get_legend().get_texts())
    ['Background', 'Data', 'Fit']
    """
    index = _index_of(result, which)
    chosen = result.candidates[index]
    spectrum = result.spectrum_fit
    fits = [fit for fit in spectrum.fits if fit.mass == chosen.mass] if spectrum else []
    views = [view for view in result.regions if view.candidate == index]
    if chosen.channels:
        return _of_channels(result, chosen, ax)
    if not fits and not views:
        raise HepadError("the result holds no fit of this candidate; `hepad.plot.search` draws all that it has")

    if ax is None:
        with style():
            if spectrum and fits:
                return peak_figure(result, spectrum, chosen, fits[0])
            return evidence.peak(result, views[0].spectrum, evidence.region_title(chosen))
    figure = figure_of(ax)
    if spectrum and fits:
        draw_peak(ax, result, spectrum, chosen, fits[0])
    else:
        _draw_region(ax, result, views[0].spectrum)
    return figure


def _of_channels(result: SearchRecord, chosen: Candidate, ax: Axes | None) -> Figure:
    if ax is None:
        with style():
            return channels_figure(result, chosen)
    figure, strongest = figure_of(ax), max(chosen.channels, key=lambda fit: fit.local_z)
    _draw_region(ax, result, strongest.spectrum)
    ax.legend(title=channel_title(strongest))
    return figure


def _draw_region(axes: Axes, result: SearchRecord, own: RegionSpectrum) -> None:
    draw_counts(axes, own.edges, own.counts, *evidence.curves_of(own))
    name_axis(axes.xaxis, result.labels, result.mass)
    axes.legend()


def _index_of(result: SearchRecord, which: int | Candidate) -> int:
    if not isinstance(result, SearchRecord):
        raise HepadError(f"a fit is drawn from the result of a search, not from a {type(result).__name__}")
    count = len(result.candidates)
    if not count:
        cause = "a blind search shows no candidates" if result.blind else "the search found no candidate"
        raise HepadError(f"{cause}, so there is no fit to draw; `hepad.plot.search` draws all that it has")
    if isinstance(which, Integral) and -count <= int(which) < count:
        return int(which) % count
    if isinstance(which, Candidate) and which in result.candidates:
        return result.candidates.index(which)
    raise HepadError(f"the result has no candidate {which!r:.60}; give one of its own, or 0 to {count - 1}")
