"""Train a window's classifiers so that no event is scored by one that saw it: on all folds but one, in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from hepad.classifiers.base import Classifier, probability
from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError
from hepad.core.events import Events, fold_of
from hepad.core.parallel import threads
from hepad.core.regions import Window
from hepad.searches.scorers import Scorer
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment, seed_for

_TIE_BREAK = 1e-9 / 2.0**64


class FoldModel(NamedTuple):
    """A classifier that never saw its fold, with that fold's template as the yardstick of its scores."""

    classifier: Classifier
    ranked: Floats  # the template's scores, ascending
    weights: Floats  # in descending order of score, as shares of their sum
    tails: Floats  # the share of the template in none, one, two, … of its highest events

    @classmethod
    def of(cls, classifier: Classifier, scores: Floats, template: Events) -> Self:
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
    data, template = experiment.data.between(*window), experiment.background(*window)
    if not (np.bincount(fold_of(template, settings.folds), template.weights, settings.folds) > 0).all():
        cause = f"the template's {len(template):,} rows for {window} leave a fold without weight"
        raise HepadError(f"{cause}; let it give more distinct rows")
    seeds = [seed_for(experiment, window, fold) for fold in range(settings.folds)]
    return WindowFit(data, template, [_cross_fit(data, template, one, seeds, jobs) for one in settings.scorers])


def _cross_fit(data: Events, template: Events, scorer: Scorer, seeds: Sequence[int], jobs: int) -> CrossFit:
    columns = [data.names.index(name) for name in scorer.features]
    X = np.concatenate([data.X[:, columns], template.X[:, columns]])
    is_data, weights = np.arange(len(X)) < len(data), np.r_[data.weights, template.weights]
    keys, folds = np.r_[data.keys, template.keys], np.r_[fold_of(data, len(seeds)), fold_of(template, len(seeds))]
    weights = np.abs(weights) if scorer.classifier.negative_weights == "abs" else weights
    models, tails = [], np.empty(len(X))
    for fold, seed in enumerate(seeds):
        seen, own = (folds != fold) & (weights > 0), np.flatnonzero(folds == fold)
        classifier = clone(scorer.classifier).set_params(random_state=seed, n_jobs=jobs)
        scores = probability(classifier.fit(X[seen], is_data[seen], weights[seen]), X[own])
        models.append(FoldModel.of(classifier, scores[~is_data[own]], template[own[~is_data[own]] - len(data)]))
        tails[own] = models[-1].tail(scores, keys[own])
    return CrossFit(scorer.features, models, tails[is_data], tails[~is_data])
