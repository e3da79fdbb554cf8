"""One repeat of one point: train, and measure the SIC on unseen rows."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.base import clone

from hepad.core import provenance
from hepad.core.arrays import Array, Floats, Mask
from hepad.core.errors import HepadError
from hepad.core.parallel import seeds
from hepad.core.provenance import Record
from hepad.stats.sic import MAX_BACKGROUND_ERROR, sic_curve
from hepad.studies.samples import Parts, Sample, Sizes, draw_background, draw_signal, known_pool
from hepad.studies.settings import Settings

SIGNAL_EFFICIENCIES = np.arange(1, 201) / 200
MIN_BACKGROUND = round(MAX_BACKGROUND_ERROR**-2)

_BACKGROUND, _SIGNAL, _NOISE, _ROTATION = range(4)
_PILOT_SECONDS = 0.15


@dataclass(frozen=True)
class Fit:
    """One training of one ensemble, and its test.

    Which rows it draws depends on the seed alone, so points that differ in their classifier are compared on equal
    draws.
    """

    is_timed: ClassVar[bool] = False

    settings: Settings
    repeat: int
    sizes: Sizes
    samples: tuple[Sample, Sample]  # background and signal
    digests: tuple[str, str]

    @cached_property
    def identity(self) -> Record:
        """Everything that decides the result, except for the content of the tables."""
        decisive = {"mode", "seed", "redraw", "classifier", "single_members", "noise", "rotate"}
        return self.settings.model_dump(include=decisive) | {
            "parameters": self.settings.estimator_settings(),
            "features": self.settings.feature_names,
            "sizes": self.sizes._asdict(),
            "repeat": self.repeat,
        }

    @property
    def key(self) -> str:
        """A hash of all that decides the result: the settings and the tables' content."""
        return provenance.digest([self.identity, self.digests])

    @property
    def members(self) -> int:
        return self.identity["parameters"].get("members", 1)

    def parts(self, background_rows: int, signal_inside: Mask) -> Parts:
        """Draw the rows of each part, or refuse if the tables have too few."""
        try:
            sample = self.samples[0]
            background = draw_background(self.sizes, background_rows, self._rng(_BACKGROUND))
            if self.sizes.test <= MIN_BACKGROUND:
                raise HepadError(f"a test on {self.sizes.test} background rows gives no SIC, which needs over 25")
            sample = self.samples[1]
            return Parts(*background, *draw_signal(self.sizes, signal_inside, self._rng(_SIGNAL)))
        except HepadError as error:
            raise HepadError(f"{sample}: {error}; change the sizes, or scale them with `tables=`") from None

    def run(self, jobs: int) -> Record:
        """Train on `jobs` threads, and return the SIC on the test rows and the time that it took."""
        start = time.perf_counter()
        X, y, test, is_signal, injected = self._arrays()
        seed = int(provenance.digest(self.identity)[:8], 16)
        prototype = self.settings.estimator(random_state=seed, n_jobs=jobs)
        estimators = [prototype]
        if self.settings.single_members:
            estimators = [clone(prototype).set_params(members=1, random_state=s) for s in seeds(seed, self.members)]
        training, scores = 0.0, []
        for estimator in estimators:
            training -= time.perf_counter()
            estimator.fit(X, y)
            training += time.perf_counter()
            scores.append(estimator.predict_proba(test)[:, 1])
        return _measure(np.mean(scores, axis=0), is_signal) | {
            "members": [_measure(own, is_signal) for own in scores if self.settings.single_members],
            "signal_rows": injected,
            "training_seconds": training,
            "seconds": time.perf_counter() - start,
        }

    def cost_class(self) -> str:
        """Return a name that is the same for fits that cost about the same for each row and member."""
        parameters = self.identity["parameters"] | {"members": None}
        return provenance.digest([parameters, self.identity["features"], self.settings.noise, self.settings.mode])

    def work(self) -> float:
        """Return a number to which the time of this fit is roughly proportional, within its `cost_class`."""
        rows = self.sizes.data + self.sizes.template + self.sizes.signal
        return self.members * float(rows) ** (2 if self.settings.classifier == "svm" else 1)

    def seconds_for_each_work(self) -> float:
        """Measure the seconds for one unit of `work`, by training a few members on as many rows as take a moment."""
        X, y, test, _, _ = self._arrays()
        estimator, order = self.settings.estimator(random_state=0, n_jobs=1), self._rng(_NOISE).permutation(len(X))
        members = min(self.members, 1 if type(estimator).__name__ == "Ensemble" else 5)
        estimator.set_params(**{"members": members} if "members" in estimator.get_params() else {})
        order = np.r_[order[y[order]][:20], order[~y[order]][:20], order]
        estimator.fit(X[order[:200]], y[order[:200]]).predict_proba(test[:1])  # compiles, or loads, the kernels
        rows = 2000
        while True:
            share, start = min(rows / len(X), 1), time.perf_counter()
            estimator.fit(X[order[:rows]], y[order[:rows]]).predict_proba(test[: int(share * len(test))])
            if (seconds := time.perf_counter() - start) > _PILOT_SECONDS * members or share == 1:
                power = 2 if self.settings.classifier == "svm" else 1
                return seconds / share**power * self.members / members / self.work()
            rows *= 4

    def _rng(self, *purpose: int) -> np.random.Generator:
        """Return the random generator for one purpose. It differs between repeats only if the config says `redraw`."""
        return np.random.default_rng([self.settings.seed, self.repeat if self.settings.redraw else 0, *purpose])

    def _arrays(self) -> tuple[Array, Mask, Array, Mask, int]:
        """Return the training features and labels, those of the test, and the number of signal rows that train."""
        background, signal = map(known_pool, self.samples, self.digests)
        parts = self.parts(len(background.X), signal.inside)
        pieces = [
            signal.X[parts.signal],
            background.X[np.r_[parts.data, parts.template, parts.test]],
            signal.X[parts.test_signal],
        ]
        X = np.concatenate(pieces)
        noise = [self._rng(_NOISE, k).standard_normal(len(X), np.float32) for k in range(self.settings.noise)]
        X = np.column_stack([X, *noise])
        ones = len(parts.signal) + len(parts.data)
        training = ones + len(parts.template)
        if self.settings.rotate and X.shape[1] > 1:
            X = rotated(X, X[:training], np.random.default_rng([self.settings.seed, self.repeat, _ROTATION]))
        is_signal = np.arange(len(X) - training) >= len(parts.test)
        return X[:training], np.arange(training) < ones, X[training:], is_signal, len(parts.signal)


def rotated(X: Array, reference: Array, rng: np.random.Generator) -> Floats:
    """Return the features after a random rotation, which mixes them all.

    They are first standardised on the `reference` rows, or the masses in GeV would make up every rotated feature.
    """
    if not np.isfinite(X).all():
        raise HepadError("features that are NaN or infinite cannot be rotated; drop those rows, or set rotate = false")
    width = reference.std(axis=0, dtype=np.float64)
    standard = (X - reference.mean(axis=0, dtype=np.float64)) / np.where(width > 0, width, 1)
    return standard @ special_ortho_group.rvs(X.shape[1], random_state=rng)


def _measure(scores: Floats, is_signal: Mask) -> dict[str, Any]:
    curve = sic_curve(scores[is_signal], scores[~is_signal])
    return {"max_sic": curve.max_sic, "auc": curve.auc, "sic": curve.at(signal_efficiency=SIGNAL_EFFICIENCIES).round(4)}
