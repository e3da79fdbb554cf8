"""Search an unlabelled table for a resonance, and give its p-value."""

import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import hepad
from hepad.classifiers.kinds import KINDS
from hepad.cli.demo_note import NOTE, is_the_demos
from hepad.cli.options import FILES, add_common, add_expressions, add_jets, add_scheduler, add_tree, add_unit, at_least
from hepad.cli.report import Report, aligned, progress_bar
from hepad.core.errors import HepadError, HepadWarning
from hepad.io.outputs import check_free, claimed

if TYPE_CHECKING:
    from hepad.searches.config import SearchConfig


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", type=Path, metavar="SEARCH.toml", help="settings, which flags override")
    parser.add_argument("--input", **FILES, metavar="TABLE", help="the data, or file.root:histogram; no label is read")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the report and the fit inputs")
    parser.add_argument(
        "--blind", action=BooleanOptionalAction, help="give flags and sensitivity, but no count after a cut"
    )
    add_tree(parser)
    add_expressions(parser)
    add_unit(add_jets(parser))

    group = parser.add_argument_group("the classifier; among several sets or kinds, ARGOS chooses in each window")
    group.add_argument(
        "--features",
        **FILES,
        metavar="SET|a,b,c",
        help="one or more sets, or none for the spectrum alone (default: baseline for dijets, else none)",
    )
    kinds = [kind for kind in KINDS if kind != "svm"]
    group.add_argument(
        "--classifier", **FILES, choices=kinds, metavar="KIND", help=f"{', '.join(kinds)} (default: anomaly)"
    )
    group.add_argument(
        "--members", type=at_least(1), metavar="N", help="the size of each ensemble (default: that of the kind)"
    )
    group.add_argument(
        "--folds",
        type=at_least(2),
        metavar="K",
        help="parts of the rows, each scored by a classifier trained on the others (default: 5)",
    )
    group.add_argument(
        "--efficiencies",
        **FILES,
        metavar="E",
        help="of the template, at each working point (default: 0.01,0.001,0.0001)",
    )

    group = parser.add_argument_group("the masses and the template")
    group.add_argument("--mass", metavar="COLUMN", help="the resonant variable (default: mjj)")
    group.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the masses to search; windows are then counted only if given (default: the scan's, or the data's)",
    )
    group.add_argument(
        "--resolution", type=float, metavar="SHARE", help="a peak's sigma over its mass (default: many are tried)"
    )
    either = group.add_mutually_exclusive_group()
    either.add_argument(
        "--scan",
        type=float,
        nargs=4,
        metavar=("FIRST", "LAST", "STEP", "WIDTH"),
        help="count events in windows with these centres and this width, such as 3100 3900 100 400",
    )
    either.add_argument(
        "--window",
        type=float,
        nargs=2,
        action="append",
        metavar=("LOW", "HIGH"),
        help="a range of mass in which to count events; may repeat",
    )
    group.add_argument("--sideband", type=float, metavar="WIDTH", help="on each side (default: half a window)")
    group.add_argument(
        "--template", **FILES, metavar="KIND|TABLE", help="morph (default), sidebands, or your own table or histogram"
    )
    group.add_argument("--weight", metavar="COLUMN", help="of the template table's weights (default: none)")
    group.add_argument("--control", metavar="EXPR", help='the rows that are the template, such as "Q1 == Q2"')
    group.add_argument(
        "--control-check", action=BooleanOptionalAction, help="search those rows too, and not use them as the template"
    )

    group = parser.add_argument_group("the figures' labels")
    group.add_argument("--experiment", metavar="TEXT", help='such as "CMS Open Data"')
    group.add_argument("--luminosity", type=float, metavar="PER_FB", help="the integrated luminosity")
    group.add_argument(
        "--sqrt-s", type=float, metavar="ENERGY", help="in the mass's unit; also for the dijet fit (there: 13000)"
    )
    group.add_argument("--labels", **FILES, metavar="COLUMN=TEXT", help='such as "M=m_{ll} [GeV]"')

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
    parser.set_defaults(seed=None)


def run(options: Namespace) -> Report:
    from hepad.report.candidates import candidate_doubts, candidate_rows, verdict
    from hepad.report.folder import possible_files, write_search
    from hepad.report.sentences import sentences, window_rows
    from hepad.searches.config_file import files_read

    config = _config(options)
    if (folder := config.output) is None:
        raise HepadError("a search needs a folder for its results; give --output")
    read = [*files_read(config), *filter(None, [options.config])]
    with claimed(folder), progress_bar("steps") as progress:
        replaces_demo = is_the_demos(folder)
        check_free(possible_files(folder), read, force=options.force or replaces_demo)
        result = hepad.search(config, progress=progress)
        write_search(result, folder, force=options.force or replaces_demo)
        if replaces_demo:
            (folder / NOTE).unlink()
    for warning in result.warnings:
        warnings.warn(warning, HepadWarning, stacklevel=2)
    paragraphs = [
        [verdict(result)],
        aligned(candidate_rows(result)),
        list(candidate_doubts(result)),
        ["Cut flow:", str(result.cutflow)],
        aligned(window_rows(result)),
        [*sentences(result), f"See {folder / 'report.html'}"],
    ]
    return Report(result.to_json(), "\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def _config(options: Namespace) -> "SearchConfig":
    from hepad.searches.config import SearchConfig
    from hepad.searches.config_file import KEYS, keywords_of

    if options.config is None and not options.input:
        raise HepadError("a search needs data; give --input, or a TOML file before the flags")
    keywords = keywords_of({name: getattr(options, name) for name in KEYS})
    config = SearchConfig.read(options.config, **keywords) if options.config else SearchConfig(**keywords)
    if config.signal is None and (
        idle := [name for name in ("strengths", "repeats") if name in config.model_fields_set]
    ):
        raise HepadError(f"--{idle[0]} needs a signal to inject; give --signal")
    return config
