"""The command `hepad confirm`."""

from argparse import Namespace

from hepad.api.confirm import confirm
from hepad.cli.report import Report
from hepad.core.errors import warn_of
from hepad.io.outputs import check_free, claimed
from hepad.report.confirmation import possible_files, sentences, write_confirmation


def run(options: Namespace) -> Report:
    folder = options.output
    with claimed(folder):
        check_free(possible_files(folder), [], force=options.force)
        keywords = {name: getattr(options, name) for name in ("candidate", "cut", "era", "tree")}
        result = confirm(options.search, options.input, **keywords)
        write_confirmation(result, folder, force=options.force)
    warn_of(result.warnings)
    paragraphs = [list(sentences(result)), ["Cut flow:", str(result.cutflow)], [f"See {folder / 'report.html'}"]]
    return Report(result.to_json(), "\n\n".join("\n".join(lines) for lines in paragraphs))
