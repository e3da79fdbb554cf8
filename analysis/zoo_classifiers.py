"""AnomalyBDT against HGBDT on each signal of the zoo, near that signal's threshold.

The threshold is the signal at which HGBDT's mean maximum SIC is a quarter of a supervised classifier's, and at least 2.
It does not depend on AnomalyBDT. `--calibrate` finds it.
"""

import argparse
from pathlib import Path

import numpy as np
from zoo import SIGNALS, case_of

import hepad

DATA, TEMPLATE, LHCO_TEMPLATE, TEST_SIGNAL = 25_000, 40_000, 50_000, 2_500
THRESHOLDS = {
    "two_prong": 0.58,
    "three_prong": 1.07,
    "heavy": 0.41,
    "tail": 0.15,
    "diagonal": 1.72,
    "curved_ridge": 1.11,
    "two_clusters": 1.41,
    "shift": 1.5,
    "integers": 0.24,
    "rotated": 0.69,
    "corner": 0.09,
    "slanted_line": 2.64,
    "arc": 0.84,
    "wide_shift": 1.61,
    "rotated_three_prong": 2.62,
}
"""In S/√B, as `--calibrate` gives them."""


def pools(name, folder):
    """The background and the signal in the window, and the size of the template."""
    qcd, more_qcd, signal = case_of(name, folder)
    return np.r_[qcd.X[qcd.inside()], more_qcd.X], signal.X[signal.inside()], TEMPLATE


def draw(background, signal, template, strength, seed):
    """The training rows, whether each is data, and unseen signal and background. No strength means supervised."""
    rng = np.random.default_rng(seed)
    background, signal = rng.permutation(background), rng.permutation(signal)
    injected = signal[TEST_SIGNAL:][: None if strength is None else round(strength * DATA**0.5)]
    data = injected if strength is None else np.r_[injected, background[:DATA]]
    X = np.r_[data, background[DATA : DATA + template]]
    return X, np.arange(len(X)) < len(data), signal[:TEST_SIGNAL], background[DATA + template :]


def max_sic(kind, samples, strength, seed, jobs, members=50):
    X, is_data, *unseen = draw(*samples, strength, seed)
    fitted = kind(members=members, random_state=seed, n_jobs=jobs).fit(X, is_data)
    return hepad.sic_curve(*(fitted.predict_proba(rows)[:, 1] for rows in unseen)).max_sic


def calibrate(name, options):
    """Climb a ladder of strengths until HGBDT passes the mark, and interpolate. It has seeds of its own."""
    samples = pools(name, options.folder)
    supervised, ladder = max_sic(hepad.HGBDT, samples, None, 0, options.jobs, members=5), {}
    strength, mark = 3 / supervised, max(supervised / 4, 2)
    while len(ladder) < 2 or max(ladder.values()) < mark:
        ladder[strength] = np.mean([max_sic(hepad.HGBDT, samples, strength, 500 + k, options.jobs) for k in range(4)])
        strength *= 1.4
    threshold = np.interp(mark, np.maximum.accumulate(list(ladder.values())), list(ladder))
    print(f'"{name}": {threshold:.2f},  # supervised {supervised:.1f}', flush=True)


def compare(name, samples, strength, options):
    """Print both means and their ratio, whose error allows for the shared draws. Return the ratio."""
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    kinds = hepad.HGBDT, hepad.AnomalyBDT
    old, new = (np.array([max_sic(kind, samples, strength, seed, options.jobs) for seed in seeds]) for kind in kinds)
    ratio = new.mean() / old.mean()
    error = np.std(new - ratio * old, ddof=1) / old.mean() / len(seeds) ** 0.5
    print(f"| {name} | {strength} | {old.mean():.1f} | {new.mean():.1f} | {ratio:.2f} ± {error:.2f} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the simulated tables")
    parser.add_argument("--names", nargs="*", default=list(SIGNALS), help="of the signals")
    parser.add_argument("--lhco", type=Path, help="CATHODE's array of the LHCO signal region, with its label last")
    parser.add_argument("--lhco-signal", type=Path, help="its array of further signal rows")
    parser.add_argument("--calibrate", action="store_true")
    parser.add_argument("--times", type=float, default=1.0, help="the threshold")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int)
    options, ratios = parser.parse_args(), []
    for name in options.names:
        if options.calibrate:
            calibrate(name, options)
        else:
            strength = round(options.times * THRESHOLDS[name], 2)
            ratios.append(compare(name, pools(name, options.folder), strength, options))
    if ratios:
        print(f"The lowest ratio is {min(ratios):.2f}, and the geometric mean {np.exp(np.log(ratios).mean()):.2f}.")
    if options.lhco:
        data, signal = np.load(options.lhco), np.load(options.lhco_signal)[:, 1:5]
        for strength in (0.4, 0.5, 0.6):
            compare(
                "LHCO", (data[data[:, 5] == 0, 1:5], signal, LHCO_TEMPLATE), round(options.times * strength, 2), options
            )


if __name__ == "__main__":
    main()
