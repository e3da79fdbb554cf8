"""A parsed expression, and its value in each row of a table."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from hepad.core.arrays import Mask
from hepad.core.errors import HepadError
from hepad.core.expressions.binding import Layout, bound, possible_members
from hepad.core.expressions.functions import FUNCTIONS
from hepad.core.expressions.operators import OPERATORS, chained
from hepad.core.expressions.steps import Step
from hepad.core.expressions.values import Value, aligned, as_condition, column_of, is_true, value_of

MAX_CHARACTERS = 10_000
_SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Expression:
    """Make one with `parse`. Two are equal if they differ only in blanks, spare parentheses or the like.

    >>> parse("sqrt(x^2 + y**2)").values({"x": np.array([3]), "y": np.array([4])}, 1)
    array([5.])
    """

    text: str = field(compare=False)
    steps: tuple[Step, ...] = field(repr=False)
    recorded: str | None = field(default=None, compare=False, repr=False)  # see `settled`
    bound_steps: tuple[Step, ...] | None = field(default=None, compare=False, repr=False)  # see `bound`

    def __str__(self) -> str:
        return _quoted(self.text)

    @property
    def names(self) -> list[str]:
        """The columns that it reads. Until it is `bound`, a collection stands in place of its columns."""
        return list(dict.fromkeys(step.what for step in self._program if step.kind.endswith("column")))

    @property
    def possible_names(self) -> list[str]:
        """Its `names`, and until it is `bound`, all columns that it would read if some of those were collections."""
        return self.names if self.bound_steps else [*self.names, *possible_members(self.steps)]

    @property
    def _program(self) -> tuple[Step, ...]:
        return self.bound_steps or self.steps

    def needs(self, name: str) -> bool:
        """Tell whether a table must have this column. One that is only the first argument of `Alt$` may be missing."""
        return ("column", name, 0) in self._program

    def settled(self, is_column: Callable[[str], object]) -> "Expression":
        """Return it as meant for one table, in which a column wins over a constant of its name.

        The result has the text that outputs and models record, with backticks around such a column. So it keeps its
        meaning on any other table, and is not settled a second time.
        """
        from hepad.core.expressions.grammar import with_backticks

        if self.recorded is not None:
            return self
        recorded = with_backticks(self.text, is_column)
        return replace(parse(recorded), text=self.text, recorded=recorded)

    def bound(self, layout: Layout) -> "Expression":
        """Return it tied to the columns of one table's collections. One that is tied already stays as it is."""
        if self.bound_steps:
            return self
        with _naming(self.text):
            return replace(self, bound_steps=bound(self.steps, layout))

    def values(self, columns: Mapping[str, Any], rows: int) -> Any:
        """Return the value in each of the `rows` of `columns`: a NumPy array, or an awkward one if it is a list."""
        with _naming(self.text):
            return column_of(self._computed(columns), rows)

    def passes(self, columns: Mapping[str, Any], rows: int) -> Mask:
        """Return in which rows it is true. A row in which it reads an item that does not exist fails."""
        with _naming(self.text):
            if (value := self._computed(columns)).counts is not None:
                remedy = "wrap it in any(…) or all(…), pick an item as in x[0], or to choose jets give `jet_cut=`"
                raise HepadError(f"it gives a list for each row, and not one answer; {remedy}")
            return np.broadcast_to(is_true(value), rows).copy()

    def items_pass(self, columns: Mapping[str, Any], counts: Any) -> Mask:
        """Return for which items it is true, of lists that have the lengths `counts` and lie end to end."""
        with _naming(self.text):
            value = aligned([Value(0, counts), as_condition(self._computed(columns))])[1]
            return np.broadcast_to(is_true(value), counts.sum()).copy()

    def _computed(self, columns: Mapping[str, Any]) -> Value:
        known = {name: value_of(columns[name]) for name in self.names if name in columns}
        results: list[Value] = []
        with np.errstate(all="ignore"):
            for kind, what, count in self._program:
                arguments = [results.pop() for _ in range(count)][::-1]
                if kind == "constant":
                    results.append(Value(np.asarray(what)))
                elif kind.endswith("column"):
                    results.append(known[what] if kind == "column" else known.get(what, _LACKING))
                elif kind == "call":
                    results.append(what(*arguments))
                elif kind == "chain":
                    results.append(chained(what, *arguments))
                else:
                    results.append((OPERATORS[what] if kind == "operator" else FUNCTIONS[what].compute)(*arguments))
        return results[0]


_LACKING = Value(np.asarray(0), None, np.asarray(True))


@lru_cache(maxsize=512)
def parse(text: str, *, is_recorded: bool = False) -> Expression:
    """Return the expression that `text` is, or refuse it with the place of its first fault."""
    from hepad.core.expressions.grammar import steps_of  # a run without expressions does not wait for the parser

    with _naming(text := " ".join(text.split())):
        if not 0 < len(text) <= MAX_CHARACTERS:
            raise HepadError(f"an expression has 1 to {MAX_CHARACTERS:,} characters, not {len(text):,}")
        return Expression(text, steps_of(text, is_recorded=is_recorded), text if is_recorded else None)


def parse_recorded(text: str) -> Expression:
    """Return an expression that a table or a model has recorded, with the meaning that it had then."""
    return parse(text, is_recorded=True)


def conditions_of(expression: Expression) -> list[Expression]:
    """Return the parts that `&&` joins in an expression, all of which must hold for it to be true."""
    from hepad.core.expressions.grammar import conditions_in

    return list(map(parse, conditions_in(expression.text)))


def _quoted(text: str) -> str:
    return f"'{text}'" if len(text) <= _SHOWN_CHARACTERS else f"'{text[:_SHOWN_CHARACTERS]}…'"


@contextmanager
def _naming(text: str) -> Iterator[None]:
    try:
        yield
    except HepadError as error:
        raise HepadError(f"in {_quoted(text)}, {error}") from None
