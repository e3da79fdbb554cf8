"""XGBoost's and LightGBM's trained classifiers as flat forests, which are saved and scored without those libraries.

Both describe their trees in a documented JSON form. Neither library is imported here.
"""

import json
from typing import Any

import numpy as np
from scipy.special import logit

from hepad.learners.trees.forest import Forest, Tree, single_precision_threshold

# LightGBM writes an infinite threshold as 1e300. It also takes each value for 0 that is no larger than this one.
_TINY = float(np.float32(1e-35))
_LIGHTGBM_THRESHOLDS = {1e300: np.inf, -_TINY: np.nextafter(-_TINY, -1)}


def booster_forest(classifier: Any) -> Forest | None:
    """Return a trained binary classifier of either library as a forest, or None if it is none or has no such form."""
    kind = type(classifier).__module__.partition(".")[0], type(classifier).__name__  # a subclass may score otherwise
    if kind in (("xgboost", "XGBClassifier"), ("xgboost", "XGBRFClassifier")):
        return _of_xgboost(classifier)
    return _of_lightgbm(classifier) if kind == ("lightgbm", "LGBMClassifier") else None


def _of_xgboost(classifier: Any) -> Forest | None:
    learner = json.loads(classifier.get_booster().save_raw("json"))["learner"]
    booster = learner["gradient_booster"]
    is_usual = classifier.objective == "binary:logistic" and np.isnan(classifier.missing)
    if not is_usual or booster["name"] == "gblinear" or "best_iteration" in learner["attributes"]:
        return None
    trees = booster.get("gbtree", booster)["model"]["trees"]  # DART wraps its trees, and gives each a weight
    if any(any(tree["split_type"]) for tree in trees):  # a split of categories
        return None
    factors = booster.get("weight_drop", [1.0] * len(trees))
    start = logit(float(learner["learner_model_param"]["base_score"].strip("[]")))
    return Forest.of_trees(classifier.n_features_in_, start, list(map(_xgboost_tree, trees, factors)))


def _xgboost_tree(tree: dict[str, Any], factor: float) -> Tree:
    """A row goes left if its value in single precision is below the condition. A leaf's condition is its value."""
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], np.float32)
    threshold = single_precision_threshold(np.nextafter(conditions, np.float32(-np.inf)))
    is_pruned = ~np.isin(np.arange(len(left)), [0, *left, *right])  # such nodes stay in the list, and look like leaves
    features, missing_left = np.array(tree["split_indices"]), np.array(tree["default_left"])
    values = factor * conditions.astype(np.float64)
    return Tree.of_nodes(np.where(is_pruned, 1, left), right, features, threshold, missing_left, values)


def _of_lightgbm(classifier: Any) -> Forest | None:
    model = classifier.booster_.dump_model()
    objective, _, slope = model.get("objective", "").partition(" sigmoid:")
    if objective != "binary":
        return None
    factor = float(slope) / (len(model["tree_info"]) if model["average_output"] else 1)
    trees = [_lightgbm_tree(tree["tree_structure"], factor) for tree in model["tree_info"]]
    if any(tree is None for tree in trees):
        return None
    return Forest.of_trees(classifier.n_features_in_, 0, [tree for tree in trees if tree is not None])


def _lightgbm_tree(root: dict[str, Any], factor: float) -> Tree | None:
    """Return None for a tree with categories, with linear leaves, or that takes 0 for a missing value."""
    nodes, rows = [root], []
    for node in nodes:  # which grows as it goes
        if "leaf_coeff" in node or node.get("decision_type", "<=") != "<=" or node.get("missing_type") == "Zero":
            return None
        if "leaf_value" in node:
            rows.append((0, 0, 0, 0.0, False, factor * node["leaf_value"]))
            continue
        threshold = _LIGHTGBM_THRESHOLDS.get(node["threshold"], node["threshold"])
        # In a feature that had no NaN in training, NaN counts as 0.
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((len(nodes), len(nodes) + 1, node["split_feature"], threshold, missing_left, 0.0))
        nodes += [node["left_child"], node["right_child"]]
    return Tree.of_nodes(*map(np.array, zip(*rows, strict=True)))
