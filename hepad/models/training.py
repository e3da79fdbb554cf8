"""Train a classifier to tell a table of data from a table of template."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sklearn.base import clone

from hepad.checks.inputs import Rows, Selection, check_selections, copies_doubt, id_hashes, warn_of, without_empty_files
from hepad.checks.stream import ValueSample, columns_to_check, summaries_of
from hepad.checks.summary import summaries_to_json
from hepad.checks.values import compare_tables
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
from hepad.features.preparation import AS_STORED, Cuts, Definitions, Preparation
from hepad.features.selection import check_not_empty, check_weight_column, cuts_and_masses, passing, weights_of
from hepad.features.sets import feature_names
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.features.table import as_matrix, origin
from hepad.io.inputs import Input
from hepad.io.source import folded
from hepad.models.diagnostics import diagnose
from hepad.models.fingerprints import Fingerprints
from hepad.models.model import Model
from hepad.stats.effective import dominance, effective_rows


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
    tables, of a sentinel such as -999 in only one, of copies of rows, and of weights that few rows dominate.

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
    selection: Selection
    rows: Rows
    masses: Array | None  # of the used rows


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
    sides = {
        side: [
            _survey(table, f"the {side}", names, weight, window, preparation) for table in without_empty_files(tables)
        ]
        for side, tables in (("data", data), ("template", template))
    }
    parts = [*sides["data"], *sides["template"]]
    check_weight_column(weight, {part.name: part.weights is not None for part in parts})
    made_with = agreed_settings((part.name, part.settings) for part in parts)
    doubts = check_selections(*([part.selection for part in of_side] for of_side in sides.values()), window=window)
    summaries = {side: _summary(of_side, window) for side, of_side in sides.items()}

    X, samples = _features(parts, names, preparation)
    y = np.arange(len(X)) < sum(part.used.sum() for part in sides["data"])
    weights = _weights(parts)
    estimator = _own_copy(classifier)
    warn_of([*doubts, *_doubts_of_rows(parts, samples, X), *_doubts_of_weights(sides, estimator.negative_weights)])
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
        derived=[name for name in names if all(name in part.derived for part in parts)],
        feature_values=summaries_to_json(summaries_of(samples)),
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


def _survey(
    given: Any,
    name: str,
    features: Sequence[str],
    weight: str | None,
    window: SignalRegion | None,
    preparation: Preparation,
) -> _Part:
    """Find which rows of one input are used and what they weigh, without yet reading its features."""
    with preparation.open(given, name) as table:
        precision = table.matrix(features, 0, 0).dtype
        cuts, masses = cuts_and_masses(table, window)
        used = passing(cuts, table.rows)
        weights = weights_of(table, weight, used) if weight is None or table.has(weight) else None
        cutflow = CutFlow.of(table.rows, cuts, weights)
        where = origin(given, table.source) if isinstance(given, Input) else {"rows": table.rows}
        return _Part(
            table=given,
            name=table.name,
            used=used,
            weights=None if weights is None else weights[used],
            cutflow=cutflow,
            precision=precision,
            settings=table.settings.for_features(features),
            derived=list(filter(table.is_derived, features)),
            origin=where,
            selection=Selection.of(table, cuts, masses, window),
            rows=Rows(table.name, int(used.sum()), id_hashes(table, used)),
            masses=None if masses is None else masses[used],
        )


def _weights(parts: list[_Part]) -> Floats:
    """Return the weights of the used rows of all parts. Those of a table without weights are 1."""
    return np.concatenate([np.ones(part.rows.size) if part.weights is None else part.weights for part in parts])


def _doubts_of_rows(parts: list[_Part], samples: list[ValueSample], X: Array) -> Iterator[str | None]:
    """Yield what is suspicious in the features `X` of all parts: other units, sentinels and copies."""
    tables = [(part.name, summaries_of([sample])) for part, sample in zip(parts, samples, strict=True)]
    yield from (doubt.message for doubt in compare_tables(tables))
    columns, masses = list(X.T), [part.masses for part in parts if part.masses is not None]
    if len(columns) == 1 and len(masses) == len(parts):  # one number alone agrees too often by chance
        columns.append(np.concatenate(masses))
    consequence = "which a classifier learns by heart, as they defeat its early stopping"
    yield copies_doubt([part.rows for part in parts], columns, consequence)


def _doubts_of_weights(sides: dict[str, list[_Part]], negative_weights: str) -> Iterator[str]:
    """Yield a message for the data or the template if few rows dominate it. It names the file of the heaviest row."""
    for side, parts in sides.items():
        weights = np.abs(_weights(parts)) if negative_weights == "abs" else _weights(parts).clip(0)
        if cause := dominance(weights, f"the {side}"):
            heaviest = parts[np.searchsorted(np.cumsum([part.rows.size for part in parts]), weights.argmax(), "right")]
            yield f"{heaviest.name}: {cause}, so the training rests on few rows; check the largest weights"


def _summary(parts: list[_Part], window: SignalRegion | None) -> Record:
    """Return the provenance of the data or of the template, or refuse if none of its `parts` gives a row."""
    cutflow, names = reduce(add, (part.cutflow for part in parts)), listing((part.name for part in parts), most=3)
    if not any(part.used.any() for part in parts):
        check_not_empty(names, max((part.cutflow for part in parts), key=lambda flow: flow.steps["all"]), window)
    rows = sum(int(part.used.sum()) for part in parts)
    sizes = {"rows": rows, "effective_rows": effective_rows(_weights(parts))}
    return {"sources": [part.origin for part in parts], **sizes, "cutflow": cutflow.to_json()}


def _features(parts: list[_Part], names: Sequence[str], preparation: Preparation) -> tuple[Array, list[ValueSample]]:
    """Return the used rows of all parts as one array of rows × features, and each part's sample for the checks."""
    shape = sum(int(part.used.sum()) for part in parts), len(names)
    X, filled = np.empty(shape, np.result_type(*(part.precision for part in parts))), 0
    samples = [ValueSample(part.rows.size) for part in parts]
    for part, sample in zip(parts, samples, strict=True):
        with preparation.open(part.table, part.name) as table:
            for start, stop in table.chunks():
                columns, used = table.numbers(columns_to_check(table, names), start, stop), part.used[start:stop]
                sample.see(columns, used)
                rows = as_matrix([columns[name] for name in names])[used]
                X[filled : filled + len(rows)] = rows
                filled += len(rows)
    return X, samples
