"""Named lists of features: those of Table 1 of "Back to the Roots" (arXiv:2309.13111), and one for each observable."""

from collections.abc import Iterable

from hepad.core.errors import HepadError
from hepad.features.kinematics import JETS, tau_name
from hepad.jets.graphs import USUAL_DEGREE, graphs_up_to, name_of

_MASSES = ("light_mass", "delta_mass")

TAU_SETS = {
    "baseline": (*_MASSES, *(tau_name(jet, 21, 1) for jet in JETS)),
    "extended1": (*_MASSES, *(tau_name(jet, ratio, 1) for jet in JETS for ratio in (21, 32, 43, 54))),
    "extended2": (*_MASSES, *(tau_name(jet, n, 1) for jet in JETS for n in range(1, 6))),
    "extended3": (*_MASSES, *(tau_name(jet, n, beta) for jet in JETS for beta in (0.5, 1, 2) for n in range(1, 10))),
}
_OF_OBSERVABLES = {
    "softdrop": ("msd", "zg", "rg"),
    "ecf": tuple(f"{ratio}_b{beta}" for beta in (1, 2) for ratio in ("c2", "d2", "n2")),
    "efp": tuple(map(name_of, graphs_up_to(USUAL_DEGREE))),
}
STORED_BASELINE = "nanoaod"
"""The name of the baseline set for an experiment's own jets, with the τ21 that it stored."""
_OF_STORED_JETS = {STORED_BASELINE: (*_MASSES, *(f"{jet}_tau21" for jet in JETS))}
FEATURE_SETS = (
    TAU_SETS
    | _OF_STORED_JETS
    | {
        name: (*_MASSES, *(f"{jet}_{column}" for jet in JETS for column in columns))
        for name, columns in _OF_OBSERVABLES.items()
    }
)


def observable_of(feature: str) -> str | None:
    """Return the name of the observable whose set has this feature, other than a mass, or None."""
    return next((name for name in _OF_OBSERVABLES if feature in FEATURE_SETS[name][len(_MASSES) :]), None)


def feature_names(features: str | Iterable[str]) -> tuple[str, ...]:
    """Return the columns that a list of sets and columns means. It may also be text, such as "baseline,delta_r"."""
    parts = [part.strip() for part in features.split(",")] if isinstance(features, str) else map(str, features)
    names = tuple(dict.fromkeys(name for part in parts if part for name in FEATURE_SETS.get(part.lower(), [part])))
    if not names:
        raise HepadError(f"no features are given; name columns, or one of: {', '.join(FEATURE_SETS)}")
    return names
