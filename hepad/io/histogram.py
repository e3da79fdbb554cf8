"""One-dimensional histograms in: a TH1, a table of bins, a table from HEPData, or an object in memory.

A ROOT file with one histogram and no tree needs no name for it. Errors that are all 0, as ROOT leaves them after
`Sumw2` and `SetBinContent`, are taken for those of counts.

`fit/density.py` later tells values per unit of mass from counts, by the first of these that decides: which reading is
smooth where the bins' width changes; which gives all bins one ratio of variance to value, or without errors whole
numbers; and HEPData's heading. The heading comes last, since many tables of counts are headed `DN/DM [GEV**-1]`.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError, listing, naming, suggestion
from hepad.core.masks import all_visible
from hepad.core.provenance import Record
from hepad.io.bin_table import MAX_BINS, read_bin_table
from hepad.io.bins import Bins, spans
from hepad.io.formats import format_of, open_source
from hepad.io.hepdata import read_hepdata
from hepad.io.hepdata_kind import hepdata_kind
from hepad.io.inputs import Input, expand, is_paths, is_url
from hepad.io.memory import MemorySource
from hepad.io.root import TABLE_CLASSES
from hepad.io.saturation import saturated_bins
from hepad.io.source import Source

_INFINITE = 1e50  # no count comes near it, and its powers would overflow


class Histogram(NamedTuple):
    """A histogram without its underflow and overflow. `name` is for messages, and `label` is the title of its axis.

    A bin that is not used, such as a gap, holds 0. Where no errors were given, the variances are the values. `notes`
    tell the user how it was read. `stated_width` is the width of mass that its heading says the values are per.
    """

    name: str
    label: str
    edges: Floats
    values: Floats
    variances: Floats
    sources: list[Record]
    is_used: Mask
    notes: tuple[str, ...] = ()
    stated_width: float | None = None


def histogram_of(given: Any, tree: str | None, role: str, bins: Sequence[str] | None = None) -> Histogram | None:
    """Return what a user gave as a histogram, or None if it is a table of events. Those of several files are added.

    In a local ROOT file it is named as a tree is, or else it is the only histogram of a file that has no tree. One of
    HEPData's dependent variables is named likewise. `bins` names the columns of a table of bins. The data must have
    them, and a table in another role holds events if it has none of them.
    """
    if not is_paths(given):
        histogram = _of_object(given, f"the {role}")
        if histogram is not None or bins is None:
            return histogram
        with MemorySource(given, f"the {role}") as source:
            return _of_table(source, role, bins)
    files = expand(given, tree)
    total = _in_file(files[0], role, bins)
    if total is None:
        return None
    for file in files[1:]:
        other = _in_file(file, role, bins)
        if other is None or not same_edges(other.edges, total.edges):
            raise HepadError(f"{file.path}: it holds no histogram with the bins of {total.name}; give inputs alike")
        total = _added(total, other)
    return total


def same_edges(first: Floats, second: Floats) -> bool:
    """Tell whether two histograms have the same bins, but for rounding."""
    return len(first) == len(second) and bool(np.abs(first - second).max() < 1e-3 * np.diff(first).min())


def _added(first: Histogram, second: Histogram) -> Histogram:
    if first.stated_width != second.stated_width:
        raise HepadError(f"{second.name}: its values have another unit than those of {first.name}; give inputs alike")
    is_used = first.is_used & second.is_used
    values = np.where(is_used, first.values + second.values, 0)
    if not values.sum() > 0:
        raise HepadError(f"{second.name}: it has no filled bin in common with {first.name}; give inputs alike")
    return first._replace(
        values=values,
        variances=np.where(is_used, first.variances + second.variances, 0),
        sources=first.sources + second.sources,
        is_used=is_used,
        notes=tuple(dict.fromkeys(first.notes + second.notes)),
    )


def _in_file(file: Input, role: str, bins: Sequence[str] | None) -> Histogram | None:
    kind = hepdata_kind(file.path)
    if kind == "yaml" and bins is not None and role == "data":
        raise HepadError(f"{file.path}: HEPData's YAML has no columns, and names its bins itself; leave out `bins=`")
    if kind is not None and (bins is None or role != "data"):
        return _of_hepdata(file)
    histogram = _in_root_file(file)
    if histogram is not None and bins is not None and role == "data":
        raise HepadError(f"{histogram.name}: it is a histogram, which has no columns; leave out `bins=`")
    if histogram is not None or bins is None:
        return histogram
    with open_source(file) as source:
        histogram = _of_table(source, role, bins)
    return histogram and histogram._replace(sources=[{"path": file.absolute().path, "columns": list(bins)}])


def _of_table(source: Source, role: str, columns: Sequence[str]) -> Histogram | None:
    if role != "data" and not any(map(source.find, columns)):
        return None
    return _of_bins(source.name, "", read_bin_table(source, columns))


def _of_hepdata(file: Input) -> Histogram:
    with naming(file.path):
        table = read_hepdata(file.path, file.tree)
    name = file.path if file.tree is None else f"{file.path}:{file.tree}"
    sources = [{"path": file.absolute().path, "histogram": table.variable}]
    return _of_bins(name, table.mass, table.bins)._replace(sources=sources, stated_width=table.stated_width)


def _in_root_file(file: Input) -> Histogram | None:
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
    if len(edges) != len(values) + 1 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise HepadError(
            f"{name}: its edges must be finite, ascending and one more than its bins; give (counts, edges)"
        )
    if not 1 <= len(values) <= MAX_BINS:
        raise HepadError(f"{name}: it has {len(values):,} bins, and the limit is {MAX_BINS:,}; rebin it")
    variances = None if variances is None else np.abs(np.array(variances, float))
    return _of_bins(name, label, Bins(edges, values, variances, np.ones(len(values), bool), ()))


def _of_bins(name: str, label: str, bins: Bins) -> Histogram:
    """Refuse what is no spectrum, give bins without errors those of counts, and leave out any that stopped counting."""
    edges, values, variances, is_used, notes = bins
    if variances is not None and not variances.any():
        notes += ("The bins' errors are all 0, so those of counts are taken",)
        variances = None
    if variances is None:
        variances = values.copy()
    if not ((np.abs(values) < _INFINITE).all() and (variances < _INFINITE**2).all() and (values > 0).any()):
        raise HepadError(f"{name}: it is empty, or a bin is not a finite number; check that it is the right histogram")
    if (values < 0).any() and np.array_equal(np.abs(values), np.abs(variances)):
        cause = f"a bin is negative, at {spans(edges, values < 0)}, so it holds no counts, yet it has no errors"
        raise HepadError(f"{name}: {cause}; give each bin's error")
    if not values.sum() > 0:
        raise HepadError(f"{name}: its bins add up to 0 or less; give the spectrum with its background")

    is_saturated = saturated_bins(values, variances)
    if is_saturated.any():
        cause = f"the bins at {spans(edges, is_saturated)} have stopped counting, as a TH1F does at 16,777,216"
        if not values[~is_saturated].sum() > 0:
            raise HepadError(f"{name}: {cause}; fill a TH1D")
        notes += (f"The spectrum is incomplete: {cause}. They are left out; fill a TH1D to search them",)
        is_used = is_used & ~is_saturated
        values, variances = np.where(is_used, values, 0), np.where(is_used, variances, 0)
    return Histogram(name, label, edges, values, variances, [{"bins": len(values)}], is_used, notes)
