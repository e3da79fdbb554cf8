"""Read the XML weight file of a TMVA BDT into a forest that scores as `TMVA::Reader` does."""

import gzip
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from hepad.core import provenance
from hepad.core.errors import HepadError, listing
from hepad.core.provenance import Record
from hepad.io.damage import Damaged, damage_reported, damaged_if
from hepad.io.formats import GZIP
from hepad.learners.trees.forest import Forest, Tree, single_precision_threshold

_MAX_BYTES = 512 << 20
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise Damaged("TMVA writes no DOCTYPE")  # whose entities could expand without bound


def read_weight_file(path: str) -> tuple[tuple[str, ...], Record, Forest]:
    """Return the names of a weight file's variables, a provenance with its options, and its trees.

    The file may be compressed with gzip, as CMS stores them.
    """
    with damage_reported(path):
        setup = _parsed(path)
        options = {_text(option, "name"): (option.text or "").strip() for option in setup.iterfind("Options/Option")}
        variables = sorted(setup.iterfind("Variables/Variable"), key=lambda variable: _whole(variable, "VarIndex"))
        features = tuple(_text(variable, "Expression") for variable in variables)
        if unsupported := _unsupported(setup, options, features):
            what, remedy = unsupported
            raise HepadError(f"{path}: hepad cannot apply {what}; {remedy}")
        with damaged_if(HepadError):  # a forest checks itself
            forest = _forest(setup, options, len(features))
    classifier = {"name": f"TMVA {setup.get('Method')}", "settings": options}
    return features, provenance.record("model", classifier=classifier, trees=forest.tree_counts, jets=None), forest


def _parsed(path: str) -> Element:
    with Path(path).open("rb") as file:
        is_packed = file.read(len(GZIP)) == GZIP
    with (gzip.open if is_packed else open)(path, "rb") as stream:
        # Seeking unpacks in pieces, so a small file that unpacks to gigabytes is refused without filling the memory.
        stream.seek(_MAX_BYTES)
        if stream.read(1):
            raise HepadError(f"{path}: it is over the limit of 512 MiB for a weight file; use a smaller BDT")
        stream.seek(0)
        with damaged_if(ElementTree.ParseError, LookupError, ValueError):  # the last two for a wrong encoding
            return ElementTree.parse(stream, ElementTree.XMLParser(target=_NoDoctype())).getroot()


def _text(element: Element, attribute: str) -> str:
    if (text := element.get(attribute)) is None:
        raise Damaged(f"a {element.tag} has no {attribute}")
    return text


def _real(element: Element, attribute: str) -> float:
    try:
        return float(_text(element, attribute))
    except ValueError:
        raise Damaged(f"the {attribute} of a {element.tag} is not a number") from None


def _whole(element: Element, attribute: str) -> int:
    if not (number := _real(element, attribute)).is_integer() or abs(number) >= 2**31:
        raise Damaged(f"the {attribute} of a {element.tag} is not a 32-bit integer")
    return int(number)


def _unsupported(setup: Element, options: dict[str, str], features: tuple[str, ...]) -> tuple[str, str] | None:
    """Return what `TMVA::Reader` would do differently from a plain sum of trees and the remedy, or None."""
    in_root = "score it with TMVA::Reader"
    if (method := _text(setup, "Method").partition("::")[0]) != "BDT":
        return f"the method {method}, only BDTs", in_root
    task = next((info.get("value") for info in setup.iter("Info") if info.get("name") == "AnalysisType"), None)
    if task not in (None, "Classification"):
        return f"a BDT for {task}, only one for two classes", in_root
    if transforms := [name for step in setup.iter("Transform") if (name := step.get("Name")) != "Id"]:
        return f"the input transformation {listing(transforms)}", "train without VarTransform, which trees rarely need"
    if formulas := [name for name in features if not _PLAIN_NAME.fullmatch(name)]:
        return f"the formula '{formulas[0]}' as a variable", "store it as a column, and put that name in its Expression"
    if len(set(features)) < len(features):
        return "a variable that is listed twice", in_root
    if _is_set(options, "DoPreselection", default=False):
        return "DoPreselection", in_root
    if any(node.get("NCoef", "0") != "0" for node in setup.iter("Node")):
        return "UseFisherCuts", in_root
    return None


def _is_set(options: dict[str, str], name: str, *, default: bool) -> bool:
    return options.get(name, str(default)).lower() in ("true", "t", "1")


def _forest(setup: Element, options: dict[str, str], n_features: int) -> Forest:
    """Return the trees, with leaves scaled so that their sum gives TMVA's output for this type of boosting."""
    if len(found := setup.findall("Weights")) != 1:
        raise Damaged("it does not have exactly one set of weights")
    weights = found[0]
    elements, boost_type = weights.findall("BinaryTree"), options.get("BoostType", "AdaBoost")
    if not n_features or not elements or len(elements) != _whole(weights, "NTrees"):
        raise Damaged("variables or trees are missing")
    yes_no = _is_set(options, "UseYesNoLeaf", default=True) and boost_type not in ("Grad", "RealAdaBoost", "AdaCost")
    regression = weights.get("AnalysisType", weights.get("TreeType")) == "1"
    trees = [_tree(element, "res" if regression else "nType" if yes_no else "purity") for element in elements]
    if boost_type == "Grad":
        return Forest.of_trees(n_features, 0, trees, link="tanh", takes_nan=False)
    boosts = np.array([_real(element, "boostWeight") for element in elements])
    shares = boosts / boosts.sum() if boosts.sum() > np.finfo(float).eps else 0 * boosts
    trees = [tree._replace(value=tree.value * share) for tree, share in zip(trees, shares, strict=True)]
    return Forest.of_trees(n_features, 0, trees, link="identity", takes_nan=False)


def _tree(element: Element, value: str) -> Tree:
    """Return one tree. `value` names the attribute that holds a leaf's output."""
    nodes, below, above = element.findall("Node")[:1], [], []
    if not nodes:
        raise Damaged("a tree has no node")
    for node in nodes:  # which grows as it goes, so depth needs no recursion
        first = len(nodes) if _whole(node, "nType") == 0 else 0
        if first:
            children = {child.get("pos"): child for child in node.iterfind("Node")}
            if not children.keys() >= {"l", "r"}:
                raise Damaged("a node lacks its left or right child")
            nodes += [children[side] for side in ("lr" if _whole(node, "cType") else "rl")]
        below.append(first)
        above.append(first + 1)
    with np.errstate(over="ignore"):
        cuts, values = (np.array([_real(node, name) for node in nodes]).astype(np.float32) for name in ("Cut", value))
        # TMVA rounds its inputs to single precision, and a value at the cut counts as above it.
        thresholds = single_precision_threshold(np.nextafter(cuts, np.float32(-np.inf)))
    features = np.array([_whole(node, "IVar") for node in nodes])
    return Tree.of_nodes(np.array(below), np.array(above), features, thresholds, np.zeros(len(nodes), bool), values)
