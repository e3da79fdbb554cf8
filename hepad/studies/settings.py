"""The settings of one point of a study. The defaults are those of "Back to the Roots"."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hepad.classifiers.base import revision_of, with_explicit_settings
from hepad.classifiers.kinds import KINDS, classifier_of
from hepad.core.errors import HepadError, suggestion
from hepad.core.regions import SIGNAL_REGION, SignalRegion
from hepad.features.preparation import Preparation, cut_texts, is_mask_path
from hepad.features.sets import feature_names
from hepad.io.source import folded
from hepad.studies.split import PAPER_BACKGROUND

ROOT_KINDS = ("root-bdt", "root-svm")
"""TMVA's own classifiers, which only the toy compares with."""

_OF_THE_TOY = {"rows", "systematic", "all_cores", "time_search"}
_OF_ALL_MODES = {"mode", "seed", "repeats", "classifier", "members", "parameters"}


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _with_commas(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) and all(isinstance(item, str) for item in value) else value


Lower = BeforeValidator(_lower)
Rows = Annotated[int, Field(ge=1, le=10**9)]
Number = Annotated[float, Field(ge=0, le=1e6)]


class Strict(BaseModel):
    """A table of a config in which unknown keys, and values of another type, are errors."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Settings(Strict):
    """The settings of one point of a study.

    Attributes
    ----------
    mode
        `"iad"`, the idealised anomaly detector, trains data against a perfect template. `"supervised"` trains signal
        against the template. `"svm-toy"` draws the four variables of the toy problem of SVM-HINT (arXiv:1601.02809),
        with yields of 8,750 background and 25 signal events, and needs no tables. It gives the Asimov significance of a
        cut that was chosen on another sample, and the training time, for which its fits run one at a time.
    seed
        The rows depend on it and on the repeat alone, so classifiers are compared on equal draws.
    repeats
        The number of ensembles for each point.
    redraw
        Whether each repeat also draws its rows anew.
    classifier
        A kind of classifier. The toy also takes `root-bdt` and `root-svm`, which are TMVA's own. They are left out if
        `root` is not on the PATH.
    members
        The size of its ensemble.
    parameters
        A table of its other settings.
    single_members
        Whether to draw each member's curve too.
    features
        A feature set, columns, or a mix.
    noise
        The number of useless features to add. They are standard normal.
    rotate
        Whether to standardise the features and then rotate them at random, anew in each repeat.
    cut
        Cuts, for both tables.
    define
        New columns, for both tables.
    signal
        The name of the signal's table.
    window
        The range of mjj.
    inject
        The signal events in the data, counted before the window is applied.
    s_over_sqrt_b
        In place of `inject`, the signal inside the window over the square root of `data`.
    share_in_window
        The share of `inject` that lies in the window, for scaling to other tables.
    data
        The background rows of the data, inside the window.
    template
        The rows of the template, inside the window. `"data"` makes them as many as the data's.
    test
        The background rows of the test sample, inside the window.
    test_signal
        The signal rows of the test sample, inside the window.
    supervised_signal
        The signal rows for supervised training, inside the window.
    rows
        For the toy, the rows to train on.
    systematic
        For the toy, the background's relative uncertainty.
    all_cores
        For the toy, whether a fit uses all cores or one.
    time_search
        For the toy, whether an SVM's time includes its search for C and γ.
    """

    mode: Annotated[Literal["iad", "supervised", "svm-toy"], Lower] = "iad"
    seed: Annotated[int, Field(ge=0)] = 0
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 10
    redraw: bool = False

    classifier: Annotated[str, Lower] = "hgbdt"
    members: Annotated[int, Field(ge=1, le=10_000)] | None = None
    parameters: dict[str, Any] = {}
    single_members: bool = False

    features: Annotated[str, BeforeValidator(_with_commas)] = "baseline"
    noise: Annotated[int, Field(ge=0, le=1000)] = 0
    rotate: bool = False
    cut: str | list[str] = []
    define: str | list[str] | dict[str, str] = {}

    signal: str = "signal"
    window: list[float] = list(SIGNAL_REGION)
    inject: Annotated[int, Field(ge=0, le=10**9)] = 1000
    s_over_sqrt_b: Number | None = None
    share_in_window: Annotated[float, Field(gt=0, le=1)] = 0.772
    data: Rows = PAPER_BACKGROUND[0]
    template: Rows | Annotated[Literal["data"], Lower] = PAPER_BACKGROUND[1]
    test: Rows = PAPER_BACKGROUND[2]
    test_signal: Rows = 20_000
    supervised_signal: Rows = 54_000

    rows: Annotated[int, Field(ge=200, le=100_000)] = 10_000
    systematic: Number = 0.25
    all_cores: bool = False
    time_search: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        SignalRegion.of(self.window)
        if any(map(is_mask_path, cut_texts(self.cut))):
            raise HepadError("a study takes simulation, to which no luminosity mask applies; leave it out")
        Preparation.of(self.cut, self.define)
        if "label" in map(folded, self.feature_names):
            raise HepadError("'label' is the truth, which no classifier may see; leave it out of the features")
        if self.mode != "svm-toy" and (idle := sorted(self.model_fields_set & _OF_THE_TOY)):
            raise HepadError(
                f"'{idle[0]}' is a setting of the mode \"svm-toy\" only; the sizes here are data and template"
            )
        if self.mode == "svm-toy" and (idle := sorted(self.model_fields_set - _OF_THE_TOY - _OF_ALL_MODES)):
            raise HepadError(f"'{idle[0]}' has no effect in the mode \"svm-toy\"; leave it out")
        if self.classifier in ROOT_KINDS:
            if self.mode != "svm-toy":
                raise HepadError(f'{self.classifier} runs only with mode = "svm-toy"; use tmva-bdt or svm')
            if self.parameters:
                raise HepadError(f"{self.classifier} takes no parameters; leave them out")
        elif self.classifier not in KINDS:
            raise HepadError(f"there is no classifier '{self.classifier}'; {suggestion(self.classifier, KINDS)}")
        elif own := [name for name in ("members", "random_state", "n_jobs") if name in self.parameters]:
            raise HepadError(f"'{own[0]}' cannot be among the parameters; use members, seed or `jobs=`")
        elif self.single_members and type(self.estimator()).__name__ not in ("HGBDT", "Ensemble"):
            raise HepadError(f"{self.classifier} has no single members to show; leave single_members out")
        else:
            self.estimator()
        return self

    @property
    def feature_names(self) -> tuple[str, ...]:
        return feature_names(self.features)

    @property
    def preparation(self) -> Preparation:
        return Preparation.of(self.cut, self.define)

    @property
    def template_rows(self) -> int:
        return self.data if self.template == "data" else self.template

    def estimator(self, **settings: Any) -> Any:
        """Return the point's unfitted classifier, with these further `settings`."""
        members = {} if self.members is None or self.classifier == "svm" else {"members": self.members}
        return classifier_of(self.classifier, **self.parameters | members | settings)

    def estimator_settings(self) -> dict[str, Any]:
        """Return all that decides the classifier, so that spelling out a default does not change a fit's key."""
        if self.classifier in ROOT_KINDS:
            return {}
        return with_explicit_settings(estimator := self.estimator()).get_params() | revision_of(estimator)

    def value_of(self, name: str) -> Any:
        """Return the value of a setting, or for "parameters.<name>" that of a parameter of the classifier."""
        group, _, parameter = name.partition(".")
        return self.parameters.get(parameter) if group == "parameters" else getattr(self, name)
