"""Run the statistics that give candidates, share the chance of a false alarm among them, and join what they find."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hepad.core.arrays import Array, Mask
from hepad.core.events import with_features
from hepad.fit import thresholds
from hepad.fit.line_shape import LineShape
from hepad.io.histogram import Histogram
from hepad.searches.candidate import Candidate, with_trials
from hepad.searches.channels import ALL_EVENTS, Channel, with_flags
from hepad.searches.inputs import Inputs
from hepad.searches.joint.statistic import JointSearch, hypotheses_of
from hepad.searches.regions.joining import joined
from hepad.searches.settings import Settings
from hepad.searches.spectrum.record import SpectrumFit
from hepad.searches.spectrum.statistic import SpectrumSearch
from hepad.searches.statistic import Experiment, Findings, Statistic
from hepad.searches.workers import Workers
from hepad.templates.template import BackgroundTable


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
        spectrum: Statistic = JointSearch(settings, inputs, line_shape)
        if len(settings.channels) == 1:
            spectrum = SpectrumSearch(settings, reference or inputs.template_in(ALL_EVENTS), line_shape)
        inclusive = _run(spectrum, experiment, spectrum_share)
    fits = inclusive.details.pop("summed_fits", {ALL_EVENTS: inclusive.details.get("spectrum_fit")})
    if settings.features:
        in_regions = _in_regions(experiment, settings, inputs, workers, fits, share)
    dips = in_regions.details.pop("dips", None)
    is_unmasked = _is_unmasked(experiment.data.mass, settings)
    return [
        replace(inclusive, candidates=()),
        replace(in_regions, candidates=joined(inclusive.candidates, in_regions.candidates, settings.range, dips)),
        *(_on_rows(one, experiment, share, is_unmasked, settings) for one in own if not settings.blind),
    ]


def experiment_in(channel: Channel, experiment: Experiment, inputs: Inputs) -> Experiment:
    """Return the data of a category, with the template's rows there if it is a table."""
    if channel == ALL_EVENTS:
        return experiment
    template = experiment.template
    if isinstance(template, BackgroundTable):
        template = replace(template, events=inputs.template_in(channel) or template.events[:0])
    return replace(experiment, data=with_features(inputs.data_in(channel), experiment.data.names), template=template)


def _in_regions(
    experiment: Experiment,
    settings: Settings,
    inputs: Inputs,
    workers: Workers,
    fits: Mapping[Channel, SpectrumFit | None],
    share: float,
) -> Findings:
    """Scan the features of all events, and then those of each category. The result's `evidence` is the first scan's."""
    from hepad.searches.joint.regions import refitted_by_era  # the scan's kernels are slow to load
    from hepad.searches.regions.statistic import RegionSearch

    shares: dict[Channel, float] = {}
    for hypothesis in hypotheses_of(settings):
        shares[hypothesis.channels] = shares.get(hypothesis.channels, 0) + share * hypothesis.share

    candidates: list[Candidate] = []
    flags: dict[str, str] = {}
    columns: dict[str, Array] = {}
    details: dict[str, Any] = {"region_spectra": [], "dips": []}
    for number, (channel, own_share) in enumerate(shares.items()):
        if number and settings.blind:
            break
        is_used = inputs.is_in(channel, experiment.data) & _is_unmasked(experiment.data.mass, settings)
        toys = 0 if number else settings.toys
        scan = RegionSearch(settings, workers, fits.get(channel), own_share, toys, inputs.toy_sample)
        template = experiment_in(channel, experiment, inputs).template
        found = _on_rows(scan, replace(experiment, template=template), own_share, is_used, settings)

        suffix = f"_category_{number}" if number else ""
        for candidate in found.candidates:
            named = replace(candidate, category=channel.category, column=f"{candidate.column}{suffix}")
            candidates.append(refitted_by_era(named, own_share, settings, inputs) if len(settings.eras) > 1 else named)
        columns |= {name + suffix: values for name, values in found.columns.items()}
        flags = with_flags(flags, found.flags, channel)
        for name in ("region_spectra", "dips"):
            details[name] += found.details.get(name, ())
        if not number:
            details["evidence"] = found.details.get("evidence")
    return Findings(candidates, flags, columns, details)


def _run(statistic: Statistic, experiment: Experiment, share: float) -> Findings:
    """Run a statistic that may use this share of the chance of a false alarm, and put its name on its candidates."""
    found = statistic.find(experiment)
    named = [replace(one, statistic=one.statistic or type(statistic).__name__) for one in found.candidates]
    return replace(found, candidates=[with_trials(candidate, share) for candidate in named])


def _is_unmasked(mass: Array, settings: Settings) -> Mask:
    is_masked = np.zeros(len(mass), bool)
    for mask in settings.masks:
        is_masked |= mask.contains(mass)
    return ~is_masked


def _on_rows(statistic: Statistic, experiment: Experiment, share: float, is_used: Mask, settings: Settings) -> Findings:
    """Run a statistic on some of the events. The others get NaN or −1 in its columns. No candidate is in a mask."""
    if is_used.all():
        return _run(statistic, experiment, share)
    found = _run(statistic, replace(experiment, data=experiment.data[is_used]), share)
    columns = {}
    for name, values in found.columns.items():
        columns[name] = np.full(len(is_used), np.nan if values.dtype.kind == "f" else -1, values.dtype)
        columns[name][is_used] = values
    candidates = [one for one in found.candidates if _is_unmasked(np.array([one.mass]), settings).all()]
    return replace(found, candidates=candidates, columns=columns)
