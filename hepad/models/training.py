"""Train a classifier to tell a table of data from a table of template."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sklearn.base import clone

from hepad.classifiers.anomaly import AnomalyBDT
from hepad.classifiers.base import Classifier, flat_form_of, hold_out
from hepad.classifiers.hgbdt import HGBDT
from hepad.classifiers.tuning import tuned
from hepad.core import provenance
from hepad.core.arrays import Array, Floats, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, listing
from hepad.core.parallel import seeds
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.selection import check_not_empty, check_weight_column, cuts_of, passing, weights_of
from hepad.features.sets import feature_names
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.features.table import open_table, origin
from hepad.io.inputs import Input
from hepad.io.joining import with_rows
from hepad.io.source import folded
from hepad.models.diagnostics import diagnose
from hepad.models.fingerprints import Fingerprints
from hepad.models.model import Model


def train(
    data: Any,
    template: Any,
    *,
    features: str | Iterable[str] = "baseline",
    classifier: Any = None,
    weight: str | None = None,
    tune: int = 0,
    holdout: float = 0.0,
) -> Model:
    """Train a classifier to tell `data` (class 1) from `template` (class 0).

    Parameters
    ----------
    data, template : awkward records, dict of arrays or DataFrame
        The two tables. Rows that are not `selected` are left out, if there is such a column. No window in mass is
        applied, and `label` is never read. For supervised training, give the signal as `data`.
    features : str or list of str
        A set's name ("baseline", "extended1", "extended2", "extended3"), columns, or a mix of both.
    classifier : scikit-learn classifier, optional
        A copy of it is trained. The default is `HGBDT(random_state=0)`.
    weight : str, optional
        The column of event weights. The rows of a table without that column weigh 1.
    tune : int
        The number of optuna trials in which to choose the classifier's settings, on the validation loss.
    holdout : float
        The part of the rows, up to 0.5, to keep out of training for `plot.overtraining` and permutation importances.

    Returns
    -------
    Model
        The trained classifier, with the names of its features and the record of how it was made.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> data, template = {"mass": rng.normal(500, 50, 1000)}, {"mass": rng.normal(100, 50, 1000)}
    >>> model = hepad.train(data, template, features="mass", classifier=hepad.HGBDT(members=2, random_state=0))
    >>> model.score({"mass": [90.0, 510.0]}).round(1).tolist()
    [0.0, 1.0]
    """
    return train_on(
        [data],
        [template],
        features=features,
        classifier=classifier,
        weight=weight,
        window=None,
        tune=tune,
        holdout=holdout,
    )


@dataclass(frozen=True)
class _Part:
    """What is known of one input before its features are read."""

    table: Any
    name: str
    used: Mask
    weights: Floats | None  # of the used rows
    cutflow: CutFlow
    precision: np.dtype[Any]
    settings: FeatureSettings
    derived: list[str]
    origin: Record


def train_on(
    data: Sequence[Any],
    template: Sequence[Any],
    *,
    features: str | Iterable[str],
    classifier: Any,
    weight: str | None,
    window: SignalRegion | None,
    tune: int,
    holdout: float,
) -> Model:
    """Do what `train` does, for lists of tables or of `Input` files, and only on the rows with mjj in `window`."""
    names = feature_names(features)
    if "label" in map(folded, names):
        raise HepadError("'label' is the truth, which no classifier may see; leave it out of the features")
    if not 0 <= holdout <= 0.5:
        raise HepadError(f"the part to hold out must be from 0 to 0.5, not {holdout}")
    sides = {
        side: [_survey(table, f"the {side}", names, weight, window) for table in with_rows(tables)]
        for side, tables in (("data", data), ("template", template))
    }
    parts = [*sides["data"], *sides["template"]]
    check_weight_column(weight, {part.name: part.weights is not None for part in parts})
    made_with = agreed_settings((part.name, part.settings) for part in parts)
    summaries = {side: _summary(of_side, window) for side, of_side in sides.items()}

    X = _features(parts, names)
    y = np.arange(len(X)) < sum(part.used.sum() for part in sides["data"])
    weights = np.concatenate([np.ones(part.used.sum()) if part.weights is None else part.weights for part in parts])
    estimator = _own_copy(classifier)
    rng, held = np.random.default_rng(seeds(copy(estimator.random_state), 2)), np.zeros(len(X), bool)
    for rows in (np.flatnonzero(side & (weights != 0)) for side in (y, ~y)):
        if holdout and len(rows):
            held[hold_out(rows, holdout, rng)[1]] = True
    # What trains stands for all rows, since the SVM's weights are yields.
    rows_and_weights = (X[~held], y[~held], weights[~held] / (1 - holdout)) if holdout else (X, y, weights)
    estimator, trials = tuned(estimator, *rows_and_weights, trials=tune) if tune else (estimator, None)
    fitted = estimator.fit(*rows_and_weights)

    seen = ~held & (weights != 0 if fitted.negative_weights == "abs" else weights > 0)
    settings = {name: value for name, value in fitted.get_params(deep=False).items() if name != "n_jobs"}
    record = provenance.record(
        "model",
        classifier={"name": type(fitted).__name__, "settings": settings},
        trees=None if isinstance(fitted, AnomalyBDT) else getattr(flat_form_of(fitted), "tree_counts", None),
        window=window,
        weight=weight,
        negative_weights={"rows": fitted.n_negative_weights_, "policy": fitted.negative_weights},
        **made_with.to_record(),
        derived=[name for name in names if all(name in part.derived for part in parts)],
        tuning=trials,
        diagnostics=diagnose(fitted, names, X, y, weights, held, rng),
        **summaries,
    )
    return Model(names, record, flat_form_of(fitted) or fitted, Fingerprints.of(X if seen.all() else X[seen]))


def _own_copy(classifier: Any) -> Classifier:
    """Return an unfitted copy of the user's classifier. A foreign one becomes the one member of an `Ensemble`."""
    if classifier is None:
        return HGBDT(random_state=0)
    if isinstance(classifier, Classifier):
        return clone(classifier)
    if not hasattr(classifier, "get_params") or isinstance(classifier, type):
        raise HepadError(f"{classifier!r} is not a classifier; give one such as hepad.HGBDT()")
    from hepad.classifiers.ensemble import Ensemble  # it loads all of sklearn.ensemble

    return Ensemble(classifier, members=1, subsample=1.0, random_state=getattr(classifier, "random_state", None) or 0)


