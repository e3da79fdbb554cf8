"""A search's flags and its TOML file, which use the same names, to and from the keywords of `SearchConfig`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from hepad.classifiers.kinds import KINDS, classifier_of
from hepad.core.errors import HepadError, suggestion
from hepad.core.provenance import plain
from hepad.core.regions import scan_windows
from hepad.core.toml import beside, read_toml, toml_text
from hepad.features.preparation import cut_texts, is_mask_path
from hepad.features.sets import FEATURE_SETS
from hepad.io.inputs import expand, is_paths, several
from hepad.searches import preparation
from hepad.searches.labels import label_texts
from hepad.searches.scorers import feature_sets
from hepad.searches.settings import Settings, idle_settings, template_table
from hepad.templates.kinds import TEMPLATES

if TYPE_CHECKING:
    from hepad.searches.config import SearchConfig

FORMAT = 1
_OF_COUNTS = ("members", "folds", "toys", "repeats")
_OF_LABELS = ("sqrt_s", "experiment", "luminosity")
AS_THEY_ARE = ("mass", "range", "resolution", "weight", "sideband", *_OF_COUNTS, *_OF_LABELS, "blind", "tree", "seed")
_TABLES = ("input", "template", "toy_sample", "signal")
_LISTS = ("efficiencies", "strengths")
KEYS = (
    *AS_THEY_ARE,
    *preparation.KEYS,
    *_TABLES,
    *_LISTS,
    "features",
    "labels",
    "classifier",
    "scan",
    "window",
    "output",
    "jobs",
    "scheduler",
)
IN_MEMORY = "<a Python object>"


def keywords_in(path: Path) -> dict[str, Any]:
    """Return the keywords that a TOML file stands for."""
    flags: dict[str, Any] = {}
    for key, value in read_toml(path, FORMAT).items():
        name = key.lower().replace("-", "_")
        if name in ("force", "json"):
            raise HepadError(f"'{key}' is no setting of the search; give it on the command line, as --{name}")
        if name not in (*KEYS, "format", "statistics"):
            raise HepadError(f"the key '{key}' is unknown; {suggestion(key, KEYS)}")
        if name in flags:
            raise HepadError(f"the key '{name}' is there twice, in two spellings; keep one")
        flags[name] = value
    flags.pop("format", None)
    unwritten = {name: flags.pop(name) for name, value in list(flags.items()) if value == IN_MEMORY}
    for name in flags.keys() & _TABLES:
        flags[name] = [_beside(path, name, item) for item in _parsed(name, flags[name], str)]
    if "cut" in flags:
        flags["cut"] = [beside(path, cut) if is_mask_path(cut) else cut for cut in cut_texts(flags["cut"])]
    if "output" in flags:
        flags["output"] = Path(beside(path, str(flags["output"]))).expanduser()
    return keywords_of(flags) | {("table" if name == "input" else name): Unwritten(name) for name in unwritten}


class Unwritten(str):
    """The key of a setting that was a Python object when the file was written, and must be given again."""


def _beside(config: Path, key: str, item: str) -> str:
    return item if key == "template" and item.lower() in TEMPLATES else beside(config, item)


def keywords_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that these flags stand for. A flag that was not given is absent, or None."""
    given = {name: value for name, value in flags.items() if value is not None}
    if "scan" in given and "window" in given:
        raise HepadError("both a scan and windows are given; keep one")
    if "input" in given:
        given["table"] = given.pop("input")
    if "scan" in given:
        if len(scan := _parsed("scan", given.pop("scan"), float)) != 4:
            raise HepadError("a scan is four numbers: the first centre, the last, the step and the width")
        given["windows"] = scan_windows(*scan)
    if "window" in given:
        pairs = given.pop("window")
        given["windows"] = pairs if isinstance(pairs, list) and pairs and isinstance(pairs[0], list) else [pairs]
    if "features" in given:
        given["features"] = _feature_sets(given["features"])
    if "classifier" in given:
        given["classifier"] = list(map(_classifier, _parsed("classifier", given["classifier"], str | dict)))
    if len(given.get("template", ())) == 1:
        given["template"] = given["template"][0]
    return given | {name: _numbers(name, given[name]) for name in _LISTS if name in given}


def _parsed(key: str, value: Any, kind: Any) -> list[Any]:
    """Return a value that may be one item of this kind, or a list of them, as a list."""
    try:
        return TypeAdapter(list[kind]).validate_python(value if isinstance(value, list) else [value], strict=True)
    except ValidationError as errors:
        raise HepadError(f"{key} = {value!r:.60} is not valid: {errors.errors()[0]['msg'].lower()}") from None


