"""A whole model as one C++ header that needs only the standard library."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from importlib.metadata import version

import numpy as np
from numpy.typing import ArrayLike

from hepad.features.derived import recipe_for
from hepad.io.source import folded
from hepad.learners.flat import FlatClassifier
from hepad.learners.network import Networks
from hepad.learners.oblique.blend import Blend
from hepad.learners.svm.machine import Machine
from hepad.learners.trees.forest import Forest
from hepad.models.model import Model, flat_form, identity

_HEADER = """\
// Written by hepad {version}. It needs C++11, and must not be compiled with -ffast-math.
//
// score() takes these columns, in this order:
{input_comments}
#ifndef {guard}
#define {guard}

#include <cmath>
#include <limits>

namespace {namespace} {{

// The score of {count} features, in the model's order. It is NaN where it cannot be computed.
inline double score_features(const double* x) {{
  int missing = 0;
  for (int f = 0; f < {count}; ++f) missing += std::isnan(x[f]);
  if (missing >= {most_missing}) return std::numeric_limits<double>::quiet_NaN();
{body}
}}

// Each column keeps its own type, so that derived features are rounded as they are in hepad.
template <{types}>
inline double score({parameters}) {{
  const double x[] = {{
{features}
  }};
  return score_features(x);
}}

}}  // namespace {namespace}

