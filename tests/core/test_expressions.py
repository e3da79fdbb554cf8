"""Expressions against NumPy, awkward and ROOT's `TTree::Draw`."""

import json
import pickle
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_in_root, write_tree

from hepad import HepadError
from hepad.core.expressions.expression import conditions_of, parse, parse_recorded

ROWS = 300
RNG = np.random.default_rng(0)
COUNTS = RNG.integers(0, 5, ROWS)
JETS = ak.unflatten(
    ak.zip(
        {
            "pt": RNG.exponential(300, COUNTS.sum()).astype(np.float32),
            "eta": RNG.normal(0, 2, COUNTS.sum()).astype(np.float32),
            "jetId": RNG.choice([0, 2, 6], COUNTS.sum()).astype(np.uint8),
        }
    ),
    COUNTS,
)
FLAT = {
    **{f"pt{k}": RNG.exponential(20, ROWS).astype(np.float32) for k in (1, 2)},
    **{f"eta{k}": RNG.normal(0, 2, ROWS).astype(np.float32) for k in (1, 2)},
    **{f"phi{k}": RNG.uniform(-np.pi, np.pi, ROWS) for k in (1, 2)},
    **{f"Q{k}": RNG.choice([-1, 1], ROWS).astype(np.int32) for k in (1, 2)},
    **{name: RNG.random(ROWS) < 0.5 for name in ("HLT_A", "HLT_B")},
    "event": RNG.integers(0, 2**40, ROWS).astype(np.uint64),
    "bits": RNG.integers(0, 256, ROWS).astype(np.uint8),
}
COLUMNS = FLAT | {f"Jet_{name}": JETS[name] for name in JETS.fields} | {"nJet": COUNTS}


def values(text, columns=COLUMNS):
    return parse(text).values(columns, len(next(iter(columns.values())))).tolist()


def passes(text, columns=COLUMNS):
    return parse(text).passes(columns, len(next(iter(columns.values())))).tolist()


@given(
    st.lists(st.tuples(st.sampled_from(["+", "-", "*", "/", "** 2 *", "* -", "%"]), st.sampled_from("abc")), max_size=6)
)
def test_precedence_is_pythons(rest):
    text = "-a" + "".join(f" {sign} {name}" for sign, name in rest)
    columns = {"a": np.array([1.5, 0.7]), "b": np.array([0.3, 1.1]), "c": np.array([2.0, 0.9])}
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(values(text, columns), eval(text, {}, columns))


ROOT_CUTS = [
    "abs(eta1) < 2.4 && Q1 != Q2",
    "Q1*Q2<0&&pt1>10.&&pt2>1e1",
    "TMath::Abs(eta1-eta2)<1.3 || !HLT_A",
    "(HLT_A || HLT_B) && !(pt1 < 20)",
    "HLT_A == 1 && HLT_B == 0",
    "sqrt(2*pt1*pt2*(cosh(eta1-eta2) - cos(phi1-phi2))) > 40",
    "TMath::Sqrt(pow(eta1-eta2,2) + pow(TVector2::Phi_mpi_pi(phi1-phi2),2)) > 2",
    "acos(cos(phi1-phi2)) > TMath::Pi()/2",
    "pt1^2 + pt2**2 > 900",
    "-eta1^2 > -1",
    "max(pt1,pt2) > 25 && TMath::Min(pt1,pt2) > 5",
    "fabs(pt1-pt2)/(pt1+pt2) < 0.3",
    "(Q1 > 0 ? pt1 : pt2) > 15",
    "(pt1 > 20)*(pt2 > 10)",
    "(pt1 > 20) + (pt2 > 20) >= 1",
    "event % 2 == 0",
    "bits/2 > 63.2",
    "bits & 4",
    "(bits & 0x6) == 6",
    "(bits >> 3) & 1",
    "bits & (1 << 5)",
    "Jet_pt[0] > 400",
    "nJet >= 2 && Jet_pt[1] > 200 && abs(Jet_eta[0] - Jet_eta[1]) < 1.3",
    "!(Jet_pt[2] > 100)",
    "Jet_jetId[0] & 2",
    "Alt$(Jet_pt[2], 0) < 50",
    "Sum$(Jet_pt) > 700",
    "Sum$(Jet_pt > 100 && abs(Jet_eta) < 2.5 && Jet_jetId >= 2) >= 2",
    "Sum$(Jet_pt*(Jet_pt > 30)) > 10*pt1",
    "Length$(Jet_pt) == 3",
    "Max$(Jet_pt) < 300",
    "Min$(abs(Jet_eta)) < 0.5",
    "MaxIf$(Jet_pt, abs(Jet_eta) < 1) > 200",
]


