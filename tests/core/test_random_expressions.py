"""Seeded random expressions, whose text NumPy, awkward and RDataFrame evaluate too.

`HEPAD_EXPRESSIONS=10000 pytest -s` runs that many against NumPy and awkward, and 3% of it against RDataFrame.
"""

import ast
import json
import os
import random
import re
from collections import Counter

import awkward as ak
import numpy as np
import pytest
from support import run_in_root, write_tree

from hepad import HepadError
from hepad.core.expressions.expression import parse

SIZE = int(os.environ.get("HEPAD_EXPRESSIONS", "400"))
ROWS = 24
RNG = np.random.default_rng(0)
COUNTS = RNG.integers(2, 5, ROWS)


def columns_of(size):
    return {
        "i": RNG.integers(-6, 7, size),
        "n": RNG.integers(0, 4, size).astype(np.int32),
        "bits": RNG.integers(0, 256, size).astype(np.uint8),
        "good": RNG.integers(0, 2, size).astype(np.int32),
        "x": RNG.normal(0, 3, size),
        "y" if size > ROWS else "pi": RNG.exponential(2, size),
        "odd": RNG.choice([np.nan, np.inf, 0, -1.5, 2.25], size),
        "a": RNG.random(size) < 0.5,
        "b": RNG.random(size) < 0.5,
    }


COLUMNS = columns_of(ROWS) | {f"J{name}": ak.unflatten(x, COUNTS) for name, x in columns_of(COUNTS.sum()).items()}

# The forms of each kind of expression. {i}, {f} and {b} are an integer, a float and a boolean, and {n} is any number.
# In capitals they are lists. A form in parentheses keeps them; other operands lose theirs at random.
LEAVES = {
    "i": "i; n; bits; good; 0; 1; 2; 5; 0x6",
    "f": "x; x; pi; pi; odd; 0.5; 2.0; 1e1",
    "b": "a; b",
    "I": "Ji; Jn; Jbits; Jgood",
    "F": "Jx; Jx; Jy; Jy; Jodd",
    "B": "Ja; Jb",
}
SHARED = {
    "i": "{i} + {i}; {i} - {i}; {i} * {i}; -{i}; ~{i}; {i} & {i}; {i} & ~{i}; {i} | {i}; {i} << 2; {i} >> n",
    "f": "{f} + {n}; {n} - {f}; {f} * {n}; -{f}; (1.0 * ({n})) / ({f})",
    "b": "{n} < {n}; {n} >= {n}; {i} == {i}; {n} != {n}; {b} & {b}; {b} | {b}",
    "I": "({I}) + ({i}); ({I}) * ({I}); ({I}) & ({I}); ({I}) & ~({I})",
    "F": "({F}) - ({n}); ({F}) * ({I}); ({F}) / ({F})",
    "B": "({F}) > ({n}); ({I}) == ({I}); ({I}) <= ({F})",
}
NUMPY = {
    "i": "{i} % {i}; {i} // {i}; {i} << {i}; {b} + {i}; {b} * {b}; {b} + {b}; {i} & {b}; {i} ** 2; abs({i});"
    "({I})[:, 0]; np.where({b}, {i}, {i}); ak.sum({B}, axis=1); ak.sum(({I})[{B}], axis=1);"
    "ak.num(({F})[{B}]); ak.count_nonzero({F}, axis=1); ak.min({I}, axis=1)",
    "f": "{n} / {n}; {f} % {n}; {f} // {n}; {f} ** {n}; np.sqrt({f}); np.log({f}); np.cos({n}); np.floor({f});"
    "np.rint({f}); np.sign({f}); np.maximum({n}, {f}); np.fmin({f}, {f}); np.arctan2({f}, {f});"
    "np.fmod({f}, {n}); np.hypot({f}, {n}); np.clip({f}, -1, 2); np.where({n}, {f}, {f}); ({F})[:, -1];"
    "ak.sum({F}, axis=1); ak.max({F}, axis=1); ak.sum(({F})[{I}], axis=1); ak.min(({F})[{B}], axis=1)",
    "b": "~{b}; {b} == {b}; np.isnan({f}); np.logical_not({n}); ak.any({B}, axis=1); ak.all({B}, axis=1);"
    "ak.any({I}, axis=1)",
    "I": "~{I}; -{I}; {I} % 3; {I} >> 1; {I} | {i}",
    "F": "abs({F}); np.exp({F}); np.where({B}, {F}, {f})",
    "B": "~{B}; {B} & {B}; {B} | {b}",
}
# These keep clear of the documented rules for 1/2, the sign of %, ~ of a boolean and the sum of small integers.
ROOT = {
    "i": "(abs(0L + ({i})) % 3); ({b}) + ({i}); ({b}) + ({b}); (({b}) ? ({i}) : ({i})); ({I})[0]; Sum(({F}) > 1);010",
    "f": "sqrt({f}); log({f}); TMath::Cos({f}); floor({f}); pow({f}, 2); std::max({f}, {f}); TMath::Min({f}, {f});"
    "fmod({f}, {f}); TMath::Sign({f}, x); (({n}) ? ({f}) : ({f})); ({F})[1]; Sum({F}); Max({F});"
    "Sum(({F})[{B}]); Sum(({F})[Jgood]); Sum(Take({F}, Jgood)); (x * 0.1f)",
    "b": "!{b}; !{i}; !{f}; not {b}; !{i} == {i}; not {i} == {i}; {b} && {b}; {b} || {n}; {b} and {b}; {i} or {b};"
    "Any({B}); All({B})",
    "I": "({I}) | ({i})",
    "F": "abs({F})",
    "B": "!({B}); ({B}) && ({B})",
}


