"""Set limits on simulated signals against mass, with systematics, and export them."""

import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from hepad.cli.options import add_common, add_scheduler, at_least
from hepad.cli.report import Report, aligned, progress_bar
from hepad.core.errors import HepadError, HepadWarning
from hepad.io.outputs import check_free, claimed


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="LIMIT.toml", help="the search, the luminosity and the signals")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the report, the exports and the models")
    parser.add_argument("--blind", action=BooleanOptionalAction, help="expected limits only (default: as the search)")
    parser.add_argument("--repeats", type=at_least(3), metavar="N", help="trainings at each injection (default: 5)")
    add_scheduler(parser)
    add_common(parser)
    parser.set_defaults(seed=None)


def run(options: Namespace) -> Report:
    from hepad.limits.config import config_of, files_read
    from hepad.limits.run import run_limit
    from hepad.report.limit_folder import present_files, write_limit
    from hepad.report.limit_text import exclusions, limit_rows, verdict

    flags = {name: getattr(options, name) for name in ("output", "blind", "repeats", "seed", "jobs", "scheduler")}
    config, config_files = config_of(options.config, flags)
    if (folder := config.output) is None:
        raise HepadError("a limit needs a folder for its results; give --output")
    read = [*files_read(config), *config_files]
    with claimed(folder), progress_bar("steps") as progress:
        check_free(present_files(folder), read, force=options.force)
        result = run_limit(config, config_files, progress)
        write_limit(result, folder, force=options.force)
    for warning in result.warnings:
        warnings.warn(warning, HepadWarning, stacklevel=2)
    paragraphs = [
        [verdict(result), *exclusions(result)],
        ["Cross-sections in fb:", *aligned(limit_rows(result))],
        [f"See {folder / 'report.html'}"],
    ]
    return Report(result.to_json(), "\n\n".join("\n".join(lines) for lines in paragraphs))
