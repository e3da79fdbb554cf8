"""A plugin for pytest, with which the tests of release 0.2.0 run on the present code. `previous-release` loads it.

That release promised what its user docs describe: the commands, the files, and the names in `hepad`. Its tests also
import private modules, which may have moved or gone. So they are given a stand-in for each private name, and a test
that would touch one is skipped, with that name as its reason. So the present layout does not decide which tests run.
"""

import ast
import builtins
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import pytest

import hepad
from hepad.cli.main import run

CHECKPOINTS = "meant break: a checkpoint resumes only with the code that wrote it"
FLAGS = "meant break: a flag that a command ignored is now refused"
WINDOWS = "meant break: windows are counted only if they are asked for"
FIT = "meant break: the spectrum has a new fit, with other numbers, weak peaks and notes"
TOYS = "meant break: toys without features test the bias"
BLIND = "meant break: a blind search takes its masses from a stiff fit"
DIJET = "meant break: the dijet formula is integrated over each bin"
TAGGER = "meant break: a limit's default method is the tagger"
LIMIT = "meant break: a limit has the search's fit, with other bins, linear exports and interpolated masses"

# These must fail, unless they touch private names and cannot run. A name without brackets stands for all its cases.
MEANT_BREAKS = {
    "test_the_limit_is_consistent_with_its_efficiency_and_beats_the_spectrum": TAGGER,
    "test_the_report_stands_alone_and_names_stay_text": TAGGER,
    "test_the_kept_models_score_the_data_as_the_search_does": TAGGER,
    "test_a_signal_like_the_background_gets_the_limit_of_the_spectrum": TAGGER,
    "test_pyhf_and_the_datacard_exclude_just_our_limit": LIMIT,
    "test_weights_count_with_their_signs": LIMIT,
    "test_families_have_their_own_curves_and_excluded_ranges": LIMIT,
    "test_a_searchs_checkpoints_resume": CHECKPOINTS,
    "test_a_studys_checkpoints_resume": CHECKPOINTS,
    "test_the_help_leaves_out_just_what_a_run_never_reads": FLAGS,
    "test_a_full_disk_leaves_what_was_there[split]": FLAGS,
    "test_a_full_disk_leaves_what_was_there[export]": FLAGS,
    "test_what_is_searched": WINDOWS,
    "test_a_reference_takes_a_peak_on_a_turn_on_out_of_doubt": FIT,
    "test_a_peak_has_the_values_and_errors_of_a_fit_of_the_true_shapes": FIT,
    "test_a_known_resolution_is_kept_and_saves_trials": FIT,
    "test_masses_that_are_left_out_are_counted": FIT,
    "test_scaling_a_histogram_changes_no_significance": FIT,
    "test_what_a_histogram_cannot_do_is_refused[data2-options2-works on features]": TOYS,
    "test_bad_settings_are_refused[given5-`toys=` works on features]": TOYS,
    "test_unblinding_keeps_the_prediction": BLIND,
    "test_results[search_blind]": BLIND,
    "test_results[search_morph]": DIJET,
    "test_results[search_sidebands]": DIJET,
    "test_results[search_table]": DIJET,
    "test_results[search_toy_sample]": DIJET,
    "test_results[search_choice]": DIJET,
}
# These are not run. They depend on private things in a way that their source does not show.
PRIVATE = {
    "test_kernels_compile_where_no_cache_can_be_written": "it copies the package from beside the tests",
    "test_work_of_an_earlier_recipe_is_not_resumed": "it patches a classifier's revision",
}

RELEASE = Path.cwd()
RELEASED_NAMES = re.findall(r" as (\w+)$", (RELEASE / "released_source/__init__.pyi").read_text("utf-8"), re.MULTILINE)
PRIVATE_PATH = re.compile(r"\bhepad\.(?!plot\.)[a-z]+\.[a-z_]+[\w.]*")
python_import = builtins.__import__


class StandIn(MagicMock):
    """Takes the place of a private name, so that a file of tests can be loaded."""


def import_for_old_tests(
    module: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    """Replace `from hepad.<module> import ...` in the release's files. Every other import is Python's own."""
    is_from_hepad = module.startswith("hepad.") and module != "hepad.plot" and fromlist
    if not (is_from_hepad and Path((globals or {}).get("__file__", "")).is_relative_to(RELEASE)):
        return python_import(module, globals, locals, fromlist, level)
    found = {}
    for name in fromlist:
        if name in RELEASED_NAMES:
            found[name] = getattr(hepad, name)
        elif (module, name) == ("hepad.cli.main", "run"):  # how the tests give commands
            found[name] = run
        else:
            found[name] = StandIn(name=f"{module}.{name}")
    return SimpleNamespace(**found)


def is_of_the_release(thing: Any) -> bool:
    """Whether this is a function or a class that the release's tests or scripts define."""
    if not (inspect.isfunction(thing) or inspect.isclass(thing)):
        return False
    return Path(getattr(inspect.getmodule(thing), "__file__", None) or "").is_relative_to(RELEASE)


@cache
def nodes_of(definition: Any) -> list[ast.AST]:
    return list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(definition)))))


def private_names(definition: Any, seen: set[Any]) -> Iterator[str]:
    """Yield the private names that a test, a fixture or a helper touches, itself or through other helpers."""
    if definition in seen or not is_of_the_release(definition):
        return
    seen.add(definition)
    names = vars(inspect.getmodule(definition))
    for node in nodes_of(definition):
        match node:
            case ast.Name(id=name) if isinstance(names.get(name), StandIn):
                yield name
            case ast.Name(id=name) if is_of_the_release(names.get(name)):
                yield from private_names(names[name], seen)
            case ast.Attribute(value=owner, attr=name) if re.match("_[a-z]", name) and ast.unparse(owner) != "self":
                yield name
            case ast.Constant(value=str(text)):  # what is patched, or a script
                yield from PRIVATE_PATH.findall(text)


def private_name_in(test: pytest.Function) -> str | None:
    """Return a private name that the test or one of its fixtures touches, if there is any."""
    body = test.function.hypothesis.inner_test if hasattr(test.function, "hypothesis") else test.function
    fixtures = [fixture.func for overrides in test._fixtureinfo.name2fixturedefs.values() for fixture in overrides]  # noqa: SLF001
    seen: set[Any] = set()
    for definition in (body, *fixtures):
        for name in private_names(definition, seen):
            return name
    return None


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for test in items:
        if not isinstance(test, pytest.Function):
            continue
        meant_break = MEANT_BREAKS.get(test.name) or MEANT_BREAKS.get(test.originalname)
        private = PRIVATE.get(test.originalname) or private_name_in(test)
        if meant_break:
            test.add_marker(pytest.mark.xfail(reason=meant_break, strict=True, run=not private))
        elif private:
            test.add_marker(pytest.mark.skip(reason=f"private: {private}"))


builtins.__import__ = import_for_old_tests