def _feature_sets(value: Any) -> list[list[str]]:
    """Each item is a set if any is a set's name, a list or has commas. Otherwise the items are one set's columns."""
    items = _parsed("features", value, str | list[str])
    if not any(isinstance(item, list) or "," in item or item.lower() in FEATURE_SETS for item in items):
        return [items]
    return [[item] if isinstance(item, str) else item for item in items]


def _classifier(item: str | dict[str, Any]) -> Any:
    if isinstance(item, str):
        return item.lower()
    settings = dict(item)
    return classifier_of(str(settings.pop("kind", "anomaly")), **settings)


def _numbers(key: str, value: Any) -> list[float]:
    items = [word for item in _parsed(key, value, str | float) for word in str(item).split(",") if word.strip()]
    try:
        return list(map(float, items))
    except ValueError:
        raise HepadError(f"`{key}=` takes numbers with a decimal point, such as 0.01,0.001") from None


def config_text(config: "SearchConfig", settings: Settings | None = None, *, for_limit: bool = False) -> str:
    """Return the TOML file that repeats a search. Its inputs are named one by one, by their full paths.

    Give the `settings` with which it ran, if they were adapted to the data. A limit trains in windows of its own, so
    `for_limit` keeps the settings of the training also where the search counts no windows.
    """
    settings = settings or Settings(config)
    flags: dict[str, Any] = {"format": FORMAT, "input": _files(config.table, config.tree)}
    flags["features"] = None if config.features is None else list(feature_sets(config.features))
    flags["classifier"] = _classifier_entries(config.classifier)
    is_kind = template_table(config) is None and isinstance(config.template, str)
    flags["template"] = config.template.lower() if is_kind else _files(config.template, config.tree)
    flags |= {name: getattr(config, name) for name in (*AS_THEY_ARE, *preparation.KEYS)}
    flags |= preparation.as_texts(config)
    if settings.windows:
        flags |= {"sideband": settings.sideband, "window": plain(settings.windows)}
        flags["efficiencies"] = list(settings.efficiencies)
    elif for_limit and settings.features:
        flags["efficiencies"] = list(settings.efficiencies)
    else:
        flags |= dict.fromkeys(["folds", "classifier", *idle_settings(config, settings)])
        flags["toys"] = config.toys or None
        flags["range"] = config.range or (config.windows and plain(settings.range))
    if len(flags["features"] or ()) > 1:  # a set of one column would otherwise pass for a column of another set
        flags["features"] = [[text] for text in flags["features"]]
    if config.toy_sample is not None:
        flags["toy_sample"] = _files(config.toy_sample, config.tree)
    if config.signal is None:
        flags["repeats"] = None
    else:
        flags |= {"signal": _files(config.signal, config.tree), "strengths": list(settings.strengths)}
    flags["labels"] = label_texts(config.labels) or None
    if config.statistics:
        flags["statistics"] = IN_MEMORY
    return "# To repeat this search: hepad search THIS_FILE --output NEW_FOLDER\n" + toml_text(flags)


def files_read(config: "SearchConfig") -> list[str]:
    """Return the paths of all files that the search will read."""
    tables = (config.table, template_table(config), config.toy_sample, config.signal)
    files = [file.path for given in tables if is_paths(given) for file in expand(given, config.tree)]
    return [*files, *filter(is_mask_path, cut_texts(config.cut))]


def _files(given: Any, tree: str | None) -> list[str] | str:
    if not is_paths(given):
        return IN_MEMORY
    files = [file.absolute() for file in expand(several(given), tree)]
    return [file.path if file.tree == tree else f"{file.path}:{file.tree}" for file in files]


def _classifier_entries(given: Any) -> list[Any] | str:
    entries = [_classifier_entry(one) for one in (given if isinstance(given, list | tuple) else [given])]
    return IN_MEMORY if None in entries else entries


def _classifier_entry(classifier: Any) -> str | dict[str, Any] | None:
    """Return a kind's name, or the kind with the settings that differ from its own. None has no TOML form."""
    if isinstance(classifier, str):
        return classifier
    for kind in KINDS:
        usual = classifier_of(kind)
        if type(usual) is type(classifier) and getattr(usual, "estimator", "") == getattr(classifier, "estimator", ""):
            defaults = usual.get_params(deep=False)
            own = {key: value for key, value in classifier.get_params(deep=False).items() if value != defaults[key]}
            own = {key: value for key, value in own.items() if key not in ("random_state", "n_jobs")}
            return {"kind": kind} | own if all(isinstance(value, str | int | float) for value in own.values()) else None
    return None
