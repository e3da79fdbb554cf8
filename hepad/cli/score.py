"""The command `hepad score`."""

from argparse import Namespace

from hepad.cli.options import listed, streaming
from hepad.cli.report import Report, progress_bar
from hepad.pipelines.scores import write_scores


def run(options: Namespace) -> Report:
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
