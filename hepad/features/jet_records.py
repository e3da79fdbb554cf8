"""From an experiment's jets in memory, such as coffea's NanoEvents, to the dijet table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import awkward as ak

from hepad.core.columnar import eagerly, is_dask
from hepad.core.errors import HepadError
from hepad.core.masks import as_fields
from hepad.core.regions import SIGNAL_REGION, SignalRegion
from hepad.features.cuts import cut_masks, passing
from hepad.features.further_jets import checked_n_jets
from hepad.features.jet_table import JetOptions, JetTable
from hepad.features.preparation import Cuts, Definitions, Preparation
from hepad.features.settings import FeatureSettings
from hepad.io.inputs import several
from hepad.io.memory import MemorySource, with_jet_definition
from hepad.io.source import leaves
from hepad.jets.observable import Observable, checked_observables


def jet_features(
    events: Any,
    *,
    jets: str = "FatJet",
    branches: Mapping[str, str] | None = None,
    jet_mass: str | None = None,
    jet_columns: Iterable[str] | None = None,
    jet_cut: Cuts = (),
    n_jets: int = 2,
    cut: Cuts = (),
    define: Definitions = (),
    trigger: float = 0.0,
    window: Sequence[float] = SIGNAL_REGION,
    observables: Iterable[Observable | str] = (),
    unit: str | None = None,
) -> Any:
    """Describe the two hardest of each event's stored jets, as `hepad features --jets` does for files.

    It starts no process, and of a lazy array it loads only the branches that it needs.

    Parameters
    ----------
    events : awkward.Array or dask_awkward.Array
        A record for each event, such as coffea's NanoEvents in any mode, or what uproot's `arrays` gives. It can also
        be just the lists of jets. Expressions name branches as the file does: `FatJet_pt`, `HLT_PFHT1050`.
    jets : str
        The name of the jets' collection.
    branches : dict, optional
        Branches of the four-vectors that are not found by their names, by role: "pt", "eta", "phi", "px", "py", "pz",
        "mass" or "E".
    jet_mass : str, optional
        The branch that orders the two jets and fills `light_mass`, `heavy_mass` and `delta_mass`, such as "msoftdrop".
        By default it is the mass of their four-vectors, from which `mjj` always comes.
    jet_columns : list of str, optional
        The branches that follow each jet into `light_<branch>` and `heavy_<branch>`; wildcards work. Sentinels become
        NaN. The default is those of msoftdrop, tau1 to tau4, n2b1 and n3b1 that the jets have.
    jet_cut : str or list of str
        What a jet must pass before the hardest are taken, such as "pt > 300 && abs(eta) < 2.5 && jetId >= 2".
    n_jets : int
        How many of the hardest jets to describe, from 2 to 9; see `dijet_features`.
    cut : str or list of str
        Expressions, or paths of luminosity masks. An event that fails one keeps its row, and is not `selected`.
    define : dict or list of str
        New columns, such as {"balance": "light_pt / heavy_pt"}.
    trigger : float
        An event is `selected` if it has two jets and the harder one's pT is above this, in GeV.
    window : pair of float
        A selected event is `in_sr` if its dijet mass `mjj` is between these two, in GeV.
    observables : list of Observable or str
        What to compute from the jets' constituents, such as "tau" or "ecf". They need PFNano or NanoAOD v15.
    unit : {"GeV", "MeV", "TeV"}, optional
        The unit of the four-vectors and of `jet_mass`, GeV by default. The result has them in GeV.

    Returns
    -------
    awkward.Array or dask_awkward.Array
        One record for each event, whose numbers are NaN if it has fewer than two jets. The array remembers these
        settings, and so does a model that is trained on it.

    Notes
    -----
    These rules hold for files too. A jet whose pT is not above 0 is padding. The branches of a four-vector are chosen
    like this:

    - The components are `pt`, `eta`, `phi`, `px`, `py`, `pz`, `mass` or `m`, and `e` or `energy`. Those of `ROOT::Math`
      are `NAME.fCoordinates.fPt` and its like, and those of `TLorentzVector` are `NAME.fP.fX` to `fZ` and `NAME.fE`.
      pT, η and φ are preferred to px, py and pz, and a mass to an energy.
    - If plain names make the whole four-vector, they are taken, also beside `NAME_pt_nom`. Otherwise all branches lose
      their tag, which may stand as in `NAME_pt_NOSYS` or `NAME_NOSYS_pt`. So `NAME_tau1_NOSYS` fills `light_tau1`.
    - Two branches for one component, such as `NAME_pt` and `NAME_pt_NOSYS`, are refused until you name one. A branch
      with any other tag, such as `NAME_pt_JER__1up`, is never taken unasked.
    - `branches` may name only some components, and a name may leave out the collection or lie outside it. `pt`, `eta`,
      `phi` and `mass` in `jet_cut` then mean that four-vector's. A model reads its own branches if a file has them all,
      and else the usual ones, with a warning.
    - Delphes's `Tau[5]` gives `tau1` to `tau5`, and its soft-dropped jet gives `msoftdrop`. Any `TLorentzVector` gives
      its mass, as in `TrimmedP4_mass`.

    These values are sentinels, and become NaN:

    - In any branch, −999, −9999, −99999, and −99968, which is how NanoAOD rounds the last.
    - In `msoftdrop`, `tauN`, `n2b1`, `n3b1`, `lsf3`, `qgl` and indices such as `subJetIdx1`, any below −0.5. A
      soft-drop mass just below 0 is 0.
    - In `particleNet*`, `deepTag*`, `globalParT*` and `btag*`, any below −0.5; in `btagHbb` and `btagCMVA`, any below
      −1.
    - In the branch of `jet_mass`, any below 0. The event stays `selected`, and its `delta_mass` is NaN.

    Examples
    --------
    >>> import awkward as ak, hepad
    >>> fat = {"pt": [[900.0, 800.0]], "eta": [[0.0, 0.0]], "phi": [[0.0, 3.14]], "mass": [[190.0, 95.0]]}
    >>> events = ak.Array({"FatJet": ak.zip(fat | {"msoftdrop": [[172.0, 80.0]]})})
    >>> (row,) = hepad.jet_features(events, jet_mass="msoftdrop", jet_cut="pt > 300")
    >>> print(f"{row.mjj:.0f} {row.light_pt:.0f} {row.light_mass:.0f} {row.delta_mass:.0f}")
    1723 800 80 92
    """
    if not (is_dask(events) or isinstance(events, ak.Array)):
        events = ak.Array(as_fields(events))
    others = {"trigger": trigger, "window": SignalRegion.of(window), "unit": unit, "n_jets": checked_n_jets(n_jets)}
    options = JetOptions.of(
        jets or "", jet_mass, jet_cut, branches, observables=checked_observables(observables), **others
    )
    assert options is not None
    maker = _Maker(options, None if jet_columns is None else several(jet_columns), Preparation.of(cut, define))

    # A run on no rows shows which branches are read, so that only those are loaded.
    empty = ak.Array((events.form if is_dask(events) else events.layout.form).length_zero_array())
    paths = _branch_paths(empty, jets)
    if not paths:
        raise HepadError("the events have no named fields; give NanoEvents, or records of jets or of branches")
    source = MemorySource({name: _branch(empty, path) for name, path in paths.items()}, "the events")
    settings = maker.table(source)[1]
    needed = ak.zip({name: _branch(events, paths[name]) for name in source.asked}, depth_limit=1)
    remember = partial(with_jet_definition, jets=settings.to_json())
    records = eagerly(maker, needed)
    return records.map_partitions(remember, label="hepad") if is_dask(records) else remember(records)


def _branch_paths(empty: ak.Array, jets: str) -> dict[str, tuple[str | None, ...]]:
    """Return the fields that lead to each branch, by the branch's name in a file. None stands for a list's length."""
    start = (jets,) * (empty.ndim > 1)
    paths: dict[str, tuple[str | None, ...]] = {"_".join((*start, *path)): path for path, _ in leaves(empty)}
    for name, path in list(paths.items()):
        if len(start + path) == 2 and (collection := (start + path)[0]) and name.endswith("_pt"):
            paths |= {f"n{collection}": (*path, None)} if _branch(empty, path).ndim > 1 else {}
    return paths


def _branch(events: Any, path: tuple[str | None, ...]) -> Any:
    for field in path:
        events = ak.num(events, axis=1) if field is None else events[field]
    return events


@dataclass(frozen=True)
class _Maker:
    """Makes the table of some events. Dask sends it to its workers."""

    options: JetOptions
    columns: tuple[str, ...] | None
    preparation: Preparation

    def __call__(self, branches: ak.Array) -> ak.Array:
        return self.table(MemorySource(branches, "the events"))[0]

    def table(self, source: MemorySource) -> tuple[ak.Array, FeatureSettings]:
        jets = JetTable(source, self.options)
        jets.check_constituents(self.options.observables)
        table = self.preparation.table(jets)
        names = [*jets.kinematic_columns, *jets.columns_of(self.columns), *jets.observable_columns]
        columns = table.read([*names, *self.preparation.defined])
        passed = passing(cut_masks(table, 0, table.rows), table.rows)
        columns |= {flag: columns[flag] & passed for flag in ("selected", "in_sr")}
        return ak.zip(columns, depth_limit=1), table.settings
