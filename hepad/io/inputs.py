"""From what users type (paths, globs, lists, filesets, URLs) to the files to read."""

import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hepad.core.errors import HepadError
from hepad.io.hepdata_kind import hepdata_kind

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

USER_AGENT = f"hepad/{version('hepad')}"
"""How hepad names itself to web servers. Zenodo is reported to throttle or refuse the libraries' default names."""

_MAX_LIST_BYTES = 64 << 20
_LISTED = re.compile(r".+\.(root|h5|hdf5?|parquet|pq|csv|tsv|np[yz])(\?.*|:[\w/]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Input:
    """One table to read."""

    path: str  # or a URL
    tree: str | None = None
    dataset: str | None = None  # its name in a coffea fileset
    labels: str | None = None  # a file with one label for each of its events

    def absolute(self) -> "Input":
        """Return this input with absolute paths, which mean the same in any working folder."""
        path = self.path if is_url(self.path) else str(Path(self.path).absolute())
        return replace(self, path=path, labels=self.labels and str(Path(self.labels).absolute()))

    @property
    def location(self) -> str:
        """A path or URL that is the same for all names of one file, such as its links."""
        return self.path if is_url(self.path) else os.path.realpath(self.path)


def is_url(path: str) -> bool:
    return re.match(r"(https?|roots?)://", path, re.IGNORECASE) is not None


def several(items: Any) -> tuple[Any, ...]:
    """Return the items as a tuple. A single name or path counts as one item, and not as its letters."""
    return (items,) if isinstance(items, str | os.PathLike) else tuple(items)


def is_paths(given: Any) -> bool:
    """Tell whether a table was given as files, and not in memory."""
    items = given if isinstance(given, list | tuple) else [given]
    return all(isinstance(item, str | os.PathLike) for item in items)


def expand(arguments: Paths, tree: str | None = None) -> list[Input]:
    """Return the files that paths, patterns, lists and filesets mean, in the order given and sorted within a pattern.

    `tree` is for the files that name no tree of their own. A file that comes twice is refused.
    """
    inputs = [found for argument in several(arguments) for found in _expand(os.fspath(argument))]
    if not inputs:
        raise HepadError("there are no inputs; give at least one file")
    inputs = [found if found.tree else replace(found, tree=tree) for found in inputs]
    _refuse_repeats(inputs)
    return inputs


def expand_apart(first: Paths, second: Paths, tree: str | None = None) -> tuple[list[Input], list[Input]]:
    """Expand two groups of inputs, such as data and template, and refuse a file that is in both."""
    groups = expand(first, tree), expand(second, tree)
    _refuse_repeats(groups[0] + groups[1])
    return groups


def _refuse_repeats(inputs: list[Input]) -> None:
    """A file may come twice only with two different trees named."""
    seen: dict[str, set[str | None]] = defaultdict(set)
    for found in inputs:
        trees = seen[found.location]
        if trees and (found.tree is None or trees & {None, found.tree}):
            raise HepadError(
                f"{found.path}: it is among the inputs twice, which would count its events twice; drop one"
            )
        trees.add(found.tree)


def labelled(inputs: list[Input], labels: Paths) -> list[Input]:
    """Return the inputs, each with its file of labels if any are given."""
    if not (labels := several(labels)):
        return inputs
    if len(labels) != len(inputs):
        raise HepadError(f"there are {len(labels)} label files for {len(inputs)} inputs; give one each, in their order")
    return [replace(file, labels=os.fspath(path)) for file, path in zip(inputs, labels, strict=True)]


def _expand(argument: str) -> list[Input]:
    path = Path(argument)
    if not is_url(argument) and path.suffix.lower() in (".json", ".txt", ".list") and path.is_file():
        listed = list(_fileset(path) if path.suffix.lower() == ".json" else _listed(path))
        if listed:
            return listed
        if path.suffix.lower() != ".txt":  # which can also be a table
            raise HepadError(f"{path}: it lists no files; give one path or URL a line, or a coffea fileset")
    return _files(argument)


def without_tree(name: str) -> tuple[str, str | None]:
    """Split `file.root:tree`, or HEPData's `table.yaml:variable`, in two. The tree is None if the name has none."""
    if os.path.lexists(name):
        return name, None
    if match := re.fullmatch(r"(.+\.root):([^:]+)", name, re.IGNORECASE):
        return match[1], match[2]
    match = re.fullmatch(r"(.+?\.(?:csv|ya?ml)):(.+)", name, re.IGNORECASE)
    if match and (hepdata_kind(match[1]) or not os.path.lexists(match[1])):
        return match[1], match[2]
    return name, None


def _files(name: str, base: Path | None = None) -> list[Input]:
    """Return the files that one path, pattern or URL means.

    `base` is the folder of the list that holds the name. A path is relative to it, or else to the working folder.
    """
    name, tree = without_tree(name)
    if is_url(name):
        return [Input(name, tree)]
    name = os.path.expanduser(name.removeprefix("file://"))  # noqa: PTH111
    places = [str(base / name), name] if base else [name]
    if existing := [place for place in places if os.path.lexists(place)]:
        if len({os.path.realpath(place) for place in existing}) > 1:
            raise HepadError(f"{name}: it exists both here and beside its list in {base}; list it by its full path")
        return [Input(existing[0], tree)]
    if not re.search(r"[*?\[]", name):
        return [Input(places[0], tree)]
    for place in places:
        if matches := sorted(glob.glob(place, recursive=True)):  # noqa: PTH207
            return [Input(match, tree) for match in matches]
    raise HepadError(f"{name}: no file matches this pattern; check the path")


def _text(path: Path, most: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(most)
    except UnicodeDecodeError:
        raise HepadError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None


def _entries(text: str) -> list[str]:
    stripped = (line.strip().rstrip(",;").strip("\"'") for line in text.splitlines())
    return [line for line in stripped if line and not line.startswith("#")]


def _whole(path: Path) -> str:
    if path.stat().st_size > _MAX_LIST_BYTES:
        raise HepadError(f"{path}: it is over the limit of 64 MiB for a list of files; check that it is one")
    return _text(path, -1)


def _listed(path: Path) -> Iterator[Input]:
    if path.suffix.lower() == ".txt" and not any(map(_LISTED.fullmatch, _entries(_text(path, 1 << 16)))):
        return
    for entry in _entries(_whole(path)):
        yield from _files(entry, path.parent)


def _fileset(path: Path) -> Iterator[Input]:
    """Yield the files of a coffea fileset, in any of its forms.

    Those are {dataset: [files]}, {dataset: {"files": [files], "treename": tree}} and
    {dataset: {"files": {file: tree}}}.
    """
    text = _whole(path)
    try:
        fileset = json.loads(text, object_pairs_hook=_unique_keys)
        for dataset, entry in ({None: fileset} if isinstance(fileset, list) else fileset).items():
            files, tree = (entry["files"], entry.get("treename")) if isinstance(entry, dict) else (entry, None)
            files = [files] if isinstance(files, str) else files
            for name, details in files.items() if isinstance(files, dict) else [(name, tree) for name in files]:
                own = details["object_path"] if isinstance(details, dict) else details
                if not isinstance(own, str | None):
                    raise TypeError
                yield from (Input(found.path, found.tree or own, dataset) for found in _files(name, path.parent))
    except HepadError:
        raise
    except (ValueError, RecursionError) as error:
        raise HepadError(f"{path}: it is not a valid fileset ({error}); mend it") from None
    except (KeyError, TypeError, AttributeError):
        raise HepadError(f'{path}: it is not a coffea fileset; write {{"dataset": {{"files": [...]}}}}') from None


def _unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    unique: dict[str, Any] = {}
    for key, value in pairs:
        if key in unique:
            raise ValueError(f"'{key}' is there twice")
        unique[key] = value
    return unique
