"""The dijet table of an experiment's own jets, whose columns are computed as they are asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hepad.core.arrays import Columns, Mask
from hepad.core.errors import HepadError, listing
from hepad.core.expressions.expression import Expression, parse
from hepad.core.regions import SIGNAL_REGION, SignalRegion
from hepad.features.extended import Extended
from hepad.features.further_jets import further_kinematics, further_names, jet_names
from hepad.features.kinematics import JETS, KINEMATICS, by_mass, kinematics
from hepad.features.preparation import Cuts, cut_texts
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.features.stored_jets import VECTOR, Leading, StoredJets, of_jets
from hepad.features.table import Table
from hepad.io.four_vectors import ENDINGS, branches_by_role
from hepad.io.jet_constituents import Constituents
from hepad.io.particle_layouts import UNITS, in_gev
from hepad.io.source import Column, Source, folded
from hepad.jets.observable import Observable, record_of, values_of
from hepad.jets.particles import BadParticle, Particles

USUAL_FIELDS = ("msoftdrop", "tau1", "tau2", "tau3", "tau4", "n2b1", "n3b1")
STEP_WITH_PARTICLES = 500
"""The events to process at once if their particles are read. PFNano has 2000 in each."""
_VECTOR_MASS = "vector_mass"  # a jet's column `mass` is taken by the branch that the user chose


@dataclass(frozen=True, kw_only=True)
class JetOptions:
    """Which stored jets to take, and how. Calling it on a source gives that source's `JetTable`.

    The fields mean what the keywords of `jet_features` do. `observables` are computed if the file has constituents.
    """

    collection: str
    branches: dict[str, str] | None = None
    mass: str | None = None
    cut: Expression | None = None
    unit: str | None = None
    trigger: float = 0.0
    window: SignalRegion = SIGNAL_REGION
    puppi: bool = True
    n_jets: int = 2
    observables: tuple[Observable, ...] = ()

    @classmethod
    def of(
        cls, jets: str | None, jet_mass: str | None, jet_cut: Cuts | None, branches: Any = None, **others: Any
    ) -> Self | None:
        """Return the options for a user's keywords, or None without `jets`. Those that are None take their default."""
        texts = cut_texts(jet_cut)
        if jets is None:
            if jet_mass is not None or texts:
                raise HepadError(f'`{"jet_cut" if texts else "jet_mass"}=` needs stored jets; give `jets="FatJet"`')
            return None
        if not (isinstance(jets, str) and jets.strip() and isinstance(jet_mass, str | None)):
            raise HepadError('`jets=` and `jet_mass=` take one name each, such as "FatJet" and "msoftdrop"')
        cuts = list(map(parse, texts))
        cut = parse(" && ".join(f"({text})" for text in texts)) if len(cuts) > 1 else next(iter(cuts), None)
        others.setdefault("cut", cut)
        given = {name: value for name, value in others.items() if value is not None}
        return cls(collection=jets, branches=branches_by_role(branches) or None, mass=jet_mass, **given)

    def __post_init__(self) -> None:
        if self.unit is not None and self.unit not in UNITS:
            raise HepadError(f"unknown unit '{self.unit}'; choose from: {listing(UNITS)}")
        roles = dict.fromkeys(ENDINGS.values())
        if unknown := [role for role in self.branches or () if role not in roles]:
            raise HepadError(f"a jet's branch cannot have the role '{unknown[0]}'; choose from: {listing(roles)}")
        if not 0 <= self.trigger < np.inf:
            raise HepadError(f"the trigger must be a pT in GeV of 0 or more, not {self.trigger}")

    def __call__(self, source: Source) -> Source:
        if (made := Table(source).settings).collection:  # a table that hepad made from such jets serves as it is
            if folded(made.jet_mass or "") == folded(self.mass or "mass"):
                made = replace(made, jet_mass=None)
            asked = replace(self.described(), trigger=None, branches=self.branches or made.branches)
            agreed_settings([("the settings", asked), (source.name, made)])
            return source
        return JetTable(source, self)

    def described(self) -> FeatureSettings:
        """Return what is known of the settings before a file is seen."""
        return FeatureSettings(
            collection=self.collection,
            jet_mass=self.mass or "mass",
            jet_cut=self.cut.text if self.cut else "",
            unit=self.unit,
            trigger=float(self.trigger),
            window=(self.window.low, self.window.high),
        )


