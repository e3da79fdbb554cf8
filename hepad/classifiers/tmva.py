"""The boosted decision trees of ROOT's TMVA, on hepad's tree engine and without ROOT."""

import warnings
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from hepad.classifiers.base import CheckedRows, EnsembleClassifier, check_parameters, hold_out, shares
from hepad.classifiers.parameters import (
    BOOLEAN,
    FRACTION,
    NONE,
    POSITIVE,
    Rule,
    instance_of,
    number,
    whole_number,
)
from hepad.classifiers.tmva_options import parse_options
from hepad.core.errors import HepadError, HepadWarning
from hepad.learners.trees.binning import MAX_BINS
from hepad.learners.trees.boosting import BinnedSample, Member
from hepad.learners.trees.forest import Forest
from hepad.learners.trees.tmva_boosting import TreeSettings, adaboost, gradient_boost


class _TMVAStyle(EnsembleClassifier):
    """What `TMVABDT` and `TMVABDTG` share: the option string, and the training of members."""

    options: str | None
    skip_normalization: bool
    _boost_type: ClassVar[str]

    parameter_rules: ClassVar[dict[str, Rule]] = EnsembleClassifier.parameter_rules | {
        "options": instance_of("text", str) | NONE,
        "skip_normalization": BOOLEAN,
        "n_trees": whole_number(1, 10**6),
        "max_depth": whole_number(1, 10**6),
        "min_node_size": number("a percentage of 0 or more and below 50", lambda value: 0 <= value < 50),
        "n_cuts": whole_number(-1, 10**4),
        "bagged_sample_fraction": FRACTION | NONE,
    }

    def _train(self, checked: CheckedRows) -> None:
        resolved = self._with_explicit_settings()
        features, is_one, weights = resolved._training_rows(checked)
        shared_seed, *member_seeds = self._seeds()
        sample = BinnedSample.of(features, weights, MAX_BINS, shared_seed, self.n_jobs)
        settings = TreeSettings(**{field.name: getattr(resolved, field.name) for field in fields(TreeSettings)})
        classes = np.flatnonzero(~is_one), np.flatnonzero(is_one)

        def train(seed: int) -> Member:
            rng = np.random.default_rng(seed)
            rows = np.concatenate([hold_out(rows, 0.5 * (self.members > 1), rng)[0] for rows in classes])
            return resolved._boost()(sample, features, is_one, rows, settings, rng)

        forests, gains, _ = zip(*self._train_members(train, member_seeds), strict=True)
        self._flat = forest = Forest.join(forests)
        self.feature_importances_ = shares(np.sum(gains, axis=0))
        self.n_trees_ = forest.tree_counts.copy()
        if (fewest := self.n_trees_.min()) < settings.n_trees:
            message = f"boosting ended after {fewest} of {settings.n_trees} trees, at a perfect or useless tree"
            warnings.warn(message, HepadWarning, stacklevel=3)

    def _class_weight(self) -> str | None:
        return None if self.skip_normalization else "balanced"

    def _boost(self) -> Callable[..., Member]:
        """Return the function that boosts one member."""
        raise NotImplementedError

    def _with_explicit_settings(self) -> Self:
        resolved = clone(self)
        if self.options is None:
            return resolved
        settings, own = parse_options(self.options, boost_type=self._boost_type), self.get_params()
        if settings["boost_type"] != self._boost_type:
            other = "TMVABDTG (tmva-bdtg)" if self._boost_type == "adaboost" else "TMVABDT (tmva-bdt)"
            raise HepadError(f"the options' BoostType is not that of {type(self).__name__}; use {other}")
        defaults = type(self)().get_params()
        if twice := [name for name in settings if name in own and own[name] != defaults[name]]:
            raise HepadError(f"'{twice[0]}' is set beside an option string; put it into the string")
        resolved.set_params(options=None, **{name: value for name, value in settings.items() if name in own})
        try:
            check_parameters(resolved)
        except ValueError as error:
            raise HepadError(f"the TMVA options '{self.options}' are out of range: {error}") from None
        return resolved


