"""Is the p-value of `hepad.search` right? Search many independent data sets that hold no signal.

The toy's features drift non-linearly with the mass, and their correlations change with it, so the morph is not exact.
"""

import argparse
from functools import partial

import numpy as np

import hepad
from hepad.core.parallel import processes

FEATURES = ["a", "b", "c", "d"]
WINDOWS = [(2900, 3300), (3300, 3700), (3700, 4100)]


def background(rows: int, seed) -> dict[str, np.ndarray]:
    """A falling spectrum from 2700 to 4300, over which t runs from −1 to 1."""
    rng = np.random.default_rng(seed)
    mass = 2700 - 800 * np.log(1 - rng.random(rows) * (1 - np.exp(-2)))
    t, z = (mass - 3500) / 800, rng.standard_normal((4, rows))

    def correlated(one, other, rho):
        return rho * one + np.sqrt(1 - rho**2) * other

    second, fourth = correlated(z[0], z[1], 0.3 + 0.35 * t), correlated(z[2], z[3], -0.2 + 0.4 * t**2)
    return {
        "mjj": mass,
        "a": 100 * np.exp(0.6 * z[0] + 0.25 * t - 0.12 * t**2),
        "b": (1 + 0.2 * t) * second + 0.4 * np.sin(1.5 * t),
        "c": 1 / (1 + np.exp(-z[2] - 0.5 * t - 0.3 * t**2)),
        "d": np.abs(fourth + 1) * np.exp(0.3 * t),
    }


def search_one(index: int, options: argparse.Namespace):
    settings = {name: getattr(options, name) for name in ("classifier", "members", "toys")}
    table = background(options.rows, [options.seed, index])
    result = hepad.search(table, features=FEATURES, windows=WINDOWS, folds=3, seed=index, jobs=1, **settings)
    points = [[(point.expected, point.local_z) for point in window.working_points] for window in result.windows]
    return result.global_p or np.nan, "no_closure" in result.flags, points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classifier", default="anomaly")
    for name, default in {"data-sets": 200, "rows": 20_000, "members": 5, "toys": 39, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    with processes(options.jobs) as mapper:
        found = list(mapper(partial(search_one, options=options), range(options.data_sets)))
    p, flagged, points = map(np.array, zip(*found, strict=True))
    for level in (0.05, 0.1, 0.25, 0.5):
        print(f"Global p <= {level}: {np.sum(p <= level)} of {len(p)}")
    print(f"Flagged no_closure: {flagged.sum()}")
    for window, own in zip(WINDOWS, points.transpose(1, 2, 3, 0), strict=True):
        for expected, z in own:
            print(
                f"{window}, {np.median(expected):5.1f} expected: local Z has mean {z.mean():+.2f}, width {z.std():.2f}"
            )


if __name__ == "__main__":
    main()
