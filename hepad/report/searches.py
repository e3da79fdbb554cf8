"""The figures of a search, by name."""

from matplotlib.figure import Figure

from hepad.report import channels, distributions, evidence, stacks, windows
from hepad.report.peak_figure import peak_figure
from hepad.report.peak_fits import MOST_FITS, shown_fits
from hepad.report.spectrum import spectrum_figure
from hepad.report.style import Figures, style
from hepad.searches.result import SearchRecord
from hepad.searches.views.regions import MOST_REGIONS

NAMES = (
    *("inclusive", "evidence", "reach", "significance", "sensitivity", "spectra", "scores", "features"),
    *("closure", "toys", "injection"),
    *(f"fit_{k + 1}" for k in range(MOST_FITS)),
    *(f"inputs_{k + 1}" for k in range(distributions.MOST_PAGES)),
    *(f"{kind}_{k + 1}" for kind in ("peak", "outside", "region") for k in range(MOST_REGIONS)),
    *(f"channels_{k + 1}" for k in range(MOST_FITS)),
    *(f"stack_{k + 1}" for k in range(stacks.MOST_STACKS)),
)
"""The names of all figures that a search may have."""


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
        figures = {}
        if result.spectrum_fit:
            figures["inclusive"] = spectrum_figure(result, result.spectrum_fit)
            for name, candidate, fit in shown_fits(result):
                figures[name] = peak_figure(result, result.spectrum_fit, candidate, fit)
        for name, candidate in channels.shown_candidates(result):
            figures[name] = channels.channels_figure(result, candidate)
        figures |= stacks.stack_figures(result)
        if result.blind and result.evidence:
            figures |= evidence.reach(result, result.evidence)
        elif result.evidence or result.candidates:
            figures["evidence"] = evidence.p_values(result)
        if result.best:
            figures["significance"] = windows.significance(result)
        elif result.windows:
            figures["sensitivity"] = windows.sensitivity(result)
        if result.spectrum:
            figures["spectra"] = windows.spectra(result, result.spectrum)
        if comparison := result.comparison:
            figures |= distributions.inputs(result.labels, comparison.features)
            if comparison.score:
                figures["scores"] = distributions.scores(result.labels, comparison.score)
        for k, view in enumerate(result.regions):
            candidate = result.candidates[view.candidate]
            figures[f"peak_{k + 1}"] = evidence.peak(result, view.spectrum, evidence.region_title(candidate))
            if view.spectrum.outside is not None:
                figures[f"outside_{k + 1}"] = evidence.outside(result, view.spectrum, candidate)
            if view.plane:
                figures[f"region_{k + 1}"] = evidence.region(result, view, view.plane)
        if result.best:
            figures |= {"features": distributions.after_the_cut(result), "closure": windows.closure(result)}
        if result.toys:
            figures["toys"] = windows.toys(result, result.toys)
        if result.injection:
            figures["injection"] = windows.injection(result, result.injection)
    return Figures(figures)
