"""The command `hepad limit`."""

from argparse import Namespace

from hepad.cli.report import Report, aligned
from hepad.core.errors import HepadError, warn_of
from hepad.core.progress import progress_bar
from hepad.io.outputs import check_free, claimed
from hepad.limits.config import config_of, files_read
from hepad.limits.run import run_limit
from hepad.report.limit_folder import present_files, write_limit
from hepad.report.limit_text import exclusions, limit_rows, verdict


def run(options: Namespace) -> Report:
    names = ("output", "method", "blind", "repeats", "seed", "jobs", "scheduler")
    flags = {name: getattr(options, name) for name in names}
    config, config_files = config_of(options.config, flags)
    if (folder := config.output) is None:
        raise HepadError("a limit needs a folder for its results; give --output")
    read = [*files_read(config), *config_files]
    with claimed(folder), progress_bar("steps") as progress:
        check_free(present_files(folder), read, force=options.force)
        result = run_limit(config, config_files, progress)
        write_limit(result, folder, force=options.force)
    warn_of(result.warnings)
    paragraphs = [
        [verdict(result), *exclusions(result)],
        ["Cross-sections in fb:", *aligned(limit_rows(result))],
        [*result.notes, f"See {folder / 'report.html'}"],
    ]
    return Report(result.to_json(), "\n\n".join("\n".join(lines) for lines in paragraphs))
