"""What a file is, what it holds, and which command takes it."""

import shlex
from collections.abc import Mapping

import numpy as np

from hepad.core.cutflow import CutFlow
from hepad.core.provenance import Record
from hepad.core.regions import SIGNAL_REGION
from hepad.features.cuts import passing
from hepad.features.preparation import Preparation
from hepad.features.sets import FEATURE_SETS
from hepad.features.stored_jets import is_in_mev
from hepad.features.table import Table
from hepad.io.formats import MODEL_FORMATS, format_of
from hepad.io.four_vectors import AmbiguousBranches
from hepad.io.inputs import Input
from hepad.io.jet_branches import JetBranches, jet_collections
from hepad.io.jet_constituents import Constituents
from hepad.io.particles import NoParticles, ParticleOptions, UnclearParticles, stored_particles
from hepad.io.source import Source
from hepad.tables.selection import EVERY_ROW, all_cuts

_MAX_LABELS = 10


def inspect_file(file: Input, options: ParticleOptions, preparation: Preparation, jets: str | None = None) -> Record:
    """Return the facts that `hepad inspect` prints of a table or a model. `options` say where to look for particles.

    With a `preparation` that has cuts, the counts are of the rows that pass, and the cut flow is that of those cuts.
    `jets` names the collection of stored jets to describe, and `options.branches` are then theirs.
    """
    if model_format := MODEL_FORMATS.get(format_of(file.path)):
        return _model(file.path, model_format)
    with preparation.open(file) as table:
        source = table.source
        facts: Record = {"file": file.path, "format": source.format, "tree": source.tree, "rows": source.rows}
        facts |= _as_jets(table, _jets(source, jets, options.branches)) if jets else _contents(table, options)
        facts["cutflow"] = source.cutflow and source.cutflow.to_json()
        if preparation.cuts:
            facts["cutflow"] = CutFlow.of(table.rows, all_cuts(table, EVERY_ROW)).to_json()
        if "example" in facts:
            command = ["hepad", "features", "--input", file.path]
            if file.tree:
                command += ["--tree", file.tree]
            facts["example"] = shlex.join(command + facts["example"])
        return facts | {"provenance": source.provenance}


def _model(path: str, model_format: str) -> Record:
    from hepad.models.model import load_model  # it loads numba

    model = load_model(path)
    facts = {"file": path, "format": model_format, "kind": "model", "features": list(model.features)}
    return facts | {"commands": ["score", "export"], "provenance": [model.provenance]}


def _contents(table: Table, options: ParticleOptions) -> Record:
    """Tell whether a table holds scores, particles, jets or features, and which commands take it."""
    names, note = table.names, None
    if table.has("score") or any(record.get("scores") for record in table.source.provenance):
        return {"kind": "scores", "columns": names, "commands": ["evaluate"]} | _counts(table)
    asks_for_particles = options.collection or options.branches
    jets = {} if asks_for_particles or table.has("mjj") else _likeliest_jets(table.source)
    try:
        layout = stored_particles(table.source, options)
    except NoParticles as doubt:
        if jets:
            return _as_jets(table, jets)
        if isinstance(doubt, UnclearParticles):
            note = str(doubt).removeprefix(f"{table.name}: ")
    else:
        others = [name for name in table.source.columns if name not in {*layout.names, layout.label}]
        found = {"particles": str(layout), "has_labels": bool(layout.label or table.has("label"))}
        return {"kind": "particles", **found, **jets, "columns": others, "commands": ["features", "score"]}
    sets = [name for name, features in FEATURE_SETS.items() if all(map(table.has, features))]
    commands = ["train", "score", "search"]
    if table.has("label"):
        commands = ["split", *commands, "study"]
    facts = {"kind": "features", "columns": names, "feature_sets": sets, "commands": commands, "note": note}
    return facts | _counts(table)


def _as_jets(table: Table, jets: Record) -> Record:
    return {"kind": "jets", **jets, "columns": table.names, "commands": ["features", "search", "score"]}


def _likeliest_jets(source: Source) -> Record:
    """Describe the table's likeliest collection of jets, if it has any, or tell why that cannot be taken as it is."""
    if not (collections := jet_collections(source)):
        return {}
    try:
        return _jets(source, collections[0], {})
    except AmbiguousBranches as doubt:
        return {"jets": collections, "note": str(doubt).removeprefix(f"{source.name}: ")}


def _jets(source: Source, collection: str, named: Mapping[str, str]) -> Record:
    """Describe a collection of jets, and give the flags that take it."""
    jets = JetBranches(source, collection, named)
    flags = ["--jets", jets.name]
    if jets.named:
        flags += ["--branches", ",".join(f"{role}={column}" for role, column in jets.named.items())]
    if jets.find("msoftdrop"):
        flags += ["--jet-mass", "msoftdrop"]
    if is_in_mev(jets):
        flags += ["--unit", "MeV"]
    facts: Record = {"jets": list(dict.fromkeys([jets.name, *jet_collections(source)]))}
    facts["four_vector"] = {role: jets.fields[name].column for role, name in jets.coordinates.items()}
    facts["jet_columns"] = list(jets.fields)
    if constituents := Constituents.of(source, jets.name, puppi=True):
        facts["constituents"] = str(constituents.candidates)
    return facts | {"example": flags}


def _counts(table: Table) -> Record:
    """Count the rows of each label, and those in the usual signal region."""
    names = [name for name in ("label", "selected", "mjj") if table.has_numbers(name)]
    kept = passing(all_cuts(table, EVERY_ROW), table.rows)
    columns = {name: values[kept] for name, values in table.whole_columns(names).items()}
    counts = {}
    if "label" in columns:
        labels, rows = np.unique(columns["label"], return_counts=True)
        counts["labels"] = {f"{label:g}": int(n) for label, n in zip(labels[:_MAX_LABELS], rows, strict=False)}
    if "mjj" in columns:
        inside = SIGNAL_REGION.contains(columns["mjj"]) & (columns.get("selected", True) != 0)
        counts["in_window"] = {str(SIGNAL_REGION): int(inside.sum())}
    return counts
