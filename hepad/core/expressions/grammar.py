"""From the text of an expression to the steps that compute it. The library Lark does the parsing."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from hepad.core.errors import HepadError, suggestion
from hepad.core.expressions.functions import CONSTANTS, FUNCTIONS, SEPARATIONS, plain_name
from hepad.core.expressions.operators import LARGEST_EXACT
from hepad.core.expressions.steps import Step
from hepad.core.expressions.values import disagreement
from hepad.core.expressions.vectors import DIMENSIONS, meaning_of

# From the loosest binding to the tightest. A rule that starts with ! hands its signs to `_Steps` too.
_GRAMMAR = r"""
?start: choice
?choice: either | either "?" choice ":" choice -> chosen
!?either: both | either ("||" | "or") both -> logical
!?both: negation | both ("&&" | "and") negation -> logical
!?negation: bit_or | "not" negation -> unary
!?bit_or: bit_and | bit_or "|" bit_and -> bitwise
!?bit_and: comparison | bit_and "&" comparison -> bitwise
!?comparison: shift | shift (("<" | "<=" | ">" | ">=" | "==" | "!=") shift)+ -> compared
!?shift: sum | shift ("<<" | ">>") sum -> binary
!?sum: product | sum ("+" | "-") product -> binary
!?product: signed | product ("*" | "/" | "//" | "%") signed -> binary
!?signed: power | ("+" | "-" | "!" | "~") signed -> unary
!?power: item | item ("**" | "^") signed -> binary
?item: atom
    | item "[" (":" ",")? choice "]" -> picked
    | item "[" "]" "[" choice "]" -> picked_from_each
    | item FIELD -> field
    | item FIELD "(" choice? ")" -> method
?atom: NUMBER -> number
    | NAME -> name
    | QUOTED -> quoted
    | NAME "(" (choice ("," choice)* AXIS?)? ")" -> call
    | "(" choice ")" -> enclosed

