"""Train a window's classifiers so that no event is scored by one that saw it: on all folds but one, in turn."""

import operator
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.errors import HepadError
from hepad.core.events import Events, fold_of
from hepad.core.parallel import threads
from hepad.core.regions import Window
from hepad.searches.scorers import Scorer
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment, seed_for

if TYPE_CHECKING:  # scikit-learn is slow to load, so it is imported where it is used
    from hepad.classifiers.base import Classifier

_TIE_BREAK = 1e-9 / 2.0**64


class FoldModel(NamedTuple):
    """A classifier that never saw its fold, with that fold's template as the yardstick of its scores."""

    classifier: "Classifier"
    ranked: Floats  # the template's scores, ascending
    weights: Floats  # in descending order of score, as shares of their sum
    tails: Floats  # the share of the template in none, one, two, … of its highest events

    @classmethod
    def of(cls, classifier: "Classifier", scores: Floats, template: Events) -> Self:
        order = np.argsort(distinct := _distinct(scores, template.keys))
        weights = template.weights[order[::-1]] / template.weights.sum()
        return cls(classifier, distinct[order], weights, np.maximum.accumulate(np.r_[0, weights.cumsum()]))

    def tail(self, scores: Floats, keys: Array) -> Floats:
        """Return the share of the template that scores higher. A cut passes the tails below its efficiency."""
        return tail_among(self.ranked, self.tails, scores, keys)


def tail_among(ranked: Floats, tails: Floats, scores: Floats, keys: Array) -> Floats:
    """Return each score's tail, from the `ranked` and the `tails` of a `FoldModel`."""
    return tails[len(ranked) - np.searchsorted(ranked, _distinct(scores, keys), side="right")]


def _distinct(scores: Floats, keys: Array) -> Floats:
    """Trees give many events the same score. The keys decide among those at random, so a cut has its efficiency."""
    return scores + keys * _TIE_BREAK


@dataclass(frozen=True)
class CrossFit:
    """One scorer, trained in one window, with the tails of the events that it was trained and tested on."""

    features: tuple[str, ...]
    models: list[FoldModel]
    data_tails: Floats
    template_tails: Floats

    def score(self, events: Events, jobs: int | None = 1) -> tuple[Floats, Floats]:
        """Return each event's score and tail, from the model that did not see its fold."""
        from hepad.classifiers.base import probability

        folds, scores, tails = fold_of(events, len(self.models)), np.empty(len(events)), np.empty(len(events))
        columns = [events.names.index(name) for name in self.features]

        def fill(fold: int) -> None:
            rows, model = np.flatnonzero(folds == fold), self.models[fold]
            scores[rows] = probability(model.classifier, events.X[rows][:, columns])
            tails[rows] = model.tail(scores[rows], events.keys[rows])

        with threads(jobs) as mapper:
            list(mapper(fill, range(len(self.models))))
        return scores, tails


class WindowFit(NamedTuple):
    """The events of one window, and a cross-fit of them for each scorer of the search."""

    data: Events
    template: Events
    fits: list[CrossFit]


def fit_window(experiment: Experiment, window: Window, settings: Settings, jobs: int = 1) -> WindowFit:
    """Make a window's template, and train every scorer to tell the window's data from it."""
    (fit,) = fit_windows(experiment, [window], settings, jobs)
    return fit


def fit_windows(
    experiment: Experiment, windows: Sequence[Window], settings: Settings, cores: int
) -> Generator[WindowFit, None, None]:
    """Yield the fit of each window. Each fold of each scorer is a task of its own, so that all cores stay busy."""
    tasks = len(windows) * len(settings.scorers) * settings.folds
    started: deque[tuple[Events, Events]] = deque()

    def trainings() -> Iterator[Callable[[], _TrainedFold]]:
        for window in windows:  # a template is made only when its turn is near, which bounds the memory
            started.append(events := _events_in(experiment, window, settings.folds))
            for scorer in settings.scorers:
                rows = _Rows.of(*events, scorer, settings.folds)
                for fold in range(settings.folds):
                    seed, jobs = seed_for(experiment, window, fold), max(1, cores // tasks)
                    yield partial(_train_fold, rows, scorer, fold, seed, jobs)

    with threads(min(cores, tasks)) as mapper:
        trained = mapper(operator.call, trainings())
        for _ in windows:
            by_scorer = [list(islice(trained, settings.folds)) for _ in settings.scorers]
            data, template = started.popleft()
            pairs = zip(settings.scorers, by_scorer, strict=True)
            yield WindowFit(data, template, [_joined(scorer, folds, data, template) for scorer, folds in pairs])


def _events_in(experiment: Experiment, window: Window, folds: int) -> tuple[Events, Events]:
    """Return a window's data and its template."""
    data, template = experiment.data.between(*window), experiment.background(*window)
    if not (np.bincount(fold_of(template, folds), template.weights, folds) > 0).all():
        cause = f"the template's {len(template):,} rows for {window} leave a fold without weight"
        raise HepadError(f"{cause}; let it give more distinct rows")
    return data, template


class _Rows(NamedTuple):
    """A window's data, followed by its template, as one scorer trains on them."""

    X: Array
    is_data: Mask
    weights: Floats
    keys: Array
    folds: Ints
    template: Events

    @classmethod
    def of(cls, data: Events, template: Events, scorer: Scorer, folds: int) -> Self:
        columns = [data.names.index(name) for name in scorer.features]
        X = np.concatenate([data.X[:, columns], template.X[:, columns]])
        weights, keys = np.r_[data.weights, template.weights], np.r_[data.keys, template.keys]
        weights = np.abs(weights) if scorer.classifier.negative_weights == "abs" else weights
        own_folds = np.r_[fold_of(data, folds), fold_of(template, folds)]
        return cls(X, np.arange(len(X)) < len(data), weights, keys, own_folds, template)


class _TrainedFold(NamedTuple):
    model: FoldModel
    rows: Ints  # of the fold, among the window's `_Rows`
    tails: Floats  # of those rows


def _train_fold(rows: _Rows, scorer: Scorer, fold: int, seed: int, jobs: int) -> _TrainedFold:
    """Train on all folds but one, and score that one."""
    from sklearn.base import clone

    from hepad.classifiers.base import probability

    X, is_data, weights, keys, folds, template = rows
    seen, own = (folds != fold) & (weights > 0), np.flatnonzero(folds == fold)
    classifier = clone(scorer.classifier).set_params(random_state=seed, n_jobs=jobs)
    scores = probability(classifier.fit(X[seen], is_data[seen], weights[seen]), X[own])
    model = FoldModel.of(classifier, scores[~is_data[own]], template[np.flatnonzero(folds[~is_data] == fold)])
    return _TrainedFold(model, own, model.tail(scores, keys[own]))


def _joined(scorer: Scorer, folds: Sequence[_TrainedFold], data: Events, template: Events) -> CrossFit:
    tails = np.empty(len(data) + len(template))
    for fold in folds:
        tails[fold.rows] = fold.tails
    return CrossFit(scorer.features, [fold.model for fold in folds], tails[: len(data)], tails[len(data) :])
