"""Run the whole chain on a small bundled simulation, offline, and find the particle that is hidden in it."""

import json
import logging
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import hepad
from hepad.cli.background import in_background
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
    from hepad.core.parallel import worker_count

    folder = options.output
    table, search = folder / _TABLE, folder / _SEARCH
    cores = worker_count(options.jobs)
    _check_free(folder, force=options.force)
    with atomic([table]) as (draft,):
        shutil.copyfile(bundled("spectrum.parquet"), draft)
    # 3% is about the resolution of the simulated detector for the mass of two jets.
    searching = _words("search", "--input", table, "--range", 2800, 4500, "--resolution", 0.03, "--output", search)
    if cores == 1:
        evaluated = _train_and_evaluate(folder, options.seed, jobs=1)
        found = _run_step(searching, options.seed, jobs=1).text
    else:  # a first run is mostly compilation, of which one process can do only one piece at a time
        with in_background([*searching, *_settings(options.seed, cores // 2)]) as printed:
            evaluated = _train_and_evaluate(folder, options.seed, jobs=cores - cores // 2)
            _log.info("$ hepad %s", shlex.join(searching))
            _log.info("%s\n", found := printed())
    leave_note(search)

    max_sic, auc = evaluated["max_sic"], evaluated["auc"]
    result = {"max_sic": max_sic, "auc": auc, "outputs": [folder / name for name in (*_OUTPUTS, _TABLE, _SEARCH)]}
    candidates = json.loads((search / "result.json").read_bytes())["candidates"]
    return Report.of(
        result | {"candidates": candidates, "report": search / "report.html"},
        f"Trained without labels, the ensemble reaches a max SIC of {max_sic:.1f} on unseen rows (AUC {auc:.3f}).",
        f"See {folder / 'sic.pdf'} for the curve, and {folder / 'scores.root'} for the scores.",
        f"\nThe search read {table}, which has no labels. A particle of 3500 GeV is hidden in it.",
        f"{found.splitlines()[0]}.",
        f"Open {search / 'report.html'} to see it.",
    )


def _train_and_evaluate(folder: Path, seed: int, jobs: int) -> dict[str, Any]:
    """Go from particles to features, and from labelled tables to a model and its SIC curve. Return its numbers."""
    features, data, template, test, model, scores, event_scores, plot = (folder / name for name in _OUTPUTS[:8])
    steps = [
        _words("features", "--input", bundled("events.h5"), "--output", features),
        _words("split", "--input", bundled("features.parquet"), "--inject", 400, "--output", folder),
        _words("train", "--data", data, "--template", template, "--output", model),
        _words("score", "--model", model, "--input", features, "--output", event_scores),
        _words("score", "--model", model, "--input", test, "--output", scores),
        _words("evaluate", "--input", scores, "--title", "Pythia 8 + Delphes simulation", "--output", plot),
    ]
    *_, evaluated = (_run_step(words, seed, jobs) for words in steps)
    return evaluated.result


def _check_free(folder: Path, *, force: bool) -> None:
    """Refuse to start if any step would replace a file."""
    outputs = [folder / name for name in (*_OUTPUTS, _TABLE)]
    if (folder / _SEARCH).exists():
        from hepad.report.folder import possible_files

        outputs += [*possible_files(folder / _SEARCH), folder / _SEARCH / NOTE]
    check_free(outputs, bundled("").iterdir(), force=force)


def _run_step(words: list[str], seed: int, jobs: int) -> Report:
    """Run one command as a user would type it, and log both the command and what it says."""
    from hepad.cli.parser import parser  # which imports this module

    _log.info("$ hepad %s", shlex.join(words))
    options = parser().parse_args([*words, *_settings(seed, jobs)])
    report: Report = options.run(options)
    _log.info("%s\n", report.text)
    return report


def _words(*words: object) -> list[str]:
    return [str(word) for word in words]


def _settings(seed: int, jobs: int) -> list[str]:
    return _words("--seed", seed, "--jobs", jobs, "--force")