class TMVABDT(_TMVAStyle):
    """TMVA's boosted decision trees with AdaBoost and the Gini index, set as for Fig. 7 of "Back to the Roots".

    Its "probability" is TMVA's output moved to the range 0 to 1. It ranks events, and is not calibrated.

    Parameters
    ----------
    $tmva_parameters
    beta : float
        How strongly misclassified rows gain weight for the next tree: TMVA's AdaBoostBeta.
    yes_no_leaves : bool
        Whether a leaf votes 0 or 1, rather than its share of signal: TMVA's UseYesNoLeaf.
    $common_parameters

    Attributes
    ----------
    n_trees_ : numpy.ndarray
        The number of trees of each member.
    feature_importances_ : numpy.ndarray
        Each feature's share of the gain of all splits.
    $common_attributes

    Notes
    -----
    An option string takes `BoostType` (`AdaBoost`, `RealAdaBoost`, `Grad`), `NTrees`, `MaxDepth`, `MinNodeSize`,
    `nCuts`, `AdaBoostBeta`, `UseYesNoLeaf`, `Shrinkage`, `UseBaggedBoost`, `BaggedSampleFraction` and
    `SkipNormalization`. Options about printing are ignored. Any other is refused by name, unless its value says what
    hepad does anyway, as `SeparationType=GiniIndex` does.

    As in TMVA, a bag draws each row a Poisson number of times, and AdaBoost reweights only the bag. This class and
    `TMVABDTG` differ from TMVA in these ways:

    - Each cut is moved to the nearest of 254 quantiles, and `nCuts=-1` tries every quantile, not every value.
    - An integer variable is cut like any other. For a cut at each value, use `nCuts=-1`.
    - A tree has at most 255 leaves.
    - The bags come from the seed, and `BaggedSampleFraction` is at most 1.
    - Rows of negative weight are dropped by default, where TMVA boosts them inversely or keeps them.
    - The score always runs from 0 to 1.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.TMVABDT("NTrees=20:MaxDepth=3", random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    [True, False]
    """

    _boost_type = "adaboost"
    parameter_rules: ClassVar[dict[str, Rule]] = _TMVAStyle.parameter_rules | {
        "beta": POSITIVE,
        "yes_no_leaves": BOOLEAN,
    }

    def __init__(
        self,
        options: str | None = None,
        *,
        n_trees: int = 850,
        max_depth: int = 3,
        min_node_size: float = 2.5,
        n_cuts: int = 20,
        bagged_sample_fraction: float | None = 0.5,
        beta: float = 0.5,
        yes_no_leaves: bool = True,
        members: int = 1,
        skip_normalization: bool = False,
        negative_weights: str = "drop",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.options = options
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.min_node_size = min_node_size
        self.n_cuts = n_cuts
        self.bagged_sample_fraction = bagged_sample_fraction
        self.beta = beta
        self.yes_no_leaves = yes_no_leaves
        self.members = members
        self.skip_normalization = skip_normalization
        self.negative_weights = negative_weights
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _boost(self) -> Callable[..., Member]:
        return partial(adaboost, beta=self.beta, yes_no_leaves=self.yes_no_leaves)


class TMVABDTG(_TMVAStyle):
    """TMVA's boosted decision trees with gradient boosting. Its probability is (TMVA's output + 1)/2.

    Parameters
    ----------
    $tmva_parameters
    shrinkage : float
        The factor by which the values of each new tree are shrunk: TMVA's Shrinkage.
    $common_parameters

    Attributes
    ----------
    n_trees_ : numpy.ndarray
        The number of trees of each member.
    feature_importances_ : numpy.ndarray
        Each feature's share of the gain of all splits.
    $common_attributes

    Examples
    --------
    >>> import hepad, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.TMVABDTG(n_trees=50, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    [True, False]
    """

    _boost_type = "grad"
    parameter_rules: ClassVar[dict[str, Rule]] = _TMVAStyle.parameter_rules | {"shrinkage": POSITIVE}

    def __init__(
        self,
        options: str | None = None,
        *,
        n_trees: int = 1000,
        max_depth: int = 2,
        min_node_size: float = 1.5,
        n_cuts: int = 20,
        bagged_sample_fraction: float | None = 0.5,
        shrinkage: float = 0.1,
        members: int = 1,
        skip_normalization: bool = False,
        negative_weights: str = "drop",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.options = options
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.min_node_size = min_node_size
        self.n_cuts = n_cuts
        self.bagged_sample_fraction = bagged_sample_fraction
        self.shrinkage = shrinkage
        self.members = members
        self.skip_normalization = skip_normalization
        self.negative_weights = negative_weights
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _boost(self) -> Callable[..., Member]:
        return partial(gradient_boost, shrinkage=self.shrinkage)
