"""Score each row of feature tables, or each event of particles, with trained models."""

from argparse import ArgumentParser, Namespace

from hepad.cli.options import FILES, add_streaming, listed, streaming
from hepad.cli.report import Report, progress_bar


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--model", **FILES, required=True, help="several models give the columns score_<file stem>")
    parser.add_argument(
        "--input", **FILES, required=True, metavar="TABLE", help="files, globs, lists, filesets or URLs"
    )
    parser.add_argument(
        "--output", required=True, metavar="SCORES", help=".root (a friend of the input), .parquet or .h5"
    )
    parser.add_argument("--column", default="score", metavar="NAME", help="of the scores (default: score)")
    parser.add_argument("--copy-branches", action="store_true", help="also write all branches of the input")
    parser.add_argument(
        "--variations", **FILES, metavar="NAME", help="also write score_NAME, from the columns <x>_NAME in place of <x>"
    )
    add_streaming(parser, from_model=True)


def run(options: Namespace) -> Report:
    from hepad.pipelines.scores import write_scores

    with progress_bar("rows") as progress:
        written = write_scores(
            options.model,
            options.input,
            options.output,
            column=options.column,
            variations=listed(options.variations),
            copy_branches=options.copy_branches,
            progress=progress,
            **streaming(options),
        )
    names = ", ".join(written.provenance["scores"])
    return Report.of(
        written.to_json(),
        "Cut flow:",
        written.cutflow,
        f"Wrote {names} of {written.rows:,} rows to {options.output}",
    )
