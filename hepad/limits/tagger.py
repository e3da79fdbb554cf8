"""The signal's own classifier: trained on its simulation against the data near its mass, and cut into categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from hepad.classifiers.anomaly import AnomalyBDT
from hepad.classifiers.base import Classifier, probability
from hepad.classifiers.hgbdt import HGBDT
from hepad.core import provenance
from hepad.core.arrays import Floats, Ints, Mask
from hepad.core.events import Events, fold_of
from hepad.core.regions import Window
from hepad.limits.thresholds import LEAST_TAGGED, TAGGER_CUTS, TAGGER_MEMBERS
from hepad.searches.settings import Settings
from hepad.searches.windows.crossfit import CrossFit, FoldModel

_MASS_BINS = 10
_LEAST_SIGNAL_ROWS = 50  # in the window
_KEPT_SCORES = 2000


@dataclass(frozen=True)
class Tagger:
    """A classifier for each fold. `tails` are those of the `data` that were scored."""

    fit: CrossFit
    data: Events
    tails: Floats

    def tails_in(self, data: Events) -> Floats:
        """Return the tails of the data in a wider range of mass."""
        first = int(np.searchsorted(data.mass, self.data.mass[0]))
        below, above = data[:first], data[first + len(self.data) :]
        return np.concatenate([tails_of(self.fit, below), self.tails, tails_of(self.fit, above)])

    def cuts_among(self, is_chosen: Mask, window: Window) -> tuple[tuple[float, ...], Floats]:
        """Return the shares of some of the data that pass each cut, and the tails at which those cuts lie.

        A category of the user's may score higher than the other events, so its cuts are its own. A small one has none.
        """
        events = np.count_nonzero(is_chosen & window.contains(self.data.mass))
        if events * TAGGER_CUTS[0] < LEAST_TAGGED:
            return (), np.empty(0)
        cuts = _cuts_for(int(events))
        return cuts, np.array(cuts) if is_chosen.all() else np.quantile(self.tails[is_chosen], cuts)


def categories_of(tails: Floats, cuts: Sequence[float] | Floats) -> Ints:
    """Return the number of cuts that each event passes."""
    return np.sum(tails[:, None] < np.array(cuts), axis=1)


def tails_of(fit: CrossFit, events: Events) -> Floats:
    """Return each event's tail, from the classifier that did not see its fold."""
    folds, tails = fold_of(events, len(fit.models)), np.empty(len(events))
    columns = [events.names.index(name) for name in fit.features]
    for fold in np.unique(folds):
        own, model = events[folds == fold], fit.models[fold]
        tails[folds == fold] = model.tail(probability(model.classifier, own.X[:, columns]), own.keys)
    return tails


def lack_of_rows(data: Events, signal: Events, window: Window) -> str | None:
    """Say why no tagger can be trained in a window, or return None if one can."""
    if (events := len(data.between(*window))) * TAGGER_CUTS[0] < LEAST_TAGGED:
        return f"{window} has {events} events, but a tagger needs {LEAST_TAGGED / TAGGER_CUTS[0]:g}"
    if (rows := np.sum(signal.between(*window).weights > 0)) < _LEAST_SIGNAL_ROWS:
        return f"the signal has {rows} rows in {window}, but a tagger needs {_LEAST_SIGNAL_ROWS}"
    return None


def train_tagger(data: Events, signal: Events, window: Window, settings: Settings, jobs: int) -> Tagger:
    """Train in the window, and score all the `data`. No event is scored by a classifier that has seen it.

    Two folds of the data that trained on each other would share their fluctuations, and the fit's error would be too
    small. So the folds stand in a ring of odd length, and each learns from the half of the others that follows it.
    """
    background, peak = data.between(*window), signal.between(*window)
    peak = peak[peak.weights > 0]
    X = np.concatenate([peak.X, background.X])
    is_signal = np.arange(len(X)) < len(peak)
    weights = np.r_[peak.weights / peak.weights.mean(), _weights_like(peak, background.mass)]
    count = max(3, settings.folds - 1 + settings.folds % 2)
    folds = np.r_[fold_of(peak, count), fold_of(background, count)]

    classifiers, scores, own_folds = [], np.empty(len(data)), fold_of(data, count)
    for fold in range(count):
        seed = int(provenance.digest([settings.seed, window, fold])[:8], 16)
        classifier = classifier_for(settings).set_params(random_state=seed, n_jobs=jobs)
        ahead = (folds - fold) % count
        seen = (ahead > 0) & (is_signal | (ahead <= count // 2))
        classifiers.append(classifier.fit(X[seen], is_signal[seen], weights[seen]))
        scores[own_folds == fold] = probability(classifier, data.X[own_folds == fold])

    # All folds share their cuts. Cuts of its own would fix each fold's few tightest events by construction.
    yardstick = _thinned(FoldModel.of(classifiers[0], scores, data))
    tails = yardstick.tail(scores, data.keys)
    fit = CrossFit(data.names, [yardstick._replace(classifier=one) for one in classifiers], tails, np.empty(0))
    return Tagger(fit, data, tails)


def _cuts_for(events: int) -> tuple[float, ...]:
    """Return the cuts for a window of so many events. The last is as tight as they allow, to one digit."""
    tightest = max(float(f"{LEAST_TAGGED / events:.1g}"), TAGGER_CUTS[-1])
    return (*(cut for cut in TAGGER_CUTS if cut >= 2 * tightest), tightest)


def classifier_for(settings: Settings) -> Classifier:
    """Return the search's classifier. The default one is made to find a faint excess, so plain trees replace it."""
    classifier = settings.scorers[0].classifier
    if isinstance(classifier, AnomalyBDT):
        return HGBDT(members=settings.options.members or TAGGER_MEMBERS)
    return clone(classifier)


def _weights_like(peak: Events, mass: Floats) -> Floats:
    """Return the weights that give these masses the signal's spectrum. The mass then tells the classifier nothing."""
    edges = np.quantile(peak.mass, np.arange(1, _MASS_BINS) / _MASS_BINS)
    bins = np.searchsorted(edges, mass)
    wanted = np.bincount(np.searchsorted(edges, peak.mass), peak.weights, _MASS_BINS)
    weights = wanted[bins] / np.bincount(bins)[bins]
    return weights / weights.mean()


def _thinned(model: FoldModel) -> FoldModel:
    """Keep the highest scores, and ever fewer of the lower ones. A tail is then known to under 1% of itself."""
    ranks = np.unique(np.geomspace(1, len(model.ranked), _KEPT_SCORES).round().astype(int))
    tails = model.tails[np.r_[0, ranks]]
    return model._replace(ranked=model.ranked[-ranks[::-1]], weights=np.diff(tails), tails=tails)