def _survey(given: Any, name: str, features: Sequence[str], weight: str | None, window: SignalRegion | None) -> _Part:
    """Find which rows of one input are used and what they weigh, without yet reading its features."""
    with open_table(given, name) as table:
        precision = table.matrix(features, 0, 0).dtype
        cuts = cuts_of(table, window)
        used = passing(cuts, table.rows)
        weights = weights_of(table, weight, used) if weight is None or table.has(weight) else None
        cutflow = CutFlow.of(table.rows, cuts, weights)
        where = origin(given, table.source) if isinstance(given, Input) else {"rows": table.rows}
        kept = None if weights is None else weights[used]
        derived = list(filter(table.is_derived, features))
        settings = table.settings.for_features(features)
        return _Part(given, table.name, used, kept, cutflow, precision, settings, derived, where)


def _summary(parts: list[_Part], window: SignalRegion | None) -> Record:
    """Return the provenance of the data or of the template, or refuse if none of its `parts` gives a row."""
    cutflow, names = reduce(add, (part.cutflow for part in parts)), listing((part.name for part in parts), most=3)
    if not any(part.used.any() for part in parts):
        check_not_empty(names, max((part.cutflow for part in parts), key=lambda flow: flow.steps["all"]), window)
    rows = sum(int(part.used.sum()) for part in parts)
    return {"sources": [part.origin for part in parts], "rows": rows, "cutflow": cutflow.to_json()}


def _features(parts: list[_Part], names: Sequence[str]) -> Array:
    """Return the used rows of all parts as one array of rows × features, which is filled chunk by chunk."""
    shape = sum(int(part.used.sum()) for part in parts), len(names)
    X, filled = np.empty(shape, np.result_type(*(part.precision for part in parts))), 0
    for part in parts:
        with open_table(part.table, part.name) as table:
            for start, stop in table.chunks():
                rows = table.matrix(names, start, stop)[part.used[start:stop]]
                X[filled : filled + len(rows)] = rows
                filled += len(rows)
    return X
