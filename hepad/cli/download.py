"""The command `hepad download`."""

from argparse import Namespace

from hepad.cli.report import Report
from hepad.core.progress import progress_bar
from hepad.io.download import cache_folder, fetch, public_file


def run(options: Namespace) -> Report:
    files = {name: public_file(name) for name in options.names}
    folder = options.output or cache_folder()
    paths = {}
    for name, file in files.items():
        with progress_bar(f"bytes of {file.name}") as progress:
            paths[name] = fetch(file, folder, host=options.host, force=options.force, progress=progress)
    return Report.of(paths, *paths.values())