@pytest.mark.slow
def test_cuts_equal_roots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tree("tree.root", FLAT | {"Jet": JETS})
    printed = run_in_root(f"""
        TFile file("tree.root");
        auto tree = file.Get<TTree>("Events");
        for (auto cut : {{{", ".join(f"(const char*) {json.dumps(cut)}" for cut in ROOT_CUTS)}}}) {{
            auto n = tree->Draw("Entry$", cut, "goff");
            for (int k = 0; k < n; k++) put(tree->GetV1()[k]);
            put(-1);
        }}""")
    entries = np.split(printed, np.flatnonzero(np.less(printed, 0)) + 1)[:-1]
    for cut, expected in zip(ROOT_CUTS, entries, strict=True):
        assert 0 < len(expected) - 1 < ROWS, cut
        assert np.flatnonzero(passes(cut)).tolist() == expected[:-1].tolist(), cut


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ak.sum(Jet_pt > 100, axis=1)", ak.sum(JETS.pt > 100, axis=1)),
        ("Sum(Jet_jetId[Jet_pt > 100])", ak.sum(JETS.jetId[JETS.pt > 100], axis=1)),
        ("any(Jet_pt > 400)", ak.any(JETS.pt > 400, axis=1)),
        ("all(Jet_pt > 40)", ak.all(JETS.pt > 40, axis=1)),
        ("Jet_pt.size()", COUNTS),
        ("max(Jet_pt)", ak.max(JETS.pt, axis=1)),
        ("Jet_pt[:, 1]", ak.pad_none(JETS.pt, 2)[:, 1]),
        ("Jet_pt[-1]", ak.firsts(JETS.pt[:, ::-1])),
        ("Jet_pt[abs(Jet_eta) < 1][0]", ak.firsts(JETS.pt[abs(JETS.eta) < 1])),
        ("10 < pt1 <= 30", (FLAT["pt1"] > 10) & (FLAT["pt1"] <= 30)),
        ("pt1 > 9 & pt2 > 9 | Q1 > 0", (FLAT["pt1"] > 9) & (FLAT["pt2"] > 9) | (FLAT["Q1"] > 0)),
        ("bits - 200", FLAT["bits"].astype(int) - 200),
        ("bits & ~4", FLAT["bits"] & 251),
        ("2.5f", np.full(ROWS, 2.5)),
    ],
)
def test_values_equal_awkwards(text, expected):
    np.testing.assert_array_equal(values(text), ak.fill_none(ak.values_astype(expected, float), np.nan))
    assert values(text, {name: column[:0] for name, column in COLUMNS.items()}) == []


def test_an_item_that_does_not_exist_matters_only_where_it_is_needed():
    columns = {"pt": ak.Array([[50, 40], [50, 10], [50], []]), "n": np.array([2, 2, 1, 0])}
    assert passes("pt[1] < 30", columns) == passes("!(pt[1] >= 30)", columns) == [False, True, False, False]
    assert passes("n < 2 || pt[1] < 30", columns) == [False, True, True, True]
    assert passes("!(n > 1 && pt[1] > 30)", columns) == [False, True, True, True]
    assert values("n > 1 ? pt[1] : -1", columns) == [40, 10, -1, -1]
    assert values("Alt$(HLT_gone, 0) + Alt$(n, 7)", columns) == [2, 2, 1, 0]


