"""Draw SIC and ROC curves from scores and truth labels."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hepad.cli.options import (
    FILES,
    add_common,
    add_expressions,
    add_tree,
    add_window,
    hide,
    listed,
    not_negative,
    preparation,
    window,
)
from hepad.cli.report import Report, cut_text
from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.io.inputs import expand
from hepad.io.outputs import atomic, check_free

if TYPE_CHECKING:
    from hepad.pipelines.evaluation import Evaluation

ENDINGS = (".pdf", ".png", "_roc.pdf", "_roc.png", ".json", ".root")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--input", **FILES, required=True, metavar="SCORES", help="tables with score and label")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("sic.pdf"),
        help="the SIC plot (default: sic.pdf); beside it go .png, .json, .root, _roc.pdf and _roc.png",
    )
    parser.add_argument("--column", **FILES, metavar="NAME", help="of the scores (default: score and all score_*)")
    parser.add_argument("--weight", metavar="COLUMN", help="of event weights, which keep their sign (default: none)")
    parser.add_argument(
        "--systematic",
        type=not_negative,
        metavar="DELTA",
        help="also find the cut of the largest Asimov significance, for this relative error of the background",
    )
    parser.add_argument("--title", help="text above the plots")
    add_window(parser, "the range of mjj to evaluate on", optional=True)
    add_tree(parser)
    add_expressions(parser)
    add_common(parser)
    hide(parser, "--seed", "--jobs")


def run(options: Namespace) -> Report:
    if options.output.suffix.lower() not in ENDINGS:
        raise HepadError(f"{options.output}: the plot is written as PDF and PNG; end its name in .pdf")
    endings = ENDINGS if options.systematic is None else (*ENDINGS, "_z.pdf", "_z.png")
    outputs = [options.output.with_name(options.output.stem + ending) for ending in endings]
    inputs = expand(options.input, options.tree)
    check_free(outputs, [file.path for file in inputs], force=options.force)

    from hepad.pipelines.evaluation import evaluate

    settings = {
        "columns": listed(options.column),
        "weight": options.weight,
        "window": window(options),
        "systematic": options.systematic,
    }
    results = evaluate(inputs, **settings, preparation=(prepared := preparation(options)))
    settings |= prepared.to_json()
    record = provenance.record(
        "evaluation", sources=[{"path": file.absolute().path} for file in inputs], settings=settings
    )
    curves = {name: result.to_json() for name, result in results.items()}
    first = next(iter(results.values()))
    numbers = {"max_sic": first.curve.max_sic, "auc": first.curve.auc, "curves": curves} | record
    if first.best:
        numbers["significance"] = first.best.to_json()
    _write(outputs, results, numbers, record, options.title, force=options.force)

    lines = [
        f"{name}: max SIC {result.curve.max_sic:.2f}, AUC {result.curve.auc:.4f}" for name, result in results.items()
    ]
    lines += [f"{name}: {cut_text(result.best.to_json())}" for name, result in results.items() if result.best]
    brief = {name: {key: value for key, value in curve.items() if key != "points"} for name, curve in curves.items()}
    wrote = f"Wrote {', '.join(map(str, outputs))}"
    return Report.of(numbers | {"curves": brief, "outputs": outputs}, "Cut flow:", first.cutflow, *lines, wrote)


def _write(
    outputs: list[Path],
    results: dict[str, "Evaluation"],
    numbers: provenance.Record,
    record: provenance.Record,
    title: str | None,
    *,
    force: bool,
) -> None:
    from hepad import plot
    from hepad.io.root import branch_name, create
    from hepad.report.models import significance
    from hepad.report.style import save

    curves = {name if len(results) > 1 else "": result.curve for name, result in results.items()}
    with atomic(outputs, force=force) as (sic_pdf, sic_png, roc_pdf, roc_png, json_file, root_file, *z_files):
        save(plot.sic(curves, title=title), sic_pdf, sic_png)
        save(plot.roc(curves, title=title), roc_pdf, roc_png)
        if scans := {name: result.scan.points() for name, result in results.items() if result.scan}:
            cuts = [result.best.to_json() for result in results.values() if result.best]
            save(significance(scans, cuts, title), *z_files)
        json_file.write_text(provenance.to_json(numbers) + "\n", encoding="utf-8")
        with create(root_file) as file:
            file["provenance"] = provenance.to_json(record)
            for name, result in results.items():
                folder = f"{branch_name(name)}/" if len(results) > 1 else ""
                file.update({folder + key: histogram for key, histogram in result.histograms().items()})
