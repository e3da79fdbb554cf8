"""Deal labelled simulation into the paper's disjoint data, template and test tables."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hepad.cli.options import (
    FILES,
    add_common,
    add_expressions,
    add_tree,
    add_window,
    at_least,
    hide,
    preparation,
    window,
)
from hepad.cli.report import Report
from hepad.io.inputs import expand, expand_apart


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--input", **FILES, required=True, metavar="TABLE", help="feature tables with a label")
    parser.add_argument("--background", **FILES, metavar="TABLE", help="more background, which needs no label")
    parser.add_argument(
        "--inject", type=at_least(0), required=True, metavar="N", help="signal events for the data, before the window"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for data, template and test.root")
    parser.add_argument(
        "--sizes",
        type=at_least(1),
        nargs=3,
        metavar=("DATA", "TEMPLATE", "TEST"),
        help="their background rows (default: all, in the paper's proportions)",
    )
    add_window(parser, "the range of mjj to keep", optional=True)
    add_tree(parser)
    add_expressions(parser)
    add_common(parser)
    hide(parser, "--jobs")


def run(options: Namespace) -> Report:
    from hepad.core.cutflow import CutFlow
    from hepad.studies.split import split

    if options.background:
        inputs, background = expand_apart(options.input, options.background, options.tree)
    else:
        inputs, background = expand(options.input, options.tree), []
    settings = {"inject": options.inject, "sizes": options.sizes, "seed": options.seed, "force": options.force}
    record = split(
        inputs, background, options.output, window=window(options), preparation=preparation(options), **settings
    )
    tables = [
        f"Wrote {rows['background']:,} background and {rows['signal']:,} signal rows to {options.output / name}.root"
        for name, rows in record["tables"].items()
    ]
    significance = f"S/sqrt(B) in the data: {record['s_over_sqrt_b']:.2f}"
    return Report.of(record, "Cut flow:", CutFlow.from_json(record["input_cutflow"]), *tables, significance)
