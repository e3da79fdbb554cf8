"""Model-agnostic searches for new particles with tree ensembles.

Each name loads its module on first use, so that importing hepad costs nothing.
"""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hepad import plot
    from hepad.classifiers.anomaly import AnomalyBDT
    from hepad.classifiers.ensemble import Ensemble
    from hepad.classifiers.hgbdt import HGBDT
    from hepad.classifiers.svm_hint import SVMHint
    from hepad.classifiers.tmva import TMVABDT, TMVABDTG
    from hepad.core.errors import HepadError, HepadWarning
    from hepad.features.dijet import dijet_features
    from hepad.features.table import read_table
    from hepad.jets.subjettiness import nsubjettiness
    from hepad.models.model import Model, load_model
    from hepad.models.training import train
    from hepad.pipelines.features import write_features
    from hepad.pipelines.scores import write_scores
    from hepad.searches.run import search
    from hepad.stats.sic import SICCurve, sic_curve
    from hepad.stats.significance import asimov_significance
    from hepad.studies.run import study

__version__ = version("hepad")

__all__ = [
    "HGBDT",
    "TMVABDT",
    "TMVABDTG",
    "AnomalyBDT",
    "Ensemble",
    "HepadError",
    "HepadWarning",
    "Model",
    "SICCurve",
    "SVMHint",
    "asimov_significance",
    "dijet_features",
    "load_model",
    "nsubjettiness",
    "plot",
    "read_table",
    "search",
    "sic_curve",
    "study",
    "train",
    "write_features",
    "write_scores",
]

_HOMES = {
    "HGBDT": "classifiers.hgbdt",
    "TMVABDT": "classifiers.tmva",
    "TMVABDTG": "classifiers.tmva",
    "AnomalyBDT": "classifiers.anomaly",
    "Ensemble": "classifiers.ensemble",
    "HepadError": "core.errors",
    "HepadWarning": "core.errors",
    "Model": "models.model",
    "SICCurve": "stats.sic",
    "SVMHint": "classifiers.svm_hint",
    "asimov_significance": "stats.significance",
    "dijet_features": "features.dijet",
    "load_model": "models.model",
    "nsubjettiness": "jets.subjettiness",
    "read_table": "features.table",
    "search": "searches.run",
    "sic_curve": "stats.sic",
    "study": "studies.run",
    "train": "models.training",
    "write_features": "pipelines.features",
    "write_scores": "pipelines.scores",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("hepad.plot")
    if name in _HOMES:
        return getattr(import_module(f"hepad.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hepad' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
