"""Fit and score the paper's ensemble on one core: hepad against LightGBM with the same recipe."""

import argparse

import lightgbm
import numpy as np
from common import max_sic, processor_timed, use_one_core, weak_task

import hepad

RECIPE = {"objective": "binary", "learning_rate": 0.1, "num_leaves": 31, "min_data_in_leaf": 20, "max_bin": 255}


def with_hepad(X, y, test, members):
    bdt = hepad.HGBDT(members=members, random_state=0, n_jobs=1).fit(X, y)
    return bdt.predict_proba(test)[:, 1], bdt.n_trees_.mean()


def with_lightgbm(X, y, test, members):
    """As fast as LightGBM goes: the rows are binned once, and members train on subsets of them."""
    settings = RECIPE | {"num_threads": 1, "force_row_wise": True, "verbose": -1}
    weights = 0.5 / np.where(y, y.mean(), 1 - y.mean())
    everything = lightgbm.Dataset(X, y, weight=weights, params=settings).construct()
    rng, total, trees = np.random.default_rng(0), np.zeros(len(test)), 0
    for _ in range(members):
        held = np.zeros(len(y), bool)
        for rows in (np.flatnonzero(y), np.flatnonzero(~y)):
            held[rows] = rng.permutation(len(rows)) % 2
        booster = lightgbm.train(
            settings,
            everything.subset(np.flatnonzero(~held)),
            200,
            [everything.subset(np.flatnonzero(held))],
            callbacks=[lightgbm.early_stopping(10, verbose=False)],
            keep_training_booster=True,  # with the trees after the best one, as in the paper
        )
        total += booster.predict(test, num_iteration=-1, num_threads=1)
        trees += booster.num_trees()
    return total / members, trees / members


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=50)
    parser.add_argument("--scale", type=float, default=1.0, help="of the paper's sample sizes")
    parser.add_argument("--features", type=int, nargs="+", choices=[4, 14, 56], default=[4, 14, 56])
    options = parser.parse_args()
    use_one_core()
    with_hepad(*weak_task(4, scale=0.01)[:3], 1)  # compiles the kernels, if that is still to do
    print("features  library   seconds  trees a member  max SIC  speed-up")
    for features in options.features:
        X, y, test, is_signal = weak_task(features, scale=options.scale)
        results = {run: processor_timed(run, X, y, test, options.members) for run in (with_lightgbm, with_hepad)}
        for run, (seconds, (scores, trees)) in results.items():
            name, ratio = run.__name__.removeprefix("with_"), results[with_lightgbm][0] / seconds
            print(
                f"{features:8}  {name:8} {seconds:8.1f} {trees:15.1f} {max_sic(scores, is_signal):8.1f} {ratio:8.1f}×"
            )


if __name__ == "__main__":
    main()
