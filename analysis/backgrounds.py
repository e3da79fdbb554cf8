"""Made-up backgrounds that hold no resonance, but whose features change with the mass in ways that mislead a search.

Each takes a `Draw` of plain events and changes it. The columns a and b are like jet masses, and c and d like τ21.
"""

import numpy as np
from scipy.special import expit

FEATURES = ("a", "b", "c", "d")
MIDDLE = 3500.0


class Draw:
    """Events with a falling spectrum from 2500 GeV, whose features are smooth functions of four standard normals."""

    def __init__(self, rows: int, seed: int) -> None:
        self.rng, self.rows = np.random.default_rng(seed), rows
        self.mass = 2500 * (1 + self.rng.pareto(5.5, rows))
        self.ratio = self.mass / MIDDLE
        self.place = np.log(self.ratio) / 0.3  # about -1 to 1 over the default scan
        self.normals = dict(zip(FEATURES, self.rng.normal(size=(4, rows)), strict=True))

    def uniform(self) -> np.ndarray:
        return self.rng.random(self.rows)

    def table(self) -> dict[str, np.ndarray]:
        a, b, c, d = self.normals.values()
        masses = {"a": np.exp(np.log(110) + a / 2), "b": np.exp(np.log(240) + b / 2)}
        return {"mjj": self.mass, **masses, "c": expit(0.7 * c + 0.4), "d": expit(0.8 * d)}


def _with_component(table, chosen, **values):
    return table | {name: np.where(chosen, own, table[name]) for name, own in values.items()}


def scaling(draw):
    """Both jet masses are proportional to mjj."""
    return {name: values * draw.ratio if name in "ab" else values for name, values in draw.table().items()}


def fixed_peaks(draw):
    """On that moving continuum, 3% of the events have a W jet and 2% a top jet."""
    (a, b, c, d), origin = draw.normals.values(), draw.uniform()
    table = _with_component(scaling(draw), origin < 0.03, a=5 * a + 80, c=expit(0.4 * c - 1.4))
    return _with_component(table, origin >= 0.98, b=10 * b + 173, d=expit(0.4 * d - 1.2))


def moving_edge(draw):
    """The heavier jet's mass piles up against a limit that grows with mjj."""
    return draw.table() | {"b": (draw.mass / 4 - 500) * draw.rng.power(1 / 0.7, draw.rows)}


def drifting_correlation(draw):
    """The correlation of b and d grows from 0 to 0.6, and no single feature changes."""
    angle = np.arcsin(0.3 * (1 + np.tanh(draw.place)))
    draw.normals["d"] = np.sin(angle) * draw.normals["b"] + np.cos(angle) * draw.normals["d"]
    return draw.table()


def integers(draw):
    """Two features are counts whose means grow."""
    tags = draw.rng.binomial(2, np.minimum(draw.ratio**0.5 / 10, 0.3))
    return draw.table() | {"c": draw.rng.poisson(6 * draw.ratio) * 1.0, "d": tags * 1.0}


def mixture(draw):
    """A second kind of event, lower in every feature, takes over as the mass grows."""
    shift = np.where(draw.uniform() < expit(0.8 * draw.place), 1.5, 0)
    draw.normals = {name: values - shift for name, values in draw.normals.items()}
    return draw.table()


def turn_on(draw):
    """A trigger turns on near 2700 GeV, and later for heavy jets."""
    table = Draw(3 * draw.rows, draw.rng.integers(2**32)).table()
    threshold = draw.rng.logistic(2650 + table["b"] / 5, 80)
    return {name: values[table["mjj"] > threshold][: draw.rows] for name, values in table.items()}


KNOWN = {"independent": Draw.table} | {
    kind.__name__: kind
    for kind in (scaling, fixed_peaks, moving_edge, drifting_correlation, integers, mixture, turn_on)
}
"""The backgrounds with which the evidence search was developed."""


def moving_cluster(draw):
    """One event in 200 lies in a small cluster, which moves through three features at different speeds."""
    a, b, c, _ = draw.normals.values()
    places = {"a": 150 / draw.ratio + 4 * a, "b": 400 * draw.ratio**2 + 15 * b, "c": 0.3 + 0.15 * draw.place + 0.02 * c}
    return _with_component(draw.table(), draw.uniform() < 0.005, **places)


def edge_over_peak(draw):
    """A moving limit and a fixed peak are in the same feature, and cross within the scan."""
    b, d = draw.normals["b"], draw.normals["d"]
    return _with_component(moving_edge(draw), draw.uniform() < 0.03, b=8 * b + 350, d=expit(0.5 * d - 1))


def threshold(draw):
    """A process with two heavy jets opens near 3400 GeV, and its share then fades slowly."""
    share = 0.01 * expit((draw.mass - 3400) / 50) / draw.ratio**4
    return _with_component(
        draw.table(), draw.uniform() < share, a=300 + 30 * draw.normals["a"], b=500 + 50 * draw.normals["b"]
    )


def comb(draw):
    """A count is divided by the mass, so its values are lines that sweep through the feature. Another is often NaN."""
    table = draw.table() | {"c": draw.rng.poisson(8, draw.rows) / draw.ratio}
    return _with_component(table, table["b"] > 700 / draw.ratio, d=np.nan)


def crossing(draw):
    """Two narrow ridges in one feature move in opposite directions, and cross in the middle of the scan."""
    origin, spread = draw.uniform(), 10 * draw.normals["b"]
    table = _with_component(draw.table(), origin < 0.02, b=500 * draw.ratio**2 + spread)
    return _with_component(table, origin > 0.98, b=500 / draw.ratio**2 + spread)


