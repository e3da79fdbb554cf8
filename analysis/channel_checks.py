"""Measure the search and the limit in eras and categories, on made-up spectra.

Each search is kept as it finishes, so an interrupted run goes on where it stopped.
"""

import argparse
import warnings

import numpy as np
from channel_samples import CATEGORIES, MASS, RANGE, categorised, split_in_eras, two_triggers, with_feature
from resumable import add_run_options, run_all

import hepad


def best(table=None, *, trusted=True, at=None, **keywords):
    """Search on one core, and return the local and global Z and the p-value of the best candidate."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hepad.HepadWarning)
        result = hepad.search(table, **{"features": "none", "range": RANGE, "jobs": 1} | keywords)
    for one in result.candidates:
        if (one.trusted or not trusted) and (at is None or abs(one.mass / at - 1) < 0.05):
            return {"local": one.local_z, "global": one.global_z, "p": one.global_p}
    return {"local": 0.0, "global": 0.0, "p": 1.0}


def seeds(options, usual):
    return range(options.first_seed, options.first_seed + (options.seeds or usual))


def column(found, *keys):
    for key in keys:
        found = [one[key] for one in found]
    return np.array(found)


def in_a_small_category(seed):
    table = categorised(seed, signal=(102, 61, 41))
    alone = [best(table, cut=text, trusted=False, at=MASS)["local"] for text in CATEGORIES.values()]
    return {"joint": best(table, category=CATEGORIES, at=MASS), "quadrature": float(np.linalg.norm(alone))}


def small_category(options):
    """A signal of 8σ, with half its events in the category that has 2% of the background."""
    found = run_all(in_a_small_category, seeds(options, 20), options)
    joint, quadrature = column(found, "joint", "local"), column(found, "quadrature")
    print(f"median local Z {np.median(joint):.2f}, of the categories in quadrature {np.median(quadrature):.2f}")
    print(f"median ratio {np.median(joint / quadrature):.3f}; {np.sum(joint > 0)} of {len(joint)} are trusted")


def shared_like_the_background(seed):
    table = categorised(seed, signal=(10, 85, 375))
    return {"joint": best(table, category=CATEGORIES, at=MASS), "plain": best(table, at=MASS)}


def as_background(options):
    """A signal of 6σ, which the categories share as they do the background."""
    print_against_plain(run_all(shared_like_the_background, seeds(options, 20), options))


def print_against_plain(found):
    joint, plain = (column(found, kind, "global") for kind in ("joint", "plain"))
    print(f"median local Z of one spectrum {np.median(column(found, 'plain', 'local')):.2f}")
    print(f"median global Z {np.median(joint):.2f} against {np.median(plain):.2f}")
    print(f"median difference {np.median(joint - plain):.2f}; trusted {np.sum(joint > 0)} and {np.sum(plain > 0)}")


def with_two_triggers(seed):
    return best(era=two_triggers(seed))


def triggers(options):
    """Two eras whose triggers turn on at different masses inside the range, without a signal."""
    z = column(run_all(with_two_triggers, seeds(options, 50), options), "global")
    print(f"{np.sum(z >= 3)} of {len(z)} trusted at 3 sigma; the largest are", *np.sort(z)[::-1][:3].round(1))


def limits_of(search, signal):
    (point,) = hepad.limit(search=search, luminosity=100, signal=[signal], jobs=1).points
    return {"observed": point.observed, "expected": point.expected[2]}


def split_and_unsplit(task):
    seed, features = task
    has_features = features != "none"
    table, signal = with_feature(seed, signal=100 if has_features else 500)
    found = {"joint": best(era=split_in_eras(table, seed), at=MASS, features=features)}
    found["plain"] = best(table, at=MASS, features=features)
    table, _ = with_feature(seed, signal=0)
    for kind, data in (("joint", {"era": split_in_eras(table, seed)}), ("plain", {"table": table})):
        found[kind] |= limits_of(hepad.SearchConfig(features=features, range=RANGE, **data), signal)
    return found


def split(options):
    """One sample, and the same split at random into three eras. The limits are set without the signal."""
    found = run_all(split_and_unsplit, [(seed, options.features) for seed in seeds(options, 20)], options)
    print_against_plain(found)
    for name in ("observed", "expected"):
        ratios = column(found, "joint", name) / column(found, "plain", name)
        spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
        print(f"{name} limit over the unsplit one: median {np.median(ratios):.3f}, from {spread}")


def without_signal(seed):
    eras = split_in_eras(categorised(seed, events=20_000), seed, (40, 60))
    return best(era=eras, category={"tagged": "nb >= 1", "untagged": "nb == 0"}, trusted=False)


def null(options):
    """Two eras and two categories without a signal. Flagged candidates count too."""
    p = column(run_all(without_signal, seeds(options, 500), options), "p")
    print({level: int(np.sum(p <= level)) for level in (0.2, 0.05, 0.01, 0.001)}, "of", len(p))


def exports(options):
    """pyhf's limits on the workspace of two eras and three categories, from its CLs at 1% on each side of ours."""
    import pyhf

    table, signal = with_feature(options.first_seed, signal=0, events=20_000)
    rng = np.random.default_rng(options.first_seed)
    table["nb"], signal["table"]["nb"] = rng.choice(3, 20_000, p=[0.8, 0.18, 0.02]), rng.choice(3, 5000)
    eras = split_in_eras(table, options.first_seed, (40, 60))
    search = hepad.SearchConfig(era=eras, category=CATEGORIES, features="none", range=RANGE)
    systematics = [{"name": "luminosity", "rate": 0.025}, {"name": "trigger", "rate": 0.05, "era": "2017"}]
    (point,) = hepad.limit(search=search, signal=[signal], systematic=systematics, jobs=1).points

    workspace = pyhf.Workspace(point.workspace())
    model, factors = workspace.model(), np.array([1.01, 0.99])
    ours = {"observed": point.fixed_efficiency["observed"], "expected": point.fixed_efficiency["expected"][2]}
    for k, (kind, limit) in enumerate(ours.items()):
        cls = [pyhf.infer.hypotest(mu, workspace.data(model), model, return_expected=True)[k] for mu in limit * factors]
        ratio = np.interp(0.05, cls, factors, left=np.nan, right=np.nan)
        print(f"{kind}: pyhf's limit is {ratio:.4f} times ours of the export", flush=True)
    print(f"the quoted observed limit is {point.observed / ours['observed']:.3f} times that of the export")


def main() -> None:
    checks = {check.__name__: check for check in (small_category, as_background, triggers, split, null, exports)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--features", choices=("none", "x"), default="none", help="of `split`")
    parser.add_argument("--seeds", type=int, help="their number")
    parser.add_argument("--first-seed", type=int, default=0)
    add_run_options(parser)
    options = parser.parse_args()
    checks[options.check](options)


if __name__ == "__main__":
    main()
