"""The observables that come with hepad. Each file here is one kind.

To add a kind, add a file that defines a class which keeps the `Observable` contract, and list this function of it
in `KINDS`:

    def build(settings, columns=None)

It returns the observable with those `settings`, and with its defaults for any that are missing. If `columns` are given,
it need compute only those of them that are its own, and it returns None if none is. That is how a model, which stores
no code, gets its observables back.
"""

from collections.abc import Collection, Mapping
from typing import Any

from hepad.core.errors import HepadError, suggestion
from hepad.jets.built_in import ecf, efp, softdrop, tau

KINDS = {"ecf": ecf.build, "efp": efp.build, "softdrop": softdrop.build, "tau": tau.build}  # alphabetical


def by_name(name: str, settings: Mapping[str, Any] | None = None, columns: Collection[str] | None = None) -> Any:
    """Return what the `build` of the kind `name` gives."""
    if (kind := name.strip().lower()) not in KINDS:
        raise HepadError(f"hepad has no observable '{name}'; {suggestion(name, KINDS)}")
    return KINDS[kind](settings or {}, columns)


def from_text(text: str) -> Any:
    """Return the observable that a user names, with any settings after colons: "softdrop:z_cut=0.2:beta=1"."""
    name, *pairs = (part.strip() for part in text.split(":"))
    settings = {key.strip().lower(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}
    if len(settings) < len(pairs):
        raise HepadError(f"the observable '{text}' has a setting twice; give each once")
    if settings and name.lower() == "tau":
        raise HepadError(f"'{text}' cannot hold the settings of τN; give them as `n=`, `beta=` and `axes=`")
    return by_name(name, settings)


def is_built_in(observable: object) -> bool:
    """Return whether `build` can make this observable again, which it cannot for a user's own."""
    return type(observable).__module__.startswith(f"{__name__}.")
