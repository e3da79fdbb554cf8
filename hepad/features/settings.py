"""How a table's features were made, and whether two tables were made alike.

A classifier learns any difference between data and template, whatever its cause. So the settings of `hepad features`
travel with each table and each model, and are compared wherever two of them meet.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import combinations, product
from typing import Any, Self

from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.expressions.expression import parse_recorded
from hepad.core.provenance import Record, plain, to_json
from hepad.features.derived import with_inputs
from hepad.features.further_jets import MAX_JETS, jet_names
from hepad.io.luminosity import MASK
from hepad.io.source import folded

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class FeatureSettings:
    """What is known of how features were made. None means unknown, and agrees with any value.

    Attributes
    ----------
    radius, axes
        The anti-kT radius, and the kind of axes of τN.
    trigger
        The pT in GeV above which the leading jet makes an event `selected`.
    window
        The range of mjj that sets `in_sr`.
    skims
        Ranges of mjj outside which events were thrown away. A table that joins several files has those of all.
    puppi
        True if the particles were scaled by weights, and False if they were told not to be. None if they had none.
    unit, particles, branches
        The options with which the particles or the stored jets were read, where they were given.
    pt_branch
        The branch from which the particles' momenta came, if they were one collection.
    observables
        By name, each observable's `columns`, its `settings` and whether it is `built_in`.
    collection, jet_mass, jet_cut
        If the jets are the experiment's own: their name, the branch of their mass, and their cut, which may be empty.
    definitions
        The expression of each column that a user defined, in order.
    cuts
        The user's cuts that all rows have passed. A table that joins several files has those that all share.
    """

    radius: float | None = None
    axes: str | None = None
    trigger: float | None = None
    window: Range | None = None
    skims: tuple[Range, ...] = ()
    puppi: bool | None = None
    unit: str | None = None
    particles: str | None = None
    branches: dict[str, str] | None = None
    pt_branch: str | None = None
    observables: dict[str, Record] = field(default_factory=dict)
    collection: str | None = None
    jet_mass: str | None = None
    jet_cut: str | None = None
    definitions: dict[str, str] = field(default_factory=dict)
    cuts: tuple[str, ...] = ()

    @classmethod
    def from_record(cls, record: Record, name: str) -> Self:
        """Return the settings in the provenance `record` of the table or model that messages call `name`."""
        try:
            stored = record.get("feature_settings") or _of_release_0_1(record) | (record.get("jets") or {})
            return cls(**{key: read(stored[key]) for key, read in _READERS.items() if stored.get(key) is not None})
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise HepadError(f"{name}: its record of how the features were made is damaged; make it again") from None

    def to_json(self) -> Record:
        """Return the settings that are known, in JSON's types."""
        return plain({key: value for key, value in asdict(self).items() if value not in (None, (), {})})

    def to_record(self) -> Record:
        """Return the entries `jets` and `feature_settings` of a provenance record."""
        return {"jets": self.jet_definition, "feature_settings": self.to_json()}

    @property
    def jet_definition(self) -> Record | None:
        """The radius and the axes as keywords of `dijet_features`, or None if they are unknown."""
        return None if self.radius is None else {"radius": self.radius, "axes": self.axes}

    def for_features(self, features: Iterable[str]) -> Self:
        """Return the settings without the observables and definitions that neither these columns nor a cut needs."""
        names = [*features, *(name for cut in self.expression_cuts for name in parse_recorded(cut).possible_names)]
        definitions = needed_definitions(self.definitions, names, ())
        needed = jet_columns_of(
            [*names, *(name for text in definitions.values() for name in parse_recorded(text).possible_names)]
        )
        used = {name: o for name, o in self.observables.items() if needed.intersection(map(folded, o["columns"]))}
        return replace(self, observables=used, definitions=definitions)

    @property
    def expression_cuts(self) -> list[str]:
        """The cuts other than luminosity masks, which concern recorded data alone."""
        return [cut for cut in self.cuts if not cut.startswith(f"{MASK} ")]


Named = tuple[str, FeatureSettings]
"""Settings, after the name by which messages call their table or model."""


