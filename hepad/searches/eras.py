"""The eras of a search: how the rows of each are made and chosen, and which tables it has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hepad.core.errors import HepadError, naming
from hepad.core.expressions.expression import parse
from hepad.features.preparation import Preparation, cut_texts, definition_texts
from hepad.io.inputs import Input, expand, is_paths
from hepad.searches.entries import EraConfig, era_called
from hepad.searches.options import SearchOptions
from hepad.searches.preparation import preparation_of
from hepad.tables.files import tables_of


class Era(NamedTuple):
    """An era with all its cuts and definitions. A search that names no eras has one, whose name is None."""

    name: str | None
    luminosity: float | None
    preparation: Preparation


def eras_of(config: SearchOptions, features: Sequence[str]) -> tuple[Era, ...]:
    """Return the eras of a search."""
    if not config.era:
        return (Era(None, config.luminosity, preparation_of(config, features)),)
    eras = []
    for era in config.era:
        with naming(f"the era '{era.name}'"):
            preparation = preparation_of(
                config.model_copy(update=rows_options_in(era, config.cut, config.define)), features
            )
        eras.append(Era(era.name, era.luminosity, preparation))
    return tuple(eras)


def rows_options_in(era: EraConfig, cut: Any, define: Any) -> dict[str, Any]:
    """Join a search's `cut` and `define` to an era's. Its cuts come first, so that all eras' cut flows end alike."""
    own, shared = definition_texts(era.define), definition_texts(define)
    if twice := own.keys() & shared.keys():
        raise HepadError(f"'{min(twice)}' is defined for all eras too; define it once, or in each era")
    return {"cut": [*cut_texts(era.cut), *cut_texts(cut)], "define": _in_order_of_need(own | shared)}


def _in_order_of_need(texts: dict[str, str]) -> dict[str, str]:
    """Put each definition after those that it reads. An era's may read the search's, and the other way round."""
    ordered: dict[str, str] = {}
    waiting = dict(texts)

    def add(name: str) -> None:
        if name in waiting:
            text = waiting.pop(name)
            for needed in parse(text).possible_names:
                add(needed)
            ordered[name] = text

    for name in texts:
        add(name)
    return ordered


def eras_meant(name: str | None, config: SearchOptions, eras: Sequence[Era]) -> list[Era]:
    """Return the era that a simulated sample names, or all of them if it names none."""
    return [era for era in eras if name is None or era.name == era_called(name, config.era)]


def data_tables(config: SearchOptions, eras: Sequence[Era]) -> list[tuple[Era, list[Any]]]:
    """Return each era with the files of its data, or with its table in memory."""
    if not config.era:
        return [(eras[0], tables_of(config.table, config.tree))]
    _check_files_differ(config)
    return [(era, tables_of(given.input, config.tree)) for era, given in zip(eras, config.era, strict=True)]


def check_not_data(config: SearchOptions, tables: Sequence[Any], kind: str) -> None:
    """Refuse a file of these simulated tables that is among the data too, as a careless glob makes it."""

    def files(given: Sequence[Any]) -> list[Input]:
        return [file for one in given if is_paths(one) for file in expand(one, config.tree)]

    data = {(file.location, file.tree) for file in files([config.table, *(era.input for era in config.era)])}
    for file in files(tables):
        if (file.location, file.tree) in data:
            raise HepadError(f"{file.path}: it is a {kind}, and among the data too; narrow the data's input")


def _check_files_differ(config: SearchOptions) -> None:
    """A table in two eras would count twice."""
    owners: dict[Any, str] = {}
    for era in config.era:
        names: dict[Any, str] = {id(era.input): "the data"}
        if is_paths(era.input):
            names = {(file.location, file.tree): file.path for file in expand(era.input, config.tree)}
        for identity, name in names.items():
            if (first := owners.setdefault(identity, era.name)) != era.name:
                raise HepadError(f"{name}: it is in the eras '{first}' and '{era.name}'; give it to one of them")
