"""Choose a classifier's settings with optuna, on the validation loss of the task itself and so without truth labels.

That is the procedure of Appendix A of "Back to the Roots".
"""

import logging
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from hepad.classifiers.base import Classifier, balanced_log_loss, hold_out, tuning_rows, with_explicit_settings
from hepad.core.arrays import Array, Floats, Mask
from hepad.core.errors import HepadError
from hepad.core.parallel import seeds
from hepad.core.provenance import Record

_TRIAL_MEMBERS = 4
_log = logging.getLogger(__name__)

# The range in which each setting is searched, on a logarithmic scale. Whole numbers as ends keep it whole.
_LEAVES = {"max_leaf_nodes": (4, 128), "min_samples_leaf": (5, 500)}
_BOOSTED = _LEAVES | {"learning_rate": (0.02, 0.5), "max_bins": (16, 255)}
_BOOSTER = _BOOSTED | {"l2_regularization": (1e-3, 1e2)}
_TMVA = {
    "n_trees": (50, 1500),
    "max_depth": (2, 6),
    "min_node_size": (0.2, 10.0),
    "n_cuts": (10, 100),
}
_SPACES: dict[str, Mapping[str, tuple[float, float]]] = {
    "HGBDT": _BOOSTER,
    "AnomalyBDT": _BOOSTED,
    "HistGradientBoostingClassifier": _BOOSTER,
    "TMVABDT": _TMVA | {"beta": (0.05, 1.0)},
    "TMVABDTG": _TMVA | {"shrinkage": (0.01, 0.5)},
    "RandomForestClassifier": {
        "max_depth": (3, 30),
        "min_samples_leaf": (5, 500),
        "max_samples": (0.1, 1.0),
    },
    "AdaBoostClassifier": {f"estimator__{name}": span for name, span in _LEAVES.items()}
    | {"n_estimators": (20, 200), "learning_rate": (0.02, 1.0)},
    "StoppedNetwork": {"learning_rate_init": (1e-4, 1e-2), "batch_size": (64, 1024)},
    "SVMHint": {"C": (1e-3, 1e2), "gamma": (0.1, 1e2)},
}


def tuned(
    classifier: Classifier, X: Array, y: Mask, weights: Floats, *, trials: int
) -> tuple[Classifier, list[Record]]:
    """Search for the classifier's best settings in a number of `trials`.

    Returns
    -------
    An unfitted copy with the best settings, and the settings and the loss of each trial. The first trial, which is
    extra, has the settings as given.
    """
    try:
        import optuna
    except ImportError:
        raise HepadError("tuning needs optuna; install hepad's extra [tune]") from None
    base: Any
    base, prefix = with_explicit_settings(classifier), "estimator__" if hasattr(classifier, "estimator") else ""
    kind = type(getattr(base, "estimator", base)).__name__
    space = {prefix + name: span for name, span in _SPACES.get(kind, {}).items()}
    if not space or not space.keys() <= base.get_params().keys():
        raise HepadError(f"hepad knows no settings to tune for this {kind}; tune it with scikit-learn's searches")

    if not isinstance(base.random_state, Integral):  # the final fit must set the same rows aside
        base.set_params(random_state=seeds(base.random_state, 1)[0])
    split_seed, trial_seed, sampler_seed = seeds(base.random_state, 3)
    features, is_one, unsigned, usable = tuning_rows(base, X, y, weights)
    halves = (
        hold_out(np.flatnonzero(side & usable), 0.5, np.random.default_rng(split_seed)) for side in (is_one, ~is_one)
    )
    training, validation = map(np.concatenate, zip(*halves, strict=True))
    if len(np.unique(is_one[validation])) < 2:
        raise HepadError("there are too few rows to tune on; give more, or leave out `tune=`")
    cheaper: dict[str, Any] = {"members": min(base.members, _TRIAL_MEMBERS)} if hasattr(base, "members") else {}
    history: list[Record] = []
    whole = unsigned[training] * (unsigned.sum() / unsigned[training].sum())  # an SVM's weights are yields

    def loss_of(settings: dict[str, Any]) -> float:
        candidate = clone(base).set_params(**settings, **cheaper, random_state=trial_seed)
        candidate.fit(features[training], is_one[training], whole)
        loss = balanced_log_loss(candidate, features[validation], is_one[validation], unsigned[validation])
        _log.info("trial %d of %d: validation loss %.6f", len(history), trials, loss)
        history.append({"settings": settings, "loss": loss})
        return loss

    def suggest(trial: Any, name: str, span: tuple[float, float]) -> float:
        value = (trial.suggest_int if isinstance(span[0], int) else trial.suggest_float)(name, *span, log=True)
        return value / float(whole.mean()) if name == "C" else value  # C multiplies the weights

    loss_of({})
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=sampler_seed))
        for _ in range(trials):
            trial = study.ask()
            study.tell(trial, loss_of({name: suggest(trial, name, span) for name, span in space.items()}))
    finally:
        optuna.logging.set_verbosity(verbosity)
    return base.set_params(**min(history, key=lambda trial: trial["loss"])["settings"]), history