def test_indices_from_columns_and_lists_of_lists():
    columns = {"pt": ak.Array([[5, 4], [3], []]), "at": ak.Array([[1, -1, 0], [], [0]])}
    np.testing.assert_equal(values("pt[at]", columns), [[4, np.nan, 5], [], [np.nan]])
    columns = {"tau": ak.Array([[[1, 2], [3, 4]], [], [[5, 6]]])}
    np.testing.assert_equal(values("tau[0][1]", columns), [2, np.nan, 6])
    assert values("Sum$(tau[][1])", columns) == [6, 0, 6]


def test_event_numbers_stay_exact():
    columns = {"event": np.array([2**63 + 1, 2**63 + 2], np.uint64)}
    assert passes("event % 2 == 1", columns) == passes(f"event == {2**63 + 1}", columns) == [True, False]
    assert passes("event & 1", columns) == [True, False]


SMALL = {
    "quality": np.array([6, 4, 1], "i4"),
    "bad": np.array([2, 2, 2], "i4"),
    "byte": np.array([2, 0, 255], "u1"),
    "word": np.array([1, 0, 2], "u4"),
    "flag": np.array([1, 0, 1], "i4"),
    "label": np.array([1, 0, np.nan]),
    "trigger": np.array([True, False, True]),
    "x": np.array([0.1, np.nan, 2], "f4"),
    "id": np.array([-(2**62) - 1, 2**62 + 1, 7]),
    "pt": ak.Array([[50.0, 40.0, 30.0], [], [np.nan, 5.0]]),
    "good": ak.Array([[1, 0, 1], [], [0, 1]]),
    "mother": ak.Array([[-1, 0, 0], [], [1, -1]]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("quality & ~bad", [4, 4, 1]),
        ("quality & ~(bad + 2) & ~byte", [0, 0, 0]),
        ("~quality", [-7, -5, -2]),
        ("~(word | 4)", [2**32 - 6, 2**32 - 5, 2**32 - 7]),
        ("~trigger", [False, True, False]),
        ("~flag & (quality > 0)", [0, 1, 0]),
        ("(~label) ? 1 : 2", [2, 1, np.nan]),
        ("label || trigger", [True, False, True]),
        ("x == 0.1f", [True, False, False]),
        (f"id == -{2**62 + 1} && id + 0 != 0", [True, False, False]),
        (f"id // 1 == {2**62 + 1}", [False, True, False]),
        ("id % 10", [5, 5, 7]),
        ("quality % flag", [0, np.nan, 0]),
        ("-quality >> word", [-3, -4, -1]),
        ("-2**2 + (2^3)^2", [60, 60, 60]),
        ("!quality == 1", [False, False, False]),
        ("sum(pt[good != 0])", [80, 0, 5]),
        ("sum(take(pt, good))", [130, 0, np.nan]),
        ("pt[mother][1]", [50, np.nan, np.nan]),
        ("fmax(x, 1)", [1, 1, 2]),
        ("max(pt[!isnan(pt)])", [50, np.nan, 5]),
        ("Alt$(M_PI, 0)", [0, 0, 0]),
    ],
)
def test_operators_on_integers_flags_and_nan(text, expected):
    np.testing.assert_array_equal(values(text, SMALL), expected)


