"""A trained classifier that knows its features by name."""

import hashlib
import os
import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepad.checks.samples import columns_to_check
from hepad.checks.summary import Summaries
from hepad.core.arrays import Array, Floats
from hepad.core.columnar import eagerly, is_dask, over_flattened
from hepad.core.errors import HepadError, HepadWarning, listing, warn_of
from hepad.core.provenance import Record
from hepad.features.preparation import AS_STORED
from hepad.features.settings import FeatureSettings, check_against_model
from hepad.features.table import Table, as_matrix
from hepad.io.damage import Damaged, damage_reported, damaged_if
from hepad.io.formats import format_of
from hepad.io.memory import MemorySource
from hepad.io.outputs import atomic
from hepad.learners.flat import FlatClassifier
from hepad.learners.network import Networks
from hepad.learners.oblique.blend import Blend
from hepad.learners.svm.machine import Machine
from hepad.learners.trees.forest import Forest
from hepad.models.file import read_archive, write_archive
from hepad.models.fingerprints import Fingerprints
from hepad.models.record import ModelRecord
from hepad.models.tmva_weights import read_weight_file
from hepad.models.values import trained_values, unlike_training

_KINDS: dict[str, type[FlatClassifier]] = {kind.kind: kind for kind in (Forest, Blend, Networks, Machine)}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained classifier that finds its features in a table by their names. `train` and `load_model` return one.

    Attributes
    ----------
    features : tuple of str
        The columns that it reads.
    provenance : dict
        How it was made: the classifier's settings, the inputs with their cut flows, how their features were made, and
        the libraries' versions.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> data, template = {"mass": rng.normal(500, 50, 1000)}, {"mass": rng.normal(100, 50, 1000)}
    >>> model = hepad.train(data, template, features="mass", classifier=hepad.HGBDT(members=2, random_state=0))
    >>> model.features, model.provenance["data"]["rows"]
    (('mass',), 1000)
    >>> model.score({"mass": [90.0, 510.0]}).round(1).tolist()
    [0.0, 1.0]
    """

    features: tuple[str, ...]
    provenance: Record
    _classifier: Any  # a FlatClassifier, or an estimator that has no such form
    _fingerprints: Fingerprints

    def __repr__(self) -> str:
        return f"Model({self._classifier!r}, features=[{listing(self.features)}])"

    def score(self, table: Any, *, jobs: int | None = None) -> Any:
        """Give the probability that each row is data rather than template.

        It refuses a table whose features were made with other settings than the model's. It warns of a feature in
        another unit than in the training, of a sentinel such as -999 that the training lacked, and of rows that the
        model was trained on.

        Records for each jet give a score for each jet. A record that is None gives NaN, or None inside lists.

        Parameters
        ----------
        table : awkward records, dict of arrays or DataFrame
            It must have the model's `features`, or the columns that they are derived or were defined from.
        jobs : int, optional
            The number of threads; all cores by default.

        Returns
        -------
        numpy.ndarray, awkward.Array or dask_awkward.Array
            One score for each row, which is NaN where it cannot be computed. Nested or dask records give an array of
            their own kind, and all other tables a NumPy array.
        """
        if not (is_dask(table) or isinstance(table, ak.Array)):
            return self._score_rows(table, jobs)
        form = table.form if is_dask(table) else table.layout.form
        rows = ak.Array(form.length_zero_array())
        while rows.ndim > 1:
            rows = ak.flatten(rows)
        empty = self._table(source := MemorySource(ak.Array(rows, attrs=dict(table.attrs)), "the table"))
        warn_of([*check_against_model((empty.name, empty.settings), ("the model", settings_of(self))), *source.notes])
        empty.read(self.features)
        needed = ak.zip({name: table[name] for name in source.asked}, depth_limit=table.ndim)
        compute = partial(over_flattened, partial(self._score_records, n_jobs=jobs), levels=table.ndim - 1)
        scores = eagerly(compute, needed)
        if table.ndim > 1:
            return scores
        scores = ak.fill_none(scores, np.nan)
        return scores if is_dask(scores) or ak.backend(scores) == "typetracer" else ak.to_numpy(scores)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `load_model` and `hepad score` read. It holds no pickle.

        Parameters
        ----------
        path : path
            Where to write it, such as "model.hepad". A file that is there is replaced.
        """
        with atomic([Path(path)]) as (draft,):
            write_model(self, draft)

    @cached_property
    def _values(self) -> Summaries:
        return trained_values(self.provenance, "the model")

    def _table(self, source: MemorySource) -> Table:
        """Return the source as a table with those of the model's defined columns that it does not store."""
        return AS_STORED.inheriting(settings_of(self), self.features, source.columns).table(source)

    def _score_records(self, records: ak.Array, n_jobs: int | None) -> ak.Array:
        return ak.Array(self._score_rows(records, n_jobs))

    def _score_rows(self, rows: Any, n_jobs: int | None) -> Floats:
        with MemorySource(rows, "the table") as source:
            table, chunks, doubts = self._table(source), [], {}
            for start, stop in table.chunks() or [(0, 0)]:
                columns = table.numbers(columns_to_check(table, self.features), start, stop)
                chunks.append(score_matrix(self, as_matrix([columns[name] for name in self.features]), n_jobs))
                for doubt in unlike_training(self._values, table.name, self.features, columns):
                    doubts[doubt.kind, doubt.columns] = doubt.message
        warn_of(doubts.values())
        if trained_on := rows_trained_on(self, sum(matches for _, matches in chunks), table.rows):
            warnings.warn(overlap_warning("the model", trained_on, table.rows), HepadWarning, stacklevel=3)
        return np.concatenate([scores for scores, _ in chunks])


