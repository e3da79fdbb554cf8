"""A search's flags and its TOML file, which use the same keys, to and from the keywords of `SearchOptions`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hepad.core.errors import HepadError, suggestion
from hepad.core.provenance import plain
from hepad.core.toml import beside, read_toml, toml_text
from hepad.features.preparation import cut_texts, is_mask_path
from hepad.features.sets import FEATURE_SETS
from hepad.io.inputs import expand, is_paths, several
from hepad.searches import preparation
from hepad.searches.channels import category_texts
from hepad.searches.entries import BackgroundConfig, EraConfig, is_number
from hepad.searches.labels import label_texts
from hepad.searches.option_types import differs_from_default, options_of
from hepad.searches.options import SearchOptions, given_keywords
from hepad.searches.scorers import feature_sets
from hepad.searches.settings import Settings, template_table
from hepad.templates.kinds import TEMPLATES

FORMAT = 1
IN_MEMORY = "<a Python object>"
_OF_A_LIMIT = ("signal", "systematic", "method", "interpolate", "repeats")


class Unwritten(str):
    """The key of a setting that was a Python object when the file was written, and must be given again."""


def keywords_in(path: Path, model: type[SearchOptions]) -> dict[str, Any]:
    """Return the keywords of this `model` that a TOML file stands for."""
    options = options_of(model)
    names = {option.key or name: name for name, option in options.items()}
    content = read_toml(path, FORMAT)
    values: dict[str, Any] = {}
    of_limit = limit_keys_in(content)
    for spelling, value in content.items():
        key = spelling.lower().replace("-", "_")
        if key == "format" or spelling in of_limit:
            continue
        if key in ("force", "json"):
            raise HepadError(f"'{spelling}' is no setting of the search; give it on the command line, as --{key}")
        if key not in names:
            raise HepadError(f"the key '{spelling}' is unknown; {suggestion(spelling, names)}")
        name = names[key]
        if name in values:
            raise HepadError(f"the key '{key}' is there twice, in two spellings; keep one")
        if value == IN_MEMORY:
            value = Unwritten(key)
        elif options[name].is_table:
            value = [_table_beside(path, name, item) for item in _parsed(key, value, str)]
        elif options[name].has_entries:
            if isinstance(value, dict) and value and all(isinstance(entry, dict) for entry in value.values()):
                raise HepadError(f"[{key}.{min(value)}] is no entry of a list; begin each with [[{key}]]")
            value = [_entry_beside(path, entry) for entry in _parsed(key, value, dict)]
        elif name == "cut":
            value = _cuts_beside(path, value)
        elif name == "output":
            value = Path(beside(path, str(value))).expanduser()
        values[name] = value
    return keywords_of(values)


def limit_keys_in(content: Mapping[str, Any]) -> list[str]:
    """Return the keys of a search's file that belong to its limit. It has one if it has tables `[[signal]]`."""
    return [key for key in content if key.lower() in _OF_A_LIMIT] if _signals_in(content) else []


def _signals_in(content: Mapping[str, Any]) -> list[dict[str, Any]]:
    signals = [value for key, value in content.items() if key.lower() == "signal"]
    entries = [entry for value in signals for entry in (value if isinstance(value, list) else [value])]
    return [entry for entry in entries if isinstance(entry, dict)]


def signal_files_in(path: Path) -> list[str]:
    """Return the files of the limit's signals in a search's file, as far as they exist. A search needs none."""
    files = []
    for entry in _signals_in(read_toml(path, FORMAT)):
        with suppress(HepadError):
            tables = [value for key, value in _entry_beside(path, entry).items() if key.lower() == "table"]
            files += [file.path for table in tables for file in expand(table)]
    return files


def _table_beside(config: Path, name: str, item: str) -> str:
    return item if name == "template" and item.lower() in TEMPLATES else beside(config, item)


def _cuts_beside(config: Path, given: Any) -> list[str]:
    return [beside(config, cut) if is_mask_path(cut) else cut for cut in cut_texts(given)]


