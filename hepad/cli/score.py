"""The command `hepad score`."""

from argparse import Namespace

from hepad.cli.options import keywords_for
from hepad.cli.report import Report
from hepad.core.progress import progress_bar
from hepad.pipelines.scores import write_scores


def run(options: Namespace) -> Report:
    keywords = keywords_for(write_scores, options)
    with progress_bar("rows") as progress:
        written = write_scores(options.model, options.input, options.output, progress=progress, **keywords)
    names = ", ".join(written.provenance["scores"])
    wrote = f"Wrote {names} of {written.rows:,} rows to {options.output}"
    return Report.of(written.to_json(), "Cut flow:", written.cutflow, wrote)