def moving_diagonal(draw):
    """One event in 50 lies in a thin sheet along a diagonal of c and d, which moves sideways as the mass grows."""
    table = draw.table()
    sheet = 1.1 - table["c"] + 0.15 * draw.place + 0.01 * draw.normals["d"]
    return _with_component(table, draw.uniform() < 0.02, d=sheet)


def curved_sheet(draw, bend=0.5):
    """One event in 20 lies in such a sheet, which moves one way and turns back in the middle of the scan."""
    table = draw.table()
    sheet = 1 - table["c"] + bend * draw.place**2 + 0.01 * draw.normals["d"]
    return _with_component(table, draw.uniform() < 0.05, d=sheet)


def fast_sheet(draw):
    """The same, but its arms are three times as fast, and sweep out of the range of the other events."""
    return curved_sheet(draw, 1.5)


def turning_line(draw):
    """One event in 100 lies on a thin line through three features, which turns as the mass grows."""
    along, angle = draw.rng.normal(size=draw.rows), np.pi / 4 + 0.5 * draw.place
    _, b, c, d = draw.normals.values()
    line = {"b": 300 + 60 * along + 5 * b, "c": 0.5 + 0.15 * along * np.cos(angle) + 0.01 * c}
    return _with_component(draw.table(), draw.uniform() < 0.01, **line, d=0.5 + 0.15 * along * np.sin(angle) + 0.01 * d)


def bending_tail(draw):
    """One event in 20 is a little off in all features. That share is largest in the middle of the scan."""
    shift = np.where(draw.uniform() < 0.05 * np.exp(-(draw.place**2) / 2), 1.0, 0)
    draw.normals = {name: values + (shift if name in "ac" else -shift) for name, values in draw.normals.items()}
    return draw.table()


_OBLIQUE = (moving_diagonal, curved_sheet, fast_sheet, turning_line, bending_tail)
LATER = {kind.__name__: kind for kind in (moving_cluster, edge_over_peak, threshold, comb, crossing, *_OBLIQUE)}
"""Those that were made up afterwards, to break it."""


def _with_jets(draw):
    """Give the events an angle, and so a jet pT. The jet masses are proportional to that."""
    delta_eta = np.log(1 + draw.uniform() * (np.exp(2.4) - 1))
    pt = draw.mass / (2 * np.cosh(delta_eta / 2))
    table = draw.table()
    return table | {"a": table["a"] * pt / 1300, "b": table["b"] * pt / 1300}, pt, delta_eta


def _passing(table, passes):
    return {name: values[passes] for name, values in table.items()}


def pt_trigger(draw):
    """A trigger asks for a jet pT of 1200 GeV, or of 1000 GeV with a heavy jet. One feature is Δη."""
    table, pt, delta_eta = _with_jets(draw)
    online = pt * draw.rng.normal(1, 0.03, draw.rows)
    return _passing(table | {"c": delta_eta}, online > np.where(table["b"] > 300, 1000, 1200))


def rho_window(draw):
    """Both jets must have −5.5 < ln(m²/pT²) < −2.5, and the heavier one a mass above 150 GeV."""
    table, pt, _ = _with_jets(draw)
    rho = 2 * np.log(np.array([table["a"], table["b"]]) / pt)
    return _passing(table, ((rho > -5.5) & (rho < -2.5)).all(axis=0) & (table["b"] > 150))


def binned_tagger(draw):
    """One feature counts the b tags. The working point changes at three values of pT, and its mistag rate saws."""
    table, pt, _ = _with_jets(draw)
    edges = np.array([0, 1200, 1500, 1900])
    since_edge = pt - edges[np.searchsorted(edges, pt) - 1].clip(900)
    return table | {"d": 1.0 * draw.rng.binomial(2, (0.03 * (1 + since_edge / 400)).clip(0.01, 0.2))}


def overlap_removal(draw):
    """Another analysis keeps its signal region blind: the events with a top-like jet, from 3300 to 3700 GeV."""
    table = draw.table()
    is_top_like = (np.abs(table["b"] - 190) < 70) & (table["d"] < 0.5)
    return _passing(table, ~(is_top_like & (np.abs(table["mjj"] - 3500) < 200)))


FROM_CUTS = {kind.__name__: kind for kind in (pt_trigger, rho_window, binned_tagger, overlap_removal)}
"""Those that imitate the cuts of real analyses. They were made up once the fit and the checks were fixed."""


def background(name: str, rows: int, seed: int) -> dict[str, np.ndarray]:
    return (KNOWN | LATER | FROM_CUTS)[name](Draw(rows, seed))


def with_peak(table, strength: float, seed: int, mass: float = MIDDLE, ranks=(0.45, 0.9, 0.15, 0.06)):
    """Add a peak, 4% wide, whose features lie near these quantiles. `strength` is S/√B within 200 GeV of it."""
    rng, near = np.random.default_rng([seed, 1]), np.abs(table["mjj"] - mass) < 200
    count = round(strength * np.sqrt(near.sum()) / 0.85)
    peak = {"mjj": rng.normal(mass, 0.04 * mass, count)}
    for name, rank, spread in zip(FEATURES, ranks, (0.05, 0.015, 0.08, 0.04), strict=True):
        ordered = np.sort(table[name][near])
        peak[name] = ordered[np.rint(rng.normal(rank, spread, count).clip(0, 1) * (len(ordered) - 1)).astype(int)]
    return {name: np.r_[values, peak[name]] for name, values in table.items()}
