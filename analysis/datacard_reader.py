"""The likelihood that Combine builds from a datacard, written from its manual and sharing no code with hepad.

The formulas are those of "The model and the likelihood" in the manual. Only the directives that hepad writes are
known, and a card is refused for what Combine's parser refuses it for.
"""

from pathlib import Path

import numpy as np
import uproot
from scipy.optimize import brentq, minimize
from scipy.special import kl_div, ndtr


def _step(x):
    return np.sign(x) if abs(x) >= 1 else x * (3 * x**4 - 10 * x**2 + 15) / 8


def _log_normal(theta, down, up):
    high, low = np.log(up), -np.log(down)
    return np.exp(theta * ((high + low) + (high - low) * _step(2 * theta)) / 2)


class Card:
    """`start` and `bounds` are those of r and then of the nuisance parameters, which `names` lists."""

    def __init__(self, path):
        lines = [
            words for line in Path(path).read_text().splitlines() if (words := line.split()) and line[0] not in "#-"
        ]
        end = [words[0] for words in lines].index("rate") + 1
        head = {}
        for key, *values in lines[:end]:
            head.setdefault(key, []).append(values)
        self.columns = list(zip(head["bin"][1], head["process"][0], strict=True))
        self.is_signal = [int(number) <= 0 for number in head["process"][1]]
        rates, counts = (list(map(float, head[key][0])) for key in ("rate", "observation"))
        self.constrained = [words for words in lines[end:] if words[1] != "rateParam"]
        self.free = [words for words in lines[end:] if words[1] == "rateParam"]
        sizes = [len(counts), len(set(head["process"][0])) - 1, len(self.constrained)]
        assert [int(head[key][0][0]) for key in ("imax", "jmax", "kmax")] == sizes

        self.nominal = [np.array([rate]) for rate in rates]
        self.observed = {name: np.array([count]) for name, count in zip(head["bin"][0], counts, strict=True)}
        if "shapes" in head:
            self._read_shapes(Path(path).parent, *head["shapes"][0][2:])
            assert np.allclose([values.sum() for values in self.nominal], rates, rtol=1e-6)
            assert np.allclose([values.sum() for values in self.observed.values()], counts, rtol=1e-6)

        ranges = {"r": (1.0, 0.0, None)}
        for name, kind, *cells in self.constrained:
            assert len(cells) == len(self.columns) + (kind == "gmN")
            assert name not in ranges
            ranges[name] = {"lnN": (0.0, -7, 7), "shape": (0.0, -4, 4), "gmN": (1.0, 1e-9, None)}[kind]
            for rate, alpha in zip(rates, cells[1:], strict=True) if kind == "gmN" else ():
                assert alpha == "-" or np.isclose(int(cells[0]) * float(alpha), rate)
        for name, _, channel, process, start, limits in self.free:
            assert (channel, process) in self.columns
            ranges[name] = (float(start), *map(float, limits.strip("[]").split(",")))
        self.names, self.start = list(ranges), np.array([entry[0] for entry in ranges.values()])
        self.bounds = [entry[1:] for entry in ranges.values()]

    def _read_shapes(self, folder, name, plain, varied):
        with uproot.open(folder / name) as file:

            def read(pattern, channel, process, systematic=""):
                key = pattern.replace("$CHANNEL", channel).replace("$PROCESS", process)
                return file[key.replace("$SYSTEMATIC", systematic)].values()

            self.observed = {channel: read(plain, channel, "data_obs") for channel in self.observed}
            self.nominal = [read(plain, *column) for column in self.columns]
            self.varied = {
                (name, k): [read(varied, *self.columns[k], name + side) for side in ("Down", "Up")]
                for name, kind, *cells in self.constrained
                for k, cell in enumerate(cells)
                if kind == "shape" and cell != "-"
            }

    def expected(self, x):
        """Return what these parameters expect of each bin, of each Gaussian measurement and of each Poisson one."""
        values, totals = dict(zip(self.names, x, strict=True)), dict.fromkeys(self.observed, 0)
        for k, (column, nominal) in enumerate(zip(self.columns, self.nominal, strict=True)):
            rate, shares = nominal.sum() * (values["r"] if self.is_signal[k] else 1), nominal / nominal.sum()
            for name, kind, *cells in self.constrained:
                theta, cell = values[name], cells[k + (kind == "gmN")]
                if cell == "-":
                    continue
                if kind == "gmN":
                    rate *= theta  # in units of N
                elif kind == "lnN":
                    kappas = list(map(float, cell.split("/")))
                    rate *= _log_normal(theta, *kappas) if len(kappas) == 2 else kappas[0] ** theta
                else:
                    rate *= _log_normal(theta, *(side.sum() / nominal.sum() for side in self.varied[name, k]))
                    down, up = (side / side.sum() - nominal / nominal.sum() for side in self.varied[name, k])
                    shares = shares + theta * ((up - down) + (up + down) * _step(theta)) / 2
            rate *= np.prod([values[words[0]] for words in self.free if tuple(words[2:4]) == column])
            totals[column[0]] = totals[column[0]] + rate * shares.clip(0) / shares.clip(0).sum()
        gaussian = [values[name] for name, kind, *_ in self.constrained if kind != "gmN"]
        poisson = [values[name] * int(cells[0]) for name, kind, *cells in self.constrained if kind == "gmN"]
        return np.concatenate(list(totals.values())).clip(1e-12), np.array(gaussian), np.array(poisson)

    @property
    def data(self):
        return np.concatenate(list(self.observed.values())), *self.expected(self.start)[1:]

    def deviance(self, x, data):
        bins, gaussian, poisson = self.expected(x)
        return 2 * (kl_div(data[0], bins).sum() + kl_div(data[2], poisson).sum()) + np.sum((gaussian - data[1]) ** 2)

    def fit(self, data, r=None):
        bounds, start = [self.bounds[0] if r is None else (r, r), *self.bounds[1:]], np.r_[r or 0.0, self.start[1:]]
        options = {"ftol": 1e-13, "gtol": 1e-7, "maxcor": 30}
        return minimize(self.deviance, start, (data,), "L-BFGS-B", "3-point", bounds=bounds, options=options)

    def results(self, guess, bands=(-2, -1, 0, 1, 2)):
        """Return what AsymptoticLimits and Significance compute: the observed limit, the expected ones, and Z."""
        best, empty = self.fit(self.data), self.fit(self.data, 0.0)
        asimov = self.expected(empty.x)

        def observed(r):
            q, median = max(self.fit(self.data, r).fun - best.fun, 0) * (r > best.x[0]), self.fit(asimov, r).fun
            if q > median:
                return ndtr(-(q + median) / (2 * median**0.5)) / ndtr(-(q - median) / (2 * median**0.5))
            return ndtr(-(q**0.5)) / ndtr(median**0.5 - q**0.5)

        def expected(sigmas):
            return lambda r: ndtr(sigmas - self.fit(asimov, r).fun ** 0.5) / ndtr(sigmas)

        limits = [
            brentq(lambda r, cls=cls: cls(r) - 0.05, near / 2, near * 2, rtol=1e-4)
            for cls, near in zip([observed, *map(expected, bands)], guess, strict=True)
        ]
        return limits[0], limits[1:], max(empty.fun - best.fun, 0) ** 0.5