def jet_columns_of(features: Iterable[str]) -> set[str]:
    """Return the per-jet columns that features can come from: for `light_tau21_b1`, tau21_b1, tau2_b1 and tau1_b1."""
    names = (name.partition("_") for feature in features for name in with_inputs(folded(feature)))
    return {column for jet, _, column in names if jet in jet_names(MAX_JETS)}


def needed_definitions(definitions: Mapping[str, str], names: Iterable[str], stored: Container[str]) -> dict[str, str]:
    """Return, in order, the definitions that give these columns or their inputs, unless such a column is `stored`."""

    def lacking(names: Iterable[str]) -> set[str]:
        return {folded(part) for name in names if name not in stored for part in (name, *with_inputs(folded(name)))}

    wanted, needed = lacking(names), {}
    for name, text in reversed(list(definitions.items())):
        if folded(name) in wanted and name not in stored:
            needed[name] = text
            wanted |= lacking(parse_recorded(text).possible_names)
    return dict(reversed(needed.items()))


def settings_in(records: Sequence[Record], name: str) -> FeatureSettings:
    """Return the settings of one table from its provenance `records`, of which it has several if hadd merged it."""
    named = [(name, FeatureSettings.from_record(record, name)) for record in records]
    check_alike(named)
    return _merged([settings for _, settings in named])


def agreed_settings(tables: Iterable[Named], *, joined: bool = False) -> FeatureSettings:
    """Return the settings that tables share, after refusing or warning of any difference between them.

    Parameters
    ----------
    tables
        Each table's name and settings. Use `for_features` first if only some of its columns matter.
    joined
        Whether the tables become one, whose column `in_sr` should then mean the same in all rows.
    """
    distinct = _distinct(tables)
    check_alike(distinct)
    doubts = [_other_particles, _other_jet_branches, _other_cuts, *([_other_window] if joined else [])]
    warn_of(_first_difference(distinct, doubt) for doubt in doubts)
    return _merged([settings for _, settings in distinct])


def check_alike(tables: Iterable[Named]) -> None:
    """Refuse tables that differ in their jets, their observables or their trigger, and name the difference."""
    distinct = _distinct(tables)
    if message := _first_difference(distinct, _other_constants):
        raise HepadError(f"{message}; write it in backticks to mean the column, or as a number to mean the constant")
    for difference in (*_OF_THE_FEATURES, _other_trigger):
        if message := _first_difference(distinct, difference):
            raise HepadError(f"{message}; make them alike")


def check_against_model(table: Named, model: Named) -> list[str]:
    """Refuse a table whose features mean something else than the model's did, and return warnings of the rest.

    Another trigger changes which rows are selected, but not what a row's score means, so it is only warned of.
    """
    for difference in _OF_THE_FEATURES:
        if message := difference(table, model):
            raise HepadError(f"{message}; make them alike")
    trigger = _other_trigger(table, model)
    messages = [trigger and f"{trigger}, so it selects other events", _other_particles(table, model)]
    messages.append(_other_jet_branches(table, model))
    return [message for message in messages if message]


def settings_of_models(models: Sequence[Named]) -> FeatureSettings:
    """Return the settings with which one pass over particles can serve all `models`, or refuse if there are none."""
    check_alike((name, replace(settings, trigger=None)) for name, settings in models)
    return replace(_merged([settings for _, settings in models]), skims=(), cuts=())


def _distinct(tables: Iterable[Named]) -> list[Named]:
    """Keep the first table of each kind, so that thousands of like files are not compared in pairs."""
    firsts: dict[str, Named] = {}
    for name, settings in tables:
        firsts.setdefault(repr(settings), (name, settings))
    return list(firsts.values())


def _first_difference(tables: Sequence[Named], difference: Callable[[Named, Named], str | None]) -> str | None:
    """Return the first message that `difference` gives for a table and one that comes before it."""
    return next(filter(None, (difference(later, earlier) for earlier, later in combinations(tables, 2))), None)


def _differ(ours: object, theirs: object) -> bool:
    return ours is not None and theirs is not None and ours != theirs


