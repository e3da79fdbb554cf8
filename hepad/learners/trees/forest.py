"""A trained ensemble of trees as flat arrays, apart from whatever grew it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.learners.flat import FlatClassifier
from hepad.learners.trees.routing import MAX_LEAVES
from hepad.learners.trees.scoring import Layout, Nodes, binned_splits, by_bins, by_walking, link_children


class Tree(NamedTuple):
    """One tree, as the list of its splits in the order in which they were made.

    The tree starts as leaf 0. Split j parts the leaf `parent[j]`: its rows whose `feature[j]` is above `threshold[j]`
    leave it and become leaf j + 1. Rows in which that feature is NaN stay if `missing_left[j]`.
    """

    parent: Array
    feature: Array
    threshold: Array
    missing_left: Array
    value: Array  # one for each leaf

    @classmethod
    def of_nodes(
        cls, left: Ints, right: Ints, feature: Array, threshold: Array, missing_left: Array, value: Array
    ) -> "Tree":
        """Convert a tree that is given as arrays by node, with the root first, and a `left` of 0 or less for a leaf."""
        leaf_of, levels = np.zeros(len(left), np.int64), [np.empty(0, np.int64)]
        nodes, splits = np.zeros(1, np.int64), 0
        while len(nodes := nodes[left[nodes] > 0]):
            levels.append(nodes)
            leaf_of[left[nodes]], leaf_of[right[nodes]] = leaf_of[nodes], splits + 1 + np.arange(len(nodes))
            nodes, splits = np.r_[left[nodes], right[nodes]], splits + len(nodes)
        inner, values = np.concatenate(levels), np.empty(splits + 1)
        values[leaf_of[left <= 0]] = value[left <= 0]
        return cls(leaf_of[inner], feature[inner], threshold[inner], missing_left[inner], values)


def single_precision_threshold(threshold: Array) -> Floats:
    """Return the threshold that parts doubles as `threshold` parts them after they are rounded to single precision.

    scikit-learn's trees and TMVA round their input like that, and hepad's do not.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.asarray(threshold).astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        midpoint = below / np.float64(2) + np.nextafter(below, np.float32(np.inf)) / np.float64(2)
        return np.where(midpoint.astype(np.float32) > below, np.nextafter(midpoint, -np.inf), midpoint)


_TREE_TYPES = Tree(*map(np.empty, [0] * 5, [np.int64, np.int64, np.float64, np.bool_, np.float64]))


_LINKS = ("logistic", "identity", "tanh")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forest(FlatClassifier):
    """An ensemble of members, each of which is a sum of trees.

    A member adds its `baseline` and the value of one leaf of each of its trees, and the function `link` turns that sum
    into a score. The members' scores are averaged by `weight`. The last five arrays are those of `Tree`, with all trees
    end to end.
    """

    kind: ClassVar[str] = "forest"

    link: str = "logistic"  # or "identity", or "tanh" as in TMVA's gradient boosting
    takes_nan: bool = True
    baseline: Floats
    weight: Floats
    tree_counts: Ints  # of each member
    split_counts: Ints  # of each tree
    parent: Ints
    feature: Ints
    threshold: Floats
    missing_left: Mask
    value: Floats

    def __repr__(self) -> str:
        return f"Forest(members={len(self.baseline)}, trees={len(self.split_counts)}, features={self.n_features})"

    @classmethod
    def of_trees(cls, n_features: int, baseline: float, trees: Sequence[Tree], **settings: Any) -> Self:
        """Return a forest of one member, which has these trees."""
        columns = zip(Tree._fields, zip(_TREE_TYPES, *trees, strict=True), strict=True)
        settings |= {name: np.concatenate(parts, dtype=parts[0].dtype, casting="unsafe") for name, parts in columns}
        return cls(
            n_features=n_features,
            baseline=np.array([baseline], np.float64),
            weight=np.ones(1),
            tree_counts=np.array([len(trees)], np.int64),
            split_counts=np.array([len(tree.parent) for tree in trees], np.int64),
            **settings,
        )

    @classmethod
    def join(cls, forests: Sequence[Self]) -> Self:
        """Return one forest with the members of all these."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(forest, name) for forest in forests]) for name in forests[0].arrays()
        }
        return cls(**forests[0].settings() | arrays)

    @cached_property
    def layout(self) -> Layout:
        """The forest's sizes and values in the form that the scoring kernels take."""
        starts = np.r_[0, self.tree_counts.cumsum()], np.r_[0, self.split_counts.cumsum()]
        return Layout(self.baseline.copy(), self.weight.copy(), *starts, self.value.copy(), _LINKS.index(self.link))

    def nodes(self) -> Nodes:
        """Return the splits with links to their children, so that a tree can be walked down from its first split."""
        children = link_children(self.layout, self.parent)
        return Nodes(self.feature.copy(), self.threshold.copy(), self.missing_left.copy(), children)

    def _score(self, X: Array) -> Floats:
        return self._scorer(X)

    @cached_property
    def _scorer(self) -> Callable[[Array], Floats]:
        """The fast way to score, on bins, if the forest fits into bytes, and otherwise the walk down each tree."""
        binned = binned_splits(self.n_features, self.parent, self.feature, self.threshold, self.missing_left)
        if binned is None or self.split_counts.max(initial=0) >= MAX_LEAVES:
            return partial(by_walking, self.layout, self.nodes())
        return partial(by_bins, self.layout, *binned)

    def _fault(self) -> str | None:
        kinds = {"baseline": np.float64, "weight": np.float64, "tree_counts": np.int64, "split_counts": np.int64}
        kinds |= {name: array.dtype.type for name, array in _TREE_TYPES._asdict().items()}
        if fault := self._wrong_arrays(**{name: (kind, 1) for name, kind in kinds.items()}):
            return fault
        if self.link not in _LINKS:
            return f"the link '{self.link}' is unknown"
        trees, splits = len(self.split_counts), len(self.parent)
        lengths_agree = (
            0 < len(self.baseline) == len(self.weight) == len(self.tree_counts)
            and partitions(self.tree_counts, trees)
            and partitions(self.split_counts, splits)
            and len(self.feature) == len(self.threshold) == len(self.missing_left) == splits
            and len(self.value) == splits + trees
        )
        if not lengths_agree:
            return "the numbers of members, trees, splits and leaves do not agree"
        position = np.arange(splits) - np.repeat(self.split_counts.cumsum() - self.split_counts, self.split_counts)
        if np.any((self.parent < 0) | (self.parent > position)):
            return "a split parts a leaf that does not exist"
        if np.any((self.feature < 0) | (self.feature >= self.n_features)):
            return "a split uses a feature that does not exist"
        if np.isnan(self.threshold).any() or not (np.isfinite(self.value).all() and np.isfinite(self.baseline).all()):
            return "a threshold or a leaf value is not a number"
        if not (np.all((self.weight >= 0) & (self.weight <= 1)) and self.weight.any()):
            return "the members' weights are not between 0 and 1, or all 0"
        return None


def partitions(counts: Ints, total: int) -> bool:
    """Return whether `counts` are valid sizes of parts that together make up `total`."""
    return bool(np.all((counts >= 0) & (counts <= total)) and counts.sum() == total)
