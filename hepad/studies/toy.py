"""The four-variable toy of SVM-HINT (arXiv:1601.02809): significance and training time against sample size."""

import tempfile
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from hepad.classifiers.svm_hint import SVMHint
from hepad.core import provenance
from hepad.core.arrays import Floats, Mask
from hepad.core.provenance import Record
from hepad.stats.significance import CutScan
from hepad.studies import root_tmva
from hepad.studies.settings import Settings

SIGNAL_SHARE = 1 / 8
_JUDGED_FOR_EACH_ROW, _MOST_JUDGED = 100, 200_000


def toy(rows: int, seed: Any = 0) -> tuple[Floats, Mask, Floats]:
    """Draw features, whether each row is signal, and weights that sum to 8750 background and 25 signal events.

    The constants are those of the authors' program.
    """
    rng, is_signal = np.random.default_rng(seed), np.arange(rows) % 8 == 0

    def pick(background: Any, signal: Any) -> Floats:
        return np.where(is_signal, signal, background)

    X = np.column_stack(
        [
            np.sin(rng.normal(pick(60, 90), 2)),
            rng.exponential(pick(10, 9)) * pick(1, rng.normal(2, 0.2, rows)),
            rng.normal(11, pick(8, 4)),
            np.sqrt(rng.exponential(pick(1, 5))),
        ]
    )
    return X, is_signal, pick(8750 / np.sum(~is_signal), 25 / is_signal.sum())


@dataclass(frozen=True)
class ToyFit:
    """One training on the toy, with the methods of `Fit`.

    Every classifier trains on `rows` rows. Its cut is chosen on one large sample, and Z is quoted from another.
    """

    is_timed: ClassVar[bool] = True

    settings: Settings
    repeat: int

    @cached_property
    def identity(self) -> Record:
        decisive = {"mode", "seed", "classifier", "rows", "systematic", "all_cores", "time_search"}
        parameters = self.settings.estimator_settings()
        return self.settings.model_dump(include=decisive) | {"parameters": parameters, "repeat": self.repeat}

    @property
    def key(self) -> str:
        return provenance.digest(self.identity)

    @property
    def members(self) -> int:
        return self.identity["parameters"].get("members", 1)

    def run(self, jobs: int) -> Record:
        start, rows = time.perf_counter(), min(_JUDGED_FOR_EACH_ROW * self.settings.rows, _MOST_JUDGED)
        judged = [toy(rows, [self.settings.seed, self.repeat, part]) for part in (1, 2)]
        train = self._with_root if self.settings.classifier.startswith("root-") else self._with_hepad
        seconds, scores = train(np.concatenate([X for X, _, _ in judged]), jobs)
        tuning, test = (
            CutScan(own, is_signal, weights, self.settings.systematic)
            for own, (_, is_signal, weights) in zip(np.split(scores, 2), judged, strict=True)
        )
        chosen = tuning.best()
        assert chosen is not None  # the loosest cut keeps 25 signal events
        z = test.at(chosen.threshold).z
        return {"z": z, "training_seconds": seconds, "seconds": time.perf_counter() - start}

    def cost_class(self) -> str:
        return provenance.digest(self.identity | {"rows": None, "repeat": None})

    def work(self) -> float:
        return float(self.settings.rows) ** (1.5 if self.settings.classifier.endswith("svm") else 1)

    def seconds_for_each_work(self) -> float:
        pilot = ToyFit(self.settings.model_copy(update={"rows": min(self.settings.rows, 1000)}), 0)
        return pilot.run(1)["training_seconds"] / pilot.work()

    def _training_rows(self, factor: int = 1) -> tuple[Floats, Mask, Floats]:
        return toy(factor * self.settings.rows, [self.settings.seed, self.repeat, 0])

    def _searched(self, jobs: int) -> dict[str, float]:
        return _search(self.settings.rows, self.settings.seed, self.repeat, self.settings.systematic, jobs)

    def _with_hepad(self, judged: Floats, jobs: int) -> tuple[float, Floats]:
        """Train one of hepad's classifiers. Return the seconds that this took, and its scores of the `judged` rows."""
        settings, is_svm = self.settings, self.settings.classifier == "svm"
        estimator = settings.estimator(random_state=self.repeat, n_jobs=jobs if settings.all_cores else 1)
        if is_svm:
            estimator.set_params(systematic=settings.systematic, **{} if settings.time_search else self._searched(jobs))
        rows = self._training_rows(2 if is_svm else 1)  # SVMHint trains on half of what it is given
        _warm(settings.classifier)
        start = time.perf_counter()
        estimator.fit(*rows)
        seconds = time.perf_counter() - start
        return seconds, estimator.set_params(n_jobs=jobs).predict_proba(judged)[:, 1]

    def _with_root(self, judged: Floats, jobs: int) -> tuple[float, Floats]:
        """Train a classifier of TMVA's. Return the seconds that this took, and its scores of the `judged` rows."""
        X, is_signal, weights = self._training_rows()
        scale, method, options = 1 / np.ptp(X, axis=0), "BDT", root_tmva.BDT
        if self.settings.classifier == "root-svm":
            # As in the paper, it gets SVM-HINT's C and γ. TMVA balances the classes, and its C is a signal row's.
            found = self._searched(jobs)
            box = found["C"] * weights.mean() / 2 * (0.5 / SIGNAL_SHARE)
            method, options, weights = "SVM", f"Gamma={found['gamma']!r}:C={float(box)!r}:Tol=0.001", np.ones(len(X))
        with tempfile.TemporaryDirectory() as name:
            files = root_tmva.train(Path(name), X * scale, is_signal, weights, [options], method=method)
            variables = [f"x{k}" for k in range(X.shape[1])]
            return root_tmva.training_seconds(files[0]), root_tmva.read(Path(name), files, variables, judged * scale)[0]


@lru_cache(maxsize=256)
def _search(rows: int, seed: int, repeat: int, systematic: float, jobs: int) -> dict[str, float]:
    """Return the C and γ that SVM-HINT finds on these toy rows. It is cached, as several fits share it."""
    svm = SVMHint(systematic=systematic, random_state=repeat, n_jobs=jobs).fit(*toy(2 * rows, [seed, repeat, 0]))
    return {"C": float(svm.result_.C), "gamma": float(svm.result_.gamma)}


@lru_cache
def _warm(kind: str) -> None:
    """Train once on a few rows, so that the loading of compiled kernels is not in the timings."""
    Settings(classifier=kind, members=1, parameters={"C": 1, "gamma": 1} if kind == "svm" else {}).estimator().fit(
        *toy(400)
    )
