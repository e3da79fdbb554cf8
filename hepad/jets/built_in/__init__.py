"""The observables that come with hepad. Each file here is one kind, and the file's name is the kind's name.

To add a kind, add a file that defines a class which keeps the `Observable` contract, and this function:

    def build(settings, columns=None)

It returns the observable with those `settings`, and with its defaults for any that are missing. If `columns` are given,
it need compute only those of them that are its own, and it returns None if none is. That is how a model, which stores
no code, gets its observables back.
"""

from collections.abc import Collection, Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from hepad.core.errors import HepadError, suggestion


def names() -> list[str]:
    """Return the names of all kinds, in alphabetical order."""
    return sorted(module.name for module in iter_modules(__path__))


def by_name(name: str, settings: Mapping[str, Any] | None = None, columns: Collection[str] | None = None) -> Any:
    """Return what the `build` of the kind `name` gives. Only a file of this folder is ever imported."""
    if (kind := name.strip().lower()) not in names():
        raise HepadError(f"hepad has no observable '{name}'; {suggestion(name, names())}")
    return import_module(f"{__name__}.{kind}").build(settings or {}, columns)


def is_built_in(observable: object) -> bool:
    """Return whether `build` can make this observable again, which it cannot for a user's own."""
    return type(observable).__module__.startswith(f"{__name__}.")
