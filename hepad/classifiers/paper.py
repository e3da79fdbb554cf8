"""scikit-learn's classifiers with the settings of "Back to the Roots" (arXiv:2309.13111) and its authors' code."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hepad.classifiers.base import hold_out
from hepad.core.arrays import Array, Floats


class StoppedNetwork(ClassifierMixin, BaseEstimator):
    """`MLPClassifier` on standardised inputs, kept at the epoch of least weighted log loss on half of the rows.

    Its own early stopping watches the accuracy, which is noise when data and template barely differ. This is a member
    for `Ensemble`, which checks the input and gives it the classes 0 and 1.
    """

    def __init__(
        self,
        *,
        hidden_layer_sizes: tuple[int, ...] = (64, 64, 64),
        learning_rate_init: float = 1e-3,
        batch_size: int = 128,
        max_iter: int = 100,
        early_stopping: bool = True,
        n_iter_no_change: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Floats) -> Self:
        """Train one epoch at a time on labels 0 and 1, until the loss on the held-out half stops falling."""
        rng, fraction = np.random.default_rng(self.random_state), 0.5 if self.early_stopping else 0
        halves = zip(*(hold_out(np.flatnonzero(y == label), fraction, rng) for label in (0, 1)), strict=True)
        training, validation = map(np.concatenate, halves)
        scaler = StandardScaler().fit(X[training].astype(np.float64))
        inputs = scaler.transform(X.astype(np.float64)).astype(np.float32)  # which trains twice as fast
        network = MLPClassifier(
            self.hidden_layer_sizes,
            alpha=0,
            learning_rate_init=self.learning_rate_init,
            batch_size=min(self.batch_size, len(training)),
            # A generator, unlike a seed, shuffles each epoch anew.
            random_state=np.random.RandomState(rng.integers(2**32)),
        )
        best, self.validation_loss_ = network, []
        for epoch in range(self.max_iter):
            network.partial_fit(inputs[training], y[training], sample_weight=sample_weight[training], classes=[0, 1])
            if len(validation):
                predicted = network.predict_proba(inputs[validation])[:, 1].astype(np.float64)
                loss = log_loss(y[validation], predicted, sample_weight=sample_weight[validation], labels=[0, 1])
                self.validation_loss_.append(loss)
                if (best_epoch := int(np.argmin(self.validation_loss_))) == epoch:
                    best = copy.deepcopy(network)
                if epoch - best_epoch >= self.n_iter_no_change:
                    break
        self.pipeline_, self.classes_ = make_pipeline(scaler, best), best.classes_
        return self

    def predict_proba(self, X: Array) -> Floats:
        """Return the probabilities of both classes, from the network of the best epoch."""
        return self.pipeline_.predict_proba(X.astype(np.float64))


PAPER_CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "sklearn-hgb": lambda: HistGradientBoostingClassifier(max_iter=200, early_stopping=True, validation_fraction=0.5),
    "forest": lambda: RandomForestClassifier(
        100, max_depth=23, min_samples_leaf=20, min_samples_split=14, max_features="log2", max_samples=0.54
    ),
    "adaboost": lambda: AdaBoostClassifier(
        DecisionTreeClassifier(max_leaf_nodes=31, min_samples_leaf=20), n_estimators=100, learning_rate=0.1
    ),
    "nn": StoppedNetwork,
}