def _other_jets(table: Named, other: Named) -> str | None:
    if not _differ(table[1].jet_definition, other[1].jet_definition):
        return None
    ours, theirs = (f"radius {settings.radius} and {settings.axes} axes" for _, settings in (table, other))
    return f"{table[0]}: its jets have {ours}, but those of {other[0]} have {theirs}"


def _other_jet_source(table: Named, other: Named) -> str | None:
    def source(settings: FeatureSettings) -> str | None:
        return (
            f"the stored '{settings.collection}'" if settings.collection else "clustered" if settings.radius else None
        )

    ours, theirs = table[1], other[1]
    if _differ(*(name and name.lower() for name in map(source, (ours, theirs)))):
        return f"{table[0]}: its jets are {source(ours)}, but those of {other[0]} are {source(theirs)}"
    if _differ(ours.jet_mass, theirs.jet_mass):
        return f"{table[0]}: its jets' masses are '{ours.jet_mass}', but those of {other[0]} are '{theirs.jet_mass}'"
    if _differ(*(settings.jet_cut and parse_recorded(settings.jet_cut) for settings in (ours, theirs))):
        here, there = (f"the cut '{one.jet_cut}'" if one.jet_cut else "no cut" for one in (ours, theirs))
        return f"{table[0]}: its jets have {here}, but those of {other[0]} have {there}"
    return None


def _other_constants(table: Named, other: Named) -> str | None:
    """Find a name that one expression takes for a column in one table, and for a constant in the other."""
    ours, theirs = (
        [text for text in (*settings.expression_cuts, *settings.definitions.values(), settings.jet_cut) if text]
        for _, settings in (table, other)
    )
    for first, second in product(ours, theirs):
        if first != second and first.replace("`", "") == second.replace("`", ""):
            names = set(parse_recorded(first).names) ^ set(parse_recorded(second).names)
            if names:
                return f"{table[0]} and {other[0]}: '{min(names)}' is a column of one, and a constant in the other"
    return None


def _other_definitions(table: Named, other: Named) -> str | None:
    for name, ours in table[1].definitions.items():
        if (theirs := other[1].definitions.get(name, ours)) != ours and parse_recorded(theirs) != parse_recorded(ours):
            return f"{table[0]}: its '{name}' is defined as '{ours}', but that of {other[0]} as '{theirs}'"
    return None


def _other_cuts(table: Named, other: Named) -> str | None:
    """Only a table that hepad made from events, and which so has a trigger, tells all of its cuts."""
    for (name, settings), (other_name, others) in ((table, other), (other, table)):
        theirs = set(map(parse_recorded, others.expression_cuts))
        if others.trigger is not None and (
            own := [cut for cut in settings.expression_cuts if parse_recorded(cut) not in theirs]
        ):
            return f"{name}: it is cut on '{own[0]}', but {other_name} is not; check that this is meant"
    return None


def _other_weights(table: Named, other: Named) -> str | None:
    if not _differ(table[1].puppi, other[1].puppi):
        return None
    ours, theirs = ("are" if settings.puppi else "are not (`puppi=False`)" for _, settings in (table, other))
    return f"{table[0]}: its particles {ours} scaled by PUPPI weights, but those of {other[0]} {theirs}"


def _other_observables(table: Named, other: Named) -> str | None:
    """Compare column by column, since two observables of different names may claim the same column."""
    ours, theirs = (
        {folded(column): (name, o["settings"]) for name, o in settings.observables.items() for column in o["columns"]}
        for _, settings in (table, other)
    )
    for column in ours:
        if _differ(ours[column], theirs.get(column)):
            here, there = (f"'{name}' with {to_json(settings)}" for name, settings in (ours[column], theirs[column]))
            return f"{table[0]}: its jets' '{column}' is from the observable {here}, but in {other[0]} from {there}"
    return None


def _other_trigger(table: Named, other: Named) -> str | None:
    if not _differ(table[1].trigger, other[1].trigger):
        return None
    return f"{table[0]}: it is made with `trigger={table[1].trigger:g}`, but {other[0]} with {other[1].trigger:g}"


