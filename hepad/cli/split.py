"""The command `hepad split`."""

from argparse import Namespace

from hepad.cli.options import window
from hepad.cli.report import Report
from hepad.core.cutflow import CutFlow
from hepad.features.preparation import Preparation
from hepad.io.inputs import expand, expand_apart
from hepad.studies.split import split


def run(options: Namespace) -> Report:
    if options.background:
        inputs, background = expand_apart(options.input, options.background, options.tree)
    else:
        inputs, background = expand(options.input, options.tree), []
    settings = {name: getattr(options, name) for name in ("inject", "sizes", "seed", "force")}
    preparation = Preparation.of(options.cut, options.define)
    record = split(inputs, background, options.output, window=window(options), preparation=preparation, **settings)
    tables = [
        f"Wrote {rows['background']:,} background and {rows['signal']:,} signal rows to {options.output / name}.root"
        for name, rows in record["tables"].items()
    ]
    significance = f"S/sqrt(B) in the data: {record['s_over_sqrt_b']:.2f}"
    return Report.of(record, "Cut flow:", CutFlow.from_json(record["input_cutflow"]), *tables, significance)
