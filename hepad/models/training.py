"""Train a classifier to tell a table of data from a table of template."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from hepad.checks.samples import summaries_of
from hepad.checks.summary import summaries_to_json
from hepad.checks.values import compare_tables
from hepad.classifiers.anomaly import AnomalyBDT
from hepad.classifiers.base import Classifier, flat_form_of, hold_out
from hepad.classifiers.hgbdt import HGBDT
from hepad.classifiers.tuning import tuned
from hepad.core import provenance
from hepad.core.errors import HepadError, warn_of
from hepad.core.parallel import seeds
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.preparation import AS_STORED, Cuts, Definitions, Preparation
from hepad.features.sets import feature_names
from hepad.features.settings import agreed_settings
from hepad.io.source import folded
from hepad.models.diagnostics import diagnose
from hepad.models.fingerprints import Fingerprints
from hepad.models.model import Model
from hepad.stats.effective import dominance, effective_rows
from hepad.tables.cutflow import check_not_empty, cutflow_of
from hepad.tables.doubts import doubt_of_copies, doubts_of_selection, summaries_by_input
from hepad.tables.files import without_empty_files
from hepad.tables.loader import load, used_weights
from hepad.tables.selection import SelectedInput, TableRequest, select
from hepad.tables.weights import Weighting, check_weight_column


def train(
    data: Any,
    template: Any,
    *,
    features: str | Iterable[str] = "baseline",
    classifier: Any = None,
    weight: str | None = None,
    tune: int = 0,
    holdout: float = 0.0,
    cut: Cuts = (),
    define: Definitions = (),
) -> Model:
    """Train a classifier to tell `data` (class 1) from `template` (class 0).

    Tables that were made with different settings are refused. It warns of a feature whose unit differs between the
    tables, of a sentinel such as -999 in only one, of copies of rows, and of weights that few rows dominate. An event
    that comes twice in the data, with the same ids and values, counts once.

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
        The event weight: a column, or an expression such as "genWeight * puWeight". A table without it weighs 1 a row.
    tune : int
        The number of optuna trials in which to choose the classifier's settings, on the validation loss.
    holdout : float
        The part of the rows, up to 0.5, to keep out of training for `plot.overtraining` and permutation importances.
    cut : str or list of str
        Expressions, such as "abs(delta_eta) < 1.3", or paths of luminosity masks in .json. Only the rows of both
        tables that pass all are used.
    define : dict or list of str
        New columns, such as {"balance": "light_pt / heavy_pt"} or "balance = light_pt / heavy_pt". They can be
        features, and the model then computes them itself.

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
        preparation=Preparation.of(cut, define),
    )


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
    preparation: Preparation = AS_STORED,
) -> Model:
    """Do what `train` does, for lists of tables or of `Input` files, and only on the rows with mjj in `window`."""
    names = feature_names(features)
    if "label" in map(folded, names):
        raise HepadError("'label' is the truth, which no classifier may see; leave it out of the features")
    if not 0 <= holdout <= 0.5:
        raise HepadError(f"the part to hold out must be from 0 to 0.5, not {holdout}")
    request = TableRequest(
        preparation=preparation, features=names, window=window, weighting=Weighting(weight, is_optional=True)
    )
    data_inputs = _selected(data, replace(request, name="the data", is_data=True))
    template_inputs = _selected(template, replace(request, name="the template"))
    inputs = [*data_inputs, *template_inputs]
    check_weight_column(weight, {part.name: part.weights is not None for part in inputs})
    made_with = agreed_settings((part.name, part.settings.for_features(names)) for part in inputs)
    doubts = doubts_of_selection(data_inputs, template_inputs)
    check_not_empty(data_inputs)
    check_not_empty(template_inputs)

    table = load(inputs)
    sides = {"data": table.inputs[: len(data_inputs)], "template": table.inputs[len(data_inputs) :]}
    X, weights = table.X, table.weights
    y = np.arange(len(X)) < sum(part.used_rows for part in sides["data"])
    estimator = _own_copy(classifier)
    doubts += [doubt.message for doubt in compare_tables(summaries_by_input(table))]
    copies = doubt_of_copies(table, "which a classifier learns by heart, as they defeat its early stopping")
    warn_of([*doubts, copies, *_doubts_of_weights(sides, estimator.negative_weights)])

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
        **preparation.to_json(),
        negative_weights={"rows": fitted.n_negative_weights_, "policy": fitted.negative_weights},
        **made_with.to_record(),
        derived=[name for name in names if all(name in part.derived for part in inputs)],
        feature_values=summaries_to_json(summaries_of(table.samples)),
        tuning=trials,
        diagnostics=diagnose(fitted, names, X, y, weights, held, rng),
        data=_summary(sides["data"]),
        template=_summary(sides["template"]),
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


def _selected(tables: Sequence[Any], request: TableRequest) -> list[SelectedInput]:
    return [select(table, request) for table in without_empty_files(tables)]


def _doubts_of_weights(sides: dict[str, list[SelectedInput]], negative_weights: str) -> Iterator[str]:
    """Yield a message for the data or the template if few rows dominate it. It names the file of the heaviest row."""
    for side, inputs in sides.items():
        signed = used_weights(inputs)
        weights = np.abs(signed) if negative_weights == "abs" else signed.clip(0)
        if cause := dominance(weights, f"the {side}"):
            ends = np.cumsum([part.used_rows for part in inputs])
            heaviest = inputs[np.searchsorted(ends, weights.argmax(), "right")]
            yield f"{heaviest.name}: {cause}, so the training rests on few rows; check the largest weights"


def _summary(inputs: list[SelectedInput]) -> Record:
    """Return the provenance of the data or of the template."""
    return {
        "sources": [part.origin for part in inputs],
        "rows": sum(part.used_rows for part in inputs),
        "effective_rows": effective_rows(used_weights(inputs)),
        "cutflow": cutflow_of(inputs).to_json(),
    }
