"""The command `hepad evaluate`."""

from argparse import Namespace
from pathlib import Path

from hepad.cli.options import PLOT_ENDINGS, listed, window
from hepad.cli.report import Report, cut_text
from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.features.preparation import Preparation
from hepad.io.inputs import expand
from hepad.io.outputs import atomic, check_free
from hepad.io.root import branch_name, create
from hepad.pipelines.evaluation import Evaluation, evaluate
from hepad.report.curves import roc, sic
from hepad.report.models import significance
from hepad.report.style import save


def run(options: Namespace) -> Report:
    if options.output.suffix.lower() not in PLOT_ENDINGS:
        raise HepadError(f"{options.output}: the plot is written as PDF and PNG; end its name in .pdf")
    endings = PLOT_ENDINGS if options.systematic is None else (*PLOT_ENDINGS, "_z.pdf", "_z.png")
    outputs = [options.output.with_name(options.output.stem + ending) for ending in endings]
    inputs = expand(options.input, options.tree)
    check_free(outputs, [file.path for file in inputs], force=options.force)

    settings = {
        "columns": listed(options.column),
        "weight": options.weight,
        "window": window(options),
        "systematic": options.systematic,
    }
    preparation = Preparation.of(options.cut, options.define)
    results = evaluate(inputs, **settings, preparation=preparation)
    sources = [{"path": file.absolute().path} for file in inputs]
    record = provenance.record("evaluation", sources=sources, settings=settings | preparation.to_json())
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
    for curve in curves.values():
        del curve["points"]  # too many to print; the file has them
    wrote = f"Wrote {', '.join(map(str, outputs))}"
    return Report.of(numbers | {"outputs": outputs}, "Cut flow:", first.cutflow, *lines, wrote)


def _write(
    outputs: list[Path],
    results: dict[str, Evaluation],
    numbers: provenance.Record,
    record: provenance.Record,
    title: str | None,
    *,
    force: bool,
) -> None:
    curves = {name if len(results) > 1 else "": result.curve for name, result in results.items()}
    with atomic(outputs, force=force) as (sic_pdf, sic_png, roc_pdf, roc_png, json_file, root_file, *z_files):
        save(sic(curves, title=title), sic_pdf, sic_png)
        save(roc(curves, title=title), roc_pdf, roc_png)
        scans = {name: result.scan.points() for name, result in results.items() if result.scan}
        if scans:
            cuts = [result.best.to_json() for result in results.values() if result.best]
            save(significance(scans, cuts, title), *z_files)
        json_file.write_text(provenance.to_json(numbers) + "\n", encoding="utf-8")
        with create(root_file) as file:
            file["provenance"] = provenance.to_json(record)
            for name, result in results.items():
                folder = f"{branch_name(name)}/" if len(results) > 1 else ""
                file.update({folder + key: histogram for key, histogram in result.histograms().items()})
