"""Everything that defines a search, checked before any data are read."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Strict, model_validator

from hepad.core.errors import HepadError
from hepad.core.toml import naming, one_line_errors
from hepad.searches.config_file import Unwritten, keywords_in
from hepad.searches.settings import Settings


def _plain(value: Any) -> Any:
    """Let NumPy's numbers pass for Python's, and generators and arrays for tuples."""
    if isinstance(value, np.generic):
        return value.item()
    return tuple(map(_plain, value)) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else value


Whole = Annotated[int, Strict(), BeforeValidator(_plain)]
Number = Annotated[float, Strict(), BeforeValidator(_plain)]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(_plain)]


class SearchConfig(BaseModel):
    """The settings of a search. Flags, a TOML file and the keywords of `search` all build one of these.

    A table is a path, a glob, a list of those, awkward records, a dict of arrays or a DataFrame.

    Attributes
    ----------
    table
        The data. Only rows that are `selected` count, if there is such a column, and `label` is never read.
        It can also be a histogram of the mass: `file.root:name`, an object of hist, uproot or PyROOT, or the pair that
        `np.histogram` returns. Then the spectrum alone is searched.
    features
        The columns in which a signal may differ from the background: a set's name, columns, or a mix, as in `train`.
        Several sets are a list of lists, and "none" searches the spectrum alone. The default is "baseline" if the mass
        is mjj and the table has those features, or if windows are given. For stored jets it is "nanoaod", and
        otherwise "none".
    classifier
        The name of a kind ("anomaly" by default), one of hepad's classifiers, or any scikit-learn classifier, such as
        XGBoost's or LightGBM's. Among several classifiers or sets of features, each window takes the pair with the
        largest ARGOS, a figure of merit that needs no labels.
    members
        The size of each ensemble, in place of the classifier's own. A scikit-learn classifier is trained once on all
        rows by default, and else that many times on random halves.
    template
        The model of the background: "morph" (the default), "sidebands", a table of background events with the same
        columns, or your own `Template`. For the spectrum alone it can be a reference histogram.
    weight
        The column of weights in a template that is a table.
    control
        An expression, such as "Q1 == Q2" or "delta_eta > 1.3", for rows that hold no signal. They are left out of the
        data, weighted smoothly to its spectrum, and serve as the template. They pass the cuts too, except for any
        condition that none of them passes.
    control_check
        Do not use the control region as the template, but run the whole search on it too. An excess there is flagged.
    cut
        Expressions, such as "abs(eta1) < 2.4 && Q1 != Q2", or paths of luminosity masks in .json. Only the rows that
        pass all are used, in the data and in every other table.
    define
        New columns, as a dict such as {"ratio": "pt2 / pt1"} or as texts such as "ratio = pt2 / pt1". They can be the
        mass or features, and cuts can read them.
    jets, jet_mass, jet_cut, unit
        To search files of an experiment's own jets, such as NanoAOD: the collection, and what `write_features` takes
        under these names. Any `light_<branch>` and `heavy_<branch>` is then a column.
    mass
        The column in which a signal would peak. The default is "mjj".
    range
        The masses (low, high) at which peaks are sought, in the unit of that column. Events outside may serve as
        sidebands. The default is the span of the windows, or without windows the range of the data's positive masses.
    resolution
        A peak's standard deviation over its mass, such as 0.04. By default many widths are searched, and paid for.
    windows
        Pairs (low, high) of masses to count in. By default none are counted. In a search of mjj with features and no
        `range`, any option that only windows use switches on nine of 400 GeV, centred at 3100 to 3900 GeV.
    sideband
        The width of the bands on each side of a window. The default is half the narrowest window.
    folds
        The number of parts into which the rows are divided, 5 by default. Each is scored by a classifier that was
        trained on the others.
    efficiencies
        The cuts to count at, each as the share of the template that passes. The default is 0.01, 0.001 and 0.0001.
    statistics
        Your own `Statistic` objects, which run beside hepad's.
    toys
        The number of toys, which are data sets without a signal that the whole search is repeated on. The default is 0.
    toy_sample
        A large table of background to draw the toys from. Without it they are made from the data.
    signal
        A table of signal events to inject, for the sensitivity and a limit.
    strengths, repeats
        The values of S/√B at which it is injected (by default 0.5, 1, 1.5, 2, 3 and 4), and how often each (5).
    blind
        Give the flags and the expected sensitivity, but nothing that would show an excess.
    sqrt_s
        The collision energy, in the unit of the mass. It stands above each figure. The dijet function, which is fitted
        as a cross-check, takes 13000 if none is given.
    experiment, luminosity
        A text such as "CMS Open Data", and the integrated luminosity per fb. Both stand above each figure.
    labels
        The names of columns in figures, as a dict such as {"M": "m_{μμ} [GeV]"} or as texts such as "M = m_{μμ} [GeV]".
        `_{...}` is lowered, `^{...}` is raised, and a unit stands last in brackets. hepad's own columns have labels.
    tree
        The name of the tree in the files, if they have several.
    seed
        The seed of all random choices. The default is 0.
    output
        A folder in which each finished toy and injection is kept, so that no later run repeats it.
    jobs
        The number of cores to use, by default all. The result does not depend on it.
    scheduler
        A Dask scheduler's address or a `dask.distributed.Client`, on which the toys and injections run.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    table: Any = None
    features: Annotated[Any, BeforeValidator(_plain)] = None
    classifier: Any = "anomaly"
    members: Whole | None = None
    template: Any = "morph"
    weight: str | None = None
    control: str | None = None
    control_check: bool | None = None
    cut: Annotated[Any, BeforeValidator(_plain)] = None
    define: Annotated[Any, BeforeValidator(_plain)] = None
    jets: str | None = None
    jet_mass: str | None = None
    jet_cut: Annotated[Any, BeforeValidator(_plain)] = None
    unit: str | None = None
    mass: str = "mjj"
    range: Numbers | None = None
    resolution: Number | None = None
    windows: Annotated[tuple[Numbers, ...], BeforeValidator(_plain)] | None = None
    sideband: Number | None = None
    folds: Whole = 5
    efficiencies: Numbers = (1e-2, 1e-3, 1e-4)
    statistics: tuple[Any, ...] = ()
    toys: Whole = 0
    toy_sample: Any = None
    signal: Any = None
    strengths: Numbers = (0.5, 1, 1.5, 2, 3, 4)
    repeats: Whole = 5
    blind: bool = False
    sqrt_s: Number | None = None
    experiment: str | None = None
    luminosity: Number | None = None
    labels: Annotated[Any, BeforeValidator(_plain)] = None
    tree: str | None = None
    seed: Whole = 0
    output: Path | None = None
    jobs: Whole | None = None
    scheduler: Any = None

    def __init__(self, /, **settings: Any) -> None:
        with one_line_errors(type(self)):
            super().__init__(**{name: value for name, value in settings.items() if value is not None})

    @classmethod
    def read(cls, path: str | os.PathLike[str], **changes: Any) -> Self:
        """Read a search's TOML file, whose keys are the names of the command's flags.

        Parameters
        ----------
        path
            The file. Paths in it are relative to its folder.
        **changes
            Settings that replace the file's, under the names of this class's attributes.

        Returns
        -------
        The checked config, for `search`.
        """
        with naming(Path(path)):
            settings = keywords_in(Path(path)) | {key: value for key, value in changes.items() if value is not None}
            if lacking := [value for value in settings.values() if isinstance(value, Unwritten)]:
                raise HepadError(f"its {lacking[0]} was a Python object, which no file can hold; give that again")
            return cls(**settings)

    def has(self, name: str) -> bool:
        """Tell whether a setting was given, even with its default value.

        Parameters
        ----------
        name
            The setting's name.

        Returns
        -------
        False if it was left out.
        """
        return name in self.model_fields_set and getattr(self, name) is not None

    def changed(self, **changes: Any) -> Self:
        """Make a checked copy with other settings.

        Parameters
        ----------
        **changes
            The new values. None takes a setting back to its default.

        Returns
        -------
        The new config.
        """
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**given | changes)

    @model_validator(mode="after")
    def _check(self) -> Self:
        Settings(self)
        return self
