"""ROOT files, local or remote: TTrees and RNTuples in, TTrees and histograms out.

uproot and hist are imported where they are used, so that a command that opens no ROOT file does not wait for them.
"""

import logging
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Columns
from hepad.core.cutflow import Count, CutFlow
from hepad.core.errors import HepadError, listing
from hepad.core.provenance import Record
from hepad.io.damage import damage_reported
from hepad.io.inputs import USER_AGENT, is_url
from hepad.io.retries import repeat_while_busy
from hepad.io.root_branches import free_name, named_branches
from hepad.io.source import OTHER, Column, Source, column_of, leaves

TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_USUAL_TREES = ("Events", "Delphes")
_BESIDE_EVENTS = {"Runs", "LuminosityBlocks", "MetaData", "ParameterSets"}  # NanoAOD's other trees
_SLOW_BRANCHES = 1000  # the time of uproot's `mktree` grows with the square of their number
_TIMEOUT = 60  # seconds
_log = logging.getLogger(__name__)


def _is_skim_without_events(file: Any, trees: Sequence[str]) -> bool:
    """Tell whether this is simulated NanoAOD of which a skim kept no event, and so wrote no tree for them."""
    if "Runs" not in trees or not _BESIDE_EVENTS.issuperset(trees):
        return False
    return any(branch.startswith("genEvent") for branch in file["Runs"].keys())  # noqa: SIM118