def settings_of(model: Model) -> FeatureSettings:
    """Return how the tables that the model was trained on were made, as far as it recorded that."""
    return FeatureSettings.from_record(model.provenance, "the model")


def flat_form(model: Model) -> FlatClassifier:
    """Return the model's classifier as plain arrays, or refuse if its kind has no such form."""
    if not isinstance(model._classifier, FlatClassifier):
        raise HepadError(
            "this kind of classifier cannot be saved without pickle, or exported; use one of hepad's kinds"
        )
    return model._classifier


def write_model(model: Model, draft: Path) -> None:
    """Write the model file straight to `draft`, for a caller that renames it when all its outputs are complete."""
    flat = flat_form(model)
    header: Record = {"format": flat.format, "features": model.features}
    header |= {"classifier": {"kind": flat.kind} | flat.settings()}
    header |= {"chance_match": model._fingerprints.chance, "provenance": model.provenance}
    write_archive(draft, header, flat.arrays() | {"fingerprints": model._fingerprints.hashes})


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file, or the XML weight file of a BDT from TMVA. Either is checked whole, and cannot run code.

    Parameters
    ----------
    path : path
        The file. Its kind is known by its content.

    Returns
    -------
    Model
        A model from TMVA scores as `TMVA::Reader` does, on its scale, but gives NaN where that gives -999.

    Notes
    -----
    A model file is a zip archive. `hepad-model.json` has the `format`, the `features`, the `provenance`, and under
    `classifier` its `kind` and single values. The format is 2 for the kind `blend`, which `AnomalyBDT` can make, and 1
    for the others, so that older releases read what they can. The arrays depend on the kind:

    - `forest` has `baseline`, `weight` and `tree_counts` for each member, and `split_counts` for each tree. `parent`,
      `feature`, `threshold` and `missing_left` list all splits. A tree starts as leaf 0, and its split j moves the rows
      of leaf `parent` with a feature above the threshold to leaf j + 1. `value` lists all leaves. A member's score is
      the `link` (logistic, identity or tanh) of its sum, and the members are averaged by weight.
    - `blend` is a forest whose score is averaged with those of some smooth excesses. An excess e scores (1 + e)/(2 +
      e). Each has a `share` of the mean, a `log_height`, `is_slope` and `axis_counts`. Its `axes` are weighted sums of
      the features, plus `offsets`. For these, each feature is clipped from `low` to `high` and measured from `fill`,
      which also replaces NaN.
    - `networks` has the layers' `widths`, and in `parameters`, for each member, each layer's weights and then its
      biases.
    - `svm` has `scale`, `support_vectors` and `coefficients`. With `gamma` and `intercept` they give the decision
      value, and with `slope` and `offset` the probability.

    `fingerprints.npy` has 64-bit hashes of the training rows' features, by which the model knows those rows in any file
    and warns of them. Above 32,768 rows it keeps a random sample, and can then miss an overlap of a few rows. Features
    that often coincide by chance, such as a single one or a few small integers, cannot identify a row, so such a model
    never warns.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> data, template = {"mass": rng.normal(500, 50, 1000)}, {"mass": rng.normal(100, 50, 1000)}
    >>> model = hepad.train(data, template, features="mass", classifier=hepad.HGBDT(members=2, random_state=0))
    >>> model.save("mine.hepad")
    >>> hepad.load_model("mine.hepad").score({"mass": [90.0, 510.0]}).round(1).tolist()
    [0.0, 1.0]
    """
    name = os.fspath(path)
    if format_of(name) == "tmva":
        features, record, forest = read_weight_file(name)
        return Model(features, record, forest, Fingerprints(np.empty(0, np.uint64), 0.0))
    header, arrays = read_archive(name)
    with damage_reported(name):
        with damaged_if(KeyError, TypeError, ValueError, OverflowError):
            features, hashes, settings = header["features"], arrays.pop("fingerprints"), header["classifier"]
            record, chance, n_features = header["provenance"], float(header["chance_match"]), settings["n_features"]
        named = isinstance(features, list) and features and all(isinstance(feature, str) for feature in features)
        fits = named and type(n_features) is int and n_features == len(features)
        fits = fits and len(set(features)) == len(features)  # or a small table could become a vast matrix
        if not (fits and hashes.dtype == np.uint64 and hashes.ndim == 1):
            raise Damaged("its header is not a model's")
        ModelRecord.model_validate(record)
        FeatureSettings.from_record(record, name)
        trained_values(record, name)
        with damaged_if(KeyError, TypeError, ValueError):  # a classifier checks its fields, and raises if one is wrong
            flat = _KINDS[settings.pop("kind")](**settings | arrays)
        return Model(tuple(features), record, flat, Fingerprints(np.sort(hashes), chance))


def score_matrix(model: Model, X: Array, jobs: int | None) -> tuple[Floats, int]:
    """Return the scores of `X`, which is rows × features, and how many of its rows match the model's fingerprints."""
    classifier = model._classifier
    is_flat = isinstance(classifier, FlatClassifier)
    takes_nan = is_flat or classifier.__sklearn_tags__().input_tags.allow_nan
    scores, usable = np.full(len(X), np.nan), ~np.isnan(X).all(axis=1) if takes_nan else np.isfinite(X).all(axis=1)
    X = X if usable.all() else X[usable]
    scores[usable] = classifier.score(X, jobs) if is_flat else classifier.predict_proba(X)[:, 1]
    return scores, model._fingerprints.count(X)


def rows_trained_on(model: Model, matches: int, rows: int) -> int:
    """Estimate how many of `rows` rows the model was trained on, from the `matches` that `score_matrix` counted."""
    return model._fingerprints.estimate(matches, rows)


def overlap_warning(model: str, trained_on: int, rows: int) -> str:
    """Return the warning that the named `model` was trained on some of the rows that it has scored."""
    overlap = f"{model} was trained on about {trained_on:,} of these {rows:,} rows"
    return f"{overlap}, so their scores are biased; use unseen rows"


def identity(model: Model) -> str:
    """Return a digest of all that decides the model's scores, by which two files of scores can be told apart."""
    if not isinstance(flat := model._classifier, FlatClassifier):
        return os.urandom(16).hex()
    parts = [repr((model.features, flat.settings())).encode(), *(array.tobytes() for array in flat.arrays().values())]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]