@pytest.mark.parametrize(
    ("text", "two_ways"),
    [
        ("2^3^2", "(a^b)^c, or a^(b^c)"),
        ("x**-x**2", "(a**b)**c, or a**(b**c)"),
        ("not quality == 4", "not (a == b), or (not a) == b"),
        ("(x > 1) & quality > 2", "&& between cuts, or add parentheses"),
        ("~bad & 2 == 2", "&& between cuts, or add parentheses"),
        ("quality == 010", "10, or hexadecimal"),
        ("any(ak.max(pt, 1))", "max(a, b) for two numbers, or axis=1"),
        ("~flag", '!x for "not", or (~x) != 0'),
        ("~flag & ~bad", '!x for "not", or (~x) != 0'),
        ("trigger && (~flag | trigger)", '!x for "not", or (~x) != 0'),
        ("~x", '!x for "not", or ~int(x)'),
        ("~byte == 253", "-1 - x, or 255 - x"),
        ("~(byte >> 1) == 254", "-1 - x, or 255 - x"),
        ("id & ~byte", "~int(x), or (255 - x)"),
        ("quality & ~trigger", "~int(x), or (1 - x)"),
        ("1 << byte", "clip(n, 0, 63), or x * 2**n"),
        ("(id + 2) & 1", "take them before arithmetic"),
        ("sum(pt[good]) == 80", "x[i != 0] for a mask, or take(x, i)"),
        ("sum(pt[(pt > 35) * (pt < 45)])", "x[i != 0] for a mask, or take(x, i)"),
        ("pt[trigger] > 0", "x[int(i)] for a position, or"),
        ("x && trigger", "x != 0 to let it pass, or abs(x) > 0"),
        ("max(1, x) > 0", "maximum(a, b) to get NaN, or fmax(a, b)"),
        ("Min$(pt) > 0", "minimum(a, b) to get NaN, or fmin(a, b)"),
    ],
)
def test_what_has_two_meanings_is_refused_with_both(text, two_ways):
    with pytest.raises(HepadError, match=re.escape(two_ways)):
        passes(text, SMALL)


def test_a_recorded_expression_keeps_the_meaning_that_it_had():
    assert parse_recorded("2^3^2 + (not quality == 4)").values(SMALL, 3).tolist() == [513, 512, 513]
    assert parse_recorded("pi").settled(lambda name: True).names == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1 to 10,000 characters"),
        ("x" + "+x" * 5000, "1 to 10,000 characters"),
        ("pt1 = 3", "character 5; to compare, write =="),
        ("pt1 > 2,5", "decimal point"),
        ("(pt1 > 3", "ends too early"),
        ("pt1 order", "'order' is not expected"),
        ("pt1 ≥ 3", "'≥' is not expected"),
        ("sqr(pt1)", "did you mean 'sqrt'"),
        ("pow(pt1)", "must be 2, not 1"),
        ("bits & 2 == 2", "add parentheses"),
        ("pt1 > 0 == pt2 > 0", "form no range"),
        ("Jet_pt > 30", r"any\("),
        ("pt1[0] > 3", "single number as a list"),
        ("max(pt1) > 3", "single number as a list"),
        ("Sum$(Jet_pt + Jet_pt[Jet_pt > 99])", "different lengths"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named(text, message):
    with pytest.raises(HepadError, match=message):
        passes(text)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('pathlib').Path('made').touch()",
        "open(`made`, `w`)",
        "np.save(made, pt1)",
        'gSystem->Exec("touch made")',
        "pt1.__class__.__subclasses__()",
        "(lambda: 1)()",
        "[x for x in pt1]",
        "eval(pt1)",
        "pt1; 1",
    ],
)
def test_no_expression_runs_code(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HepadError):
        parse(text)
    assert not list(Path().iterdir())


WORDS = (
    "pt1 Jet_pt bits HLT_A event 1 -1 0.5 nan 99999999999 ( ) [ ] , + - % // << & | && ! ~ ? : < == ^ Sum$( max( Alt$("
)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=6))
def test_any_text_is_computed_or_refused(words):
    try:
        assert len(values(" ".join(words))) == ROWS
    except HepadError as error:
        assert "\n" not in str(error)  # noqa: PT017


def test_long_and_deep_expressions_need_no_recursion():
    assert passes("||".join(["HLT_A"] * 1400)) == passes("(" * 4000 + "HLT_A" + ")" * 4000) == FLAT["HLT_A"].tolist()
    assert values("9^(9^(9^9))")[0] == np.inf


def test_equality_parts_and_pickle():
    assert pickle.loads(pickle.dumps(parse("(a+b) * 2"))) == parse("( a + b )*2.0") != parse("a + b*2")
    assert [part.text for part in conditions_of(parse("a && b || c"))] == ["a && b || c"]
    assert [part.text for part in conditions_of(parse("(bits & 2) and `a b` > 1"))] == ["bits & 2", "`a b` > 1"]
