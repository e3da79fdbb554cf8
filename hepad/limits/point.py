"""The limit on one signal."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np
from pydantic import InstanceOf

from hepad.core.arrays import Floats
from hepad.core.provenance import Record, plain
from hepad.core.regions import Window
from hepad.limits.exports import exported
from hepad.limits.folds import Folds
from hepad.limits.records import CategoryFit, Nuisance, Recovery
from hepad.searches.channels import ALL_EVENTS, Channel
from hepad.stats import fit_inputs
from hepad.stats.binned import BinnedModel

SHAPES = "shapes.root"
_COMBINE_RANGE = (0.05, 10.0)  # Combine finds r to 0.0005, and by default looks for it below 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LimitPoint:
    """The 95% CLs limits on one signal. All cross-sections are σ × B in fb, and for a generic peak σ × B × acceptance.

    Attributes
    ----------
    mass, family, theory
        The signal's mass, its family and its predicted cross-section, as they were given.
    width
        A generic peak's standard deviation over its mass. It is None for a simulated signal.
    name
        The name of its folder among the limit's fits.
    observed
        The limit. It is None if the limit is blind.
    expected
        The limits without a signal, for counts from 2σ below the median to 2σ above it.
    from_toys
        Whether those limits come from toys, since the background has too few events for the asymptotic formulas.
    best_fit, best_fit_interval
        The cross-section that fits best, and its 68% interval (low, high). None is below 0. They are None if the limit
        is blind or of release 0.2.
    local_z
        The significance of this signal in the fit to the data. It pays for no trials. It is None if the limit is blind.
    inclusive_observed, inclusive_expected
        The observed and the median limit from the spectrum alone, with no cut on the features.
    three_sigma, five_sigma, inclusive_five_sigma
        The cross-sections whose median local significance is 3 and 5, and 5 in the spectrum alone.
    window
        The masses that were trained on. For a generic peak they are those within two widths.
    generated, acceptance
        The signal's generated total, and the share of it that is selected and in the window. A generic peak has None.
    acceptance_error
        The error of that share from the limited size of the sample. It is None in a result of release 0.2.
    cutflow
        The share of the generated signal that remains after each cut of the search.
    cut
        For the method "injection", the share of the template that the chosen cut passes. It is None for a tagger, and
        if the spectrum alone gives the limit.
    injected, efficiencies
        For the method "injection", the cross-sections that were injected, and for each of them and each repeat, the
        share of the window's signal that passes. They are empty without a cut, and None for a tagger.
    non_closure
        The relative correction of the template in a limit of release 0.2. The fit needs none, so it is 0 for the
        method "injection", and None for a tagger.
    impacts
        For each systematic, the share by which the median limit would fall without it, the largest first.
    nuisances
        The `Nuisance` of each systematic, and of each constrained coefficient of the background that moves the best
        fit by over 5% of its error. It is empty if the limit is blind.
    recoveries
        The `Recovery` of injected signals of 1, 2.5 and 5 times the median limit.
    flags
        The reasons to doubt this limit, or why it uses no features, each as a sentence under a short name.
    edges
        The edges of the bins in the fit of all events.
    background_family
        The name of the family of that fit's background.
    categories
        The `CategoryFit` of each category, the loosest first. Without features there is one. With eras or
        categories of the search, each of their channels has its own, one channel after another.
    fit_p
        The p-value of the best fit with a signal in all categories. It is None if the limit is blind or of release 0.2.
    model
        The `BinnedModel` of the fit, with μ in fb. It has the bins of one category after another, and weighted counts
        are scaled to Poisson ones. For the method "injection", its signal has the efficiency at the observed limit, or
        at the median if the limit is blind.
    fitted_background
        The background in each bin as that model fits it without a signal, and its error.
    fixed_efficiency
        The asymptotic `observed` and `expected` limits of the exported model, which pyhf and Combine will find.
    tag
        A hash of the data and the signal's name. In the exports it ends the names of hepad's own parameters, so that a
        combination keeps them apart.
    datacard_unit
        The cross-section that r = 1 stands for in the datacard. It is 1 fb unless Combine's range needs another.
    folds
        The `Folds` that were trained in the window. It is None if there are none, or the limit is blind.
    """

    mass: float
    width: float | None = None
    family: str
    name: str
    theory: float | None
    observed: float | None
    expected: tuple[float, ...]
    from_toys: bool = False
    best_fit: float | None = None
    best_fit_interval: tuple[float, float] | None = None
    local_z: float | None
    inclusive_observed: float | None
    inclusive_expected: float
    three_sigma: float
    five_sigma: float
    inclusive_five_sigma: float
    window: Window
    generated: float | None
    acceptance: float | None
    acceptance_error: float | None = None
    cutflow: dict[str, float] = field(default_factory=dict)
    cut: float | None
    injected: Floats | None
    efficiencies: Floats | None
    non_closure: float | None
    impacts: dict[str, float]
    nuisances: dict[str, Nuisance] = field(default_factory=dict)
    recoveries: tuple[Recovery, ...] = ()
    flags: dict[str, str]
    edges: Floats
    background_family: str | None = None
    categories: tuple[CategoryFit, ...]
    fit_p: float | None = None
    model: BinnedModel
    fitted_background: tuple[Floats, Floats]
    fixed_efficiency: Record
    tag: str = ""
    folds: InstanceOf[Folds] | None

    def __repr__(self) -> str:
        family = f"family={self.family!r}, " * bool(self.family)
        observed = "blind" if self.observed is None else f"observed={self.observed:.3g}"
        return f"LimitPoint({family}mass={self.mass:g}, {observed}, expected={self.expected[2]:.3g})"

    @property
    def datacard_unit(self) -> float:
        limits = [*self.fixed_efficiency["expected"], self.fixed_efficiency["observed"] or self.expected[2]]
        if _COMBINE_RANGE[0] <= min(limits) and max(limits[2], limits[-1]) <= _COMBINE_RANGE[1]:
            return 1.0
        return 10.0 ** int(np.floor(np.log10(2 * max(limits[2], limits[-1]))))

    def workspace(self) -> Record:
        """Return `model` as the JSON for `pyhf.Workspace`, with a linear background. Its signal strength is in fb."""
        return fit_inputs.workspace(exported(self.model, self.tag))

    def to_json(self) -> Record:
        """Return the numbers in JSON's types, with the model's yields in each bin."""
        record = asdict(replace(self, folds=None))
        del record["folds"]  # they have files of their own
        counts = None if self.observed is None else self.model.observed
        bins = {"observed": counts, "background": self.model.background, "signal": self.model.signal}
        return plain(record | {"datacard_unit": self.datacard_unit, "bins": bins})


def datacard_of(point: LimitPoint) -> tuple[str, dict[str, Floats]]:
    """Return a point's model as the text of a datacard, and the histograms that it reads."""
    unit, kind = point.datacard_unit, "median expected" if point.observed is None else "observed"
    comments = [f"Signal {point.name}. r is its cross-section times branching fraction, in units of {unit:g} fb."]
    if len(point.categories) > 1:
        sizes = ", ".join(str(len(category.low)) for category in point.categories)
        comments.append(f"The categories follow each other along the axis, the loosest first. Their bins: {sizes}.")
    channels = dict.fromkeys(Channel(one.era, one.category) for one in point.categories)
    if ALL_EVENTS not in channels:
        comments.append(f"They are those of: {'; '.join(map(str, channels))}.")
    if point.cut is not None:
        comments.append(f"Its efficiency is that at the {kind} limit.")
    if point.observed is None:
        comments.append("Blind: the observation is the expected background.")
    return fit_inputs.shape_datacard(exported(point.model, point.tag), comments, SHAPES, unit)
