"""The command `hepad inspect`."""

from argparse import Namespace
from collections.abc import Iterator

from hepad.cli.report import Report
from hepad.cli.wording import with_flags
from hepad.core.cutflow import CutFlow
from hepad.core.errors import listing
from hepad.core.provenance import Record
from hepad.features.preparation import Preparation
from hepad.io.four_vectors import branches_by_role
from hepad.io.inputs import expand
from hepad.io.particles import ParticleOptions
from hepad.pipelines.inspection import inspect_file

_NAMES_SHOWN = 24
_SHOWN_APART = ("file", "kind", "format", "commands", "cutflow", "provenance", "example")


def run(options: Namespace) -> Report:
    particles = ParticleOptions(options.particles, branches_by_role(options.branches), puppi=options.puppi)
    preparation = Preparation.of(options.cut, options.define)
    files = [inspect_file(file, particles, preparation, options.jets) for file in expand(options.file, options.tree)]
    text = "\n\n".join("\n".join(_lines(facts)) for facts in files)
    return Report.of(files[0] if len(files) == 1 else {"kind": "list", "files": files}, text)


def _lines(facts: Record) -> Iterator[str]:
    yield f"{facts['file']}: {facts['kind']} ({facts['format']})"
    for key, value in facts.items():
        if key not in _SHOWN_APART and value not in (None, "", []):
            yield _line(key, with_flags(value) if key == "note" else value)
    for record in facts["provenance"][:1]:
        yield from _history(record)
    if facts.get("cutflow"):
        yield f"Cut flow:\n{CutFlow.from_json(facts['cutflow'])}"
    yield "Take it to: " + ", ".join(f"hepad {command}" for command in facts["commands"])
    if "example" in facts:
        yield f"For its own jets:\n  {facts['example']}"


def _history(record: Record) -> Iterator[str]:
    yield _line("made by", f"hepad {record.get('versions', {}).get('hepad')}")
    if classifier := record.get("classifier"):
        yield _line("classifier", classifier["name"])
        yield _line("settings", classifier["settings"])
    for measure, values in (record.get("diagnostics") or {}).get("importance", {}).items():
        yield _line(measure, {name: f"{values[name]:.3g}" for name in sorted(values, key=values.get, reverse=True)})
    for key in ("data", "template"):
        if side := record.get(key):
            paths = listing((source.get("path", "a table in memory") for source in side["sources"]), most=3)
            yield _line(key, f"{side['rows']:,} rows of {paths}")
    if sources := record.get("sources"):
        yield _line("sources", listing((source["path"] for source in sources), most=3))
    made_with = record.get("feature_settings") or {}
    for key in ("collection", "branches", "jet_mass", "jet_cut", "definitions", "cuts"):
        if made_with.get(key):
            yield _line(key, made_with[key])
    for key in ("jets", "window", "weight", "skipped"):
        if record.get(key):
            yield _line(key, record[key])


def _line(key: str, value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}: {item}" for name, item in value.items()]
    if isinstance(value, list):
        value = listing(value, most=_NAMES_SHOWN)
    if type(value) is int:
        value = f"{value:,}"
    return f"  {key.replace('_', ' '):<13}{value}"
