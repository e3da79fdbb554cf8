"""Search an unlabelled table for a resonance, and give its p-value."""

import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import hepad
from hepad.classifiers.kinds import KINDS
from hepad.cli.options import FILES, add_common, add_scheduler, add_tree, at_least, listed
from hepad.cli.report import Report, progress_bar
from hepad.core import provenance
from hepad.core.errors import HepadError, HepadWarning
from hepad.io.inputs import expand
from hepad.io.outputs import atomic, check_free

_PASSED_ON = (
    *("features", "classifier", "members", "mass", "sideband", "folds", "toys", "toy_sample", "signal", "repeats"),
    *("blind", "weight", "sqrt_s", "tree", "seed", "output", "jobs", "scheduler"),
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--input", **FILES, required=True, metavar="TABLE", help="the data; no label is read")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for the report and the fit inputs")
    parser.add_argument("--blind", action="store_true", help="give flags and sensitivity, but no count after a cut")
    add_tree(parser)

    group = parser.add_argument_group("the classifier; among several sets or kinds, ARGOS chooses in each window")
    group.add_argument("--features", **FILES, metavar="SET|a,b,c", help="one or more sets (default: baseline)")
    kinds = [kind for kind in KINDS if kind != "svm"]
    group.add_argument(
        "--classifier", **FILES, choices=kinds, metavar="KIND", help=f"{', '.join(kinds)} (default: anomaly)"
    )
    group.add_argument("--members", type=at_least(1), metavar="N", help="(default: that of the kind)")
    group.add_argument("--folds", type=at_least(2), metavar="K", help="(default: 5)")
    group.add_argument(
        "--efficiencies",
        **FILES,
        metavar="E",
        help="of the template, at each working point (default: 0.01,0.001,0.0001)",
    )

    group = parser.add_argument_group("the windows and the template")
    group.add_argument("--mass", metavar="COLUMN", help="the resonant variable (default: mjj)")
    either = group.add_mutually_exclusive_group()
    either.add_argument(
        "--scan",
        type=float,
        nargs=4,
        metavar=("FIRST", "LAST", "STEP", "WIDTH"),
        help="the windows' centres and their width (default: 3100 3900 100 400)",
    )
    either.add_argument("--window", type=float, nargs=2, action="append", metavar=("LOW", "HIGH"), help="may repeat")
    group.add_argument("--sideband", type=float, metavar="WIDTH", help="on each side (default: half a window)")
    group.add_argument(
        "--template", **FILES, metavar="KIND|TABLE", help="morph (default), sidebands, or your own table"
    )
    group.add_argument("--weight", metavar="COLUMN", help="of the template table's weights (default: none)")
    group.add_argument("--sqrt-s", type=float, metavar="ENERGY", help="for the dijet fit (default: 13000)")

    group = parser.add_argument_group("toys and limits, which resume")
    group.add_argument("--toys", type=at_least(0), metavar="N", help="pseudo-experiments for the global p (default: 0)")
    group.add_argument(
        "--toy-sample", **FILES, metavar="TABLE", help="background to draw them from, instead of the data"
    )
    group.add_argument("--signal", **FILES, metavar="TABLE", help="to inject, for the sensitivity and a limit")
    group.add_argument("--strengths", **FILES, metavar="X", help="its S/sqrt(B) (default: 0.5,1,1.5,2,3,4)")
    group.add_argument("--repeats", type=at_least(1), metavar="N", help="of each injection (default: 5)")
    add_scheduler(group)
    add_common(parser)


def run(options: Namespace) -> Report:
    from hepad.cli.search_files import POSSIBLE, writers_of
    from hepad.searches.settings import TEMPLATES
    from hepad.searches.summary import sentences, window_rows

    arguments = _arguments(options)
    templates = [name for name in options.template or [] if name.lower() not in TEMPLATES]
    inputs = expand(options.input, options.tree)
    others = [file for paths in (templates, options.toy_sample, options.signal) if paths for file in expand(paths)]
    possible = [options.output / name for name in ("result.json", *POSSIBLE)]
    check_free(possible, [file.path for file in inputs + others], force=options.force)

    # The first draft is made at once, so that a folder that cannot be written is found before the training.
    with atomic(possible[:1]) as (numbers,), progress_bar("windows, toys and injections") as progress:
        result = hepad.search(options.input, progress=progress, **arguments)
        numbers.write_text(provenance.to_json(record := result.to_json(), indent=1) + "\n", encoding="utf-8")
        writers = {options.output / name: write for name, write in writers_of(result).items()}
        with atomic(list(writers)) as drafts:
            for draft, write in zip(drafts, writers.values(), strict=True):
                write(draft)
    for stale in set(possible[1:]) - set(writers):  # of the result that --force replaced
        stale.unlink(missing_ok=True)

    for warning in result.warnings:
        warnings.warn(warning, HepadWarning, stacklevel=2)
    rows = list(window_rows(result))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    wrote = f"See {options.output / 'report.html'}"
    return Report.of(record, "Cut flow:", result.cutflow, "", *table, "", *sentences(result), wrote)


def _arguments(options: Namespace) -> dict[str, Any]:
    """Those that were given, so that the defaults are `hepad.search`'s."""
    from hepad.features.sets import FEATURE_SETS
    from hepad.searches.settings import scan_windows

    given = {name: getattr(options, name) for name in _PASSED_ON}
    is_set = ["," in item or item.lower() in FEATURE_SETS for item in options.features or []]
    if len(is_set) > 1 and not any(is_set):
        raise HepadError(f"--features takes sets to choose from; for one set, write {','.join(options.features)}")
    given["features"] = options.features and [[features] for features in options.features]
    given["windows"] = scan_windows(*options.scan) if options.scan else options.window
    given["template"] = options.template[0] if len(options.template or ()) == 1 else options.template
    for name in ("efficiencies", "strengths"):
        try:
            given[name] = [float(item) for item in listed(getattr(options, name))] or None
        except ValueError:
            raise HepadError(f"--{name} takes numbers with a decimal point, such as 0.01,0.001") from None
    if idle := [name for name in ("strengths", "repeats") if given[name] and not options.signal]:
        raise HepadError(f"--{idle[0]} needs a signal to inject; give --signal")
    return {name: value for name, value in given.items() if value is not None}
