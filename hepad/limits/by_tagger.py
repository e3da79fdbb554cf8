"""The method "tagger": each signal is solved by itself, with the interpolated masses that are nearest to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from hepad.core.arrays import Floats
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
from hepad.limits.spectrum import FittedSpectrum, fits_around
from hepad.limits.tagger import Tagger, categories_of, lack_of_rows, tails_of, train_tagger
from hepad.limits.yields import Piece, Yields
from hepad.searches.channels import Channel, Membership
from hepad.searches.settings import Settings

Fits = Mapping[Channel, KnownPeak]


class Task(NamedTuple):
    """One signal, the window to train in, and the interpolated masses that use its tagger."""

    signal: Signal | GenericSignal
    window: Window
    between: Sequence[Between] = ()


class Training(NamedTuple):
    """What a tagger is trained with: the data and their channels, the search, how they were made, and the threads."""

    data: Events
    membership: Membership
    settings: Settings
    reading: Record
    made_with: FeatureSettings
    jobs: int


@dataclass(frozen=True)
class Solver:
    """All that a worker needs for any signal. Without `training`, the limit is that of all events."""

    spectra: Mapping[Channel, FittedSpectrum]
    options: Options
    training: Training | None

    def __call__(self, task: Task) -> tuple[LimitPoint, list[InterpolatedLimit]]:
        with threadpool_limits(1, "blas"):  # the matrices are small, and their sums then have one order anywhere
            own, *others = self.problems(task)
            point = point_of(task.signal, task.window, own, self.options)
            return point, [interpolated_limit(*pair, self.options) for pair in zip(task.between, others, strict=True)]

    def problems(self, task: Task) -> list[Problem]:
        """Return the problem of the signal, and then that of each interpolated mass."""
        signal, masses = task.signal, (task.signal, *task.between)
        spectra = {channel: spectrum for channel, spectrum in self.spectra.items() if signal.is_in(channel)}
        fits = [fits_around(spectra or self.spectra, one.peak, signal.name) for one in masses]
        own, *others = (
            self._of_all_events(one, own_fits, signal.name) for one, own_fits in zip(masses, fits, strict=True)
        )
        flags = _channels_left_out(self.spectra, fits[0])
        if self.training is None or isinstance(signal, GenericSignal):
            return [replace(own, flags=flags), *others]

        data, _, settings, reading, made_with, jobs = self.training
        # The cuts come from the data around the signal's own mass, whichever masses are interpolated beside it.
        near = data.between(*_span_of(fits[:1], task.window))
        lack = lack_of_rows(data, signal.nominal, task.window)
        telling = [] if lack else features_that_tell_mass(near, task.window, settings.seed)
        features = [name for name in data.names if name not in telling]
        if telling:
            cause = f"a cut on {listing(telling)} would carve a peak out of the background"
            remedy = "use features that do not follow the mass"
            flags["features_tell_mass"] = f"{cause}, so the tagger does without; {remedy}"
        if lack or not features:
            flags["features_not_used"] = f"{lack or 'no feature is left'}, so the limit is the spectrum's"
            return [replace(own, flags=flags), *others]

        near, peak = with_features(near, features), with_features(signal.nominal, features)
        tagger = train_tagger(near, peak, task.window, settings, jobs)
        own, *others = self._tagged(task, [own, *others], tagger)
        folds = None if self.options.blind else folds_of(tagger.fit, task.window, reading, made_with)
        return [replace(own, flags=flags, folds=folds), *others]

    def _of_all_events(self, signal: Signal | GenericSignal | Between, fits: Fits, name: str) -> Problem:
        if isinstance(signal, GenericSignal):
            yields = signal.yields_in({channel: known.background for channel, known in fits.items()})
        else:
            yields = [signal.yields(known.background, channel) for channel, known in fits.items()]
        pieces = [Piece(channel, fits[channel].background, own) for channel, own in zip(fits, yields, strict=True)]
        return Problem(fits, Fixed(pieces, self.options.spurious, name, blind=self.options.blind))

    def _tagged(self, task: Task, problems: Sequence[Problem], tagger: Tagger) -> list[Problem]:
        """Add the selection of the tagger's categories to the problem of each mass."""
        assert self.training is not None
        assert isinstance(task.signal, Signal)
        membership, window = self.training.membership, task.window
        data = self.training.data.between(*_span_of([problem.fits for problem in problems], window))
        data_tails = tagger.tails_in(data)
        samples = {one.config.name: one for one in (task.signal, *(between.far for between in task.between))}
        tails = {name: [tails_of(tagger.fit, table) for table in one.tables] for name, one in samples.items()}

        def piece(signal: Signal | Between, channel: Channel, known: KnownPeak) -> Piece:
            in_category = membership.contains(Channel(category=channel.category), tagger.data)
            cuts, ends = tagger.cuts_among(in_category, window)
            if not cuts:
                return Piece(channel, known.background, signal.yields(known.background, channel))
            is_inside = membership.contains(channel, data)
            categories = categories_of(data_tails[is_inside], ends)
            background = tagged_background(known, split_of(known, window), data.mass[is_inside], categories, len(cuts))
            return Piece(channel, background, _tagged_yields(signal, known, channel, tails, ends), cuts)

        found = []
        masses: list[Signal | Between] = [task.signal, *task.between]
        for signal, problem in zip(masses, problems, strict=True):
            pieces = [piece(signal, channel, known) for channel, known in problem.fits.items()]
            tagged = Fixed(pieces, self.options.spurious, task.signal.name, blind=self.options.blind)
            found.append(replace(problem, selections=[tagged]))
        return found


def _tagged_yields(
    signal: Signal | Between, known: KnownPeak, channel: Channel, tails: Mapping[str, Sequence[Floats]], ends: Floats
) -> Yields:
    """`tails` has those of each sample's tables, under its name, and `ends` those at which the categories end."""
    categories = {name: [categories_of(own, ends) for own in tables] for name, tables in tails.items()}
    return signal.yields(known.background, channel, categories, len(ends))


def _span_of(fits: Sequence[Fits], window: Window) -> Window:
    """Return the masses that any of the fits divides into the tagger's categories."""
    return span_of([split_of(known, window).span for own in fits for known in own.values()])


def _channels_left_out(spectra: Mapping[Channel, FittedSpectrum], fits: Fits) -> dict[str, str]:
    left_out = [f"'{channel}'" for channel in spectra if channel not in fits]
    if not left_out:
        return {}
    cause = f"{listing(left_out)} had no signal, or no spectrum around its peak"
    return {"channels_left_out": f"{cause}, so the limit is that of the other events"}
