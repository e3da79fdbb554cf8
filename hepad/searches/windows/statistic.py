"""The stages of the window counts, in order: plan, train, count, repeat on toys, and describe the best window."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Array
from hepad.core.errors import HepadError
from hepad.core.events import Events, digest_of, fold_of
from hepad.core.parallel import threads
from hepad.core.regions import Window, span_of
from hepad.searches.inputs import Inputs
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment, Findings, Statistic
from hepad.searches.views.comparison import Comparison, Distribution, feature_distributions
from hepad.searches.windows.counts import WindowResult, blinded, summarise
from hepad.searches.windows.crossfit import CrossFit, fit_windows
from hepad.searches.windows.excess import feature_excesses, most_anomalous
from hepad.searches.windows.flags import closure_flags, toy_flags
from hepad.searches.windows.injection import Injection, Injector, injection_of
from hepad.searches.windows.plan import check_windows, planned_windows
from hepad.searches.windows.sculpting import Spectrum
from hepad.searches.windows.tally import Tally, chosen, tallies_of
from hepad.searches.windows.toys import Calibration, Toys, toy_key
from hepad.searches.workers import Workers
from hepad.templates.template import ToyMaker
from hepad.templates.toys import DrawnFromSample


class WindowCounts(Statistic):
    """In each window, train data against template, cut on the score, and compare the count with the template's."""

    def __init__(self, settings: Settings, inputs: Inputs, workers: Workers) -> None:
        self._settings, self._inputs, self._workers = settings, inputs, workers

    def find(self, experiment: Experiment) -> Findings:
        settings, tables = self._settings, self._inputs.tables
        names = " with ".join(tables[role].name for role in ("data", "template") if role in tables)
        planned = planned_windows(experiment, settings, names)
        span = span_of(planned).widened(settings.sideband)
        observed = replace(experiment, data=experiment.data.between(*span))
        sample = None if self._inputs.toy_sample is None else self._inputs.toy_sample.between(*span)
        toys = self._toys(observed, planned, sample) if settings.toys or "signal" in tables else None
        injector = Injector.of(toys, observed.data, tables["signal"]) if toys and "signal" in tables else None
        self._workers.expect(len(planned) + settings.toys + (len(injector.tasks) if injector else 0))

        fits, tallies = self._train(observed, planned)
        results = summarise(planned, tallies, settings)
        best = None if settings.blind else max(results, key=lambda result: result.local_z or 0.0)
        key = toy_key(observed, planned, settings, sample, toys.maker.method) if toys else None
        calibration = self._calibrate(toys, key, best) if toys and settings.toys else None

        flags = closure_flags(results, planned, blind=settings.blind)
        flags |= observed.template.doubts(observed.data, settings.windows)
        flags |= toy_flags(calibration, None if sample is None else len(sample) / len(observed.data))
        if settings.blind:
            results = list(map(blinded, results))
        details: dict[str, Any] = {"windows": tuple(results), "best": best, "toys": calibration}
        details["injection"] = injector and self._inject(injector, key, results)
        if best is None:
            details["spectrum"] = Spectrum.of(observed.data.mass, None, planned[0], span, settings.sqrt_s)
            return Findings(flags=flags, details=details)
        columns = self._scores(fits, best.window)
        details |= self._describe(observed, span, best, fits[best.window], columns["tail"])
        return Findings(flags=flags, columns=columns, details=details)

    def _toys(self, observed: Experiment, planned: Sequence[Window], sample: Events | None) -> Toys:
        if sample is None:
            return Toys(observed.template.toys(observed.data, planned), planned, self._settings)
        if len(sample) < len(observed.data):
            span = span_of(planned).widened(self._settings.sideband)
            cause = f"has {len(sample):,} rows from {span}, fewer than the data's {len(observed.data):,}"
            raise HepadError(f"the sample for toys {cause}; give a larger one, or none")
        maker: ToyMaker = DrawnFromSample(sample, len(observed.data), observed.template)
        toys = Toys(maker, planned, self._settings)
        check_windows(toys.experiment(1, 0), planned, self._settings, self._inputs.tables["sample for toys"].name)
        return toys

    def _train(
        self, observed: Experiment, planned: Sequence[Window]
    ) -> tuple[dict[Window, CrossFit], list[list[Tally]]]:
        """Return each window's chosen fit, and the tallies of all its scorers."""
        fits, tallies = {}, []
        with closing(fit_windows(observed, planned, self._settings, self._workers.cores)) as trained:
            for window, fit in zip(planned, trained, strict=True):
                tallies.append(tallies_of(fit, self._settings.efficiencies))
                fits[window] = fit.fits[chosen(tallies[-1])]
                self._workers.advance(1)
        return fits, tallies

    def _calibrate(self, toys: Toys, key: str | None, best: WindowResult | None) -> Calibration:
        local_z = self._workers.resumed("toys", toys, range(self._settings.toys), key)
        largest = [max(map(max, toy)) for toy in local_z]
        return Calibration.of(toys.maker.method, toys.maker.assumes, largest, best.local_z if best else None)

    def _inject(self, injector: Injector, key: str | None, results: Sequence[WindowResult]) -> Injection:
        if key is not None:
            key = provenance.digest([key, digest_of(injector.draws.events), injector.window])
        runs = self._workers.resumed("injections", injector, injector.tasks, key)
        return injection_of(injector, runs, next(one for one in results if one.window == injector.window))

    def _scores(self, fits: dict[Window, CrossFit], best: Window) -> dict[str, Array]:
        """Score all events of the data with each window's classifiers."""
        data, windows, cores = self._inputs.data, self._settings.windows, self._workers.cores
        columns: dict[str, Array] = {}
        with threads(min(cores, len(windows))) as mapper:
            scored = mapper(lambda window: fits[window].score(data, max(1, cores // len(windows))), windows)
            for window, (scores, tails) in zip(windows, scored, strict=True):
                columns |= {f"score_{suffix(window)}": scores, f"tail_{suffix(window)}": tails}
        headline = {name: columns[f"{name}_{suffix(best)}"] for name in ("score", "tail")}
        return {"fold": fold_of(data, self._settings.folds).astype(np.int32)} | headline | columns

    def _describe(
        self, observed: Experiment, span: Window, best: WindowResult, fit: CrossFit, tails: Array
    ) -> dict[str, Any]:
        inputs, point = self._inputs, best.best_point
        with_shown = replace(observed, data=inputs.data.between(*span))
        data, template = with_shown.data.between(*best.window), with_shown.background(*best.window)
        passes = tails < point.efficiency
        features = feature_distributions(data, template, self._settings.features)
        of_data, of_template = (fit.score(events, self._workers.cores)[0] for events in (data, template))
        score = Distribution.of("score", of_data, of_template, template.weights, outliers=0)
        return {
            "comparison": Comparison(best.window, features, score),
            "spectrum": Spectrum.of(inputs.data.mass, passes, best.window, span, self._settings.sqrt_s),
            "features": feature_excesses(data, template, fit, point, inputs.shown),
            "most_anomalous": most_anomalous(data, fit, inputs.tables["data"].ids),
        }


def suffix(window: Window) -> str:
    """Return a window's edges as they stand in a branch's name: 3300_3700, or 3p3_3p7."""
    return "_".join(np.format_float_positional(edge, trim="-") for edge in window).replace(".", "p").replace("-", "m")
