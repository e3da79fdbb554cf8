"""The limit on one signal."""

from dataclasses import asdict, dataclass

import numpy as np
from pydantic import InstanceOf

from hepad.core.arrays import Floats
from hepad.core.provenance import Record, plain
from hepad.core.regions import Window
from hepad.limits.folds import Folds
from hepad.stats import fit_inputs
from hepad.stats.binned import BinnedModel

SHAPES = "shapes.root"
_COMBINE_RANGE = (0.05, 10.0)  # Combine finds r to 0.0005, and by default looks for it below 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LimitPoint:
    """The 95% CLs limits on one signal. All cross-sections are σ × B in fb.

    Attributes
    ----------
    mass, family, theory
        The signal's mass, its family and its predicted cross-section, as they were given.
    name
        The name of its folder among the limit's fits.
    observed
        The limit, at the efficiency that a signal of that size would have. It is None if the limit is blind.
    expected
        The limits without a signal, for counts from 2σ below the median to 2σ above it, each at its own efficiency.
    inclusive_observed, inclusive_expected
        The observed and the median limit from the spectrum alone, with no cut on the features.
    three_sigma, five_sigma, inclusive_five_sigma
        The cross-sections whose median local significance is 3 and 5, at the best cut or none, and 5 with none.
    local_z
        The significance of this signal in the fit to the data. It pays for no trials. It is None if the limit is blind.
    window
        The masses that were trained on.
    cut
        The share of the template that the chosen cut passes. It is None if the spectrum alone gives the limit.
    generated, acceptance
        The signal's generated total, and the share of it that is selected and in the window.
    acceptance_error
        The error of that share from the limited size of the sample. It is None in a result of release 0.2.
    injected, efficiencies
        The cross-sections that were injected, and for each of them and each repeat, the excess that the signal adds
        after the cut as a share of its events in the window. They are empty without a cut.
    non_closure
        The relative correction of the background that the other windows ask for. It is 0 if the limit is blind.
    impacts
        For each uncertainty, the share by which the median limit would fall without it, the largest first.
    flags
        The reasons to doubt this limit, or why it uses no features, each as a sentence under a short name.
    edges
        The edges of the bins of the fit.
    model
        The `BinnedModel` of the fit, with μ in fb. Its signal has the efficiency at the observed limit, or at the
        median if the limit is blind.
    fitted_background
        The background in each bin as that model fits it without a signal, and its error.
    fixed_efficiency
        The `observed` and `expected` limits of that model, which pyhf and Combine will find. They know one efficiency
        only, so that just one of these equals the limit above.
    datacard_unit
        The cross-section that r = 1 stands for in the datacard. It is 1 fb unless Combine's range needs another.
    folds
        The `Folds` that were trained on the data in the window. It is None if there are none, or the limit is blind.
    """

    mass: float
    family: str
    name: str
    theory: float | None
    observed: float | None
    expected: tuple[float, ...]
    inclusive_observed: float | None
    inclusive_expected: float
    three_sigma: float
    five_sigma: float
    inclusive_five_sigma: float
    local_z: float | None
    window: Window
    cut: float | None
    generated: float
    acceptance: float
    acceptance_error: float | None = None
    injected: Floats
    efficiencies: Floats
    non_closure: float
    impacts: dict[str, float]
    flags: dict[str, str]
    edges: Floats
    model: BinnedModel
    fitted_background: tuple[Floats, Floats]
    fixed_efficiency: Record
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
        """Return `model` as the JSON for `pyhf.Workspace`. Its signal strength is in fb."""
        return fit_inputs.workspace(self.model)

    def to_json(self) -> Record:
        """Return the numbers in JSON's types, with the model's yields in each bin."""
        record = vars(self) | {"model": asdict(self.model)}
        del record["folds"]  # they have files of their own
        counts = None if self.observed is None else self.model.observed
        bins = {"observed": counts, "background": self.model.background, "signal": self.model.signal}
        return plain(record | {"datacard_unit": self.datacard_unit, "bins": bins})


def datacard_of(point: LimitPoint) -> tuple[str, dict[str, Floats]]:
    """Return a point's model as the text of a datacard, and the histograms that it reads."""
    unit, kind = point.datacard_unit, "median expected" if point.observed is None else "observed"
    comments = [f"Signal {point.name}. r is its cross-section times branching fraction, in units of {unit:g} fb."]
    if point.cut is not None:
        comments.append(f"Its efficiency is that at the {kind} limit.")
    if point.observed is None:
        comments.append("Blind: the observation is the expected background.")
    return fit_inputs.shape_datacard(point.model, comments, SHAPES, unit)
