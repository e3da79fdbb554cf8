"""scikit-learn's trained classifiers as flat arrays, so that they are saved without pickle.

This is the one place where hepad reads private names of scikit-learn. `HistGradientBoostingClassifier` has no public
way to its trees or its starting value, so they come from `_predictors` and `_baseline_prediction`. The tests compare
the flat form's scores with the classifier's own, and so notice if a release changes those.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hepad.classifiers.from_boosters import booster_forest
from hepad.classifiers.paper import StoppedNetwork
from hepad.core.arrays import Floats
from hepad.learners.flat import FlatClassifier
from hepad.learners.network import Networks
from hepad.learners.trees.forest import Forest, Tree, single_precision_threshold


def flat_ensemble(members: Sequence[Any]) -> FlatClassifier | None:
    """Return trained binary classifiers of one kind as one flat classifier, or None if that kind has no flat form."""
    parts = [_flat(member) for member in members]
    return type(parts[0]).join(parts) if all(parts) else None


def _flat(member: Any) -> Any:
    """Return one trained classifier as a `Forest` or as `Networks`, or None if it is of another kind."""
    kind = type(member)  # a subclass may score in another way
    if kind is HistGradientBoostingClassifier and member.is_categorical_ is None:
        trees = [_histogram_tree(predictor.nodes) for (predictor,) in member._predictors]  # noqa: SLF001
        return Forest.of_trees(member.n_features_in_, member._baseline_prediction.item(), trees)  # noqa: SLF001
    if kind is RandomForestClassifier:
        trees = [_tree(tree, _purity(tree) / len(member.estimators_)) for tree in member.estimators_]
        return Forest.of_trees(member.n_features_in_, 0, trees, link="identity")
    if kind is AdaBoostClassifier and type(member.estimators_[0]) is DecisionTreeClassifier:
        votes = zip(member.estimators_, 2 * member.estimator_weights_ / member.estimator_weights_.sum(), strict=False)
        trees = [_tree(tree, np.where(_purity(tree) > 0.5, vote, -vote)) for tree, vote in votes]
        return Forest.of_trees(member.n_features_in_, 0, trees, takes_nan=False)
    if kind is StoppedNetwork:
        return _flat(member.pipeline_)
    if kind is Pipeline and [type(step) for _, step in member.steps] == [StandardScaler, MLPClassifier]:
        return _network(member[1], member[0])
    return _network(member, None) if kind is MLPClassifier else booster_forest(member)


def _histogram_tree(nodes: Any) -> Tree:
    """Convert the nodes of one tree of a `HistGradientBoostingClassifier`."""
    left = np.where(nodes["is_leaf"], 0, nodes["left"]).astype(np.int64)
    columns = (nodes[name] for name in ("right", "feature_idx", "num_threshold", "missing_go_to_left", "value"))
    return Tree.of_nodes(left, *columns)


def _purity(tree: Any) -> Floats:
    """Return the share of class 1 in each node of a decision tree."""
    return tree.tree_.value[:, 0, 1]


def _tree(tree: Any, values: Floats) -> Tree:
    """Convert a `DecisionTreeClassifier`, giving its nodes these `values`."""
    nodes = tree.tree_
    threshold = single_precision_threshold(nodes.threshold)  # these trees round their input
    return Tree.of_nodes(
        nodes.children_left, nodes.children_right, nodes.feature, threshold, nodes.missing_go_to_left, values
    )


def _network(network: Any, scaler: Any) -> Networks | None:
    """Convert an `MLPClassifier` with ReLU activations. A `scaler` before it is folded into its first layer."""
    if network.activation != "relu":
        return None
    layers = [(w.astype(float), b.astype(float)) for w, b in zip(network.coefs_, network.intercepts_, strict=True)]
    if scaler is not None:
        weights = layers[0][0] / scaler.scale_[:, None] if scaler.with_std else layers[0][0]
        layers[0] = weights, layers[0][1] - (scaler.mean_ @ weights if scaler.with_mean else 0)
    return Networks.of_layers(layers)
