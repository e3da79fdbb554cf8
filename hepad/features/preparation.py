"""What a user asks to be done to each table as it is read: take its jets, define columns, and cut."""

import os
import re
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from hepad.core.errors import HepadError, HepadWarning
from hepad.core.expressions.expression import Expression, parse, parse_recorded
from hepad.core.expressions.functions import CONSTANTS
from hepad.core.provenance import Record
from hepad.features.cuts import cut_masks, recorded_name, settled
from hepad.features.defined import with_definition
from hepad.features.extended import Cut, Extended
from hepad.features.settings import FeatureSettings, needed_definitions
from hepad.features.table import Table, open_table
from hepad.io.luminosity import LuminosityMask
from hepad.io.source import Source, folded

Cuts = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Definitions = str | Iterable[str] | Mapping[str, str]

MAX_DEFINITIONS = 100
_DEFINITION = re.compile(r"([^=]*)=(?!=)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Preparation:
    """The checked `definitions` and `cuts`, in the order given. It holds no table, so it can be sent to workers.

    With `jets`, each table is first turned into the dijet table of its stored jets by that function.
    """

    definitions: tuple[tuple[str, Expression], ...] = ()
    cuts: tuple[Cut, ...] = ()
    jets: Callable[[Source], Source] | None = None

    @classmethod
    def of(cls, cut: Cuts | None = None, define: Definitions | None = None) -> Self:
        """Parse a user's `cut=` and `define=`. A cut that ends in .json is the path of a luminosity mask."""
        texts = cut_texts(cut)
        cuts = [LuminosityMask.read(text) if is_mask_path(text) else parse(text) for text in texts]
        if len({parsed.text for parsed in cuts}) < len(set(texts)) and any(map(is_mask_path, texts)):
            raise HepadError("two cuts have one name; rename one of the luminosity masks, or give each cut once")
        return cls(tuple((name, parse(text)) for name, text in definition_texts(define).items()), tuple(cuts))

    def __post_init__(self) -> None:
        if len(self.definitions) > MAX_DEFINITIONS:
            raise HepadError(f"{len(self.definitions)} columns are defined; the limit is {MAX_DEFINITIONS}")

    @property
    def defined(self) -> list[str]:
        """The names of the defined columns."""
        return [name for name, _ in self.definitions]

    @property
    def inputs(self) -> list[str]:
        """The names that the expressions may read, without those that are defined here."""
        names: list[str] = []
        for part in [*(expression for _, expression in self.definitions), *self.cuts]:
            names += part.possible_names if isinstance(part, Expression) else part.names
        return [name for name in dict.fromkeys(names) if name not in self.defined]

    @property
    def files(self) -> list[str]:
        """The paths of the luminosity masks."""
        return [cut.path for cut in self.cuts if isinstance(cut, LuminosityMask)]

    def to_json(self) -> Record:
        """Return the entries `define` and `cut` for a provenance, where there are any. A mask's has its checksum."""
        cuts = [f"{cut.text} ({cut.digest})" if isinstance(cut, LuminosityMask) else cut.text for cut in self.cuts]
        entries = {"define": {name: expression.text for name, expression in self.definitions}, "cut": cuts}
        return {key: value for key, value in entries.items() if value}

    def inheriting(self, settings: FeatureSettings, names: Iterable[str], stored: Container[str]) -> Self:
        """Put first those definitions of a model's `settings` that `names` need and that are not `stored` or given."""
        given = dict(self.definitions)
        needed = needed_definitions(settings.definitions, [*names, *self.inputs], stored)
        first = {name: given.get(name) or parse_recorded(text) for name, text in needed.items()}
        return replace(self, definitions=tuple((first | given).items()))

    def settled(self, table: Table, computed: Table | None = None) -> Self:
        """Return it as meant for this table, to which hepad will add the columns of `computed`."""
        defined: set[str] = set()

        def is_added(name: str) -> bool:
            return folded(name) in defined or (computed is not None and computed.has(name))

        definitions = []
        for name, expression in self.definitions:
            definitions.append((name, settled(table, expression, is_added)))
            defined.add(folded(name))
        cuts = [settled(table, cut, is_added) for cut in self.cuts]
        return replace(self, definitions=tuple(definitions), cuts=tuple(cuts))

    def apart(self, is_late: Callable[[str], bool]) -> tuple[Self, Self]:
        """Return the part that needs no column that `is_late`, not even through a definition, and then the rest."""
        late: dict[str, Expression] = {}

        def must_wait(part: Cut) -> bool:
            waiting = set(map(folded, late))
            return any(folded(name) in waiting or is_late(name) for name in part.names)

        for name, expression in self.definitions:
            if must_wait(expression):
                late[name] = expression
        early = tuple(pair for pair in self.definitions if pair[0] not in late)
        return (
            type(self)(early, tuple(cut for cut in self.cuts if not must_wait(cut))),
            type(self)(tuple(late.items()), tuple(filter(must_wait, self.cuts))),
        )

    def table(self, source: Source) -> Table:
        """Return the source as a table with the defined columns and the cuts, or refuse if it lacks what they read."""
        source = self.jets(source) if self.jets else source
        meant = self.settled(Table(source))
        for name, expression in meant.definitions:
            source = with_definition(source, name, expression)
        table = Table(_WithCuts(source, meant.cuts) if meant.cuts else source)
        cut_masks(table, 0, 0)
        return table

    @contextmanager
    def open(self, given: Any, name: str = "the table") -> Iterator[Table]:
        """Do what `open_table` does, prepare the table, and warn of anything that the user must know of that."""
        with open_table(given, name) as plain:
            known = len(plain.source.notes)
            table = self.table(plain.source)
            for note in table.source.notes[known:]:
                warnings.warn(note, HepadWarning, stacklevel=3)
            yield table


class _WithCuts(Extended):
    def __init__(self, base: Source, cuts: tuple[Cut, ...]) -> None:
        settings = Table(base).settings
        cut_names = dict.fromkeys([*settings.cuts, *map(recorded_name, cuts)])
        super().__init__(base, {}, replace(settings, cuts=tuple(cut_names)))
        self.cuts = cuts

    def under(self, variation: str) -> Self:
        return type(self)(Table(self.base, variation).source, self.cuts)


def is_mask_path(cut: str) -> bool:
    """Tell whether a cut names a luminosity mask. CMS has ended their names in .json and in _JSON.txt."""
    return cut.lower().endswith((".json", ".txt"))


def cut_texts(cut: Cuts | None) -> list[str]:
    """Return a user's `cut=` as a list of texts."""
    items = _as_list(cut)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise HepadError('`cut=` takes text, such as "abs(eta) < 2.4", or a list of texts')
    return [os.fspath(item).strip() for item in items]


def definition_texts(define: Definitions | None) -> dict[str, str]:
    """Return a user's `define=` as the text of each name's expression."""
    pairs = define.items() if isinstance(define, Mapping) else map(_name_and_text, _as_list(define))
    texts: dict[str, str] = {}
    for name, text in pairs:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or name.lower() in CONSTANTS:
            raise HepadError(f"{name!r:.60} cannot name a column; use letters, digits and underscores, and no constant")
        if not isinstance(text, str | int | float):
            raise HepadError(f"the definition of '{name}' must be text, such as \"pt2 / pt1\"")
        if name in texts:
            raise HepadError(f"'{name}' is defined twice; keep one")
        texts[name] = str(text)
    return texts


def _as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | Iterator) else [given]


def _name_and_text(item: Any) -> tuple[str, str]:
    if not (isinstance(item, str) and (match := _DEFINITION.fullmatch(item))):
        raise HepadError(f"{item!r:.60} is no definition; write NAME=EXPRESSION, such as ratio=pt2/pt1")
    return match[1].strip(), match[2].strip()


AS_STORED = Preparation()
"""The preparation that changes nothing."""
