"""The method "tagger": each signal is solved by itself, with the interpolated masses that are nearest to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from hepad.core.arrays import Ints
from hepad.core.errors import listing
from hepad.core.events import Events, with_features
from hepad.core.provenance import Record
from hepad.core.regions import Window, span_of
from hepad.features.settings import FeatureSettings
from hepad.fit.known_peak import KnownPeak
from hepad.limits.categories import split_of, tagged_background
from hepad.limits.folds import folds_of
from hepad.limits.generic import GenericSignal
from hepad.limits.interpolation import Between
from hepad.limits.point import LimitPoint
from hepad.limits.records import InterpolatedLimit
from hepad.limits.sculpting import features_that_tell_mass
from hepad.limits.selections import Fixed
from hepad.limits.signals import Signal
from hepad.limits.solve import Options, Problem, interpolated_limit, point_of
from hepad.limits.spectrum import FittedSpectrum
from hepad.limits.tagger import Tagger, lack_of_rows, train_tagger
from hepad.limits.yields import Yields, model_of
from hepad.searches.settings import Settings


class Task(NamedTuple):
    """One signal, the window to train in, and the interpolated masses that use its tagger."""

    signal: Signal | GenericSignal
    window: Window
    between: Sequence[Between] = ()


class Training(NamedTuple):
    """What a tagger is trained with: the data, the search, how those were read and made, and the threads."""

    data: Events
    settings: Settings
    reading: Record
    made_with: FeatureSettings
    jobs: int


@dataclass(frozen=True)
class Solver:
    """All that a worker needs for any signal. Without `training`, the limit is that of all events."""

    spectrum: FittedSpectrum
    options: Options
    training: Training | None

    def __call__(self, task: Task) -> tuple[LimitPoint, list[InterpolatedLimit]]:
        with threadpool_limits(1, "blas"):  # the matrices are small, and their sums then have one order anywhere
            own, *others = self.problems(task)
            point = point_of(task.signal, task.window, own, self.options)
            return point, [interpolated_limit(*pair, self.options) for pair in zip(task.between, others, strict=True)]

    def problems(self, task: Task) -> list[Problem]:
        """Return the problem of the signal, and then that of each interpolated mass."""
        signal = task.signal
        fits = [self.spectrum.around(one.peak, signal.name) for one in (signal, *task.between)]
        if self.training is None or isinstance(signal, GenericSignal):
            return self._of_all_events(task, fits)
        data, settings, reading, made_with, jobs = self.training
        # The cuts come from the data around the signal's own mass, whichever masses are interpolated beside it.
        near = data.between(*split_of(fits[0], task.window).span)
        flags, lack = {}, lack_of_rows(data, signal.nominal, task.window)
        telling = [] if lack else features_that_tell_mass(near, task.window, settings.seed)
        features = [name for name in data.names if name not in telling]
        if telling:
            cause = f"a cut on {listing(telling)} would carve a peak out of the background"
            flags["features_tell_mass"] = (
                f"{cause}, so the tagger does without; use features that do not follow the mass"
            )
        if lack or not features:
            flags["features_not_used"] = f"{lack or 'no feature is left'}, so the limit is the spectrum's"
            own, *others = self._of_all_events(task, fits)
            return [replace(own, flags=flags), *others]

        near, peak = with_features(near, features), with_features(signal.nominal, features)
        tagger = train_tagger(near, peak, task.window, settings, jobs)
        span = span_of([split_of(known, task.window).span for known in fits])
        tagger = tagger.extended(data.between(*span))
        samples = {one.config.name: one for one in (signal, *(between.far for between in task.between))}
        categories = {name: [tagger.categories(table) for table in one.tables] for name, one in samples.items()}

        own, *others = (
            self._tagged(task, known, yields, tagger)
            for known, yields in zip(fits, _yields_of(task, fits, categories, len(tagger.cuts)), strict=True)
        )
        folds = None if self.options.blind else folds_of(tagger.fit, task.window, reading, made_with)
        return [replace(own, flags=flags, folds=folds), *others]

    def _of_all_events(self, task: Task, fits: Sequence[KnownPeak]) -> list[Problem]:
        pairs = zip(fits, _yields_of(task, fits, {}, 0), strict=True)
        return [Problem(known, inclusive_of(known, yields, self.options, task.signal.name)) for known, yields in pairs]

    def _tagged(self, task: Task, known: KnownPeak, yields: Yields, tagger: Tagger) -> Problem:
        split, name = split_of(known, task.window), task.signal.name
        background = tagged_background(known, split, tagger.data.mass, tagger.data_categories, len(tagger.cuts))
        model = model_of(background, yields, self.options.spurious, name)
        tagged = Fixed(background, model, tagger.cuts, blind=self.options.blind)
        return Problem(known, inclusive_of(known, yields, self.options, name), [tagged])


def inclusive_of(known: KnownPeak, yields: Yields, options: Options, name: str) -> Fixed:
    """Return the selection of all events, for the signal of this name."""
    return Fixed(known.background, model_of(known.background, yields, options.spurious, name), (), blind=options.blind)


def _yields_of(task: Task, fits: Sequence[KnownPeak], categories: dict[str, list[Ints]], count: int) -> list[Yields]:
    """Return the yields in each fit's cells. `categories` has those of each sample's tables, under its name."""
    signal, (low, high) = task.signal, (fits[0].background.low, fits[0].background.high)
    if isinstance(signal, GenericSignal):
        return [signal.yields(low, high)]
    own = categories.get(signal.config.name, ())
    found = [signal.yields(low, high, own, count)]
    for between, known in zip(task.between, fits[1:], strict=True):
        far = categories.get(between.far.config.name, ())
        found.append(between.yields(known.background.low, known.background.high, own, far, count))
    return found
