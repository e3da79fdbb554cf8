"""Seeded runs whose results are frozen in samples/results_0_1.zip. They use only what release 0.1.0 offered.

Each takes a folder, where it may keep checkpoints, and returns plain numbers.
"""

import json
from functools import partial

import numpy as np
from search_calibration import FEATURES, WINDOWS, background
from support import DATA, jagged, lhco_rows

import hepad

STUDY = """
[settings]
data = 1000
template = 1000
test = 2000
test_signal = 500
s_over_sqrt_b = 4
members = 2
repeats = 2

[scan]
noise = [0, 1]
"""


def peak(rows):
    rng = np.random.default_rng(1)
    shapes = {"mjj": (3500, 60), "a": (300, 15), "b": (-1, 0.15)}
    return background(rows, 2) | {name: rng.normal(*shape, rows) for name, shape in shapes.items()}


def search(folder, **more):
    table = {name: np.r_[values, peak(60)[name]] for name, values in background(9000, 0).items()}
    settings = {"features": FEATURES, "windows": WINDOWS, "classifier": "hgbdt", "members": 2, "folds": 3, "jobs": 1}
    result = hepad.search(table, output=folder, range=(3450, 3550), **settings | more)
    kept = ("best", "global_p", "windows", "toys", "spectrum", "features", "most_anomalous", "injection", "cutflow")
    found = {name: result.to_json()[name] for name in kept} | {"flags": sorted(result.flags)}
    if result.best:
        found["scores"] = {name: values[::200].tolist() for name, values in result.scores.items()}
        found["workspace"] = result.workspace()
    return found


def study(folder):
    (config := folder / "study.toml").write_text(STUDY)
    tables = dict.fromkeys(("background", "signal"), DATA / "all_taus.parquet")
    points = hepad.study(config, tables=tables, output=folder, jobs=1).to_json()["points"]
    return [{name: point[name] for name in ("sizes", "max_sic", "auc", "sic")} for point in points]


def train(folder, classifier):
    table = hepad.read_table(DATA / "all_taus.parquet")
    seen = table[::2]
    model = hepad.train(seen[seen.label == 1], seen[seen.label == 0], features="extended1", classifier=classifier)
    return model.score(table[1::40]).tolist()


def features(folder):
    return hepad.dijet_features(jagged(lhco_rows(stop=8))).tolist()


INJECTED = {"signal": peak(1000), "strengths": [1, 3], "repeats": 2}
WEIGHTED = background(15_000, 5) | {"w": np.linspace(0.5, 1.5, 15_000)}
RUNS = {
    "search_morph": partial(search, toys=2, **INJECTED),
    "search_sidebands": partial(search, template="sidebands", toys=2, **INJECTED),
    "search_table": partial(search, template=WEIGHTED, weight="w", toys=2, **INJECTED),
    "search_toy_sample": partial(search, template="sidebands", toy_sample=background(15_000, 6), toys=2),
    "search_choice": partial(search, template="sidebands", features=[["a", "b"], ["c"]], windows=WINDOWS[1:2], toys=1),
    "search_blind": partial(search, template="sidebands", blind=True, toys=1),
    "search_anomaly": partial(search, template="sidebands", classifier="anomaly"),
    "search_sklearn": partial(search, template="sidebands", classifier="sklearn-hgb", members=1, folds=2, toys=1),
    "study": study,
    "train_hgbdt": partial(train, classifier=hepad.HGBDT(members=3, random_state=0)),
    "train_anomaly": partial(train, classifier=hepad.AnomalyBDT(members=3, random_state=0)),
    "train_tmva": partial(train, classifier=hepad.TMVABDT(n_trees=20, random_state=0)),
    "features": features,
}


def run(name, folder, **options):
    """The result as JSON gives it back."""
    return json.loads(json.dumps(RUNS[name](folder, **options)))
