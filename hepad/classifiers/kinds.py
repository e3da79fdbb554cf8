"""Classifiers by the names that commands and configs use."""

from collections.abc import Callable
from functools import partial
from typing import Any

from hepad.classifiers.anomaly import AnomalyBDT
from hepad.classifiers.base import check_parameters, with_explicit_settings
from hepad.classifiers.ensemble import Ensemble
from hepad.classifiers.hgbdt import HGBDT
from hepad.classifiers.svm_hint import SVMHint
from hepad.classifiers.tmva import TMVABDT, TMVABDTG
from hepad.core.errors import HepadError, suggestion

KINDS: dict[str, Callable[[], Any]] = {
    "hgbdt": HGBDT,
    "anomaly": AnomalyBDT,
    "sklearn-hgb": partial(Ensemble, "sklearn-hgb"),
    "tmva-bdt": TMVABDT,
    "tmva-bdtg": TMVABDTG,
    "forest": partial(Ensemble, "forest", members=10),
    "adaboost": partial(Ensemble, "adaboost", members=10),
    "nn": partial(Ensemble, "nn"),
    "svm": SVMHint,
}


def classifier_of(kind: str, /, **settings: Any) -> Any:
    """Return an unfitted classifier of the named `kind`, with `settings` applied and checked.

    A setting may be the classifier's own or, for an ensemble of scikit-learn estimators, one of its members'.
    """
    if kind not in KINDS:
        raise HepadError(f"there is no classifier '{kind}'; {suggestion(kind, KINDS)}")
    classifier = KINDS[kind]()
    if any(key not in classifier.get_params() for key in settings):
        classifier = with_explicit_settings(classifier)
    known = {key.removeprefix("estimator__"): key for key in sorted(classifier.get_params(), key=len, reverse=True)}
    if unknown := [key for key in settings if key not in known]:
        raise HepadError(f"'{unknown[0]}' is not a setting of {kind}; {suggestion(unknown[0], known)}")
    classifier.set_params(**{known[key]: value for key, value in settings.items()})
    check_parameters(classifier)
    with_explicit_settings(classifier)  # refuses a bad option string
    return classifier