NAME: /[^\W\d]\w*((::|\.)[^\W\d]\w*)*\$?/
FIELD: /\.[^\W\d]\w*/
QUOTED: /`[^`]+`/
NUMBER: /0x[0-9a-f]+[ul]*|0b[01]+|([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?(f|[ul]*)/i
AXIS: /,\s*axis\s*=\s*-?1(?![0-9])/
%ignore /\s+/
"""
_METHODS = {"size": "len", "sum": "sum"}  # the function that each one means
_METHODS |= {spelling: name for name in SEPARATIONS for spelling in (name, name.replace("_", ""))}
_HINTS = {
    "=": "to compare, write ==",
    '"': "expressions hold numbers only; a column's name with blanks goes in backticks",
    "'": "expressions hold numbers only; a column's name with blanks goes in backticks",
    ",": "a number takes a decimal point, and conditions are joined by &&",
}


class _Part(NamedTuple):
    steps: tuple[Step, ...]
    is_condition: bool = False
    outermost: str = ""  # "power", "comparison" or "operator", unless parentheses are around it
    name: str = ""  # if it is only a name


def _joined(kind: str, what: Any, *parts: _Part, is_condition: bool = False, outermost: str = "") -> _Part:
    earlier = sum((part.steps for part in parts), ())
    return _Part((*earlier, Step(kind, what, len(parts))), is_condition, outermost)


@v_args(inline=True)
class _Steps(Transformer[Token, _Part]):
    """Lark calls the method of each rule with that rule's parts."""

    def __init__(self, *, is_recorded: bool) -> None:
        super().__init__()
        self._is_recorded = is_recorded

    def _refuse(self, subject: str, two_ways: str) -> None:
        """Refuse what has two meanings. In a stored table or model, it has the one with which that was made."""
        if not self._is_recorded:
            raise disagreement(subject, two_ways)

    def number(self, token: Token) -> _Part:
        text = token.lower().rstrip("ul")
        if text.startswith(("0x", "0b")):
            value: float = int(text, 0)
        elif text.isdigit() and len(text) <= 20:
            value = int(text)
            if text.startswith("0") and value > 7:
                self._refuse(f"on {text}, which is octal in C++", f"{value}, or hexadecimal as in 0x10")
        elif text.endswith("f"):
            with np.errstate(over="ignore"):
                value = float(np.float32(text[:-1]))
        else:
            value = float(text)
        if isinstance(value, int) and value >= 2**64:
            raise HepadError(f"{token:.30} does not fit 64 bits; write it with an exponent, as in 1e20")
        return _joined("constant", value)

    def name(self, token: Token) -> _Part:
        plain = plain_name(token)
        part = _joined("constant", CONSTANTS[plain]) if plain in CONSTANTS else _joined("column", str(token))
        return part._replace(name=str(token))

    def quoted(self, token: Token) -> _Part:
        return _joined("column", token[1:-1])._replace(name=token[1:-1])

    def enclosed(self, part: _Part) -> _Part:
        return part._replace(outermost="")

    def call(self, token: str, *given: Any) -> _Part:
        name, parts = plain_name(token), [part for part in given if isinstance(part, _Part)]
        owner, _, method = token.rpartition(".")
        is_method = method.lower() in _METHODS or meaning_of(method) in DIMENSIONS
        if "." in name and is_method:
            return self.method(_joined("column", owner), method, *parts)
        if (function := FUNCTIONS.get(name)) is None:
            raise HepadError(f"there is no function '{token}'; {suggestion(name, FUNCTIONS)}")
        if not function.fewest <= len(parts) <= function.most:
            number = f"{function.fewest}{' or more' * (len(parts) < function.fewest < function.most)}"
            wanted = f"at most {function.most}" if len(parts) > function.most > function.fewest else number
            raise HepadError(f"the number of arguments of {token} must be {wanted}, not {len(parts)}")
        if (
            name in ("min", "max")
            and len(parts) == 2
            and token.lower().startswith(("np.", "numpy.", "ak.", "awkward."))
        ):
            self._refuse(f"on the second argument of {token}", f"{name}(a, b) for two numbers, or axis=1 for a list")
        if name == "alt$" and parts[0].name:
            parts[0] = _joined("optional column", parts[0].name)
        return _joined("function", name, *parts, is_condition=name in ("any", "all"))

    def field(self, owner: _Part, token: str) -> _Part:
        return _joined("field", token.removeprefix("."), owner)

    def method(self, owner: _Part, token: str, *others: _Part) -> _Part:
        """`a.DeltaR(b)` is `delta_r(a, b)`, and ROOT's `a.Pt()` is `a.pt`."""
        name = token.removeprefix(".")
        if name.lower() in _METHODS:
            return self.call(_METHODS[name.lower()], owner, *others)
        if others:
            raise HepadError(f"there is no method '{name}' with an argument; {suggestion(name, SEPARATIONS)}")
        return self.field(owner, name)

    def picked(self, lists: _Part, index: _Part) -> _Part:
        return _joined("operator", "[i]", lists, index)

    def picked_from_each(self, lists: _Part, index: _Part) -> _Part:
        return _joined("operator", "[][i]", lists, index)

    def unary(self, sign: Token, part: _Part) -> _Part:
        if sign == "not" and part.outermost in ("comparison", "operator"):
            self._refuse("on how far 'not' reaches", "not (a == b), or (not a) == b")
        if sign == "+":
            return part
        last = part.steps[-1]
        if (
            sign == "-"
            and last.kind == "constant"
            and isinstance(last.what, int)
            and LARGEST_EXACT < last.what <= 2**63
        ):
            return _joined("constant", -last.what)  # an id, which a double would round
        if sign == "-":
            return _joined("operator", "negative", part, outermost=part.outermost)
        return _joined("operator", "~" if sign == "~" else "!", part, is_condition=True, outermost=part.outermost)

    def binary(self, left: _Part, sign: Token, right: _Part) -> _Part:
        is_power = sign in ("**", "^")
        if is_power and right.outermost == "power":
            self._refuse("on which of two powers comes first", f"(a{sign}b){sign}c, or a{sign}(b{sign}c)")
        return _joined("operator", str(sign), left, right, outermost="power" if is_power else "operator")

    def logical(self, left: _Part, sign: Token, right: _Part) -> _Part:
        return _joined("operator", "&&" if sign in ("&&", "and") else "||", left, right, is_condition=True)

    def bitwise(self, left: _Part, sign: Token, right: _Part) -> _Part:
        # Between two comparisons, as in `a > 1 & b > 2`, only ROOT has a meaning.
        comparisons = [left.outermost, right.outermost].count("comparison")
        if comparisons == 1:
            two_ways = f"{sign * 2} between cuts, or add parentheses, as in (x {sign} 2) == 2"
            self._refuse(f"on whether {sign} or a comparison comes first", two_ways)
        are_conditions = left.is_condition and right.is_condition
        outermost = "comparison" if comparisons else "operator"
        return _joined("operator", str(sign), left, right, is_condition=are_conditions, outermost=outermost)

    def compared(self, *given: Any) -> _Part:
        parts, signs = given[::2], tuple(map(str, given[1::2]))
        if len(signs) > 1 and {sign[0] for sign in signs} not in ({"<"}, {">"}):
            raise HepadError("it chains comparisons that form no range; add parentheses, or join them by &&")
        kind, what = ("chain", signs) if len(signs) > 1 else ("operator", signs[0])
        return _joined(kind, what, *parts, is_condition=True, outermost="comparison")

    def chosen(self, *parts: _Part) -> _Part:
        return _joined("operator", "?", *parts)


@cache
def _parser(*, is_recorded: bool) -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Steps(is_recorded=is_recorded))


def _parsed(text: str, *, is_recorded: bool = False) -> _Part:
    try:
        return _parser(is_recorded=is_recorded).parse(text)  # type: ignore[return-value]
    except (UnexpectedCharacters, UnexpectedToken) as error:
        found = error.char if isinstance(error, UnexpectedCharacters) else error.token
        if getattr(found, "type", "") == "$END":
            raise HepadError("it ends too early; check its parentheses and its last sign") from None
        remedy = _HINTS.get(found, "check the signs and the parentheses there")
        raise HepadError(f"'{found:.30}' is not expected at character {error.pos_in_stream + 1}; {remedy}") from None  # type: ignore[operator]


def steps_of(text: str, *, is_recorded: bool) -> tuple[Step, ...]:
    """Return the steps that compute an expression, with each one's arguments before it."""
    return _parsed(text, is_recorded=is_recorded).steps


def with_backticks(text: str, is_column: Callable[[str], object]) -> str:
    """Return a valid expression with backticks around each constant's name that `is_column` too.

    >>> with_backticks("M_PI < pi + np.pi + Pi()", lambda name: name != "pi")
    '`M_PI` < pi + np.pi + Pi()'
    """
    tokens: list[Any] = list(_parser(is_recorded=False).lex(text))
    for token in reversed(tokens):
        before, after = text[: token.start_pos], text[token.end_pos :]
        if token.lower() in CONSTANTS and not after.lstrip().startswith("(") and is_column(str(token)):
            text = f"{before}`{token}`{after}"
    return text


def conditions_in(text: str) -> list[str]:
    """Return the conditions that must all hold for a valid expression to be true, each as text.

    >>> conditions_in("HLT && ((a > 1) & (b < 2)) && (c || d)")
    ['HLT', 'a > 1', 'b < 2', 'c || d']
    """
    found, waiting = [], [text.strip()]
    while waiting:
        pieces = _split(piece := waiting.pop())
        if pieces == [piece]:
            found.append(piece)
        else:
            waiting += reversed(pieces)
    return found


def _split(text: str) -> list[str]:
    """Take the parentheses off an expression, or else cut it at each "and" that is outside all parentheses."""
    depth, outer = 0, []
    for token in _parser(is_recorded=False).lex(text):
        depth -= token in (")", "]")
        outer += [token] * (depth == 0)
        depth += token in ("(", "[")
    if outer == ["(", ")"]:
        return [text[1:-1].strip()]
    last = _parsed(text)
    signs = {"&&": ("&&", "and"), "&": ("&",) * last.is_condition}.get(last.steps[-1].what, ())
    cuts: list[Any] = [token for token in outer if token in signs]
    starts, stops = [0, *(token.end_pos for token in cuts)], [*(token.start_pos for token in cuts), len(text)]
    return [text[start:stop].strip() for start, stop in zip(starts, stops, strict=True)]