def _entry_beside(config: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Return an era or a background with the paths that its config means."""
    placed = dict(entry)
    for key, value in entry.items():
        if key.lower() == "cut":
            placed[key] = _cuts_beside(config, value)
        elif key.lower() in ("input", "table", "generated") and not is_number(value):
            if value == IN_MEMORY:
                raise HepadError("one of its tables was a Python object, which no file can hold; give its path")
            placed[key] = [beside(config, item) for item in _parsed(key, value, str)]
    return placed


def keywords_of(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that these values of flags or TOML keys stand for. Most need no change."""
    keywords: dict[str, Any] = {}
    for name, value in values.items():
        if value is None or isinstance(value, Unwritten):
            keywords[name] = value
        elif name == "features":
            keywords[name] = _feature_sets(value)
        elif name == "classifier":
            keywords[name] = [_classifier(item) for item in _parsed(name, value, str | dict)]
        elif name == "template" and len(value) == 1:
            keywords[name] = value[0]
        elif name == "windows" and not (isinstance(value, list) and value and isinstance(value[0], list)):
            keywords[name] = [value]
        else:
            keywords[name] = value
    return given_keywords(keywords)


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
    from hepad.classifiers.kinds import classifier_of  # scikit-learn is slow to load

    settings = dict(item)
    return classifier_of(str(settings.pop("kind", "anomaly")), **settings)


def config_text(config: SearchOptions, settings: Settings | None = None, *, for_limit: bool = False) -> str:
    """Return the TOML file that repeats a search. Its inputs are named one by one, by their full paths.

    It holds the defaults too, but no option that has no effect. Give the `settings` with which the search ran, if they
    were adapted to the data. A limit trains in windows of its own, so `for_limit` keeps what was changed of the
    training also where the search counts no windows.
    """
    settings = settings or Settings(config)
    special = _written_forms(config, settings)
    values: dict[str, Any] = {"format": FORMAT}
    for name, option in options_of(type(config)).items():
        value = getattr(config, name)
        is_for_limit = for_limit and option.needs == "windows" and differs_from_default(config, name)
        if not (option.is_written and (settings.runs(option.needs) or is_for_limit)):
            continue
        if name in special:
            value = special[name]
        elif option.is_python_only:
            value = IN_MEMORY if value else None
        elif option.is_table and value is not None:
            value = _files(value, config.tree)
        values[option.key or name] = plain(value)
    return "# To repeat this search: hepad search THIS_FILE --output NEW_FOLDER\n" + toml_text(values)


def _written_forms(config: SearchOptions, settings: Settings) -> dict[str, Any]:
    """Return the options that a file holds in another form than they were given in. None leaves one out."""
    forms = preparation.as_texts(config)
    forms["labels"] = label_texts(config.labels) or None
    forms["classifier"] = _classifier_entries(config.classifier)
    forms["category"] = category_texts(config.category) or None
    forms["era"] = [_written_entry(era, config.tree) for era in config.era] or None
    forms["background"] = [_written_entry(one, config.tree) for one in config.background] or None
    forms["efficiencies"] = settings.efficiencies
    forms["strengths"] = settings.strengths
    forms["fit"] = None if config.fit == "auto" else config.fit
    forms["windows"] = settings.windows or None
    if settings.windows:
        forms["sideband"] = settings.sideband
    elif config.windows:  # they only set the range
        forms["range"] = settings.range
    if config.features is not None:
        sets = list(feature_sets(config.features))
        # Among several, a set of one column would pass for a column of another set, were it not a list.
        forms["features"] = [[text] for text in sets] if len(sets) > 1 else sets
    if template_table(config) is None and not settings.features:
        forms["template"] = None
    elif template_table(config) is None:
        forms["template"] = config.template.lower() if isinstance(config.template, str) else IN_MEMORY
    return forms


def _written_entry(entry: EraConfig | BackgroundConfig, tree: str | None) -> dict[str, Any]:
    values = dict(entry)
    if isinstance(entry, EraConfig):
        values |= {"input": _files(entry.input, tree)} | preparation.as_texts(entry)
    else:
        values["table"] = _files(entry.table, tree)
        if entry.generated is not None:
            values["generated"] = _files(entry.generated, None) if is_paths(entry.generated) else float(entry.generated)
    return {key: value for key, value in values.items() if value is not None}


def files_read(config: SearchOptions) -> list[str]:
    """Return the paths of all files that the search will read."""
    tables = {name: getattr(config, name) for name, option in options_of(type(config)).items() if option.is_table}
    tables["template"] = template_table(config)
    of_entries = [era.input for era in config.era]
    of_entries += [table for one in config.background for table in (one.table, one.generated)]
    paths = filter(is_paths, [*tables.values(), *of_entries])
    cuts = [text for given in (config.cut, *(era.cut for era in config.era)) for text in cut_texts(given)]
    return [*(file.path for given in paths for file in expand(given, config.tree)), *filter(is_mask_path, cuts)]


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
    from hepad.classifiers.kinds import KINDS, classifier_of

    for kind in KINDS:
        usual = classifier_of(kind)
        if type(usual) is type(classifier) and getattr(usual, "estimator", "") == getattr(classifier, "estimator", ""):
            defaults = usual.get_params(deep=False)
            own = {key: value for key, value in classifier.get_params(deep=False).items() if value != defaults[key]}
            own = {key: value for key, value in own.items() if key not in ("random_state", "n_jobs")}
            return {"kind": kind} | own if all(isinstance(value, str | int | float) for value in own.values()) else None
    return None
