"""What the text of an expression is turned into."""

from typing import Any, NamedTuple


class Step(NamedTuple):
    """One step of a computation. It takes the last `arguments` results of earlier steps, and leaves one of its own.

    The `kind` is "constant", "column", "optional column", "operator", "chain", "function" or "field". `binding` turns
    all that concerns objects into the kind "call", whose `what` is a function.
    """

    kind: str
    what: Any
    arguments: int = 0
