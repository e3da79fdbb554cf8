"""The command `hepad features`."""

import re
from argparse import Namespace
from pathlib import Path

from hepad.cli.options import keywords_for, listed
from hepad.cli.report import Report
from hepad.core.errors import HepadError, listing
from hepad.core.progress import progress_bar
from hepad.io.inputs import is_url, without_tree
from hepad.pipelines.features import write_features


def run(options: Namespace) -> Report:
    output = options.output or _default_output(options.input)
    try:
        n = [value for item in listed(options.n) for value in _values_in(item)]
        beta = [float(item) for item in listed(options.beta)]
    except ValueError:
        raise HepadError("--n and --beta take numbers, such as --n 1-3 --beta 0.5,1") from None
    keywords = keywords_for(write_features, options)
    keywords.update(n=n, beta=beta)
    with progress_bar("events") as progress:
        written = write_features(options.input, output, progress=progress, **keywords)
    lines = ["Cut flow:", written.cutflow]
    missing = [f"{name} {rows:,}" for name, rows in written.provenance.get("missing_values", {}).items()]
    if missing:
        lines.append(f"Rows in which a jet's value is missing, and so NaN: {listing(missing)}")
    return Report.of(written.to_json(), *lines, f"Wrote {written.rows:,} rows to {output}")


def _values_in(text: str) -> range:
    """Return the whole numbers that a text such as "3" or "1-9" stands for."""
    match = re.fullmatch(r"(\d{1,2})(?:-(\d{1,2}))?", text)
    if match is None:
        raise ValueError(text)
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _default_output(inputs: list[str]) -> Path:
    if len(inputs) > 1 or (re.search(r"[*?\[]", inputs[0]) and not Path(inputs[0]).exists()):
        raise HepadError("several inputs make one table; name it with --output")
    name = without_tree(inputs[0])[0]
    path = Path(Path(name).name if is_url(name) else name)
    return path.parent / f"{path.stem}.features.root"
