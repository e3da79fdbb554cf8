"""A forest's members as weight files for `TMVA::Reader`. The model's score is the mean of (output + 1)/2 over them."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from hepad.core.errors import HepadError
from hepad.learners.oblique.blend import Blend
from hepad.learners.trees.forest import Forest
from hepad.learners.trees.scoring import Nodes
from hepad.models.model import Model, flat_form

_MAX_DEPTH = 250  # ROOT's XML parser and its trees recurse
_LARGEST = np.finfo(np.float32).max


def weight_files(model: Model) -> Iterator[bytes]:
    """Yield the content of one weight file for each member, or refuse a model that TMVA cannot hold."""
    if not isinstance(forest := flat_form(model), Forest):
        raise HepadError("only trees can be exported for TMVA; use --to cpp")
    if model.provenance.get("classifier", {}).get("name", "").startswith("TMVA "):
        raise HepadError("this model came from TMVA; use its own weight file, or --to cpp")
    if np.ptp(forest.weight) or isinstance(forest, Blend):
        raise HepadError("TMVA's weight files cannot hold the unequal weights of this model's members; use --to cpp")
    if unfit := [name for name in model.features if ":=" in name or not name.isprintable()]:
        raise HepadError(f"TMVA cannot have a variable named {unfit[0]!r}; use --to cpp")
    nodes = forest.nodes()
    return (_document(model, forest, nodes, member) for member in range(len(forest.baseline)))


def file_count(model: Model) -> int:
    """Return how many files `weight_files` gives."""
    return len(flat_form(model).arrays()["baseline"])


def _document(model: Model, forest: Forest, nodes: Nodes, member: int) -> bytes:
    """Return the XML of one member."""
    setup = Element("MethodSetup", Method="BDT::hepad")
    general = SubElement(setup, "GeneralInfo")
    # The releases tell the Reader which layout of the file this is.
    facts = {"TMVA Release": "4.2.1 [262657]", "ROOT Release": "6.30/00 [400896]", "AnalysisType": "Classification"}
    for name, value in (facts | {"Creator": "hepad"}).items():
        SubElement(general, "Info", name=name, value=value)
    is_logistic = forest.link == "logistic"
    SubElement(SubElement(setup, "Options"), "Option", name="BoostType", modified="Yes").text = (
        "Grad" if is_logistic else "AdaBoost"
    )
    variables = SubElement(setup, "Variables", NVar=str(len(model.features)))
    for index, name in enumerate(model.features):  # the Reader compares expressions without their blanks
        names = {"Expression": name.replace(" ", ""), "Label": name, "Title": name, "Internal": f"x{index}"}
        SubElement(variables, "Variable", names, VarIndex=str(index), Unit="", Type="F", Min="0", Max="0")
    SubElement(setup, "Spectators", NSpec="0")
    classes = SubElement(setup, "Classes", NClass="2")
    for index, name in enumerate(("Signal", "Background")):
        SubElement(classes, "Class", Name=name, Index=str(index))
    SubElement(setup, "Transformations", NTransformations="0")
    SubElement(setup, "MVAPdfs")

    layout = forest.layout
    trees = range(layout.first_tree[member], layout.first_tree[member + 1])
    # The Reader gives tanh of the sum of the leaves for Grad, and otherwise their mean.
    # A first stump holds the baseline.
    scale = 0.5 if is_logistic else 2.0 * (len(trees) + 1)
    weights = SubElement(setup, "Weights", NTrees=str(len(trees) + 1), AnalysisType="1")
    stump, *elements = (
        SubElement(weights, "BinaryTree", type="DecisionTree", boostWeight="1", itree=str(k))
        for k in range(len(trees) + 1)
    )
    _node(stump, "s", 0, response=scale * (forest.baseline[member] - (0 if is_logistic else 0.5)))
    for element, tree in zip(elements, trees, strict=True):
        pending = [(element, "s", 0, layout.root(tree))]
        while pending:
            parent, position, depth, node = pending.pop()
            if depth > _MAX_DEPTH:
                raise HepadError(f"a tree is deeper than {_MAX_DEPTH} levels; use --to cpp")
            if node < 0:
                _node(parent, position, depth, response=scale * forest.value[~node])
            else:
                split = _node(parent, position, depth, feature=nodes.feature[node], cut=_cut(nodes.threshold[node]))
                pending += [
                    (split, side, depth + 1, child)
                    for side, child in zip("rl", nodes.children[node, ::-1], strict=True)
                ]
    indent(setup)
    # ROOT reads the bytes as they are, and knows no numbered character references.
    return b'<?xml version="1.0"?>\n' + tostring(setup, encoding="unicode").encode() + b"\n"


def _cut(threshold: float) -> float:
    """Return TMVA's cut for one of our thresholds: the first single-precision number above it.

    TMVA sends a value that equals the cut to the right, where hepad sends it to the left.
    """
    nearest = np.float32(np.clip(threshold, -_LARGEST, _LARGEST))
    return float(nearest if float(nearest) > threshold or nearest == _LARGEST else np.nextafter(nearest, _LARGEST))


def _node(
    parent: Element, position: str, depth: int, *, feature: int = -1, cut: float = 0, response: float = 0
) -> Element:
    """Add a node below `parent`: a split if it has a `feature`, and otherwise a leaf with its `response`."""
    numbers = {
        "IVar": str(feature),
        "Cut": f"{cut:.17g}",
        "res": f"{response:.17g}",
        "nType": "-99" if feature < 0 else "0",
    }
    return SubElement(
        parent, "Node", numbers, pos=position, depth=str(depth), NCoef="0", cType="1", rms="0", purity="0"
    )
