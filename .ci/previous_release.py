"""A plugin for pytest, with which the tests of release 0.1.0 run on the present code. `previous-release` loads it.

Those tests import private modules beside public names. A module that has moved is given its old name again, so that
its file of tests can load. No public name is touched. Each test that is known to fail is listed with its reason.
"""

import sys
from importlib import import_module
from types import ModuleType

import pytest

LEARNERS = {
    "bumps": ["gibbs", "rows", "shapes", "trees"],
    "svm": ["gaussian", "search", "solver"],
    "trees": ["binning", "boosting", "forest", "histogram"],
}
MOVED_MODULES = {
    **{name: f"core.{name}" for name in ("cutflow", "parallel", "provenance", "regions")},
    **{name: f"learners.{name}" for name in LEARNERS},
    **{f"{name}.{part}": f"learners.{name}.{part}" for name, parts in LEARNERS.items() for part in parts},
    **{f"searches.{name}": f"searches.windows.{name}" for name in ("closure", "excess", "injection", "toys")},
    "searches.counting": "searches.windows.tally",
    "searches.findings": "searches.windows.statistic",
    "searches.fit_inputs": "stats.fit_inputs",
    "searches.folds": "core.hashes",
    "searches.scan": "searches.windows.counts",
}
MOVED_NAMES = {
    "io.writer.common_columns": "io.joining",
    "searches.settings.scan_windows": "core.regions",
}
REMOVED_NAMES = {
    "templates.sidebands": ["balanced_sidebands", "morphed", "regions"],
    "stats.limits": ["expected_cls", "observed_cls", "signal_needed"],
}

KEYWORD = "changed wording: an error in Python names the keyword, where it named the flag"
SIGNATURE = "internal: it calls a private function whose arguments have changed"
WORKERS = "internal: it knows workers by the name that multiprocessing gave them"
KNOWN_FAILURES = {
    "test_a_users_own_file_of_that_name_is_kept": KEYWORD,
    "test_branches_and_the_unit_can_be_named": KEYWORD,
    "test_a_doubtful_collection_is_not_guessed": KEYWORD,
    "test_copied_branches_keep_their_values_types_and_counters": KEYWORD,
    "test_a_full_disk_leaves_what_was_there[train]": "new warning: its two tables share rows, so two lines are printed",
    "test_the_sets_of_the_papers_table_1": "addition: there are more sets of features",
    "test_the_files_agree_with_each_other_and_with_root": "addition: a search writes more figures",
    "test_public_names": "addition: there are more public names; tests/samples/public_names.txt has only grown",
    "test_the_global_p_value_counts_the_data_too": SIGNATURE,
    "test_pyhf_fits_the_workspace_to_our_significance": SIGNATURE,
    "test_the_datacard_follows_combines_format": SIGNATURE,
    "test_kernels_compile_where_no_cache_can_be_written": "internal: it copies the source, and imports a moved module",
}
# These would wait for minutes, in vain. The present suite has the same tests with the present names.
NOT_RUN = {
    "test_interrupting_features": WORKERS,
    "test_a_killed_worker_ends_the_run": WORKERS,
    "test_workers_end_with_a_killed_parent": WORKERS,
    "test_a_plain_processor_gives_our_results_and_compiles_once_into_files_of_its_own": "internal: it runs kernels",
}
# Warnings are errors in those tests. These pass once the one warning that is new to them is allowed.
NEW_WARNINGS = {
    "test_pfnano_with_puppi_weights_gives_cms_own_fat_jets": "lack energy corrections",
    "test_all_of_nanoaod_is_copied": "lack energy corrections",
    "test_a_dataframe_with_text_gaps_and_an_index": "cannot be read as numbers or text",
}


def removed(*_: object, **__: object) -> None:
    pytest.xfail("internal: it calls a private function that is gone")


def restore_old_names() -> None:
    for old, new in MOVED_MODULES.items():
        parent, _, name = f"hepad.{old}".rpartition(".")
        sys.modules[f"hepad.{old}"] = module = import_module(f"hepad.{new}")
        setattr(import_module(parent), name, module)
    for old, new in MOVED_NAMES.items():
        home, _, name = f"hepad.{old}".rpartition(".")
        setattr(import_module(home), name, getattr(import_module(f"hepad.{new}"), name))
    sys.modules["hepad.stats.limits"] = ModuleType("hepad.stats.limits")
    for home, names in REMOVED_NAMES.items():
        vars(import_module(f"hepad.{home}")).update(dict.fromkeys(names, removed))


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if reason := KNOWN_FAILURES.get(item.name) or KNOWN_FAILURES.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
        if reason := NOT_RUN.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, run=False))
        if text := NEW_WARNINGS.get(item.originalname):
            item.add_marker(pytest.mark.filterwarnings(f"ignore:.*{text}:hepad.HepadWarning"))


restore_old_names()
