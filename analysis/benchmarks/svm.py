"""SVM-HINT's search against scikit-learn's SVC at the same points, on the paper's toy and one core."""

import argparse

import numpy as np
from common import timed, use_one_core
from sklearn.svm import SVC

from hepad.learners.svm.search import Search
from hepad.learners.svm.solver import Problem
from hepad.stats.significance import CutScan
from hepad.studies.toy import toy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="to train on; half as many tune, as in SVMHint")
    rows = parser.parse_args().rows
    use_one_core()
    parts = toy(rows), toy(rows // 2, seed=1)
    (X, y, weights), tuning = parts[0], parts[1][0]
    scale, boxes = 1 / np.ptp(X, axis=0), np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean())) * weights.mean()
    Problem(X[:50], y[:50], boxes[:50]).solve(1, 1)  # compiles the kernels, if that is still to do
    ours = []

    def judge(decisions):
        ours.append(decisions[rows:])
        cuts = [CutScan(d, *part[1:], 0.25).best() for d, part in zip(np.split(decisions, [rows]), parts, strict=True)]
        return tuple(cut.z if cut else 0.0 for cut in cuts)

    search = Search(Problem(X * scale, y, boxes, tuning * scale), judge, map)
    seconds, _ = timed(search.iterate, boxes.mean())

    def with_svc(point):
        """In SVC's favour, it does not score the training rows, which the search needs too."""
        return (
            SVC(C=point.C, gamma=point.gamma, cache_size=1000)
            .fit(X * scale, y, boxes)
            .decision_function(tuning * scale)
        )

    svc_seconds, theirs = timed(lambda: list(map(with_svc, search.points)))
    print(f"{len(ours)} points: SVC {svc_seconds:.1f} s, hepad {seconds:.1f} s, {svc_seconds / seconds:.1f}×")
    # Where every coefficient is at a bound, the intercept can be anywhere in an interval.
    spreads = np.ptp(np.subtract(ours, theirs), axis=1) / 2
    print(f"Difference, but for a constant: median {np.median(spreads):.2g}, at most {spreads.max():.2g}")


if __name__ == "__main__":
    main()
