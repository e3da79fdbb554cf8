"""One window: train on all folds but one, score that one, and count what passes each cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from hepad.classifiers.base import Classifier, probability
from hepad.core import provenance
from hepad.core.arrays import Array, Floats, Ints
from hepad.core.parallel import threads
from hepad.core.regions import Window
from hepad.searches.events import Events
from hepad.searches.settings import Candidate, Settings
from hepad.stats.argos import argos
from hepad.templates.sidebands import balanced_sidebands, morphed, regions

_TIE_BREAK = 1e-9 / 2.0**64


class Experiment(NamedTuple):
    """The data or a pseudo-experiment, with the template if that is a table."""

    data: Events
    table: Events | None
    seed: tuple[int, ...]


class Count(NamedTuple):
    """At one working point, summed over the folds. `variance` is that of `expected`, from the template's size."""

    observed: int
    expected: float
    variance: float
    template_events: int


class FoldModel(NamedTuple):
    """A classifier that never saw its fold, with that fold's template as the yardstick of its scores."""

    classifier: Classifier
    ranked: Floats  # the template's scores, ascending
    weights: Floats  # in descending order of score, as shares of their sum
    tails: Floats  # above none, one, two, … template events

    @classmethod
    def of(cls, classifier: Classifier, scores: Floats, template: Events) -> Self:
        order = np.argsort(distinct := _distinct(scores, template.keys))
        weights = template.weights[order[::-1]] / template.weights.sum()
        return cls(classifier, distinct[order], weights, np.maximum.accumulate(np.r_[0, weights.cumsum()]))

    def tail(self, scores: Floats, keys: Array) -> Floats:
        """The share of the template that scores higher. An event passes a working point if this is below it."""
        return self.tails[len(self.ranked) - np.searchsorted(self.ranked, _distinct(scores, keys), side="right")]

    def at(self, efficiency: float) -> tuple[float, float, int]:
        """The chance that a background event passes, its variance, and the template events that measure it.

        An event passes if it outranks the template's j-th highest of N. That happens j times in N + 1.
        """
        events = min(int(np.searchsorted(self.tails, efficiency)), len(self.ranked))
        one_more = 1 + np.square(self.weights).sum()
        return self.tails[events] / one_more, np.square(self.weights[:events]).sum() / one_more**2, events


def _distinct(scores: Floats, keys: Array) -> Floats:
    """Trees give many events the same score. The keys decide among those at random, so a cut has its efficiency."""
    return scores + keys * _TIE_BREAK


@dataclass(frozen=True)
class Trained:
    """One candidate in one window."""

    columns: list[int]
    models: list[FoldModel]
    data_tails: Floats
    template_tails: Floats
    counts: list[Count]
    argos: float

    def score(self, X: Array, keys: Array, jobs: int | None = 1) -> tuple[Floats, Floats]:
        """Each row's score and tail, by the model of its fold."""
        folds, scores, tails = keys % np.uint64(len(self.models)), np.empty(len(X)), np.empty(len(X))

        def fill(fold: int) -> None:
            rows, model = np.flatnonzero(folds == fold), self.models[fold]
            scores[rows] = probability(model.classifier, X[rows][:, self.columns])
            tails[rows] = model.tail(scores[rows], keys[rows])

        with threads(jobs) as mapper:
            list(mapper(fill, range(len(self.models))))
        return scores, tails


def window_and_template(experiment: Experiment, window: Window, settings: Settings) -> tuple[Events, Events]:
    data = experiment.data
    where = regions(data.mass, window, settings.sideband)
    if experiment.table is not None:
        return data[where.inside], experiment.table.between(*window)
    rows, weights = balanced_sidebands(data.mass, where)
    template = replace(data[rows], weights=weights)
    if settings.template == "morph":
        outer = regions(data.mass, window.widened(settings.sideband), 2 * settings.sideband)
        rng = np.random.default_rng(_seed(experiment, window))
        template = replace(template, X=morphed(data.mass, data.X, where, outer, rng))
    return data[where.inside], template


def train_window(experiment: Experiment, window: Window, settings: Settings, jobs: int) -> list[Trained]:
    """For each candidate."""
    data, template = window_and_template(experiment, window, settings)
    seeds = [_seed(experiment, window, fold) for fold in range(settings.folds)]
    return [_train(data, template, candidate, settings, seeds, jobs) for candidate in settings.candidates]


def _seed(experiment: Experiment, window: Window, *more: int) -> int:
    return int(provenance.digest([experiment.seed, window, more])[:8], 16)


def _train(
    data: Events, template: Events, candidate: Candidate, settings: Settings, seeds: Sequence[int], jobs: int
) -> Trained:
    columns = [settings.features.index(name) for name in candidate.features]
    X = np.concatenate([data.X[:, columns], template.X[:, columns]])
    is_data, weights = np.arange(len(X)) < len(data), np.r_[data.weights, template.weights]
    keys, folds = np.r_[data.keys, template.keys], np.r_[data.folds(len(seeds)), template.folds(len(seeds))]
    weights = np.abs(weights) if candidate.classifier.negative_weights == "abs" else weights
    models, tails = [], np.empty(len(X))
    for fold, seed in enumerate(seeds):
        seen, own = (folds != fold) & (weights > 0), np.flatnonzero(folds == fold)
        classifier = clone(candidate.classifier).set_params(random_state=seed, n_jobs=jobs)
        scores = probability(classifier.fit(X[seen], is_data[seen], weights[seen]), X[own])
        models.append(FoldModel.of(classifier, scores[~is_data[own]], template[own[~is_data[own]] - len(data)]))
        tails[own] = models[-1].tail(scores, keys[own])
    sizes: Ints = np.bincount(folds[is_data], minlength=len(seeds))
    counts = []
    for efficiency in settings.efficiencies:
        chance, variance, events = np.array([model.at(efficiency) for model in models]).T
        observed = int(np.count_nonzero(tails[is_data] < efficiency))
        counts.append(Count(observed, float(sizes @ chance), float(sizes**2 @ variance), int(events.sum())))
    merit = argos(-tails[is_data], -tails[~is_data], template.weights)
    return Trained(columns, models, tails[is_data], tails[~is_data], counts, merit)
