"""One-dimensional histograms in: a TH1 in a ROOT file, an object of hist, uproot or PyROOT, or NumPy's pair."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError, listing, suggestion
from hepad.core.masks import all_visible
from hepad.core.provenance import Record
from hepad.io.formats import format_of
from hepad.io.inputs import Input, expand, is_paths, is_url
from hepad.io.root import TABLE_CLASSES

MAX_BINS = 1_000_000


class Histogram(NamedTuple):
    """A histogram without its underflow and overflow. `name` is for messages, and `label` is the title of its axis."""

    name: str
    label: str
    edges: Floats
    values: Floats
    variances: Floats
    sources: list[Record]
    is_used: Mask
    notes: tuple[str, ...] = ()


def histogram_of(given: Any, tree: str | None, role: str) -> Histogram | None:
    """Return what a user gave as a histogram, or None if it is a table. Those of several files are added.

    In a local ROOT file it is named as a tree is, or else it is the only histogram of a file that has no tree.
    """
    if not is_paths(given):
        return _of_object(given, f"the {role}")
    files = expand(given, tree)
    if (first := _in_file(files[0])) is None:
        return None
    for file in files[1:]:
        if (other := _in_file(file)) is None or not same_edges(other.edges, first.edges):
            raise HepadError(f"{file.path}: it holds no histogram with the bins of {first.name}; give inputs alike")
        sums = {name: getattr(first, name) + getattr(other, name) for name in ("values", "variances", "sources")}
        first = first._replace(**sums)
    return first


def same_edges(first: Floats, second: Floats) -> bool:
    """Tell whether two histograms have the same bins, but for rounding."""
    return len(first) == len(second) and bool(np.abs(first - second).max() < 1e-3 * np.diff(first).min())


def _in_file(file: Input) -> Histogram | None:
    if is_url(file.path) or format_of(file.path) != "root":
        return None
    import uproot  # late, so that a search of another format does not wait for it

    with ExitStack() as stack:
        try:
            folder = stack.enter_context(uproot.open(stack.enter_context(Path(file.path).open("rb"))))
            kinds = folder.classnames(cycle=False)
        except Exception:  # the reader of tables says what is wrong with such a file
            return None
        names = [name for name, kind in kinds.items() if kind.startswith(("TH1", "TH2", "TH3", "TProfile"))]
        if not names or (file.tree not in names and any(kind in TABLE_CLASSES for kind in kinds.values())):
            return None
        if file.tree is None and len(names) > 1:
            raise HepadError(
                f"{file.path}: it has the histograms {listing(names)}; name one, as {file.path}:{names[0]}"
            )
        if (name := file.tree or names[0]) not in names:
            raise HepadError(f"{file.path}: it has no histogram '{name}'; {suggestion(name, names)}")
        try:
            stored = folder[name]
        except Exception as error:
            raise HepadError(f"{file.path}: '{name}' is damaged; copy or make the file again") from error
        found = _of_object(stored, f"{file.path}:{name}")
        return found and found._replace(sources=[{"path": file.absolute().path, "histogram": name}])


def _of_object(given: Any, name: str) -> Histogram | None:
    if hasattr(type(given), "GetNbinsX"):
        import uproot

        given = uproot.from_pyroot(given)
    if isinstance(given, tuple) and len(given) == 2 and all(np.ndim(part) == 1 for part in given):
        return _checked(name, "", given[1], given[0], None)
    if not hasattr(type(given), "variances"):
        return None
    axis = given.axes[0]
    if len(given.axes) != 1 or given.kind != "COUNT" or axis.traits.discrete:
        raise HepadError(f"{name}: it does not count events in bins of one mass; project it onto the mass")
    label = axis.member("fTitle") if hasattr(axis, "member") else getattr(axis, "label", "")
    edges = axis.edges() if callable(axis.edges) else axis.edges
    return _checked(name, str(label), edges, given.values(), given.variances())


def _checked(name: str, label: str, edges: Any, values: Any, variances: Any) -> Histogram:
    edges, values, variances = (all_visible(part, f"{name}: a histogram") for part in (edges, values, variances))
    try:
        edges, values = np.array(edges, float), np.array(values, float)
    except (TypeError, ValueError):
        raise HepadError(f"{name}: its counts and edges must be numbers; give (counts, edges)") from None
    variances = values.copy() if variances is None else np.array(variances, float)
    if len(edges) != len(values) + 1 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise HepadError(
            f"{name}: its edges must be finite, ascending and one more than its bins; give (counts, edges)"
        )
    if not 1 <= len(values) <= MAX_BINS:
        raise HepadError(f"{name}: it has {len(values):,} bins, and the limit is {MAX_BINS:,}; rebin it")
    if not np.isfinite(values + variances).all() or not values.sum() > 0:
        raise HepadError(f"{name}: it is empty, or a bin is not a finite number; check that it is the right histogram")
    return Histogram(name, label, edges, values, np.abs(variances), [{"bins": len(values)}], np.ones(len(values), bool))
