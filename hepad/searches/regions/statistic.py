"""The stages of the search in regions, in order: choose the sites, vet the features, scan, fit, and repeat on toys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from hepad.core import provenance
from hepad.core.arrays import Array
from hepad.core.axis import MassAxis
from hepad.core.errors import listing
from hepad.core.events import Events, digest_of, with_features
from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.peak import Peak
from hepad.searches.evidence.model import KnownPeak
from hepad.searches.evidence.portfolio import BOXES, Mapper
from hepad.searches.evidence.record import Evidence
from hepad.searches.evidence.sampler import shares_of
from hepad.searches.evidence.scan import Scan
from hepad.searches.evidence.sensitivity import signal_for_5_sigma
from hepad.searches.evidence.sites import Site, covered, sites_for
from hepad.searches.evidence.survey import Sample
from hepad.searches.regions.fit import RegionData
from hepad.searches.regions.recording import candidate_of, region_spectrum_of
from hepad.searches.regions.rounds import Judged, judged_regions
from hepad.searches.regions.tracking import tracking_of
from hepad.searches.settings import Settings
from hepad.searches.spectrum.record import SpectrumFit
from hepad.searches.spectrum.recording import column_name
from hepad.searches.statistic import Experiment, Findings, Statistic
from hepad.searches.workers import Workers
from hepad.templates.drift import Drift
from hepad.templates.template import ToyMaker
from hepad.templates.toys import DrawnFromSample

_NO_EVIDENCE = -100.0  # in ln E


@dataclass(frozen=True)
class _Plan:
    """What is searched, in the data and in each toy."""

    sets: Sequence[tuple[str, ...]]
    sites: Sequence[Site]
    windows: Sequence[Window]
    searched: Window
    resolution: float | None
    masks: Sequence[Window]

    def scan(self, experiment: Experiment, inclusive: Sequence[KnownPeak], mapper: Mapper) -> Scan:
        log_share = float(np.log(BOXES / len(self.sets)))
        samples = []
        for names in self.sets:
            data = with_features(experiment.data, names)
            data = replace(data, X=np.asfortranarray(data.X))  # each site reads it column by column
            samples.append(Sample(data, Drift(data, self.sites[0].axis), shares_of(data.X), log_share))
        return Scan(samples, self.sites, inclusive, experiment.seed, mapper)

    def data_of(self, experiment: Experiment) -> RegionData:
        simulation = experiment.template.table(experiment.data, self.windows)
        return RegionData.of(experiment.data, self.searched, self.resolution, self.masks, simulation)


@dataclass(frozen=True)
class _Toys:
    """All that a worker needs to make and search toy number k."""

    plan: _Plan
    maker: ToyMaker
    seed: int

    def __call__(self, index: int) -> float:
        seed = (self.seed, 3, index)
        with threadpool_limits(1):
            toy = Experiment(*self.maker.draw(np.random.default_rng(seed)), seed)
            scan = self.plan.scan(toy, (), map)
            # A toy's region is taken as trusted, which errs on the safe side and needs no fit.
            best = scan.best()
            if best is None:
                return _NO_EVIDENCE
            if best.log_e > 0:
                scan.look_again_beside(best)
            return scan.evidence_for(best, best.site.position, best.site.unit)


class RegionSearch(Statistic):
    """Scan masses, widths, regions and feature sets for a peak, and fit and check each region that the scan proposes.

    The peaks of `spectrum` join the background. `share` is the part of the chance of a false alarm that this statistic
    may use. The scan is repeated on so many `toys`, which are drawn from the `toy_sample` if there is one.
    """

    def __init__(
        self,
        settings: Settings,
        workers: Workers,
        spectrum: SpectrumFit | None = None,
        share: float = 1.0,
        toys: int = 0,
        toy_sample: Events | None = None,
    ) -> None:
        self._settings, self._workers, self._spectrum, self._share = settings, workers, spectrum, share
        self._toy_count, self._toy_sample = toys, toy_sample

    def find(self, experiment: Experiment) -> Findings:
        with threadpool_limits(1):  # the sites run on threads already
            return self._find(experiment)

    def _find(self, experiment: Experiment) -> Findings:
        settings, data = self._settings, experiment.data
        sites = _sites(data, settings)
        sets, flags = _searchable(data, sites, settings)
        if not sets:
            return Findings(flags=flags)
        plan = _Plan(
            sets, sites, settings.scan or [settings.range], settings.range, settings.resolution, settings.masks
        )
        record = self._expected(plan, data)
        if settings.blind:
            return Findings(flags=flags, details={"evidence": record})

        scan = plan.scan(experiment, _clear_peaks(self._spectrum, sites[0].axis), self._on_threads)
        region_data = plan.data_of(experiment)
        found = judged_regions(scan, region_data)
        record = self._observed(record, scan, found, region_data)
        if self._toy_count:
            toys = self._toys(plan, experiment)
            reached = sum(log_e >= _best(found) for log_e in toys)
            record = replace(record, toy_log_e=tuple(toys), toy_p=(reached + 1) / (len(toys) + 1))
        if not found:
            flags["no_evidence"] = "too few events lie in the range to seek a peak in regions of the features"
        if scan.abandoned:
            masses = listing([f"{mass:.4g}" for mass in sorted({site.mass for site in scan.abandoned})], most=6)
            cause = f"near {masses} an excess in a region was not judged, for too much structure or too few masses"
            flags["crowded_regions"] = f"{cause}; look at the flagged candidates, and at any masks"

        candidates, spectra, dips = [], [], []
        columns: dict[str, Array] = {}
        for judged in found:
            candidate = candidate_of(judged.excess, judged.checks, region_data, -judged.log_e)
            candidate = replace(candidate, column=column_name(candidate.mass, columns, "region_weight"))
            assert candidate.column is not None
            columns[candidate.column] = judged.excess.chances.astype(np.float32)
            spectra.append((candidate, region_spectrum_of(judged.excess, region_data)))
            candidates.append(candidate)
            if judged.shows_a_dip:
                dips.append(judged.dip._replace(place=Peak(mass=candidate.mass, width=candidate.width)))
        return Findings(candidates, flags, columns, {"evidence": record, "region_spectra": spectra, "dips": dips})

    def _on_threads(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        self._workers.expect(len(tasks))
        return list(self._workers.on_threads(function, tasks))

    def _expected(self, plan: _Plan, data: Events) -> Evidence:
        features, share = max(map(len, plan.sets)), self._share * BOXES / len(plan.sets)
        return Evidence(
            masses=np.array([site.mass for site in plan.sites]),
            widths=np.array([site.unit * site.axis.stretch(site.position) for site in plan.sites]),
            signal_for_5_sigma=np.array([signal_for_5_sigma(s, data, features, share * s.share) for s in plan.sites]),
        )

    def _observed(self, record: Evidence, scan: Scan, found: Sequence[Judged], data: RegionData) -> Evidence:
        parts = np.full((len(scan.samples), len(scan.sites)), -np.inf)
        for place, log_e in scan.first_log_e.items():
            parts[place] = log_e + np.log(self._share)
        by_site = logsumexp(parts, axis=0)
        flagged = [one for one in found if one.log_e > 0 and not one.has_passed]
        moving = [one for one in flagged if one.moves]
        return replace(
            record,
            log_e=np.where(np.isfinite(by_site), by_site, np.nan),
            unclosed=tuple(data.mass_of(np.unique([one.excess.peak.mass for one in flagged])).tolist()),
            moving=tuple(sorted({name for one in moving for name in one.excess.selection.features})),
        )

    def _toys(self, plan: _Plan, experiment: Experiment) -> list[float]:
        used = Window(min(site.used.low for site in plan.sites), max(site.used.high for site in plan.sites))
        data, template, count = experiment.data.between(*used), experiment.template, self._toy_count
        tables = [digest_of(data)]
        if self._toy_sample is None:
            maker = template.toys(data, plan.windows)
        else:
            sample = self._toy_sample.between(*used)
            maker, tables = DrawnFromSample(sample, min(len(data), len(sample)), template), [*tables, digest_of(sample)]
        searched = [plan.sets, plan.windows, [(site.position, site.unit, site.peaks) for site in plan.sites]]
        key = None
        if template.settings() is not None:
            key = provenance.digest([searched, self._settings.seed, template.name, template.settings(), tables])
        self._workers.expect(count)
        toys = _Toys(plan, maker, self._settings.seed)
        return self._workers.resumed("evidence_toys", toys, range(count), key)


def feature_flags(data: Events, settings: Settings) -> dict[str, str]:
    """Return the flags that name the features which tell the mass. They say nothing of any one mass."""
    if not settings.features:
        return {}
    with threadpool_limits(1):
        return _searchable(data, _sites(data, settings), settings)[1]


def _sites(data: Events, settings: Settings) -> list[Site]:
    return sites_for(covered(settings.range, data.mass), settings.scan, settings.resolution)


def _searchable(data: Events, sites: list[Site], settings: Settings) -> tuple[list[tuple[str, ...]], dict[str, str]]:
    """Return the feature sets that do not fix the mass, and flags that name the features which tell it."""
    sets, mass = dict.fromkeys(settings.feature_sets.values()), settings.mass
    found, flags = {names: tracking_of(with_features(data, names), sites) for names in sets}, {}
    fixing, following = (
        list(dict.fromkeys(name for own in found.values() if own.is_fixed == is_fixed for name in own.names))
        for is_fixed in (True, False)
    )
    if fixing:
        flags["features_fix_mass"] = (
            f"the values of {listing(fixing)} nearly fix {mass}, so any cut on them makes a peak, and their"
            " feature set was not searched for regions; leave some of them out"
        )
    if following:
        flags["features_follow_mass"] = (
            f"the values of {listing(following)} largely tell {mass}, so a cut on them shapes its spectrum, and a"
            " peak in a region is hard to judge; prefer features that do not grow with the mass, such as ratios"
        )
    return [names for names in sets if not found[names].is_fixed], flags


def _best(found: Sequence[Judged]) -> float:
    return max((one.log_e for one in found if one.has_passed), default=_NO_EVIDENCE)


def _clear_peaks(fit: SpectrumFit | None, axis: MassAxis) -> list[KnownPeak]:
    """Return the clear peaks among all events, as the scan takes them. A wide one is more often a turn-on."""
    if fit is None:
        return []
    bins = axis.position((fit.edges[1:] + fit.edges[:-1]) / 2)
    peaks = []
    for peak in fit.peaks:
        if peak.local_z**2 > thresholds.DECISIVE and peak.width < thresholds.EDGE_ODDS[0] * peak.mass:
            position = float(axis.position(peak.mass))
            purity = peak.counts / fit.expected.clip(1e-300)
            peaks.append(KnownPeak(position, peak.width / axis.stretch(position), bins, purity))
    return peaks
