"""Run the statistics that give candidates, share the chance of a false alarm among them, and join what they find."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.line_shape import LineShape
from hepad.io.histogram import Histogram
from hepad.searches.candidate import with_trials
from hepad.searches.inputs import Inputs
from hepad.searches.regions.joining import joined
from hepad.searches.settings import Settings
from hepad.searches.spectrum.statistic import SpectrumSearch
from hepad.searches.statistic import Experiment, Findings, Statistic
from hepad.searches.workers import Workers


def find_peaks(
    experiment: Experiment,
    settings: Settings,
    inputs: Inputs,
    workers: Workers,
    own: Sequence[Statistic] = (),
    reference: Histogram | None = None,
    line_shape: LineShape | None = None,
) -> list[Findings]:
    """Search the spectrum, then the features, then run the user's `own` statistics. A blind search finds nothing."""
    spectrum_share = thresholds.SPECTRUM_SHARE if settings.features else 1 / (1 + len(own))
    share = (1 - spectrum_share) / max(len(own) + bool(settings.features), 1)
    inclusive, in_regions = Findings(), Findings()
    if not settings.blind:
        rows = inputs.tables["template"].events if "template" in inputs.tables else None
        spectrum = SpectrumSearch(settings, reference or rows, line_shape)
        inclusive = _with_columns(_run(spectrum, experiment, spectrum_share))
    if settings.features:
        from hepad.searches.regions.statistic import RegionSearch  # its kernels are slow to load

        fit = inclusive.details.get("spectrum_fit")
        evidence = RegionSearch(settings, workers, spectrum=fit, share=share, toy_sample=inputs.toy_sample)
        in_regions = _outside_masks(evidence, experiment, share, settings.masks)
    dips = in_regions.details.pop("dips", None)
    return [
        replace(inclusive, candidates=()),
        replace(in_regions, candidates=joined(inclusive.candidates, in_regions.candidates, settings.range, dips)),
        *(_outside_masks(statistic, experiment, share, settings.masks) for statistic in own if not settings.blind),
    ]


def _run(statistic: Statistic, experiment: Experiment, share: float) -> Findings:
    """Run a statistic that may use this share of the chance of a false alarm, and put its name on its candidates."""
    found = statistic.find(experiment)
    named = [replace(one, statistic=one.statistic or type(statistic).__name__) for one in found.candidates]
    return replace(found, candidates=[with_trials(candidate, share) for candidate in named])


def _outside_masks(statistic: Statistic, experiment: Experiment, share: float, masks: Sequence[Window]) -> Findings:
    """Run a statistic on the events outside the masks. The others get NaN or −1 in its columns."""
    is_masked = np.zeros(len(experiment.data), bool)
    for mask in masks:
        is_masked |= mask.contains(experiment.data.mass)
    if not is_masked.any():
        return _run(statistic, experiment, share)
    found = _run(statistic, replace(experiment, data=experiment.data[~is_masked]), share)
    columns = {}
    for name, values in found.columns.items():
        columns[name] = np.full(len(is_masked), np.nan if values.dtype.kind == "f" else -1, values.dtype)
        columns[name][~is_masked] = values
    candidates = [one for one in found.candidates if not any(mask.low <= one.mass < mask.high for mask in masks)]
    return replace(found, candidates=candidates, columns=columns)


def _with_columns(found: Findings) -> Findings:
    """Tell the spectrum's candidates which columns hold their events' weights."""
    fit = found.details.get("spectrum_fit")
    columns = {peak.mass: peak.column for peak in fit.peaks} if fit else {}
    return replace(found, candidates=[replace(one, column=columns.get(one.mass)) for one in found.candidates])
