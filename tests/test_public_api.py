"""What programs may rely on: names, arguments, fields, commands, flags, config keys and columns."""

import dataclasses
import inspect
import subprocess
import sys
import tomllib

from support import PROJECT, SAMPLES

import hepad
from hepad.api.results import SearchResult
from hepad.classifiers.kinds import KINDS
from hepad.cli.parser import parser
from hepad.features.sets import FEATURE_SETS
from hepad.jets import built_in
from hepad.limits.config import LimitConfig, Sides, SignalConfig, SystematicConfig
from hepad.pipelines.run import Written
from hepad.searches.option_types import options_of
from hepad.searches.windows.counts import WindowResult, WorkingPoint
from hepad.searches.windows.excess import FeatureExcess
from hepad.searches.windows.injection import Injection, Limit
from hepad.searches.windows.toys import Calibration
from hepad.studies.result import PointResult, StudyResult
from hepad.studies.settings import Settings


def described(name, thing):
    if inspect.isfunction(thing) or hasattr(thing, "fit"):
        parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
        yield from (f"{name}({k}: {p.name})" for k, p in enumerate(parameters) if p.kind == p.POSITIONAL_OR_KEYWORD)
        yield from (f"{name}({p.name}=)" for p in parameters if p.kind == p.KEYWORD_ONLY)
    if dataclasses.is_dataclass(thing):
        for member in {*dir(thing), *thing.__dataclass_fields__} - {"of"}:
            if not member.startswith("_"):
                yield from described(f"{name}.{member}", getattr(thing, member, None))
    yield name


def public_names(features):
    for name in hepad.__all__:
        yield from described(f"hepad.{name}", getattr(hepad, name))
    for name in hepad.plot.__all__:
        yield from described(f"hepad.plot.{name}", getattr(hepad.plot, name))
    of_searches = SearchResult, WindowResult, WorkingPoint, Calibration, FeatureExcess, Injection, Limit
    for result in (*of_searches, StudyResult, PointResult, Written):
        yield from described(f"result {result.__name__}", result)
    for verb, own in parser()._actions[-1].choices.items():
        yield from (f"hepad {verb} {flag}" for flag in own._option_string_actions if flag not in ("-h", "--help"))
    yield from (f"column {name}" for name in features.fields)
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from (f"kind {name}" for name in KINDS)
    yield from (f"features {name}" for name in FEATURE_SETS)
    yield from (f"observable {name}" for name in built_in.KINDS)
    yield from (f"column {name}" for kind in ("softdrop", "ecf", "efp", "nanoaod") for name in FEATURE_SETS[kind])
    yield from (f"hepad.SearchConfig({name}=)" for name in hepad.SearchConfig.model_fields)
    options = options_of(hepad.SearchConfig)
    yield from (f"search key {option.key or name}" for name, option in options.items() if not option.is_python_only)
    tables = {"": LimitConfig, "signal.": SignalConfig, "systematic.": SystematicConfig, "signal.varied.*.": Sides}
    yield from (f"limit key {table}{name}" for table, config in tables.items() for name in config.model_fields)


def test_public_names(features):
    assert set(public_names(features)) == set((SAMPLES / "public_names.txt").read_text().splitlines())
    assert all(getattr(hepad, name).__doc__ for name in hepad.__all__)


def test_import_and_help_load_no_heavy_library():
    code = "import sys, hepad.cli.main, hepad.cli.parser as p; p.parser(); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "hepad.cli.flags" in loaded
    assert not loaded & {"fastjet", "numba", "matplotlib", "sklearn", "awkward", "uproot", "requests"}


def test_the_search_of_a_histogram_loads_no_library_that_it_does_not_need(tmp_path):
    bins = "".join(f"{100 + k},{101 + k},{round(1000 * 0.95**k)}\n" for k in range(20))
    (tmp_path / "bins.csv").write_text(f"low,high,count\n{bins}")
    code = "import sys, hepad.cli.main as m; m.run(sys.argv[1:]); print(*sys.modules)"
    words = ["search", "--input", tmp_path / "bins.csv", "--bins", "low,high,count", "--output", tmp_path / "out"]
    printed = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True).stdout
    assert (tmp_path / "out" / "report.html").exists()
    assert not set(printed.split()) & {"fastjet", "numba", "pandas", "scipy.stats", "sklearn"}


def test_a_search_without_windows_builds_no_classifier():
    code = """
import sys, hepad, numpy as np
rng = np.random.default_rng(0)
table = {"m": 100 + rng.exponential(40, 500), "x": rng.random(500)}
hepad.search(table, mass="m", features="x", range=(120, 150), resolution=0.05, blind=True)
print(*sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(printed.split()) & {"hepad.classifiers.base", "matplotlib", "scipy.stats", "sklearn"}


def test_the_citation_and_the_changelog_have_the_present_version():
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (PROJECT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}\n" in (PROJECT / "CHANGELOG.md").read_text("utf-8")
