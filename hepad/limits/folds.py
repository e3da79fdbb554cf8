"""The classifiers that a limit trained in one window, kept so that any table can be scored as the data were."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Columns, Floats
from hepad.core.errors import HepadError, listing
from hepad.core.events import fold_of
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.io.damage import Damaged, damage_reported, damaged_if
from hepad.models.file import read_archive, write_archive
from hepad.models.fingerprints import Fingerprints
from hepad.searches import preparation
from hepad.searches.config import SearchConfig
from hepad.searches.options import MAX_FOLDS
from hepad.searches.settings import Settings
from hepad.searches.tables import load, with_copies_together
from hepad.searches.windows.crossfit import CrossFit, tail_among
from hepad.searches.windows.statistic import suffix
from hepad.tables.files import tables_of

if TYPE_CHECKING:  # the classifiers are slow to load, so they are imported where they are used
    from hepad.models.model import Model

INDEX = "folds.zip"
_READING = ("mass", *preparation.KEYS)  # with the features, the settings of a search that decide how a table is read


@dataclass(frozen=True, repr=False, eq=False)
class Folds:
    """The classifiers of one window. Each was trained on all folds of the data but its own.

    Attributes
    ----------
    window
        The masses that they were trained in.
    models
        The `Model` of each fold.
    """

    window: Window
    models: tuple["Model", ...]
    _ranked: tuple[Floats, ...]  # the scores of each fold's background, ascending
    _tails: tuple[Floats, ...]
    _reading: Record
    _can_be_saved: bool = True

    def __repr__(self) -> str:
        return f"Folds(window={tuple(self.window)}, folds={len(self.models)}, [{listing(self.models[0].features)}])"

    def score(self, table: Any, *, tree: str | None = None, jobs: int | None = None) -> Columns:
        """Score a table as the data were: through the search's cuts, and each row by the model of its own fold.

        Parameters
        ----------
        table
            Any table that `search` takes, with the same mass column and features.
        tree
            The name of its tree, if it has several.
        jobs
            The number of threads, by default all cores.

        Returns
        -------
        The columns `fold`, `score` and `tail`, with a row for each input row. The tail is the share of the
        background that scores higher: of the data near the signal for a tagger, and else of the template. A row passes
        the cut ε if `tail < ε`. A row that is not selected gets -1 and NaN.
        """
        from hepad.models.model import score_matrix, settings_of

        settings = Settings(SearchConfig(table=table, **self._reading))
        loaded = load(tables_of(table, tree), "table", settings, settings.features, None)
        of_files = [(file.name, file.settings.for_features(self.models[0].features)) for file in loaded.files]
        agreed_settings([("the data", settings_of(self.models[0])), *of_files])
        (events,), rows = with_copies_together(loaded), len(loaded.ids["entry"])
        found = {"fold": np.full(rows, -1, np.int32), "score": np.full(rows, np.nan), "tail": np.full(rows, np.nan)}
        found["fold"][events.rows] = folds = fold_of(events, len(self.models))
        for fold, model in enumerate(self.models):
            own = events[folds == fold]
            scores = score_matrix(model, own.X[:, [own.names.index(name) for name in model.features]], jobs)[0]
            tails = tail_among(self._ranked[fold], self._tails[fold], scores, own.keys)
            found["score"][own.rows], found["tail"][own.rows] = scores, np.where(np.isnan(scores), np.nan, tails)
        return found


def reading_of(config: SearchConfig) -> Record:
    """Return the settings of a search that decide how a table is read."""
    reading = {name: getattr(config, name) for name in _READING} | {"features": Settings(config).features}
    return provenance.plain(reading | preparation.as_texts(config))


def folds_of(fit: CrossFit, window: Window, reading: Record, made_with: FeatureSettings) -> Folds:
    """Return the classifiers of a cross-fit, with how their search read its table."""
    from hepad.classifiers.base import flat_form_of
    from hepad.models.model import Model

    models, no_rows = [], Fingerprints(np.empty(0, np.uint64), 0.0)
    for fold, (classifier, *_) in enumerate(fit.models):
        settings = {name: value for name, value in classifier.get_params(deep=False).items() if name != "n_jobs"}
        about = {"name": type(classifier).__name__, "settings": settings}
        more = made_with.for_features(fit.features).to_record() | {"fold": fold, "folds": len(fit.models)}
        record = provenance.record("model", classifier=about, **more)
        models.append(Model(fit.features, record, flat_form_of(classifier) or classifier, no_rows))
    ranked, tails = zip(*((model.ranked, model.tails) for model in fit.models), strict=True)
    is_flat = flat_form_of(fit.models[0].classifier) is not None
    return Folds(window, tuple(models), ranked, tails, reading, is_flat)


def folders_of(windows: Mapping[str, Window], *, are_shared: bool) -> dict[str, str]:
    """Return the folder of the models of each named signal. Unless they `are_shared`, a window may have several."""
    folders: dict[str, str] = {}
    for name, window in windows.items():
        folder = f"models/window_{suffix(window)}"
        folders[name] = folder if are_shared or folder not in folders.values() else f"{folder}_{name}"
    return folders


def writers_of(folds: Folds) -> dict[str, Callable[[Path], object]]:
    """Return a function that writes each file of the folds' folder. A classifier that needs pickle has none."""
    from hepad.models.model import write_model

    if not folds._can_be_saved:
        return {}
    header = {"kind": "folds", "window": folds.window, "folds": len(folds.models), "reading": folds._reading}
    arrays = {f"ranked_{k}": values for k, values in enumerate(folds._ranked)}
    arrays |= {f"tails_{k}": values for k, values in enumerate(folds._tails)}
    writers = {f"fold_{k}.hepad": partial(write_model, model) for k, model in enumerate(folds.models)}
    return {INDEX: partial(write_archive, header=header, arrays=arrays), **writers}


def load_folds(folder: str | os.PathLike[str]) -> Folds:
    """Read the classifiers that a limit kept for one window. They are checked, and cannot run code.

    Parameters
    ----------
    folder
        One of the folders in the limit's `models`, such as "limit/models/window_3300_3700".

    Returns
    -------
    The `Folds`, whose method `score` takes any table.
    """
    from hepad.models.model import load_model

    if not (index := Path(folder) / INDEX).is_file():
        raise HepadError(f"{folder}: it holds no {INDEX}; give one of the folders in a limit's models")
    header, arrays = read_archive(str(index))
    with damage_reported(str(index)), damaged_if(KeyError, TypeError, ValueError):
        window, count, reading = Window.of(header["window"]), header["folds"], dict(header["reading"])
        if not (2 <= count <= MAX_FOLDS and reading.keys() <= {*_READING, "features"}):
            raise Damaged("its header is not that of a window's folds")
        ranked, tails = (tuple(arrays[f"{name}_{k}"] for k in range(count)) for name in ("ranked", "tails"))
        for scores, shares in zip(ranked, tails, strict=True):
            are_numbers = scores.dtype == shares.dtype == np.float64
            if not (are_numbers and scores.ndim == 1 and shares.shape == (len(scores) + 1,)):
                raise Damaged("its arrays do not fit each other")
        features = set(reading["features"])
    models = tuple(load_model(index.with_name(f"fold_{k}.hepad")) for k in range(count))
    if not all(features.issuperset(model.features) for model in models):
        raise HepadError(f"{folder}: its models have other features than its {INDEX}; copy the whole folder again")
    return Folds(window, models, ranked, tails, reading)
