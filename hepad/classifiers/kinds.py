"""Classifiers by the names that commands and configs use. Importing this loads none of them."""

from importlib import import_module
from typing import Any

from hepad.core.errors import HepadError, suggestion

KINDS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "hgbdt": ("hgbdt", "HGBDT", {}),
    "anomaly": ("anomaly", "AnomalyBDT", {}),
    "sklearn-hgb": ("ensemble", "Ensemble", {"estimator": "sklearn-hgb"}),
    "tmva-bdt": ("tmva", "TMVABDT", {}),
    "tmva-bdtg": ("tmva", "TMVABDTG", {}),
    "forest": ("ensemble", "Ensemble", {"estimator": "forest", "members": 10}),
    "adaboost": ("ensemble", "Ensemble", {"estimator": "adaboost", "members": 10}),
    "nn": ("ensemble", "Ensemble", {"estimator": "nn"}),
    "svm": ("svm_hint", "SVMHint", {}),
}


def classifier_of(kind: str, /, **settings: Any) -> Any:
    """Return an unfitted classifier of the named `kind`, with `settings` applied and checked.

    A setting may be the classifier's own or, for an ensemble of scikit-learn estimators, one of its members'.
    """
    from hepad.classifiers.base import check_parameters, with_explicit_settings  # it loads scikit-learn

    if kind not in KINDS:
        raise HepadError(f"there is no classifier '{kind}'; {suggestion(kind, KINDS)}")
    module, name, defaults = KINDS[kind]
    classifier = getattr(import_module(f"hepad.classifiers.{module}"), name)(**defaults)
    if any(key not in classifier.get_params() for key in settings):
        classifier = with_explicit_settings(classifier)
    known = {key.removeprefix("estimator__"): key for key in sorted(classifier.get_params(), key=len, reverse=True)}
    if unknown := [key for key in settings if key not in known]:
        raise HepadError(f"'{unknown[0]}' is not a setting of {kind}; {suggestion(unknown[0], known)}")
    classifier.set_params(**{known[key]: value for key, value in settings.items()})
    check_parameters(classifier)
    with_explicit_settings(classifier)  # refuses a bad option string
    return classifier