#endif
"""

_FOREST = """\
double total = 0;
for (int member = 0; member < {members}; ++member) {{
  double sum = baseline[member];
  for (int tree = first_tree[member]; tree < first_tree[member + 1]; ++tree) {{
    int node = root[tree];
    while (node >= 0) {{
      const double v = x[feature[node]];
      node = children[2 * node + (std::isnan(v) ? !missing_left[node] : v > threshold[node])];
    }}
    sum += value[~node];
  }}
  total += weight[member] * ({link});
}}
total /= {weights};
"""
_BLEND = """\
total *= {forest_share};
for (int excess = 0; excess < {excesses}; ++excess) {{
  double log_excess = log_height[excess];
  for (int axis = first_axis[excess]; axis < first_axis[excess + 1]; ++axis) {{
    double t = offsets[axis];
    for (int f = 0; f < {count}; ++f)
      if (!std::isnan(x[f])) t += axes[axis * {count} + f] * (std::fmin(std::fmax(x[f], low[f]), high[f]) - fill[f]);
    log_excess += is_slope[excess] ? std::fmin(t, 0.0) - std::log1p(std::exp(-std::fabs(t))) : -t * t / 2;
  }}
  total += share[excess] * (1 - 1 / (2 + std::exp(log_excess)));
}}
"""
_LINKS = {"logistic": "1 / (1 + std::exp(-sum))", "identity": "sum", "tanh": "std::tanh(sum)"}

_NETWORKS = """\
double total = 0, in[{widest}], out[{widest}];
const double* weights = parameters;
for (int member = 0; member < {members}; ++member) {{
  for (int i = 0; i < widths[0]; ++i) in[i] = x[i];
  for (int layer = 0; layer < {layers}; ++layer) {{
    const int inputs = widths[layer], outputs = widths[layer + 1];
    for (int j = 0; j < outputs; ++j) out[j] = weights[inputs * outputs + j];
    for (int i = 0; i < inputs; ++i)
      for (int j = 0; j < outputs; ++j) out[j] += in[i] * weights[i * outputs + j];
    for (int j = 0; j < outputs; ++j) in[j] = out[j] < 0 ? 0 : out[j];
    weights += (inputs + 1) * outputs;
  }}
  total += 1 / (1 + std::exp(-out[0]));
}}
return total / {members};"""

_MACHINE = """\
double decision = {intercept};
for (int k = 0; k < {vectors}; ++k) {{
  double distance2 = 0;
  for (int f = 0; f < {count}; ++f) {{
    const double difference = x[f] * scale[f] - support_vectors[k * {count} + f];
    distance2 += difference * difference;
  }}
  decision += coefficients[k] * std::exp(-{gamma} * distance2);
}}
return 1 / (1 + std::exp(-({slope} * decision + {offset})));"""


def namespace_for(name: str) -> str:
    """Return a valid C++ namespace for the model file with this name."""
    return re.sub(r"[\W_]+", "_", f"hepad_{name}", flags=re.ASCII).rstrip("_")


def input_columns(model: Model) -> list[str]:
    """Return the columns that the C++ function takes: the features, with derived ones replaced by their inputs."""
    return list(dict.fromkeys(column for feature in model.features for column in _inputs(model, feature)))


def header(model: Model, namespace: str) -> str:
    """Return the text of the header, which defines `score` in this `namespace`."""
    flat, inputs = flat_form(model), input_columns(model)
    features = [_expression([f"a{inputs.index(name)}" for name in _inputs(model, f)], f) for f in model.features]
    return _HEADER.format(
        version=version("hepad"),
        # As a quoted literal, a name cannot end its comment or continue it on the next line.
        input_comments="\n".join(f"//   a{index}: {name!a}" for index, name in enumerate(inputs)),
        # Another model of the same name then fails to compile, instead of being skipped.
        guard=f"{namespace}_{identity(model)}",
        namespace=namespace,
        count=flat.n_features,
        most_missing=flat.n_features if flat.takes_nan else 1,
        body=textwrap.indent(_body(flat), "  "),
        types=", ".join(f"class T{index}" for index in range(len(inputs))),
        parameters=", ".join(f"T{index} a{index}" for index in range(len(inputs))),
        features="\n".join(f"      static_cast<double>({feature})," for feature in features),
    )


def _inputs(model: Model, feature: str) -> Sequence[str]:
    """Return the columns from which a feature was derived in training, or else the feature itself."""
    recipe = recipe_for(folded(feature)) if feature in model.provenance.get("derived", ()) else None
    return recipe.inputs if recipe else [feature]


def _expression(arguments: Sequence[str], feature: str) -> str:
    """Return the C++ that computes a feature from its `arguments`: a column as it is, a difference or a ratio."""
    if len(arguments) == 1:
        return arguments[0]
    first, second = arguments
    return (
        f"{first} - {second}" if folded(feature) == "delta_mass" else f"{second} == 0 ? 0 : 1.0f * {first} / {second}"
    )


def _literal(value: float) -> str:
    return repr(value).replace("inf", "std::numeric_limits<double>::infinity()")


def _tables(**arrays: ArrayLike) -> str:
    """Return the C++ that defines these arrays as constants."""

    def table(name: str, values: np.ndarray) -> str:
        kind = "double" if values.dtype.kind == "f" else "int"
        items = list(map(_literal, (values + 0).ravel().tolist())) or ["0"]  # C++ has no empty arrays
        lines: Iterable[str] = (", ".join(items[start : start + 8]) for start in range(0, len(items), 8))
        return f"static const {kind} {name}[] = {{\n    " + ",\n    ".join(lines) + "};\n"

    return "".join(table(name, np.asarray(values)) for name, values in arrays.items())


def _body(flat: FlatClassifier) -> str:
    """Return the C++ statements that compute the score from the features `x`."""
    if isinstance(flat, Blend):
        return _forest_total(flat) + _blended_total(flat) + "return total;"
    if isinstance(flat, Forest):
        return _forest_total(flat) + "return total;"
    if isinstance(flat, Networks):
        sizes = {"members": len(flat.parameters), "layers": len(flat.widths) - 1, "widest": flat.widths.max()}
        return _tables(**flat.arrays()) + _NETWORKS.format(**sizes)
    assert isinstance(flat, Machine)
    numbers = {name: _literal(float(getattr(flat, name))) for name in ("intercept", "gamma", "slope", "offset")}
    return _tables(**flat.arrays()) + _MACHINE.format(vectors=len(flat.coefficients), count=flat.n_features, **numbers)


def _blended_total(blend: Blend) -> str:
    """Return the statements that mix a blend's excesses into the `total` of its forest."""
    names = ("low", "high", "fill", "share", "log_height", "is_slope", "axes", "offsets")
    tables = _tables(first_axis=np.r_[0, blend.axis_counts.cumsum()], **{name: getattr(blend, name) for name in names})
    sizes = {"excesses": len(blend.share), "count": blend.n_features}
    excesses = _BLEND.format(forest_share=_literal(float(1 - blend.share.sum())), **sizes)
    return tables + excesses


def _forest_total(forest: Forest) -> str:
    """Return the statements that leave a forest's score in `total`."""
    layout = forest.layout
    roots = np.array([layout.root(tree) for tree in range(len(forest.split_counts))], int)
    tables = _tables(
        baseline=layout.baseline,
        weight=layout.weight,
        first_tree=layout.first_tree,
        root=roots,
        value=layout.value,
        **forest.nodes()._asdict(),
    )
    weights = _literal(float(forest.weight.sum()))
    return tables + _FOREST.format(members=len(forest.baseline), link=_LINKS[forest.link], weights=weights)
