"""The signal that the search needs for a global 5σ on each signal of the zoo, beside that of a fit that knows it."""

import argparse
from pathlib import Path

import numpy as np
from evidence_checks import candidates, trusted_z
from resumable import add_run_options, run_all
from scipy.optimize import brentq, minimize
from scipy.special import kl_div
from zoo import SIGNALS, case_of

import hepad

MASSES = np.geomspace(2600, 4700, 31)  # the edges of the knowing fit's bins
EFFICIENCIES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)  # for the background, at the edges of its categories
Z_BY_LOG_STRENGTH, LONGEST_STEP, SETTLING = 10, 0.3, 2


def knowing_threshold(case):
    """The S/√B at which a dedicated search expects a local 5σ.

    It sorts the events into categories by a classifier that was trained on the signal, and knows the signal's mass
    spectrum in each. In each category, the background's share of the events has a free level and a free slope.
    """
    qcd, more_qcd, signal = case
    seen, unseen = signal.X[::2][signal.inside()[::2]], signal._make(values[1::2] for values in signal)
    X = np.r_[seen, more_qcd.X]
    classifier = hepad.HGBDT(members=5, random_state=0, n_jobs=1).fit(X, np.arange(len(X)) < len(seen))
    background, scores = (classifier.predict_proba(rows)[:, 1] for rows in (qcd.X[qcd.inside()], unseen.X))
    edges = np.r_[-np.inf, np.quantile(background, 1 - np.array(EFFICIENCIES)), np.inf]
    expected = np.outer(np.histogram(background, edges)[0] / len(background), np.histogram(qcd.mass, MASSES)[0])
    peak = np.histogram2d(scores, unseen.mass, [edges, MASSES])[0] * len(background) ** 0.5 / unseen.inside().sum()
    terms = np.vander(np.linspace(-1, 1, len(MASSES) - 1), 2)

    def deviance(counts, shape):
        return minimize(lambda x: 2 * kl_div(counts, shape * np.exp(terms @ x)).sum(), [0, 0]).fun

    return brentq(lambda strength: sum(map(deviance, expected + strength * peak, expected)) - 25, 0.01, 20, xtol=1e-3)


def search_threshold(case, strength, seeds):
    """Step the strength towards Z = 5, with a new draw of the signal each time. Each step estimates the threshold."""
    qcd, _, signal = case
    names, steps = [f"x{k}" for k in range(qcd.X.shape[1])], []
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(signal.mass))
        wanted = round(strength * qcd.inside().sum() ** 0.5)
        rows = order[: np.searchsorted(signal.inside()[order].cumsum(), wanted) + 1]
        table = dict(zip(names, np.r_[qcd.X, signal.X[rows]].T, strict=True))
        found = candidates(table | {"mjj": np.r_[qcd.mass, signal.mass[rows]]}, seed, features=names)
        z = trusted_z(found, 3500)
        print(f"  {strength:.2f}: Z {z:.1f}, flags {found[0]['flags']}", flush=True)
        strength *= np.exp(np.clip((5 - z) / Z_BY_LOG_STRENGTH, -LONGEST_STEP, LONGEST_STEP))
        steps.append(strength)
    return np.median(steps[SETTLING:]), np.std(steps[SETTLING:], ddof=1) / (len(steps) - SETTLING) ** 0.5


def thresholds_of(task):
    name, folder, first_seed, searches = task
    case = case_of(name, Path(folder))
    knowing = knowing_threshold(case)
    needed, error = search_threshold(case, 3 * knowing, range(first_seed, first_seed + searches))
    print(f"| `{name}` | {needed:.2f} ± {error:.2f} | {knowing:.2f} | {needed / knowing:.1f} |", flush=True)
    return {"needed": float(needed), "error": float(error), "knowing": knowing}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of the simulated tables")
    parser.add_argument("--names", nargs="+", default=list(SIGNALS), help="of the signals")
    parser.add_argument("--searches", type=int, default=8, help="for each signal")
    parser.add_argument("--first-seed", type=int, default=1000)
    add_run_options(parser)
    options = parser.parse_args()
    tasks = [(name, options.folder, options.first_seed, options.searches) for name in options.names]
    found = dict(zip(options.names, run_all(thresholds_of, tasks, options), strict=True))
    print({name: round(one["needed"], 2) for name, one in found.items()})
    print(f"geometric mean {np.exp(np.mean(np.log([one['needed'] for one in found.values()]))):.2f}")


if __name__ == "__main__":
    main()
