"""The command `hepad train`."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from hepad.classifiers.base import reporting_members, with_explicit_settings
from hepad.classifiers.kinds import classifier_of
from hepad.cli.options import window
from hepad.cli.report import Report, cut_text
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, warn_of
from hepad.core.progress import progress_bar
from hepad.features.preparation import Preparation
from hepad.io.inputs import expand_apart
from hepad.io.outputs import atomic, check_free
from hepad.models.model import Model, write_model
from hepad.models.training import train_on

_OF_SOME_KINDS = ("members", "options", "systematic", "search")
_PLOTS = ("importance", "overtraining", "svm_search", "svm_significance")


def run(options: Namespace) -> Report:
    data, template = expand_apart(options.data, options.template, options.tree)
    plots = {name: [options.plots / f"{name}.{form}" for form in ("pdf", "png")] for name in _PLOTS if options.plots}
    outputs = [options.output, *(path for paths in plots.values() for path in paths)]
    check_free(outputs, [file.path for file in data + template], force=options.force)

    classifier = _classifier(options)
    settings = {name: getattr(options, name) for name in ("features", "weight", "tune", "holdout")}
    settings["preparation"] = Preparation.of(options.cut, options.define)
    total = None if options.tune else getattr(classifier, "members", None)
    # The draft is made first, so that a folder that cannot be written is found before the training.
    with atomic([options.output], force=options.force) as (draft,), progress_bar("members") as progress:
        done = count(1)
        with reporting_members(lambda: progress(next(done), total)):
            model = train_on(data, template, classifier=classifier, window=window(options), **settings)
        write_model(model, draft)
    cut = model.provenance["diagnostics"].get("svm", {}).get("cut")
    if cut and cut["doubt"]:
        warn_of([f"{cut['doubt']}; give more background"])
    written = [options.output]
    if plots:
        written += _draw(model, plots, force=options.force)
    result = {"output": options.output, "features": model.features} | model.provenance
    return Report.of(result, *_summary(model), f"Wrote {', '.join(map(str, written))}")


def _classifier(options: Namespace) -> Any:
    """Return the unfitted classifier that the options describe, or refuse an option that its kind does not have."""
    classifier = classifier_of(options.classifier)
    given = {key: getattr(options, key) for key in _OF_SOME_KINDS if getattr(options, key) is not None}
    for key in given:
        if key not in classifier.get_params(deep=False):
            raise HepadError(f"--{key} is not a setting of {options.classifier}; leave it out, or change --classifier")
    classifier.set_params(
        **given, negative_weights=options.negative_weights, random_state=options.seed, n_jobs=options.jobs
    )
    with_explicit_settings(classifier)  # refuses bad options before any data are read
    return classifier


def _draw(model: Model, places: dict[str, list[Path]], *, force: bool) -> list[Path]:
    """Write the plots that the model has numbers for, and return their paths."""
    # matplotlib takes a second to load, and most trainings draw nothing.
    from hepad.report.models import available
    from hepad.report.style import save

    figures = available(model)
    if "overtraining" not in figures:
        warn_of(["the overtraining plot needs unseen rows; give --holdout 0.2"])
    for name, figure in figures.items():
        with atomic(places[name], force=force) as drafts:
            save(figure, *drafts)
    return [path for name in figures for path in places[name]]


def _summary(model: Model) -> Iterator[str]:
    """Yield the lines that the command prints."""
    record = model.provenance
    for side in ("data", "template"):
        yield f"{side.title()}:\n{CutFlow.from_json(record[side]['cutflow'])}"
    if trials := record["tuning"]:
        best = min(trials, key=lambda trial: trial["loss"])
        settings = ", ".join(f"{name} = {value:.4g}" for name, value in best["settings"].items())
        losses = f"{trials[0]['loss']:.6f} to {best['loss']:.6f}"
        yield f"Tuned from a validation loss of {losses}: {settings or 'the settings as given'}"
    trained = f"Trained {record['classifier']['name']} on {len(model.features)} features"
    if trees := record["trees"]:
        trained += f", with {min(trees)} to {max(trees)} trees in each of {len(trees)} members"
    yield trained
    if svm := record["diagnostics"].get("svm"):
        yield f"C = {svm['C']:.4g}, gamma = {svm['gamma']:.4g}" + ("" if svm["converged"] else " (not converged)")
        if svm["cut"]:
            yield f"On the test rows, {cut_text(svm['cut'])}"
        else:
            yield "No cut leaves 5 signal and 0.5 background events"