class JetTable(Extended):
    """A file of stored jets, with the columns of the dijet table and `light_<x>` and `heavy_<x>` for each field.

    Attributes
    ----------
    jets
        The jets.
    constituents
        Their particles, or None if the file has none.
    kinematic_columns, observable_columns
        The columns that follow from the jets' four-vectors and masses, and those computed from their particles.
    """

    def __init__(self, base: Source, options: JetOptions, variation: str | None = None) -> None:
        self._options, self._names = options, jet_names(options.n_jets)
        self.kinematic_columns = [*KINEMATICS, *further_names(options.n_jets)]
        self.jets = StoredJets(
            base, options.collection, options.mass, options.cut, options.unit, variation, options.branches
        )
        self.constituents = Constituents.of(base, self.jets.branches.name, puppi=options.puppi)
        self._observables = options.observables if self.constituents else ()
        own = ["n"] * bool(self._observables) + [column for one in self._observables for column in one.columns]
        self.observable_columns = [f"{jet}_{column}" for jet in self._names for column in own]
        # One of our columns hides a branch of its name.
        fields = {name: name for name in self.jets.fields if folded(name) not in map(folded, (*own, *VECTOR))}
        fields[_VECTOR_MASS] = "mass"
        self._fields = {
            f"{jet}_{name}": (k, field) for k, jet in enumerate(self._names) for name, field in fields.items()
        }
        added = dict.fromkeys([*self.kinematic_columns, *self.observable_columns, *self._fields], Column())
        super().__init__(base, added, self._described())
        self._last: tuple[tuple[int, int], Leading, Columns] | None = None
        if variation:
            varied = [name for name, (_, field) in self._fields.items() if self.jets.varies(field)]
            self.changed = set(added if self.jets.is_varied else varied)

    def under(self, variation: str) -> Self:
        return type(self)(self.base, self._options, variation)

    def columns_of(self, patterns: Sequence[str] | None) -> list[str]:
        """Return the columns for a user's `jet_columns=`, with the ratio of each two neighbouring τN among them."""
        usual = [name for name in USUAL_FIELDS if self.jets.find(name) not in (None, self.jets.mass)]
        names = usual if patterns is None else [name for pattern in patterns for name in pattern.split(",")]
        fields = self.jets.matching("mass" if name == _VECTOR_MASS else name.strip() for name in names)
        taus = set(map(folded, fields))
        fields += [f"tau{n + 1}{n}" for n in range(1, 9) if {f"tau{n}", f"tau{n + 1}"} <= taus]
        fields = [_VECTOR_MASS if name == "mass" != self.jets.mass else name for name in fields]
        return list(dict.fromkeys(f"{jet}_{name}" for jet in self._names for name in fields if name not in VECTOR))

    def check_constituents(self, observables: Sequence[Observable]) -> None:
        """Refuse the file if the user asked for `observables`, and it has no particles to compute them from."""
        if observables and not self.constituents:
            cause = f"it ties no particles to its '{self.jets.branches.name}', as PFNano and NanoAOD v15 do"
            remedy = "take the stored values with `jet_columns=`, or leave out `jets=` to cluster particles"
            raise self.error(f"{cause}, so hepad cannot compute '{observables[0].name}'; {remedy}")

    def observables(self, start: int, stop: int, wanted: Mask | None = None) -> Columns:
        """Return the `observable_columns`. They are NaN for a jet without particles, and in events not `wanted`."""
        if not (self.constituents and self._observables):
            return {}
        indices = self._chosen(start, stop)[0].indices
        events, ranks = np.nonzero((indices >= 0) & (True if wanted is None else wanted[:, None]))
        lists = self.constituents.read(self.base, start, stop, events, indices[events, ranks])
        try:
            particles = Particles.of(in_gev(lists, self._options.unit))
        except BadParticle as bad:
            raise self.error(f"event {start + events[bad.index]} {bad.fault}") from None
        filled, table = particles.counts > 0, {"n": np.zeros(indices.shape, np.int32)}
        table["n"][events, ranks] = particles.counts
        for observable in self._observables:
            parts = [values_of(observable, batch) for batch in particles.subset(filled).batches()]
            for name in observable.columns:
                table[name] = np.full(indices.shape, np.nan, np.float32)
                table[name][events[filled], ranks[filled]] = np.concatenate([part[name] for part in parts])
        return {f"{jet}_{name}": values[:, k] for k, jet in enumerate(self._names) for name, values in table.items()}

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        own = {*self.kinematic_columns, *self.observable_columns, *self._fields}
        columns = self.base.read([name for name in names if name not in own], start, stop)
        if own.intersection(names):
            columns |= self._chosen(start, stop)[1] | self._field_columns(names, start, stop)
        return columns | (self.observables(start, stop) if set(self.observable_columns).intersection(names) else {})

    def _field_columns(self, names: Iterable[str], start: int, stop: int) -> Columns:
        wanted = {name: self._fields[name] for name in names if name in self._fields}
        values = self.jets.values({field: None for _, field in wanted.values()}, start, stop)[0] if wanted else {}
        places = self._chosen(start, stop)[0].places
        return {name: of_jets(values[field].astype(np.float32), places[:, k]) for name, (k, field) in wanted.items()}

    def _chosen(self, start: int, stop: int) -> tuple[Leading, Columns]:
        """Return the hardest jets, light and heavy first, and their kinematics. The last range's are kept."""
        if self._last is None or self._last[0] != (start, stop):
            hardest = self.jets.leading(len(self._names), start, stop)
            places = np.where(hardest.places[:, 1:2] >= 0, hardest.places, -1)
            masses = hardest.vectors["mass"]
            if self.jets.mass != "mass":
                masses = of_jets(self.jets.values([self.jets.mass], start, stop)[0][self.jets.mass], places)
            order = np.nan_to_num(masses, nan=-1)  # a jet whose grooming left nothing is the lighter one

            def ordered(values: Any, fill: float) -> Any:
                values = np.where(places >= 0, values, fill)
                return np.column_stack([*by_mass(values, order), values[:, 2:]])

            vectors = {name: ordered(values, np.nan) for name, values in hardest.vectors.items()}
            chosen = Leading(ordered(places, -1), ordered(hardest.indices, -1), vectors)
            self._last = (start, stop), chosen, self._kinematics(vectors, ordered(masses, np.nan))
        return self._last[1:]

    def _kinematics(self, vectors: Columns, masses: Any) -> Columns:
        """The pair's mass comes from the stored four-vectors, whichever `masses` the two jets are given."""
        pt, eta, phi, mass = (vectors[name] for name in VECTOR)
        momentum = pt[..., None] * np.stack([np.cos(phi), np.sin(phi), np.sinh(eta)], axis=-1)
        columns = kinematics(momentum[:, :2], mass[:, :2], self._options.trigger, self._options.window)
        columns |= further_kinematics(momentum, mass)
        for jet in self._names[2:]:  # that function tells light from heavy by the four-vectors' masses
            pair = [f"m_{first}_{jet}" for first in JETS]
            columns |= dict(zip(pair, by_mass(np.column_stack([columns[name] for name in pair]), mass), strict=True))
        # These are as stored, and in the order of `masses`.
        own = vectors | {"mass": masses}
        columns |= {f"{jet}_{name}": own[name][:, k] for k, jet in enumerate(self._names) for name in VECTOR}
        columns["delta_mass"] = masses[:, 1] - masses[:, 0]
        return {name: values if values.dtype == bool else values.astype(np.float32) for name, values in columns.items()}

    def _described(self) -> FeatureSettings:
        weighted = self._observables and self.constituents and "weight" in self.constituents.candidates.parts[0]
        return replace(
            self._options.described(),
            jet_cut=self.jets.cut.recorded if self.jets.cut else "",
            collection=self.jets.branches.name,
            branches=self.jets.branches.named or None,
            jet_mass=self.jets.mass,
            puppi=True if weighted else None if self._options.puppi or not self._observables else False,
            observables={one.name: record_of(one) for one in self._observables},
        )
