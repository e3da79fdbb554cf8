"""Runs the kernels and saves their results, to compare between processors: python kernel_results.py results.npz"""

import sys

import numpy as np

from hepad.classifiers.kinds import classifier_of
from hepad.jets.one_pass import one_pass_taus
from hepad.learners.bumps.members import framed, shell_counts
from hepad.stats.peak_odds import fitted, log_bayes_factors
from hepad.templates.quantile_map import QuantileMap


def results():
    rng = np.random.default_rng(0)
    p = rng.exponential(10, (600, 1)) * rng.normal([1, 0, 0], 0.2, (600, 3))
    taus = one_pass_taus(np.c_[p, np.linalg.norm(p, axis=1)], np.array([1, 7, 92, 500]), range(1, 10), [0.5, 1, 2])
    X, mass = rng.normal(size=(1000, 3)), np.linspace(0, 1, 1000)
    y = np.abs(X[:, 0] - 1) + 0.3 * rng.normal(size=1000) < 0.5
    morph = QuantileMap.fit(mass, X + mass[:, None], [slice(500), slice(500, 1000)], 1)
    found = {"taus": taus, "morph": morph.move(X, mass, mass[::-1])}
    hits, curves = rng.binomial(200, 0.3, (400, 2, 45)), rng.normal(0, 0.3, (4, 45))
    counts = hits, np.full(hits.shape, 200), np.full(hits.shape, -1.0)
    found["odds"] = log_bayes_factors(*counts, curves, rng.uniform(0, 0.02, (3, 2, 2, 45)))
    found["fit"] = fitted(*(part[0, 0] for part in counts), curves)[1]
    bins, cell = rng.integers(41, size=(1, 2, 1000), dtype=np.uint8), rng.integers(3, size=1000)
    found["shells"] = shell_counts(framed(bins, cell, y), rng.integers(320, size=(50, 2)), 3)
    for kind, settings in {
        "hgbdt": {},
        "anomaly": {},
        "tmva-bdt": {"n_trees": 20},
        "svm": {"C": 1, "gamma": 1},
    }.items():
        members = {} if kind == "svm" else {"members": 2}
        found[kind] = classifier_of(kind, random_state=0, n_jobs=1, **settings, **members).fit(X, y).predict_proba(X)
    return found


def assert_alike(found, expected):
    """Rounding differs between processors. That can turn a bump's random walk, and moves where the SVM stops."""
    tolerances = dict.fromkeys(["morph", "odds", "fit", "shells", "hgbdt", "tmva-bdt"], 1e-9) | {
        "taus": 1e-6,
        "svm": 0.02,
    }
    for name, tolerance in tolerances.items():
        np.testing.assert_allclose(found[name], expected[name], rtol=tolerance, atol=tolerance, err_msg=name)
    np.testing.assert_allclose(found["anomaly"], expected["anomaly"], atol=0.05)


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
