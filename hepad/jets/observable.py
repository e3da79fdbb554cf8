"""The contract of a jet observable: a jet's constituents in, named columns out."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import awkward as ak
import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, listing
from hepad.core.provenance import Record
from hepad.jets.particles import Particles


class Observable(Protocol):
    """Numbers that describe a jet, computed from its constituents.

    Any object with these three attributes and `compute` will do; it need not inherit from this class. Give it as
    `observables=` to `dijet_features`, `write_features` or `write_scores`. Each of its `columns` then appears twice in
    the table, as `light_<column>` and `heavy_<column>`.

    Attributes
    ----------
    name : str
        What tables, models and messages call the observable.
    columns : sequence of str
        The names of the numbers that it gives for each jet. They may hold letters, digits and underscores.
    settings : dict
        Everything that changes those numbers, as values that JSON can hold. Tables and models record it, and hepad
        refuses to mix those whose settings differ. It cannot see your code, so put a version here if that changes.

    Examples
    --------
    The share of a jet's pT that its hardest constituents carry:

    >>> import awkward as ak, hepad
    >>> class Hardest:
    ...     name, columns, settings = "hardest", ["share"], {"count": 1}
    ...
    ...     def compute(self, constituents):
    ...         pt = ak.sort(constituents.pt, ascending=False)
    ...         return {"share": ak.sum(pt[:, : self.settings["count"]], axis=1) / ak.sum(pt, axis=1)}
    >>> event = ak.zip({"pt": [[1200.0, 400.0, 1600.0]], "eta": [[0.2, -0.2, 0.0]], "phi": [[0.0, 0.0, 3.1]]})
    >>> hepad.dijet_features(event, observables=[Hardest()])[["light_share", "heavy_share"]].tolist()
    [{'light_share': 1.0, 'heavy_share': 0.75}]
    """

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> Sequence[str]: ...

    @property
    def settings(self) -> Mapping[str, Any]: ...

    def compute(self, constituents: ak.Array) -> Mapping[str, Any]:
        """Describe some jets. A jet's numbers must not depend on which other jets come with it.

        Parameters
        ----------
        constituents : awkward.Array
            Jets × particles, as four-vectors in GeV with `px`, `py`, `pz` and `E`, and all that the library `vector`
            derives from them, such as `pt`, `rapidity` and `deltaR`. There is at least one jet, and no jet is empty.

        Returns
        -------
        dict
            For each of `columns`, an array with one number for each jet. NaN or None means that it has no value.
        """


def checked_observables(given: Iterable[Observable | str] | Observable | str) -> tuple[Observable, ...]:
    """Return a user's `observables=` as a tuple of checked objects. A name stands for one of hepad's own kinds."""
    from hepad.jets import built_in  # the compiler and FastJet are slow to load

    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
    observables = tuple(built_in.from_text(part) if isinstance(part, str) else part for part in parts)
    for observable in observables:
        _check(observable)
    return observables


def _check(observable: Any) -> None:
    """Refuse an object that does not keep the contract, as far as that shows without running it."""
    if isinstance(observable, type):
        raise HepadError(f"the observable {observable.__name__} is a class; give an object, {observable.__name__}()")
    if lacking := [part for part in ("name", "columns", "settings", "compute") if not hasattr(observable, part)]:
        kind = getattr(observable, "__name__", type(observable).__name__)
        raise HepadError(f"{kind} is no observable, as it lacks {listing(lacking)}; see hepad.Observable")
    name, columns = observable.name, observable.columns
    if not (isinstance(name, str) and name):
        raise HepadError(f"an observable's name must be text, not {name!r}")
    is_list = isinstance(columns, Sequence) and not isinstance(columns, str) and len(columns) > 0
    if not (is_list and all(_is_plain_name(column) for column in columns)):
        cause = f"the observable '{name}' has the columns {columns!r}"
        raise HepadError(f"{cause}; give a list of names that hold only letters, digits and underscores")
    try:
        _plain_settings(observable)
    except (TypeError, ValueError):
        cause = f"the settings of the observable '{name}' cannot be recorded"
        raise HepadError(f"{cause}; give a dict of finite numbers, text, booleans and lists of them") from None


def _is_plain_name(column: Any) -> bool:
    return isinstance(column, str) and column != "" and column.isascii() and f"jet_{column}".isidentifier()


def _plain_settings(observable: Observable) -> Record:
    """Return the settings as they come back from a file. It raises if JSON cannot hold one of them exactly."""

    def from_numpy(value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError
        return value.tolist()

    return json.loads(json.dumps({**observable.settings}, default=from_numpy, allow_nan=False))


def record_of(observable: Observable) -> Record:
    """Return what tables and models store about an observable."""
    from hepad.jets import built_in

    return {
        "columns": list(observable.columns),
        "settings": _plain_settings(observable),
        "built_in": built_in.is_built_in(observable),
    }


def values_of(observable: Observable, jets: Particles) -> dict[str, Floats]:
    """Run an observable on the constituents of `jets`, and return its columns, each checked to hold a number a jet."""
    if not len(jets):
        return {column: np.empty(0) for column in observable.columns}
    result = observable.compute(jets.to_vectors())
    given = list(result) if isinstance(result, Mapping) else getattr(result, "fields", [])
    if set(given) != set(observable.columns):
        cause = f"the observable '{observable.name}' gave the columns {listing(given)}"
        raise HepadError(f"{cause}; it must return a dict with {listing(observable.columns)}")
    return {column: _numbers(result[column], len(jets), observable.name, column) for column in observable.columns}


def _numbers(values: Any, jets: int, observable: str, column: str) -> Floats:
    """Return one column of an observable's result in double precision, with NaN for None."""
    if not isinstance(values, ak.Array | np.ndarray) and isinstance(values, Sequence):
        values = ak.Array(values)
    if isinstance(values, ak.Array) and values.ndim == 1:
        values = ak.to_numpy(values)
    if not (isinstance(values, np.ndarray) and values.shape == (jets,) and values.dtype.kind in "biuf"):
        cause = f"the column '{column}' of the observable '{observable}' is not one number for each of {jets:,} jets"
        raise HepadError(f"{cause}; reduce over the particles, as with ak.sum(..., axis=1)")
    return np.ma.filled(values.astype(np.float64, copy=False), np.nan)
