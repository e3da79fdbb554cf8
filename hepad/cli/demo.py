"""Run the whole chain on a small bundled simulation, offline, and find the particle that is hidden in it."""

import logging
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

import hepad
from hepad.cli.demo_note import NOTE, leave_note
from hepad.cli.evaluate import ENDINGS
from hepad.cli.options import add_common
from hepad.cli.report import Report
from hepad.io.outputs import atomic, check_free

_OUTPUTS = (
    *("events.features.root", "data.root", "template.root", "test.root", "model.hepad"),
    *("scores.root", "events.scores.root", *(f"sic{ending}" for ending in ENDINGS)),
)
_TABLE, _SEARCH = "events.parquet", "search"
_log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=Path("hepad-demo"), metavar="DIR", help="(default: hepad-demo)")
    add_common(parser)


def bundled(name: str) -> Path:
    """A wheel has the samples inside the package, and a checkout has them beside it."""
    package = Path(hepad.__file__).parent
    return (package if (package / "data").is_dir() else package.parent) / "data" / name


def run(options: Namespace) -> Report:
    folder = options.output
    _check_free(folder, force=options.force)
    features, data, template, test, model, scores, event_scores, plot = (folder / name for name in _OUTPUTS[:8])
    table, search = folder / _TABLE, folder / _SEARCH
    with atomic([table]) as (draft,):
        shutil.copyfile(bundled("spectrum.parquet"), draft)
    steps = [
        ["features", "--input", bundled("events.h5"), "--output", features],
        ["split", "--input", bundled("features.parquet"), "--inject", 400, "--output", folder],
        ["train", "--data", data, "--template", template, "--output", model],
        ["score", "--model", model, "--input", features, "--output", event_scores],
        ["score", "--model", model, "--input", test, "--output", scores],
        ["evaluate", "--input", scores, "--title", "Pythia 8 + Delphes simulation", "--output", plot],
        ["search", "--input", table, "--range", 2800, 4500, "--resolution", 0.03, "--output", search],
    ]
    *_, evaluated, searched = (_run_step(step, options) for step in steps)
    leave_note(search)
    max_sic, auc = evaluated.result["max_sic"], evaluated.result["auc"]
    result = {"max_sic": max_sic, "auc": auc, "outputs": [folder / name for name in (*_OUTPUTS, _TABLE, _SEARCH)]}
    return Report.of(
        result | {"candidates": searched.result["candidates"], "report": search / "report.html"},
        f"Trained without labels, the ensemble reaches a max SIC of {max_sic:.1f} on unseen rows (AUC {auc:.3f}).",
        f"See {plot} for the curve, and {scores} for the scores.",
        f"\nThe search read {table}, which has no labels. A particle of 3500 GeV is hidden in it.",
        f"{searched.text.splitlines()[0]}.",
        f"Open {search / 'report.html'} to see it.",
    )


def _check_free(folder: Path, *, force: bool) -> None:
    """Refuse to start if any step would replace a file."""
    outputs = [folder / name for name in (*_OUTPUTS, _TABLE)]
    if (folder / _SEARCH).exists():
        from hepad.report.folder import possible_files

        outputs += [*possible_files(folder / _SEARCH), folder / _SEARCH / NOTE]
    check_free(outputs, bundled("").iterdir(), force=force)


def _run_step(step: list[object], options: Namespace) -> Report:
    """Run one command as a user would type it, and log both the command and what it says."""
    from hepad.cli.parser import parser  # which imports this module

    words = [str(word) for word in step]
    _log.info("$ hepad %s", shlex.join(words))
    step_options = parser().parse_args(words)
    vars(step_options).update(seed=options.seed, jobs=options.jobs, force=True)
    report: Report = step_options.run(step_options)
    _log.info("%s\n", report.text)
    return report
