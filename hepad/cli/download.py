"""Fetch the public LHC Olympics files, check them, and print their paths."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hepad.cli.options import add_common, hide
from hepad.cli.report import Report, progress_bar
from hepad.io.download import FILES, HOST, cache_folder, fetch, public_file


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="NAME", help=", ".join(FILES))
    parser.add_argument("--output", type=Path, metavar="DIR", help="(default: $HEPAD_CACHE, or your cache folder)")
    parser.add_argument("--host", default=HOST, metavar="URL", help=f"a mirror of {HOST}")
    add_common(parser)
    hide(parser, "--seed", "--jobs")


def run(options: Namespace) -> Report:
    files, paths = {name: public_file(name) for name in options.names}, {}
    for name, file in files.items():
        with progress_bar(f"bytes of {file.name}") as progress:
            folder = options.output or cache_folder()
            paths[name] = fetch(file, folder, host=options.host, force=options.force, progress=progress)
    return Report.of(paths, *paths.values())
