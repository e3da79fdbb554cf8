"""From the text of an expression to the steps that compute it. The library Lark does the parsing."""

from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from hepad.core.errors import HepadError, suggestion
from hepad.core.expressions.functions import CONSTANTS, FUNCTIONS, plain_name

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
?atom: NUMBER -> number
    | NAME -> name
    | QUOTED -> quoted
    | NAME "(" (choice ("," choice)* AXIS?)? ")" -> call
    | "(" choice ")" -> enclosed

NAME: /[^\W\d]\w*((::|\.)[^\W\d]\w*)*\$?/
QUOTED: /`[^`]+`/
NUMBER: /0x[0-9a-f]+[ul]*|0b[01]+|([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?(f|[ul]*)/i
AXIS: /,\s*axis\s*=\s*-?1(?![0-9])/
%ignore /\s+/
"""
_HINTS = {
    "=": "to compare, write ==",
    '"': "expressions hold numbers only; a column's name with blanks goes in backticks",
    "'": "expressions hold numbers only; a column's name with blanks goes in backticks",
    ",": "a number takes a decimal point, and conditions are joined by &&",
}


class Step(NamedTuple):
    """One step of a computation. It takes the last `arguments` results of earlier steps, and leaves one of its own."""

    kind: str  # "constant", "column", "optional column", "operator", "chain" or "function"
    what: Any
    arguments: int = 0


class _Part(NamedTuple):
    steps: tuple[Step, ...]
    is_condition: bool = False
    is_open_comparison: bool = False  # one without parentheses around it


def _joined(kind: str, what: Any, *parts: _Part, is_condition: bool = False) -> _Part:
    earlier = sum((part.steps for part in parts), ())
    return _Part((*earlier, Step(kind, what, len(parts))), is_condition)


@v_args(inline=True)
class _Steps(Transformer[Token, _Part]):
    """Lark calls the method of each rule with that rule's parts."""

    def number(self, token: Token) -> _Part:
        text = token.lower().rstrip("ul")
        if text.startswith(("0x", "0b")):
            value: float = int(text, 0)
        else:
            value = int(text) if text.isdigit() and len(text) <= 20 else float(text.removesuffix("f"))
        if isinstance(value, int) and value >= 2**64:
            raise HepadError(f"{token:.30} does not fit 64 bits; write it with an exponent, as in 1e20")
        return _joined("constant", value)

    def name(self, token: Token) -> _Part:
        plain = plain_name(token)
        return _joined("constant", CONSTANTS[plain]) if plain in CONSTANTS else _joined("column", str(token))

    def quoted(self, token: Token) -> _Part:
        return _joined("column", token[1:-1])

    def enclosed(self, part: _Part) -> _Part:
        return part._replace(is_open_comparison=False)

    def call(self, token: Token, *given: Any) -> _Part:
        name, parts = plain_name(token), [part for part in given if isinstance(part, _Part)]
        if name.endswith(".size") and not parts:
            return _joined("function", "len", _joined("column", token[: -len(".size")]))
        if (function := FUNCTIONS.get(name)) is None:
            raise HepadError(f"there is no function '{token}'; {suggestion(name, FUNCTIONS)}")
        if not function.fewest <= len(parts) <= function.most:
            number = f"{function.fewest}{' or more' * (len(parts) < function.fewest < function.most)}"
            wanted = f"at most {function.most}" if len(parts) > function.most > function.fewest else number
            raise HepadError(f"the number of arguments of {token} must be {wanted}, not {len(parts)}")
        if name == "alt$" and [step.kind for step in parts[0].steps] == ["column"]:
            parts[0] = _joined("optional column", parts[0].steps[0].what)
        return _joined("function", name, *parts, is_condition=name in ("any", "all"))

    def picked(self, lists: _Part, index: _Part) -> _Part:
        return _joined("operator", "[i]", lists, index)

    def picked_from_each(self, lists: _Part, index: _Part) -> _Part:
        return _joined("operator", "[][i]", lists, index)

    def unary(self, sign: Token, part: _Part) -> _Part:
        if sign in ("+", "-"):
            return _joined("operator", "negative", part) if sign == "-" else part
        # ~ flips the bits of a constant, as in `flags & ~4`. Of a column it means "not", even if that holds 0 and 1.
        if sign == "~" and not part.is_condition and not any("column" in step.kind for step in part.steps):
            return _joined("operator", "~", part)
        return _joined("operator", "!", part, is_condition=True)

    def binary(self, left: _Part, sign: Token, right: _Part) -> _Part:
        return _joined("operator", str(sign), left, right)

    def logical(self, left: _Part, sign: Token, right: _Part) -> _Part:
        return _joined("operator", "&&" if sign in ("&&", "and") else "||", left, right, is_condition=True)

    def bitwise(self, left: _Part, sign: Token, right: _Part) -> _Part:
        are_conditions = left.is_condition and right.is_condition
        if (left.is_open_comparison or right.is_open_comparison) and not are_conditions:
            cause = f"ROOT and NumPy disagree on whether {sign} or a comparison comes first"
            raise HepadError(f"{cause}; add parentheses, as in (x {sign} 2) == 2, or write {sign * 2} between cuts")
        return _joined("operator", str(sign), left, right, is_condition=are_conditions)

    def compared(self, *given: Any) -> _Part:
        parts, signs = given[::2], tuple(map(str, given[1::2]))
        if len(signs) > 1 and {sign[0] for sign in signs} not in ({"<"}, {">"}):
            raise HepadError("it chains comparisons that form no range; add parentheses, or join them by &&")
        kind, what = ("chain", signs) if len(signs) > 1 else ("operator", signs[0])
        return _joined(kind, what, *parts, is_condition=True)._replace(is_open_comparison=True)

    def chosen(self, *parts: _Part) -> _Part:
        return _joined("operator", "?", *parts)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Steps())


def _parsed(text: str) -> _Part:
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except (UnexpectedCharacters, UnexpectedToken) as error:
        found = error.char if isinstance(error, UnexpectedCharacters) else error.token
        if getattr(found, "type", "") == "$END":
            raise HepadError("it ends too early; check its parentheses and its last sign") from None
        remedy = _HINTS.get(found, "check the signs and the parentheses there")
        raise HepadError(f"'{found:.30}' is not expected at character {error.pos_in_stream + 1}; {remedy}") from None  # type: ignore[operator]


def steps_of(text: str) -> tuple[Step, ...]:
    """Return the steps that compute an expression, with each one's arguments before it."""
    return _parsed(text).steps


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
    for token in _parser().lex(text):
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
