"""Train a classifier to tell data from a background template."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepad.classifiers.kinds import KINDS, classifier_of
from hepad.cli.options import (
    FILES,
    add_common,
    add_expressions,
    add_tree,
    add_window,
    at_least,
    not_negative,
    preparation,
    window,
)
from hepad.cli.report import Report, cut_text, progress_bar
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning
from hepad.io.inputs import expand_apart
from hepad.io.outputs import atomic, check_free

if TYPE_CHECKING:
    from hepad.models.model import Model

_OF_SOME_KINDS = ("members", "options", "systematic", "search")
_PLOTS = ("importance", "overtraining", "svm_search", "svm_significance")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--data", "--signal", **FILES, required=True, metavar="TABLE", help="class 1")
    parser.add_argument("--template", "--background", **FILES, required=True, metavar="TABLE", help="class 0")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="MODEL", help="the model file, such as model.hepad"
    )
    parser.add_argument(
        "--features",
        default="baseline",
        metavar="SET|a,b,c",
        help="baseline (default), extended1, extended2, extended3, columns, or a mix with commas",
    )
    parser.add_argument("--weight", metavar="COLUMN", help="of event weights (default: none)")
    parser.add_argument(
        "--negative-weights",
        choices=["drop", "abs", "error"],
        default="drop",
        help="leave such rows out (default), take their absolute weight, or stop",
    )
    add_window(parser, "the range of mjj to train on", optional=True)
    add_tree(parser)
    add_expressions(parser)
    group = parser.add_argument_group("the classifier")
    group.add_argument(
        "--classifier", choices=KINDS, default="hgbdt", metavar="KIND", help=f"{', '.join(KINDS)} (default: hgbdt)"
    )
    group.add_argument(
        "--members",
        type=at_least(1),
        metavar="N",
        help="the size of the ensemble (default: 50; forest and adaboost 10; tmva kinds 1)",
    )
    group.add_argument(
        "--options", metavar="STRING", help="tmva kinds: an option string, such as NTrees=850:MaxDepth=3"
    )
    group.add_argument(
        "--systematic", type=not_negative, metavar="DELTA", help="svm: the background's relative error (default: 0.25)"
    )
    group.add_argument(
        "--search", choices=["iterative", "grid"], help="svm: how to find C and gamma (default: iterative)"
    )
    group.add_argument(
        "--tune", type=at_least(0), default=0, metavar="N", help="choose its settings in N optuna trials"
    )
    group = parser.add_argument_group("understanding it")
    group.add_argument(
        "--holdout", type=not_negative, default=0.0, metavar="PART", help="of the rows, to check for overtraining"
    )
    group.add_argument(
        "--plots", type=Path, metavar="DIR", help="draw importances, overtraining and an SVM's search there"
    )
    add_common(parser)


def run(options: Namespace) -> Report:
    data, template = expand_apart(options.data, options.template, options.tree)
    plots = {name: [options.plots / f"{name}.{form}" for form in ("pdf", "png")] for name in _PLOTS if options.plots}
    outputs = [options.output, *(path for paths in plots.values() for path in paths)]
    check_free(outputs, [file.path for file in data + template], force=options.force)

    from hepad.classifiers.base import reporting_members
    from hepad.models.model import write_model
    from hepad.models.training import train_on

    classifier = _classifier(options)
    settings = {name: getattr(options, name) for name in ("features", "weight", "tune", "holdout")}
    settings["preparation"] = preparation(options)
    total = None if options.tune else getattr(classifier, "members", None)
    # The draft is made first, so that a folder that cannot be written is found before the training.
    with atomic([options.output], force=options.force) as (draft,), progress_bar("members") as progress:
        done = count(1)
        with reporting_members(lambda: progress(next(done), total)):
            model = train_on(data, template, classifier=classifier, window=window(options), **settings)
        write_model(model, draft)
    if (cut := model.provenance["diagnostics"].get("svm", {}).get("cut")) and cut["doubt"]:
        warnings.warn(f"{cut['doubt']}; give more background", HepadWarning, stacklevel=2)
    written = [options.output, *(_draw(model, plots, force=options.force) if plots else [])]
    result = {"output": options.output, "features": model.features} | model.provenance
    return Report.of(result, *_summary(model), f"Wrote {', '.join(map(str, written))}")


def _classifier(options: Namespace) -> Any:
    """Return the unfitted classifier that the options describe, or refuse an option that its kind does not have."""
    from hepad.classifiers.base import with_explicit_settings

    classifier = classifier_of(options.classifier)
    given = {key: value for key in _OF_SOME_KINDS if (value := getattr(options, key)) is not None}
    if unfit := [key for key in given if key not in classifier.get_params(deep=False)]:
        raise HepadError(f"--{unfit[0]} is not a setting of {options.classifier}; leave it out, or change --classifier")
    classifier.set_params(
        **given, negative_weights=options.negative_weights, random_state=options.seed, n_jobs=options.jobs
    )
    with_explicit_settings(classifier)  # refuses bad options before any data are read
    return classifier


def _draw(model: "Model", places: dict[str, list[Path]], *, force: bool) -> list[Path]:
    """Write the plots that the model has numbers for, and return their paths."""
    from hepad.report.models import available
    from hepad.report.style import save

    figures = available(model)
    if "overtraining" not in figures:
        warnings.warn("the overtraining plot needs unseen rows; give --holdout 0.2", HepadWarning, stacklevel=2)
    for name, figure in figures.items():
        with atomic(places[name], force=force) as drafts:
            save(figure, *drafts)
    return [path for name in figures for path in places[name]]


def _summary(model: "Model") -> Iterator[str]:
    """Yield the lines that the command prints."""
    record = model.provenance
    for side in ("data", "template"):
        yield f"{side.title()}:\n{CutFlow.from_json(record[side]['cutflow'])}"
    if trials := record["tuning"]:
        best = min(trials, key=lambda trial: trial["loss"])
        settings = (
            ", ".join(f"{name} = {value:.4g}" for name, value in best["settings"].items()) or "the settings as given"
        )
        yield f"Tuned from a validation loss of {trials[0]['loss']:.6f} to {best['loss']:.6f}: {settings}"
    size = (
        f", with {min(trees)} to {max(trees)} trees in each of {len(trees)} members"
        if (trees := record["trees"])
        else ""
    )
    yield f"Trained {record['classifier']['name']} on {len(model.features)} features{size}"
    if svm := record["diagnostics"].get("svm"):
        yield f"C = {svm['C']:.4g}, gamma = {svm['gamma']:.4g}" + ("" if svm["converged"] else " (not converged)")
        yield (
            f"On the test rows, {cut_text(svm['cut'])}"
            if svm["cut"]
            else "No cut leaves 5 signal and 0.5 background events"
        )
