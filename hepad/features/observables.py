"""The observables that a model's features need, when it scores particles."""

from collections.abc import Iterable, Sequence

from hepad.core.errors import HepadError
from hepad.core.provenance import to_json
from hepad.features.settings import FeatureSettings, jet_columns_of
from hepad.io.source import folded
from hepad.jets.observable import Observable


def observables_for(
    features: Iterable[str], trained_with: FeatureSettings, given: Sequence[Observable], file: str
) -> tuple[Observable, ...]:
    """Return the observables that compute a model's features, and no others.

    hepad's own are built again from what the model recorded. A user's own must be given, since a model stores no code.

    Parameters
    ----------
    features
        The model's features.
    trained_with
        The settings that the model recorded.
    given
        The observables that the user gave.
    file
        The name of the file of particles, for a message.
    """
    from hepad.jets import built_in  # the compiler and FastJet are slow to load

    needed = jet_columns_of(features)
    own = [one for one in given if not built_in.is_built_in(one) and needed.intersection(map(folded, one.columns))]
    needed -= {folded(column) for observable in own for column in observable.columns}
    for name, recorded in trained_with.observables.items():
        if not needed.intersection(map(folded, recorded["columns"])):
            continue
        if not recorded["built_in"]:
            cause = f"it holds particles, and the model needs its maker's observable '{name}'"
            remedy = (
                "give that as `observables`, in Python, to hepad.write_scores; or score a table that has its columns"
            )
            raise HepadError(f"{file}: {cause} with the settings {to_json(recorded['settings'])}; {remedy}")
        if name not in built_in.KINDS:
            raise HepadError(f"{file}: the model needs the observable '{name}' of a newer hepad; upgrade hepad")
    # A model of release 0.1.0 records the axes of τN, and nothing else about its observables.
    settings = {"tau": {"axes": trained_with.axes}} if trained_with.axes else {}
    settings |= {name: one["settings"] for name, one in trained_with.observables.items() if one["built_in"]}
    rebuilt = (built_in.by_name(name, settings.get(name), sorted(needed)) for name in built_in.KINDS)
    return (*filter(None, rebuilt), *own)