class RootSource(Source):
    def open(self, tree: str | None) -> None:
        import uproot

        file = self.resources.enter_context(self._open(self.name))
        self.identity = f"{file.file.uuid}/{file.file.fEND}"
        names = [name for name, kind in file.classnames(cycle=False).items() if kind in TABLE_CLASSES]
        self.columns = {}
        self._readers: dict[str, _Buffered] = {}
        self._branches: dict[str, Any] = {}  # uproot's, for each column of a TTree
        self._numbered: set[str] = set()  # the columns whose names had to be given a number
        if tree in (None, "Events") and _is_skim_without_events(file, names):
            self.format, self.tree, self.rows = "ROOT TTree", "Events", 0
            return
        self.tree = self._choose(names, tree, "tree", _USUAL_TREES)
        table = file[self.tree]
        self.rows = int(table.num_entries)
        if isinstance(table, uproot.TTree):
            self._open_ttree(table)
        else:
            self._open_rntuple(table)
        for key in file.keys(recursive=False, filter_name="provenance", filter_classname="TObjString"):
            if record := provenance.parse(file[key], self.name):
                self.provenance.append(record)
        if self.provenance and "cutflow" in file:
            self.cutflow = _read_cutflow(file)

    def _open(self, path: str) -> Any:
        import uproot

        options = {"array_cache": None}
        if not is_url(path):
            # uproot takes a colon in a name for the start of an object's path, and fsspec has more such rules.
            file = uproot.open(self.resources.enter_context(Path(path).open("rb")), **options)  # noqa: SIM115
            if (size := Path(path).stat().st_size) < file.file.fEND:
                raise self.error(f"it is truncated ({size:,} of {file.file.fEND:,} bytes); copy or make it again")
            return file
        remote = _web_options(path) if path.lower().startswith("http") else {"timeout": _TIMEOUT}
        try:
            return uproot.open({path: None}, handler=None, **options, **remote)
        except HepadError:
            raise
        except ImportError:
            raise self.error("reading root:// needs the XRootD client; install hepad's extra [xrootd]") from None
        except Exception as error:
            detail = " ".join(str(error.__cause__ or error).split())[:120]
            raise self.error(f"it cannot be opened as a ROOT file ({detail}); check the URL and your access") from error

    def _open_ttree(self, tree: Any) -> None:
        self.format = "ROOT TTree"
        empties: dict[str, ak.Array | None] = {}  # NanoAOD has 1800 branches of a dozen types
        for named in named_branches(tree):
            branch = named.branch
            if (kind := repr(branch.interpretation)) not in empties:
                empties[kind] = _empty_array(branch)
            if (empty := empties[kind]) is None:
                self.columns[free_name(named.name, self.columns)] = OTHER
                continue
            reader = _Buffered(partial(_branch_rows, branch), partial(getattr, branch, "entry_offsets"), empty)
            if empty.fields and empty.ndim == 1:  # a leaf list, or an object that is not split
                members = list(leaves(empty))
            else:
                members = [((), column_of(empty.type.content)._replace(counter=named.counter))]
            # A list of TLorentzVector, whole or split. Those that are members of a split class give only their mass.
            is_whole = empty.fields == ["fP", "fE"] and named.counter is None
            if empty.ndim == 2 and (is_whole or named.name.endswith(".fP")):
                members += leaves(empty)
            for parts, column in members:
                name = self._add(".".join((named.name, *parts)), column, reader, parts)
                self._branches[name] = branch
                if empty.ndim > 1 and empty.fields == ["fP", "fE"] and not parts:
                    self.four_vectors.add(name)
                if named.is_numbered:
                    self._numbered.add(name)
                if named.other_name:
                    self.other_names[".".join((named.other_name.rstrip("."), *parts))] = name

    def _open_rntuple(self, ntuple: Any) -> None:
        self.format = "ROOT RNTuple"
        empty = ak.Array(ntuple.to_akform()[0].length_zero_array())
        clusters = [0, *accumulate(cluster.num_entries for cluster in ntuple.cluster_summaries)]
        for parts, column in leaves(empty):
            reader = _Buffered(partial(_field_rows, ntuple, parts), lambda: clusters, empty[parts])
            self._add(".".join(parts), column, reader, ())

    def _add(self, wanted: str, column: Column, reader: "_Buffered", field: tuple[str, ...]) -> str:
        """Add a column, and return the name that it gets."""
        if (name := free_name(wanted, self.columns)) != wanted:
            self._numbered.add(name)
        self.columns[name], self._readers[name] = column, reader.of_field(field)
        return name

    def readable(self, names: Sequence[str]) -> list[str]:
        if numbered := [name for name in names if name in self._numbered]:
            cause = "some of its branches have the same name, so the later ones get a number"
            self.notes.append(f"{self.name}: {cause}: {listing(numbered, most=3)}")
        with damage_reported(self.name):
            return super().readable(names)

    def _can_read(self, name: str) -> bool:
        """Try the first basket of a branch of C++ objects. uproot describes bitsets, say, but cannot read them."""
        branch = self._branches.get(name)
        if branch is None or not branch.num_baskets or _holds_plain_numbers(branch):
            return True
        first = branch.basket(0)  # if its bytes cannot be unpacked, the file is damaged
        try:
            branch.array(entry_stop=first.num_entries)
        except (OSError, MemoryError):
            raise
        except Exception:  # uproot raises errors of many kinds for a layout that it does not understand
            return False
        return True

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        columns = {}
        for name in names:
            try:
                columns[name] = self._readers[name].take(start, stop)
            except Exception:
                if self._can_read(name):
                    raise
                kind = self._branches[name].typename
                raise self.error(f"uproot cannot read its branch '{name}' ({kind}); use another") from None
        return columns


def _web_options(url: str) -> dict[str, Any]:
    """Return the options for aiohttp. The time limit is on silence, so a pause for a busy server does not count."""
    import aiohttp

    return {
        "headers": {"User-Agent": USER_AGENT},
        "timeout": aiohttp.ClientTimeout(sock_connect=_TIMEOUT, sock_read=_TIMEOUT),
        "middlewares": [partial(repeat_while_busy, url)],
    }


def _holds_plain_numbers(branch: Any) -> bool:
    import uproot

    kind = branch.interpretation
    return type(kind.content if isinstance(kind, uproot.AsJagged) else kind) is uproot.AsDtype


def _empty_array(branch: Any) -> ak.Array | None:
    try:
        return ak.Array(branch.interpretation.awkward_form(branch.file).length_zero_array())
    except Exception:  # a class that uproot cannot make an array of
        return None


def _branch_rows(branch: Any, start: int, stop: int) -> ak.Array:
    return branch.array(entry_start=start, entry_stop=stop)


def _field_rows(ntuple: Any, parts: tuple[str, ...], start: int, stop: int) -> ak.Array:
    return ntuple.arrays(filter_name=".".join(parts), entry_start=start, entry_stop=stop)[parts]


