"""Read a written search or limit back. pydantic turns its JSON into the records, guided by their annotations."""

import json
import logging
import math
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import uproot
from pydantic import TypeAdapter, ValidationError

from hepad.api.results import Confirmation, LimitResult, SearchResult
from hepad.core import provenance
from hepad.core.errors import HepadError, warn_of
from hepad.core.provenance import Record
from hepad.core.regions import Window, span_of
from hepad.io.damage import Damaged, damage_reported
from hepad.limits.folds import folders_of, load_folds
from hepad.searches.config import SearchConfig
from hepad.searches.labels import labels_of
from hepad.stats.fit_inputs import model_in
from hepad.stats.significance import asimov_significance

Result = TypeVar("Result", SearchResult, LimitResult, Confirmation)

_NUMBERS = ("result.json", "limit.json")
_PROVENANCE = ("format", "kind", "settings", "sources", "other_sources", "jets", "versions")

_log = logging.getLogger(__name__)


def load_result(folder: str | os.PathLike[str]) -> SearchResult | LimitResult | Confirmation:
    """Read a result that this or an earlier release wrote. It needs none of the inputs, and runs no code.

    Parameters
    ----------
    folder
        The folder that a command or a result's `write` made, or its `result.json` or `limit.json`.

    Returns
    -------
    The `SearchResult` or the `LimitResult`, which `hepad.plot` can draw, or the `Confirmation`. It can `write` itself
    again. Its `to_json` gives the file as it was stored, with the fields that this release no longer has.

    Notes
    -----
    The figures are those of the original, and `write` gives the same JSON. A changed copy from `dataclasses.replace`
    has today's fields only. These things differ from the result that was written:

    - JSON has only null for NaN and infinity. Both come back as NaN, or as None in a list of events. A check keeps its
      `passed`.
    - The columns of `scores` have their names in `scores.root`, where `_` replaces a character that ROOT cannot use.
    - The result of a control region has no `scores` and no `config`, and a limit's point has `folds` only if the folder
      has them.
    - A folder that lacks `scores.root` or a config gives a warning, and a result without them.
    - From release 0.2.0, candidates have no `local_z` and no `checks`, and there is no figure `fit_<k>`. The labels are
      read from `search.toml`. A limit's models are read from its workspaces, and their backgrounds are fitted again.
    - Release 0.1.0 stored no candidates, no features before the cut, no band of the dijet fit and no config, so the
      report shows the windows.

    A damaged file or a newer format is a `HepadError`. If a folder holds both a search and a limit, give the path of
    the JSON file.
    """
    path = _file_of_numbers(Path(folder))
    with _reading(path):
        text = path.read_bytes()
        stored = json.loads(text)
        if provenance.parse(text, str(path)) is None or stored["kind"] not in ("search", "limit", "confirmation"):
            raise HepadError(f"{path}: it is no result of a search or a limit; give the folder that one of them wrote")
        if stored["kind"] == "confirmation":
            return _confirmation(stored)
        return _search(stored, path.parent) if stored["kind"] == "search" else _limit(stored, path.parent)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Report a value that is missing, or of the wrong kind, as damage to this file."""
    with damage_reported(str(path)):
        try:
            yield
        except HepadError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Damaged(f"it lacks {error}" if isinstance(error, KeyError) else str(error)) from error


def _file_of_numbers(folder: Path) -> Path:
    found = [path for path in (folder, *(folder / name for name in _NUMBERS)) if path.is_file()]
    if not found:
        cause = "it holds neither result.json nor limit.json" if folder.is_dir() else "there is no such folder"
        raise HepadError(f"{folder}: {cause}; give the folder that a search or a limit wrote")
    if len(found) > 1:
        raise HepadError(f"{folder}: it holds both a search and a limit; give the path of result.json or limit.json")
    return found[0]


def _search(stored: Record, folder: Path, *, is_control: bool = False) -> SearchResult:
    fields: Record = deepcopy(stored) | {"config": "", "scores": None}
    if "candidates" not in stored:
        _complete_release_0_1(fields, folder)
    elif not is_control:
        fields["config"] = _config(folder / "search.toml")
    if "labels" not in stored:
        fields["mass"] = _old_mass(stored, folder)
        fields["labels"] = _old_labels(folder, fields["mass"], fields["range"][1])
    for index, candidate in enumerate(fields["candidates"]):
        _restore_nan(candidate, candidate["is_nan"] if "is_nan" in candidate else _old_nan_features(stored, index))
    if stored.get("control"):
        fields["control"] = _search(stored["control"], folder, is_control=True)
    if not (stored["blind"] or is_control or _is_of_a_histogram(stored)):
        fields["scores"] = _scores(folder / "scores.root")
    result = _built(SearchResult, fields, stored)
    if result.best:  # as in a new result, it is one of the windows and no copy
        object.__setattr__(result, "best", result.windows[stored["windows"].index(stored["best"])])
    return result


def _confirmation(stored: Record) -> Confirmation:
    fields: Record = deepcopy(stored) | {"config": ""}
    _restore_nan(fields["candidate"], stored["candidate"]["is_nan"])
    return _built(Confirmation, fields, stored)


def _restore_nan(candidate: Record, is_nan: list[list[str]]) -> None:
    """JSON has no NaN, so it names the features whose range is that of their NaN, for each region."""
    for box, names in zip(("region", "other_region"), is_nan, strict=False):
        candidate[box] |= dict.fromkeys(names, (math.nan, math.nan))


def _limit(stored: Record, folder: Path) -> LimitResult:
    fields = deepcopy(stored)
    fields["config"], fields["search_config"] = _config(folder / "limit.toml"), _config(folder / "search.toml")
    if "labels" not in stored:
        fields["mass"] = stored["settings"]["mass"]
        labels = _old_labels(folder, fields["mass"], stored["points"][0]["mass"])
        fields["labels"] = labels | {"luminosity": stored["settings"]["luminosity"]}
    windows = {point["name"]: Window(*point["window"]) for point in fields["points"]}
    folders = folders_of(windows, are_shared=stored["settings"].get("method") != "tagger")
    for point in fields["points"]:
        if not point["name"].replace("_", "").isalnum():
            raise Damaged(f"{point['name']!r} cannot name the folder of a fit")
        if "model" not in point:
            workspace = folder / "fits" / point["name"] / "workspace.json"
            with _reading(workspace):
                point["model"] = model_in(json.loads(workspace.read_bytes()))
            point["fitted_background"] = point["model"].fitted_background()
        if "categories" not in point:
            point["categories"] = [_old_category(point)]
        models = folder / folders[point["name"]]
        point["folds"] = load_folds(models) if models.is_dir() else None
    return _built(LimitResult, fields, stored)


def _built(kind: type[Result], fields: Record, stored: Record) -> Result:
    """Make the result from those of the `fields` that it has, and let it keep all that was `stored`."""
    fields["cutflow"] = {"steps": stored["cutflow"]}
    fields["provenance"] = {key: deepcopy(stored[key]) for key in _PROVENANCE}
    adapter = TypeAdapter(kind)
    try:
        result = adapter.validate_python(fields)
    except ValidationError as error:
        # JSON has no NaN. It was stored as null, which is a fault anywhere but in the place of a float.
        for fault in error.errors():
            if fault["type"] != "float_type" or fault["input"] is not None:
                raise Damaged(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
            *parents, last = fault["loc"]
            parent: Any = fields
            for key in parents:
                parent = parent[key]
            parent[last] = math.nan
        result = adapter.validate_python(fields)
    object.__setattr__(result, "_stored", stored)
    return result


def _is_there(path: Path) -> bool:
    if not path.is_file():
        warn_of([f"{path}: it is missing, so the result lacks it; copy the whole folder"])
    return path.is_file()


def _config(path: Path) -> str:
    with _reading(path):
        return path.read_text("utf-8") if _is_there(path) else ""


def _scores(path: Path) -> Record | None:
    if not _is_there(path):
        return None
    with _reading(path), path.open("rb") as stream, uproot.open(stream) as file:
        return file["Events"].arrays(library="np")


def _is_of_a_histogram(stored: Record) -> bool:
    """Its source is a histogram in a file or in memory, or a table of bins."""
    return any(key in source for source in stored["sources"] for key in ("histogram", "bins", "columns"))


# The functions below find what today's JSON holds in the folders of releases 0.1.0 and 0.2.0.


def _complete_release_0_1(fields: Record, folder: Path) -> None:
    """That release only counted events in windows."""
    _log.warning("%s: hepad 0.1.0 stored no candidates, no features before the cut and no band of the fit", folder)
    fields["candidates"] = []
    fields["range"] = span_of([Window(window["low"], window["high"]) for window in fields["windows"]])
    if fit := fields["spectrum"]["fit"]:
        fit["errors"] = np.full(len(fit["curve"]), np.nan)


def _old_category(point: Record) -> Record:
    """A limit was the fit of one category: all events, or those that pass the cut."""
    background, error = np.array(point["fitted_background"], float)
    observed = point["bins"]["observed"]
    return {
        "tails": (0, point["cut"] or 1),
        "low": point["edges"][:-1],
        "high": point["edges"][1:],
        "observed": observed,
        "dispersion": np.ones(len(background)),
        "background": background,
        "background_error": error,
        "signal": point["bins"]["signal"],
        "pulls": observed and asimov_significance(observed - background, background),
        "fit_p": None,
    }


def _old_mass(stored: Record, folder: Path) -> str:
    """A histogram's mass has the name of its axis."""
    path = folder / "histograms.root"
    if not (_is_of_a_histogram(stored) and stored["spectrum_fit"] and _is_there(path)):
        return stored["settings"]["mass"]
    with _reading(path), path.open("rb") as stream, uproot.open(stream) as file:
        return file["inclusive/data"].axis().member("fTitle")


def _old_labels(folder: Path, mass: str, typical_mass: float) -> Record:
    """They are in the search's config, if there is one."""
    path = folder / "search.toml"
    with _reading(path):
        keys = tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}
    given = {name: keys[name] for name in ("experiment", "luminosity", "sqrt_s", "labels") if name in keys}
    config = SearchConfig(table=path, mass=mass, **given)
    return asdict(labels_of(config, list(keys.get("labels", ())), typical_mass))


def _old_nan_features(stored: Record, index: int) -> list[list[str]]:
    """A range without ends is one of NaN, unless the events that are listed for the candidate have values there."""
    candidate = stored["candidates"][index]
    events = [event for view in stored["regions"] if view["candidate"] == index for event in view["events"]]
    with_values = {name for event in events for name, value in event["features"].items() if value is not None}
    weaker = [name for name, ends in candidate["other_region"].items() if ends == [None, None]]
    stronger = [name for name, ends in candidate["region"].items() if ends == [None, None] and name not in with_values]
    return [stronger, weaker]
