"""The command `hepad demo`."""

import json
import logging
import shlex
import shutil
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import hepad
from hepad.cli.background import in_background
from hepad.cli.demo_note import leave_note
from hepad.cli.options import PLOT_ENDINGS
from hepad.cli.parser import parser
from hepad.cli.report import Report
from hepad.core.parallel import worker_count
from hepad.io.outputs import atomic, check_free

_OUTPUTS = (
    *("events.features.root", "data.root", "template.root", "test.root", "model.hepad"),
    *("scores.root", "events.scores.root", *(f"sic{ending}" for ending in PLOT_ENDINGS)),
)
_TABLE, _SEARCH = "events.parquet", "search"
_log = logging.getLogger(__name__)


def bundled(name: str) -> Path:
    """A wheel has the samples inside the package, and a checkout has them beside it."""
    package = Path(hepad.__file__).parent
    return (package if (package / "data").is_dir() else package.parent) / "data" / name


def run(options: Namespace, run_command: Callable[[Namespace], Report]) -> Report:
    """Run the demo. `run_command` runs each of its steps, which are other commands."""
    folder = options.output
    table, search = folder / _TABLE, folder / _SEARCH
    cores = worker_count(options.jobs)
    outputs = [folder / name for name in (*_OUTPUTS, _TABLE)]
    earlier_search = [path for path in search.glob("[!.]*") if path.is_file()]
    check_free([*outputs, *earlier_search], bundled("").iterdir(), force=options.force)
    with atomic([table]) as (draft,):
        shutil.copyfile(bundled("spectrum.parquet"), draft)

    def run_step(words: list[str], jobs: int) -> Report:
        """Run one command as a user would type it, and log both the command and what it says."""
        _log.info("$ hepad %s", shlex.join(words))
        report = run_command(parser().parse_args(_with_settings(words, options.seed, jobs)))
        _log.info("%s\n", report.text)
        return report

    # 3% is about the resolution of the simulated detector for the mass of two jets.
    searching = _words("search", "--input", table, "--range", 2800, 4500, "--resolution", 0.03, "--output", search)
    if cores == 1:
        reports = [run_step(words, jobs=1) for words in _training_steps(folder)]
        found = run_step(searching, jobs=1).text
    else:  # a first run is mostly compilation, of which one process can do only one piece at a time
        with in_background(_with_settings(searching, options.seed, cores // 2)) as printed:
            reports = [run_step(words, jobs=cores - cores // 2) for words in _training_steps(folder)]
            _log.info("$ hepad %s", shlex.join(searching))
            found = printed()
            _log.info("%s\n", found)
    leave_note(search)

    max_sic, auc = reports[-1].result["max_sic"], reports[-1].result["auc"]
    result = {"max_sic": max_sic, "auc": auc, "outputs": [*outputs, search]}
    candidates = json.loads((search / "result.json").read_bytes())["candidates"]
    return Report.of(
        result | {"candidates": candidates, "report": search / "report.html"},
        f"Trained without labels, the ensemble reaches a max SIC of {max_sic:.1f} on unseen rows (AUC {auc:.3f}).",
        f"See {folder / 'sic.pdf'} for the curve, and {folder / 'scores.root'} for the scores.",
        f"\nThe search read {table}, which has no labels. A particle of 3500 GeV is hidden in it.",
        f"{found.splitlines()[0]}.",
        f"Open {search / 'report.html'} to see it.",
    )


def _training_steps(folder: Path) -> list[list[str]]:
    """Return the commands that go from particles to features, and from labelled tables to a model's SIC curve."""
    features, data, template, test, model, scores, event_scores, plot = (folder / name for name in _OUTPUTS[:8])
    return [
        _words("features", "--input", bundled("events.h5"), "--output", features),
        _words("split", "--input", bundled("features.parquet"), "--inject", 400, "--output", folder),
        _words("train", "--data", data, "--template", template, "--output", model),
        _words("score", "--model", model, "--input", features, "--output", event_scores),
        _words("score", "--model", model, "--input", test, "--output", scores),
        _words("evaluate", "--input", scores, "--title", "Pythia 8 + Delphes simulation", "--output", plot),
    ]


def _with_settings(words: list[str], seed: int, jobs: int) -> list[str]:
    """Return a step's words with --force, and with the seed and the cores if its command takes them."""
    words = [*words, "--force"]
    if words[0] in ("split", "train", "search"):
        words += _words("--seed", seed)
    if words[0] in ("features", "train", "score", "search"):
        words += _words("--jobs", jobs)
    return words


def _words(*words: object) -> list[str]:
    return [str(word) for word in words]