def _other_particles(table: Named, other: Named) -> str | None:
    """Branches that hepad found by itself differ in name only. Ones that a user chose may be other particles."""
    were_chosen = any(settings.particles or settings.branches for _, settings in (table, other))
    if not (were_chosen and _differ(table[1].pt_branch, other[1].pt_branch)):
        return None
    cause = f"{table[0]}: its particles are from '{table[1].pt_branch}', but those of {other[0]}"
    return f"{cause} from '{other[1].pt_branch}'; check that these are the same kind of particle"


def _other_jet_branches(table: Named, other: Named) -> str | None:
    """Four-vectors from branches that a user chose may be calibrated otherwise than those from other branches."""
    if not (table[1].collection and other[1].collection):
        return None
    ours, theirs = (
        listing(sorted((settings.branches or {}).values())) if settings.branches else "the usual branches"
        for _, settings in (table, other)
    )
    if folded(ours) == folded(theirs):
        return None
    return f"{table[0]}: its jets are from {ours}, but those of {other[0]} from {theirs}; check that they are alike"


def _other_window(table: Named, other: Named) -> str | None:
    ours, theirs = table[1].window, other[1].window
    if ours is None or theirs is None or ours == theirs:
        return None
    cause = f"{table[0]}: its 'in_sr' means {ours[0]:g} < mjj < {ours[1]:g}, but that of {other[0]}"
    return f"{cause} means {theirs[0]:g} < mjj < {theirs[1]:g}; cut on mjj itself, or give both the same `window=`"


_OF_THE_FEATURES = (_other_jet_source, _other_jets, _other_weights, _other_observables, _other_definitions)


def _merged(all_settings: Sequence[FeatureSettings]) -> FeatureSettings:
    """Take each setting from the first table that knows it, and the skims and the observables from all."""
    merged: dict[str, Any] = {}
    for key in (one.name for one in fields(FeatureSettings)):
        merged[key] = next((value for one in all_settings if (value := getattr(one, key)) is not None), None)
    merged["skims"] = tuple(dict.fromkeys(skim for one in all_settings for skim in one.skims))
    merged["observables"] = {name: o for one in reversed(all_settings) for name, o in one.observables.items()}
    merged["definitions"] = {name: text for one in all_settings for name, text in one.definitions.items()}
    merged["cuts"] = tuple(cut for cut in merged["cuts"] or () if all(cut in one.cuts for one in all_settings))
    return FeatureSettings(**merged)


def _of_release_0_1(record: Record) -> Record:
    """Return what a table without `feature_settings` tells through the options of the command that wrote it."""
    options = record.get("settings") or {}
    if record.get("kind") == "split" and options.get("window"):
        return {"skims": [options["window"]]}
    if record.get("kind") != "features" or "dijet" not in options:
        return {}
    dijet, particles = options["dijet"], options["particles"]
    is_weighted = any("weight" in source.get("particles", "") for source in record.get("sources", []))
    return dijet | {
        "skims": [dijet["window"]] if options["select"] == "sr" else [],
        "puppi": True if is_weighted else None if particles["puppi"] else False,
        "unit": particles["unit"],
        "particles": particles["collection"],
        "branches": particles["branches"] or None,
    }


def _range(stored: Any) -> Range:
    """JSON has no infinity, so an open end is stored as null."""
    low, high = stored
    return float("-inf" if low is None else low), float("inf" if high is None else high)


def _observables(stored: Mapping[str, Any]) -> dict[str, Record]:
    return {
        name: {"columns": list(map(str, o["columns"])), "settings": {**o["settings"]}, "built_in": bool(o["built_in"])}
        for name, o in stored.items()
    }


# How each setting is read from a file. A value of the wrong form makes these raise.
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("radius", "trigger"), float),
    **dict.fromkeys(("axes", "unit", "particles", "pt_branch", "collection", "jet_mass", "jet_cut"), str),
    "definitions": lambda stored: {name: str(text) for name, text in stored.items()},
    "cuts": lambda stored: tuple(map(str, stored)),
    "window": _range,
    "skims": lambda stored: tuple(map(_range, stored)),
    "puppi": bool,
    "branches": lambda stored: {role: str(name) for role, name in stored.items()},
    "observables": _observables,
}
