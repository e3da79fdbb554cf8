"""Write one row of dijet features an event, from particles or from an experiment's own jets."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hepad.cli.options import FILES, add_jets, add_streaming, listed, streaming
from hepad.cli.report import Report, progress_bar
from hepad.core.errors import HepadError, listing
from hepad.io.inputs import is_url, without_tree


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--input", **FILES, required=True, metavar="EVENTS", help="files, globs, lists, filesets or URLs"
    )
    parser.add_argument("--output", metavar="TABLE", help=".root, .parquet or .h5 (default: <input>.features.root)")
    parser.add_argument(
        "--select", choices=["all", "trigger", "sr"], default="all", help="events to write (default: all)"
    )
    parser.add_argument("--axes", choices=["one-pass", "kt"], default="one-pass", help="of tau_N (default: one-pass)")
    parser.add_argument("--radius", type=float, default=1.0, metavar="R", help="of anti-kT (default: 1)")
    parser.add_argument("--n", nargs="+", default=["1-9"], help="values or ranges of N in tau_N (default: 1-9)")
    parser.add_argument("--beta", nargs="+", default=["0.5,1,2"], help="angular exponents (default: 0.5,1,2)")
    parser.add_argument(
        "--observables",
        **FILES,
        metavar="NAME",
        help="besides tau: softdrop, ecf, efp; settings follow colons, as in softdrop:z_cut=0.2 or efp:degree=4",
    )
    parser.add_argument("--n-jets", type=int, default=2, metavar="N", help="jets to describe, 2 to 9 (default: 2)")
    add_jets(parser).add_argument(
        "--jet-columns",
        **FILES,
        metavar="BRANCH",
        help="to write for each; wildcards work (default: tau1-4, n2b1, ...)",
    )
    add_streaming(parser)


def run(options: Namespace) -> Report:
    from hepad.pipelines.features import write_features

    output = options.output or _default_output(options.input)
    try:
        ranges = [re.fullmatch(r"(\d{1,2})(?:-(\d{1,2}))?", item) for item in listed(options.n)]
        n = [value for match in ranges for value in range(int(match[1]), int(match[2] or match[1]) + 1)]  # type: ignore[index]
        beta = [float(item) for item in listed(options.beta)]
    except (TypeError, ValueError):
        raise HepadError("--n and --beta take numbers, such as --n 1-3 --beta 0.5,1") from None
    with progress_bar("events") as progress:
        jets = {"radius": options.radius, "n": n, "beta": beta, "axes": options.axes}
        jets |= {"observables": listed(options.observables), "n_jets": options.n_jets}
        jets |= {"jets": options.jets, "jet_mass": options.jet_mass, "jet_cut": options.jet_cut or ()}
        jets["jet_columns"] = options.jet_columns and listed(options.jet_columns)
        written = write_features(
            options.input, output, select=options.select, progress=progress, **jets, **streaming(options)
        )
    missing = [f"{name} {rows:,}" for name, rows in written.provenance.get("missing_values", {}).items()]
    notes = [f"Rows in which a jet's value is missing, and so NaN: {listing(missing)}"] * bool(missing)
    return Report.of(
        written.to_json(), "Cut flow:", written.cutflow, *notes, f"Wrote {written.rows:,} rows to {output}"
    )


def _default_output(inputs: list[str]) -> Path:
    if len(inputs) > 1 or (re.search(r"[*?\[]", inputs[0]) and not Path(inputs[0]).exists()):
        raise HepadError("several inputs make one table; name it with --output")
    name = without_tree(inputs[0])[0]
    path = Path(Path(name).name if is_url(name) else name)
    return path.parent / f"{path.stem}.features.root"