class _Buffered:
    """Keeps the baskets that it last unpacked. One basket can hold a whole file, and so serve many ranges."""

    def __init__(
        self, read: Callable[[int, int], ak.Array], edges: Callable[[], Sequence[int]], empty: ak.Array
    ) -> None:
        self._read, self._edges, self._empty = read, edges, empty
        self._first, self._held = 0, empty

    def of_field(self, field: tuple[str, ...]) -> "_Buffered":
        if not field:
            return self
        return _Buffered(lambda start, stop: self._read(start, stop)[field], self._edges, self._empty[field])

    def take(self, start: int, stop: int) -> ak.Array:
        if start == stop:
            return self._empty
        if not self._first <= start < stop <= self._first + len(self._held):
            edges = self._edges()
            self._first = int(edges[bisect_right(edges, start) - 1])
            self._held = self._read(self._first, int(edges[bisect_left(edges, stop)]))
        return self._held[start - self._first : stop - self._first]


class RootSink:
    """Writes a TTree, which unlike an RNTuple can be made a friend of the tree that it was computed from."""

    def __init__(self, path: Path, tree: str, empty: Columns, counters: dict[str, str]) -> None:
        self._names = {name: branch_name(name) for name in empty}
        if len(set(self._names.values())) < len(empty):
            raise HepadError("two columns differ only in characters that a ROOT branch cannot have; rename one")
        types = {self._names[name]: ak.type(values).content for name, values in empty.items()}
        if unfit := [name for name, kind in types.items() if not fits_ttree(column_of(kind)) or "?" in str(kind)]:
            raise HepadError(f"the column '{unfit[0]}' does not fit a TTree; write .parquet")
        counted = {self._names[name]: branch_name(counter) for name, counter in counters.items() if name in empty}
        # Any other list gets a counter of its own, under a name that no column has.
        for name in types.keys() - counted.keys():
            counted[name] = f"n{name}"
            while counted[name] in types:
                counted[name] += "_"
        if len(types) >= _SLOW_BRANCHES:
            _log.info("uproot is slow to start a tree of %d branches; a .parquet output is not", len(types))
        with ExitStack() as stack:
            self._file = stack.enter_context(create(path))
            try:
                self._tree = self._file.mktree(tree, types, counter_name=counted.get)
            except ValueError as error:
                raise HepadError(f"these columns do not fit a TTree ({error}); write .parquet") from None
            self._resources = stack.pop_all()

    def append(self, columns: Columns) -> None:
        branches = {self._names[name]: values for name, values in columns.items()}
        try:
            self._tree.extend(branches)
        except ValueError as error:  # such as lists that share a counter in one input, and differ in another
            raise HepadError(f"these columns do not fit a TTree ({error}); write .parquet") from None

    def describe(self, record: Record, cutflow: CutFlow) -> None:
        import hist

        self._file["provenance"] = provenance.to_json(record)
        events, weights, squares = np.array(list(cutflow.steps.values()), float).T
        for name, values, variances in (("cutflow", events, events), ("cutflow_weighted", weights, squares)):
            steps = hist.axis.StrCategory(list(cutflow.steps), name="step", overflow=False)
            histogram = hist.Hist(steps, storage=hist.storage.Weight())
            histogram[...] = np.column_stack([values, variances])
            self._file[name] = histogram

    def close(self) -> None:
        self._resources.close()


@contextmanager
def create(path: Path) -> Iterator[Any]:
    """Open a new ROOT file for writing, whatever characters its name has."""
    import uproot

    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        yield file


def branch_name(name: str) -> str:
    """Return the name with underscores for the characters that RDataFrame cannot use in an expression."""
    return re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)


def fits_ttree(column: Column) -> bool:
    """Tell whether uproot can write the column to a TTree, which lists of lists of varying length rule out."""
    return column.kind != "other" and None not in column.shape[1:]


def _read_cutflow(file: Any) -> CutFlow | None:
    counts, weighted = file["cutflow"], file["cutflow_weighted"]
    if not counts.axis().labels():  # hadd drops them when it merges unlike cut flows
        return None
    rows = zip(counts.axis().labels(), counts.values(), weighted.values(), weighted.variances(), strict=False)
    return CutFlow({str(step): Count(int(events), float(w), float(w2)) for step, events, w, w2 in rows})