def keeps_its_type_in_cpp(form, kind, text):
    """Tell whether an operand can lose its parentheses, and no float or boolean then meets an operator for bits."""
    bit_operator = r"~|<<|>>|(?<![&|])[&|](?![&|])"
    if kind == "i":
        return not ("~" in form and text[0] == "(")
    return not re.search(bit_operator, form if kind == "b" else text)


def random_text(rng, dialect, kind, depth):
    if kind == "n":
        kind = rng.choice("if")
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind].split("; "))
    form = rng.choice(f"{SHARED[kind]};{dialect[kind]}".split(";")).strip()

    def operand(match):
        text = random_text(rng, dialect, match[1], depth - 1)
        may_be_bare = text[0] != "-" and (dialect is NUMPY or keeps_its_type_in_cpp(form, match[1], text))
        return text if text.isalnum() or (may_be_bare and rng.random() < 0.4) else f"({text})"

    return re.sub(r"\{(\w)\}", operand, form)


def random_texts(dialect, kinds):
    """Yield distinct expressions that read a column."""
    rng, seen = random.Random(1), set()
    while True:
        text = random_text(rng, dialect, rng.choice(kinds), rng.choice([2, 2, 3]))
        if text not in seen and not COLUMNS.keys().isdisjoint(re.findall(r"\w+", text)):
            seen.add(text)
            yield text


def by_hepad(text):
    try:
        return parse(text).settled(COLUMNS.__contains__).values(COLUMNS, ROWS)
    except HepadError:
        return None


def by_numpy(text):
    with np.errstate(all="ignore"):
        return eval(text, {"np": np, "ak": ak}, COLUMNS)


def flat(values):
    if isinstance(values, ak.Array):
        values = values.tolist()
        if any(isinstance(row, list) for row in values):
            values = [number for row in values for number in (len(row or []), *(row or []))]
    return np.asarray(values, float)


def are_equal(ours, theirs):
    ours, theirs = flat(ours), flat(theirs)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-9, atol=1e-12, equal_nan=True)


def are_identical(ours, theirs):
    """Tell -0.0 from 0 as well, which integers do not have."""
    theirs = theirs if isinstance(theirs, ak.Array) else np.broadcast_to(theirs, ROWS)
    signs = [np.signbit(values[values == 0]) for values in (flat(ours), flat(theirs))]
    return are_equal(ours, theirs) and np.array_equal(*signs)


def documented_rule(text):
    """Name the manual's rule, if any, that covers the innermost part on which hepad and NumPy differ."""
    for node in reversed(list(ast.walk(ast.parse(text)))):
        if not isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call):
            continue
        part = ast.get_source_segment(text, node)
        theirs, ours = by_numpy(part), by_hepad(part)
        if isinstance(theirs, ak.Array) and ak.any(ak.is_none(theirs)):
            return "an item that does not exist"
        if ours is None or are_identical(ours, theirs):
            continue
        # NumPy has wrapped or rounded in a narrower type than a double: in this step, or for ~ in the one before it.
        dtype = np.asarray(ak.ravel(theirs) if isinstance(theirs, ak.Array) else theirs).dtype
        if isinstance(getattr(node, "op", None), ast.Invert):
            is_computed = re.search(r"[^\w()~&|> ]|\w\(", part)
            return "double precision" if is_computed and (dtype.itemsize == 1 or np.ndim(theirs) == 0) else None
        is_about_bits = isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.RShift)
        return "double precision" if dtype != np.float64 and not is_about_bits else None
    return None


def report(outcomes):
    print(f"\n{outcomes.total()} expressions: {dict(outcomes)}")  # noqa: T201
    assert outcomes["equal"] > 0.7 * outcomes.total()


def test_random_expressions_equal_numpy_and_awkward_or_are_refused():
    outcomes, wrong = Counter(), []
    for text in random_texts(NUMPY, "iiffbbIFB"):
        try:
            theirs = by_numpy(text)
        except (TypeError, ValueError, IndexError, ArithmeticError, AttributeError):
            continue
        ours = by_hepad(text)
        if ours is None:
            outcomes["refused"] += 1
        elif are_equal(ours, theirs):
            outcomes["equal"] += 1
        elif rule := documented_rule(text):
            outcomes[f"under the rule for {rule}"] += 1
        else:
            wrong.append(text)
        if outcomes.total() + len(wrong) == SIZE:
            break
    assert not wrong, "\n".join(wrong)
    report(outcomes)


@pytest.mark.slow
def test_random_expressions_equal_rdataframe_or_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tree("tree.root", COLUMNS)
    texts = [text for text, _ in zip(random_texts(ROOT, "ifb"), range(max(40, SIZE * 3 // 100)), strict=False)]
    # RDataFrame's tokenizer lacks ~, but C++ has a second spelling of it.
    spelled = [json.dumps(text.replace("~", " compl ")) for text in texts]
    printed = run_in_root(f"""
        ROOT::RDataFrame frame("Events", "tree.root");
        std::vector<ROOT::RDF::RResultPtr<std::vector<double>>> results;
        for (std::string text : {{{", ".join(f"(const char*) {text}" for text in spelled)}}})
            results.push_back(frame.Define("value", "double(" + text + ")").Take<double>("value"));
        for (auto& result : results) for (double value : *result) put(value);""")
    outcomes, wrong = Counter(), []
    for text, theirs in zip(texts, np.reshape(printed, (-1, ROWS)), strict=True):
        ours = by_hepad(text)
        outcomes["refused" if ours is None else "equal"] += 1
        if ours is not None and not are_equal(ours, theirs):
            wrong.append(text)
    assert not wrong, "\n".join(wrong)
    report(outcomes)
