"""The figures of a search, by name."""

from functools import partial

from matplotlib.figure import Figure

from hepad.report import channels, distributions, evidence, stacks, windows
from hepad.report.channel_figure import channels_figure
from hepad.report.peak_figure import peak_figure
from hepad.report.peak_fits import shown_fits
from hepad.report.spectrum import spectrum_figure
from hepad.report.style import Drawings, Figures, style
from hepad.searches.result import SearchRecord


def search(result: SearchRecord) -> dict[str, Figure]:
    """Draw the figures of a search.

    Parameters
    ----------
    result
        What `hepad.search` returned.

    Returns
    -------
    A matplotlib figure under the name of each plot that the result has the numbers for.
    """
    with style():
        return Figures({name: draw() for name, draw in drawings_of(result).items()})


def drawings_of(result: SearchRecord) -> Drawings:
    """Return the function that draws each of a search's figures."""
    figures: Drawings = {}
    if result.spectrum_fit:
        figures["inclusive"] = partial(spectrum_figure, result, result.spectrum_fit)
        for name, candidate, fit in shown_fits(result):
            figures[name] = partial(peak_figure, result, result.spectrum_fit, candidate, fit)
    for name, candidate in channels.shown_candidates(result):
        figures[name] = partial(channels_figure, result, candidate)
    figures |= stacks.stack_drawings(result)
    if result.blind and result.evidence:
        if evidence.has_reach(result.evidence):
            figures["reach"] = partial(evidence.reach, result, result.evidence)
    elif result.evidence or result.candidates:
        figures["evidence"] = partial(evidence.p_values, result)
    if result.best:
        figures["significance"] = partial(windows.significance, result)
    elif result.windows:
        figures["sensitivity"] = partial(windows.sensitivity, result)
    if result.spectrum:
        figures["spectra"] = partial(windows.spectra, result, result.spectrum)
    if comparison := result.comparison:
        figures |= distributions.inputs(result.labels, comparison.features)
        if comparison.score:
            figures["scores"] = partial(distributions.scores, result.labels, comparison.score)
    for k, view in enumerate(result.regions):
        candidate = result.candidates[view.candidate]
        figures[f"peak_{k + 1}"] = partial(evidence.peak, result, view.spectrum, evidence.region_title(candidate))
        if view.spectrum.outside is not None:
            figures[f"outside_{k + 1}"] = partial(evidence.outside, result, view.spectrum, candidate)
        if view.plane:
            figures[f"region_{k + 1}"] = partial(evidence.region, result, view, view.plane)
    if result.best:
        figures["features"] = partial(distributions.after_the_cut, result)
        figures["closure"] = partial(windows.closure, result)
    if result.toys:
        figures["toys"] = partial(windows.toys, result, result.toys)
    if result.injection:
        figures["injection"] = partial(windows.injection, result, result.injection)
    return figures
