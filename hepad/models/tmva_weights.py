"""Read the XML weight file of a TMVA BDT into a forest that scores as `TMVA::Reader` does."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from hepad.core import provenance
from hepad.core.errors import HepadError, listing
from hepad.core.provenance import Record
from hepad.io.source import damage_reported
from hepad.learners.trees.forest import Forest, Tree, single_precision_threshold

_MAX_BYTES = 512 << 20
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")


class _Unsupported(Exception):
    pass


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("TMVA writes no DOCTYPE")  # whose entities could expand without bound


def read_weight_file(path: str) -> tuple[tuple[str, ...], Record, Forest]:
    if Path(path).stat().st_size > _MAX_BYTES:
        raise HepadError(f"{path}: it is over the limit of 512 MiB for a weight file; use a smaller BDT")
    with damage_reported(path):
        setup = ElementTree.parse(path, ElementTree.XMLParser(target=_NoDoctype())).getroot()
        options = {option.attrib["name"]: (option.text or "").strip() for option in setup.iterfind("Options/Option")}
        variables = sorted(setup.iterfind("Variables/Variable"), key=lambda variable: int(variable.attrib["VarIndex"]))
        features = tuple(variable.attrib["Expression"] for variable in variables)
        try:
            _check_supported(setup, options, features)
            forest = _forest(setup, options, len(features))
        except _Unsupported as what:
            raise HepadError(f"{path}: hepad cannot apply {what.args[0]}; {what.args[1]}") from None
        except HepadError as fault:
            raise ValueError(str(fault)) from None
    classifier = {"name": f"TMVA {setup.get('Method')}", "settings": options}
    return features, provenance.record("model", classifier=classifier, trees=forest.tree_counts, jets=None), forest


def _check_supported(setup: Element, options: dict[str, str], features: tuple[str, ...]) -> None:
    in_root = "score it with TMVA::Reader"
    if (method := setup.attrib["Method"].partition("::")[0]) != "BDT":
        raise _Unsupported(f"the method {method}, only BDTs", in_root)
    task = next((info.get("value") for info in setup.iter("Info") if info.get("name") == "AnalysisType"), None)
    if task not in (None, "Classification"):
        raise _Unsupported(f"a BDT for {task}, only one for two classes", in_root)
    if transforms := [name for step in setup.iter("Transform") if (name := step.get("Name")) != "Id"]:
        raise _Unsupported(
            f"the input transformation {listing(transforms)}", "train without VarTransform, which trees rarely need"
        )
    if formulas := [name for name in features if not _PLAIN_NAME.fullmatch(name)]:
        raise _Unsupported(
            f"the formula '{formulas[0]}' as a variable", "store it as a column, and put that name in its Expression"
        )
    if len(set(features)) < len(features):
        raise _Unsupported("a variable that is listed twice", in_root)
    if _is_set(options, "DoPreselection", default=False):
        raise _Unsupported("DoPreselection", in_root)
    if any(node.get("NCoef", "0") != "0" for node in setup.iter("Node")):
        raise _Unsupported("UseFisherCuts", in_root)


def _is_set(options: dict[str, str], name: str, *, default: bool) -> bool:
    return options.get(name, str(default)).lower() in ("true", "t", "1")


def _forest(setup: Element, options: dict[str, str], n_features: int) -> Forest:
    (weights,) = setup.findall("Weights")
    elements, boost_type = weights.findall("BinaryTree"), options.get("BoostType", "AdaBoost")
    if not n_features or not elements or len(elements) != int(weights.attrib["NTrees"]):
        raise ValueError("variables or trees are missing")
    yes_no = _is_set(options, "UseYesNoLeaf", default=True) and boost_type not in ("Grad", "RealAdaBoost", "AdaCost")
    regression = weights.get("AnalysisType", weights.get("TreeType")) == "1"
    trees = [_tree(element, "res" if regression else "nType" if yes_no else "purity") for element in elements]
    if boost_type == "Grad":
        return Forest.of_trees(n_features, 0, trees, link="tanh", takes_nan=False)
    boosts = np.array([float(element.attrib["boostWeight"]) for element in elements])
    shares = boosts / boosts.sum() if boosts.sum() > np.finfo(float).eps else 0 * boosts
    trees = [tree._replace(value=tree.value * share) for tree, share in zip(trees, shares, strict=True)]
    return Forest.of_trees(n_features, 0, trees, link="identity", takes_nan=False)


def _tree(element: Element, value: str) -> Tree:
    nodes, below, above = element.findall("Node")[:1], [], []
    for node in nodes:  # which grows as it goes, so depth needs no recursion
        first = len(nodes) if int(node.attrib["nType"]) == 0 else 0
        if first:
            children = {child.attrib["pos"]: child for child in node.iterfind("Node")}
            nodes += [children[side] for side in ("lr" if int(node.attrib["cType"]) else "rl")]
        below.append(first)
        above.append(first + 1)
    with np.errstate(over="ignore"):
        cuts, values = (
            np.array([float(node.attrib[name]) for node in nodes]).astype(np.float32) for name in ("Cut", value)
        )
        # TMVA rounds its inputs to single precision, and a value at the cut counts as above it.
        thresholds = single_precision_threshold(np.nextafter(cuts, np.float32(-np.inf)))
    features = np.array([int(node.attrib["IVar"]) for node in nodes])
    return Tree.of_nodes(np.array(below), np.array(above), features, thresholds, np.zeros(len(nodes), bool), values)
