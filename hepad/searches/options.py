"""Every option of a search, declared once.

The flags of `hepad search`, the keys of its TOML file, the keywords of `hepad.search` and the manual's list are all
made from these fields. To add an option, add a field with a description, and read it as `settings.options.<name>`.
The fields stand in the order in which search.toml lists them.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, model_validator

from hepad.core.errors import HepadError
from hepad.core.regions import scan_windows
from hepad.core.toml import one_line_errors
from hepad.searches.entries import (
    MAX_BACKGROUNDS,
    MAX_ERAS,
    BackgroundConfig,
    EraConfig,
    check_names_differ,
    era_called,
    listed_entries,
)
from hepad.searches.option_types import (
    Family,
    Names,
    Number,
    NumberList,
    Numbers,
    Option,
    PairList,
    Pairs,
    Texts,
    Unit,
    Whole,
)

MAX_FOLDS, MAX_TOYS = 50, 1_000_000
_ROUNDED = 0.005  # as 137.6 per fb are to 138

DATA = "what to search"
ROWS = "cuts, new columns and stored jets"
ANALYSIS = "eras, categories and simulated backgrounds"
TEMPLATE = "the template"
WINDOWS = "the counts in windows, a cross-check"
TOYS = "toys and injections, which resume"
LABELS = "the figures' labels"
RUN = "the run"
GROUPS = (DATA, ROWS, ANALYSIS, TEMPLATE, WINDOWS, TOYS, LABELS, RUN)


class SearchOptions(BaseModel):
    """The options as they were given. Only what needs no other part of hepad is checked here."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    table: Annotated[Any, Option(DATA, "TABLE", takes_list=True, key="input", is_table=True)] = None
    """The data: paths or globs of tables, file.root:name for a histogram of the mass, or a table from HEPData.

    Only rows that are `selected` count, if there is such a column, and `label` is never read. Of a histogram, the
    spectrum alone is searched. In Python it can be one of hist, uproot or PyROOT, or the pair from `np.histogram`.
    """
    bins: Annotated[Names | None, Option(DATA, "LOW,HIGH,COUNT[,ERROR]")] = None
    """The input is a table of bins, with these columns: the low edge, the high edge, the count and perhaps its error.

    If the table has only the bins' centres, name that column for both edges. HEPData's CSV and YAML need no `bins`.
    """
    features: Annotated[Texts, Option(DATA, "SET|a,b,c", takes_list=True)] = None
    """The columns in which a signal may differ from the background: one or more sets, or none for the spectrum alone.

    A set is a name, columns, or a mix, as in `train`. In Python, several sets are a list of lists. The default is
    "baseline" if the mass is mjj and the table has those features, or if windows are given. For stored jets it is
    "nanoaod", and otherwise "none".
    """
    classifier: Annotated[Any, Option(WINDOWS, "KIND", takes_list=True, needs="windows")] = "anomaly"
    """One or more kinds of classifier, as in `train`, but not svm.

    Among several classifiers or sets of features, each window takes the pair with the largest ARGOS, a figure of merit
    that needs no labels. In Python it can be one of hepad's classifiers, or any of scikit-learn, XGBoost or LightGBM.
    """
    template: Annotated[Any, Option(TEMPLATE, "KIND|TABLE", takes_list=True, is_table=True)] = "morph"
    """The model of the background: morph, sidebands, or a table of background events with the same columns.

    For the spectrum alone it can be a reference histogram. In Python it can be your own `Template`.
    """
    mass: Annotated[str, Option(DATA, "COLUMN", decides_toys=True)] = "mjj"
    """The column in which a signal would peak."""
    range: Annotated[Numbers | None, Option(DATA, ("LOW", "HIGH"))] = None
    """The lowest and the highest mass at which peaks are sought, in the unit of that column.

    Events outside may serve as sidebands. The default is the span of the given windows, or else 2900 to 4100 in a
    search of mjj with features, or else the range of the data's positive masses.
    """
    resolution: Annotated[Number | None, Option(DATA, "SHARE")] = None
    """A peak's standard deviation over its mass, such as 0.04. By default many widths are searched, and paid for."""
    shape: Annotated[Any, Option(DATA, "TABLE", takes_list=True, is_table=True)] = None
    """A table of simulated signal events. Their line shape, scaled to each mass, takes the place of the built-in peak.

    It has the same column of masses and passes the same cuts as the data. It applies to the spectrum of all events.
    """
    fit: Annotated[Family, Option(DATA, "auto|dijet")] = "auto"
    """The background of the spectrum: auto for any smooth curve, or dijet for the published formula over all of it.

    The formula needs the collision energy `sqrt_s`, and takes 13000 if none is given.
    """
    mask: Annotated[PairList | None, Option(DATA, ("LOW", "HIGH"), may_repeat=True)] = None
    """Ranges of mass to leave out of the fit and the search, such as a known particle or a veto.

    In TOML and Python it is a low and a high mass, or a list of such pairs.
    """
    weight: Annotated[str | None, Option(TEMPLATE, "EXPR")] = None
    """The weight of a template that is a table: a column, or an expression such as "genWeight * puWeight"."""
    sideband: Annotated[Number | None, Option(WINDOWS, "WIDTH", needs="features")] = None
    """The width of the bands on each side of a window. The default is half the narrowest window."""
    members: Annotated[Whole | None, Option(WINDOWS, "N", needs="windows")] = None
    """The size of each ensemble, in place of the classifier's own.

    A scikit-learn classifier is trained once on all rows by default, and else that many times on random halves.
    """
    folds: Annotated[Whole, Option(WINDOWS, "K", needs="windows", decides_toys=True)] = 5
    """The number of parts of the rows. Each is scored by a classifier that was trained on the others."""
    toys: Annotated[Whole, Option(TOYS, "N")] = 0
    """The number of toys, which are data sets without a signal that the search is repeated on.

    In the spectrum of all events, up to 1,000 toys from each other family of backgrounds test the first yield's bias.
    """
    repeats: Annotated[Whole, Option(TOYS, "N", needs="signal")] = 5
    """How often the signal is injected at each strength."""
    sqrt_s: Annotated[Number | None, Option(LABELS, "ENERGY")] = None
    """The collision energy, in the unit of the mass.

    It stands above each figure. The dijet formula takes 13000 if none is given.
    """
    experiment: Annotated[str | None, Option(LABELS, "TEXT")] = None
    """A text that stands above each figure, such as "CMS Open Data"."""
    luminosity: Annotated[Number | None, Option(LABELS, "PER_FB")] = None
    """The integrated luminosity per fb, which stands above each figure."""
    blind: Annotated[bool, Option(DATA)] = False
    """Give the flags and the expected sensitivity, but nothing that would show an excess."""
    tree: Annotated[str | None, Option(DATA, "NAME")] = None
    """The name of the tree, HDF5 key or HEPData's dependent variable in the files, if they have several."""
    seed: Annotated[Whole, Option(RUN, "N", decides_toys=True)] = 0
    """The seed of all random choices."""
    jets: Annotated[str | None, Option(ROWS, "NAME")] = None
    """The collection of an experiment's own jets, such as FatJet for FatJet_pt, to search files such as NanoAOD.

    Any `light_<branch>` and `heavy_<branch>` is then a column.
    """
    branches: Annotated[Texts, Option(ROWS, "pt=A,eta=B")] = None
    """Branches of the stored jets' four-vectors that have unusual names, by role: pt, eta, phi, px, py, pz, mass, E."""
    jet_mass: Annotated[str | None, Option(ROWS, "BRANCH")] = None
    """The branch that orders the two stored jets, such as msoftdrop. The default is their mass."""
    jet_cut: Annotated[Texts, Option(ROWS, "EXPR", may_repeat=True)] = None
    """Cuts on the stored jets before the hardest are taken, such as "pt > 300 && jetId >= 2"."""
    unit: Annotated[Unit | None, Option(ROWS, "UNIT")] = None
    """The unit of the stored jets' momenta: GeV, which is the default, MeV or TeV."""
    define: Annotated[Texts, Option(ROWS, "NAME=EXPR", may_repeat=True)] = None
    """New columns, such as "ratio = pt2 / pt1". They can be the mass or features, and cuts can read them.

    In TOML and Python they can also be a table or dict, such as {"ratio": "pt2 / pt1"}.
    """
    cut: Annotated[Texts, Option(ROWS, "EXPR", may_repeat=True)] = None
    """Expressions, such as "abs(eta1) < 2.4 && Q1 != Q2", or paths of luminosity masks in .json.

    Only the rows that pass all are used, in the data and in every other table.
    """
    control: Annotated[str | None, Option(ROWS, "EXPR")] = None
    """An expression, such as "Q1 == Q2", for rows that hold no signal and serve as the template.

    They are left out of the data, and weighted smoothly to its spectrum. They pass the cuts too, except for any
    condition that none of them passes.
    """
    control_check: Annotated[bool | None, Option(ROWS)] = None
    """Do not use the control region as the template, but search it too. An excess there is flagged."""
    scan: Annotated[Numbers | None, Option(WINDOWS, ("FIRST", "LAST", "STEP", "WIDTH"))] = None
    """Count in a row of windows: the first centre, the last centre, the step and the width, such as 3100 3900 100 400.

    That one is the default scan. In a search of mjj with features and no `range`, any of `classifier`, `members`,
    `folds`, `efficiencies` and `signal` switches it on. A config holds a scan as its `windows`.
    """
    windows: Annotated[
        Pairs | None, Option(WINDOWS, ("LOW", "HIGH"), may_repeat=True, key="window", needs="features")
    ] = None
    """Ranges of mass to count in, each a low and a high mass, in place of a scan. By default none are counted."""
    efficiencies: Annotated[NumberList, Option(WINDOWS, "E", takes_list=True, needs="windows")] = (1e-2, 1e-3, 1e-4)
    """The cuts to count at, each as the share of the template that passes."""
    toy_sample: Annotated[Any, Option(TOYS, "TABLE", takes_list=True, needs="features", is_table=True)] = None
    """A large table of background to draw the toys from. Without it they are made from the data."""
    signal: Annotated[Any, Option(TOYS, "TABLE", takes_list=True, needs="windows", is_table=True)] = None
    """A table of signal events to inject, for the sensitivity and a limit."""
    strengths: Annotated[NumberList, Option(TOYS, "X", takes_list=True, needs="signal")] = (0.5, 1, 1.5, 2, 3, 4)
    """The values of S/sqrt(B) at which the signal is injected."""
    labels: Annotated[Texts, Option(LABELS, "COLUMN=TEXT", takes_list=True)] = None
    """The names of columns in figures, such as "M = m_{ll} [GeV]".

    In TOML and Python they can also be a table or dict. `_{...}` is lowered, `^{...}` is raised, and a unit stands last
    in brackets. hepad's own columns have labels.
    """
    category: Annotated[Texts, Option(ANALYSIS, "NAME=EXPR", may_repeat=True)] = None
    """Parts of the events, such as "tagged = nb >= 1", which are fitted together and one by one. They may not overlap.

    In TOML and Python they can also be a table or dict. An event that is in none is left out, as the cut flow shows.
    """
    era: Annotated[tuple[EraConfig, ...], BeforeValidator(listed_entries), Option(ANALYSIS, has_entries=True)] = ()
    """The periods of data taking, in place of the input. They share the signal, and each has its own background.

    Each is a table or dict with a `name` and an `input`. It may have a `luminosity` per fb, and a `cut` and a `define`
    that apply beside the search's.
    """
    background: Annotated[
        tuple[BackgroundConfig, ...], BeforeValidator(listed_entries), Option(ANALYSIS, has_entries=True)
    ] = ()
    """Simulated samples, which are stacked against the data and serve as the template.

    Each is a table or dict with a `table`, a `process` and a `cross_section` in fb. It may have `generated` and
    `weight`, as a limit's signal does. One that names no `era` serves for all.
    """
    statistics: Annotated[tuple[Any, ...], Option(is_python_only=True)] = ()
    """Your own `Statistic` objects, which run beside hepad's."""
    output: Annotated[Path | None, Option(RUN, "DIR", is_written=False)] = None
    """The folder for the command's results. Each finished toy and injection is kept there, and never repeated."""
    jobs: Annotated[Whole | None, Option(RUN, "N", is_written=False)] = None
    """The number of cores to use, by default all. The result does not depend on it."""
    scheduler: Annotated[Any, Option(RUN, "ADDRESS", needs="features", is_written=False)] = None
    """The address of a Dask scheduler, on whose workers the toys and injections run.

    In Python it can be a `dask.distributed.Client`.
    """

    def __init__(self, /, **keywords: Any) -> None:
        with one_line_errors(type(self)):
            super().__init__(**given_keywords(keywords))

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
        kept = {name: getattr(self, name) for name in self.model_fields_set if name not in changes}
        return type(self)(**kept | given_keywords(changes))

    @model_validator(mode="after")
    def _check_numbers(self) -> Self:
        if self.range is not None and not (len(self.range) == 2 and 0 <= self.range[0] < self.range[1] < math.inf):
            raise HepadError(f"the range must be two finite masses of 0 or more, the lower one first, not {self.range}")
        if self.bins is not None and not (len(self.bins) in (3, 4) and all(self.bins)):
            example = "such as low,high,count or low,high,count,error"
            raise HepadError(f"`bins=` names three or four columns, {example}, not {','.join(self.bins)!r:.60}")
        for mask in self.mask or ():
            if not (len(mask) == 2 and 0 <= mask[0] < mask[1] < math.inf):
                raise HepadError(f"a mask must be two finite masses of 0 or more, the lower one first, not {mask}")
        if self.resolution is not None and not 1e-4 <= self.resolution <= 0.25:
            limits = f"from 0.0001 to 0.25, not {self.resolution:g}"
            raise HepadError(f"the resolution is a peak's width over its mass, {limits}")
        if self.sideband is not None and not 0 < self.sideband < math.inf:
            raise HepadError(f"the sidebands' width must be above 0, not {self.sideband}")
        if self.members is not None and self.members < 1:
            raise HepadError(f"an ensemble needs 1 member or more, not {self.members}")
        if not 2 <= self.folds <= MAX_FOLDS:
            raise HepadError(f"a search needs 2 to {MAX_FOLDS} folds, not {self.folds}")
        if not (1 <= len(set(self.efficiencies)) <= 20 and all(0 < value <= 0.2 for value in self.efficiencies)):
            raise HepadError(f"give 1 to 20 efficiencies above 0 and up to 0.2, such as 0.01, not {self.efficiencies}")
        if self.sqrt_s is not None and not 0 < self.sqrt_s < math.inf:
            raise HepadError(f"the collision energy must be above 0, not {self.sqrt_s}")
        if self.luminosity is not None and not 0 < self.luminosity < math.inf:
            raise HepadError(f"the luminosity is per fb, and must be above 0, not {self.luminosity:g}")
        if self.seed < 0:
            raise HepadError(f"the seed must be 0 or more, not {self.seed}")
        if not 0 <= self.toys <= MAX_TOYS:
            raise HepadError(f"the number of toys must be from 0 to {MAX_TOYS:,}, not {self.toys}")
        strengths_fit = 1 <= len(set(self.strengths)) <= 100 and all(0 < value < 1e4 for value in self.strengths)
        if not (strengths_fit and 1 <= self.repeats <= 1000):
            raise HepadError("an injection takes 1 to 100 strengths between 0 and 10,000, and 1 to 1,000 repeats")
        return self

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        if len(self.era) > MAX_ERAS or len(self.background) > MAX_BACKGROUNDS:
            raise HepadError(f"a search takes up to {MAX_ERAS} eras and {MAX_BACKGROUNDS:,} backgrounds; join some")
        check_names_differ([era.name for era in self.era], "eras")
        if self.era and self.table is not None:
            raise HepadError("both an input and eras are given; put each file of the data into an era")
        lacking = [era.name for era in self.era if era.luminosity is None]
        if lacking and (self.background or self.luminosity or len(lacking) < len(self.era)):
            raise HepadError(f"the era '{lacking[0]}' has no `luminosity`; give it, per fb")
        total = luminosity_of(self)
        if self.luminosity is not None and not is_luminosity_of(self, self.luminosity):
            raise HepadError(f"the luminosity is {self.luminosity:g}, but the eras have {total:g}; leave it out")
        if self.background and total is None:
            raise HepadError("simulated backgrounds need the data's luminosity; give `luminosity=`, per fb")
        for background in self.background:
            if background.era is not None:
                era_called(background.era, self.era)
        return self


def luminosity_of(config: SearchOptions) -> float | None:
    """Return the luminosity of all the data, if it is known."""
    if not config.era:
        return config.luminosity
    return math.fsum(era.luminosity or 0 for era in config.era) or None


def is_luminosity_of(config: SearchOptions, luminosity: float) -> bool:
    """Tell whether a luminosity is that of the data. The sum of several eras may have been rounded."""
    total = luminosity_of(config)
    return total is None or math.isclose(luminosity, total, rel_tol=_ROUNDED if len(config.era) > 1 else 0)


def given_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that are not None. A scan becomes windows, so that either can override the other."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if "scan" not in given:
        return given
    if "windows" in given:
        raise HepadError("both a scan and windows are given; keep one")
    try:
        first, last, step, width = TypeAdapter(Numbers).validate_python(given.pop("scan"))
    except ValueError:
        raise HepadError("a scan is four numbers: the first centre, the last, the step and the width") from None
    return given | {"windows": scan_windows(first, last, step, width)}
