"""How eras, categories and simulated backgrounds are read, counted and refused."""

import re
from pathlib import Path

import numpy as np
import pytest
import uproot
from channel_samples import categorised

import hepad
from hepad.searches.channels import Channel
from hepad.searches.inputs import read_inputs
from hepad.searches.settings import Settings

QUICK = {"range": (3400, 3600), "features": "none", "blind": True}
SLICES = ((2000, 2600, 900.0), (2600, 3400, 450.0), (3400, 9000, 210.0))  # the masses, and the cross-section


def write(name, columns, generated=None):
    with uproot.recreate(name) as file:
        file.mktree("Events", columns)
        if generated is not None:
            file.mktree(
                "Runs", {"genEventSumw": np.array([generated.sum()]), "genEventCount": np.array([len(generated)])}
            )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two eras, and three slices with negative weights. Each slice is skimmed to its events with x > 0."""
    folder, rng = tmp_path_factory.mktemp("analysis"), np.random.default_rng(0)
    for seed, name in enumerate("ab"):
        write(folder / f"{name}.root", categorised(seed, events=3000))
    for k, (low, high, _) in enumerate(SLICES):
        mass = low - 700 * np.log(rng.uniform(np.exp((low - high) / 700), 1, 4000))
        weights = rng.choice([-1.0, 1.0], 4000, p=[0.15, 0.85]) * (k + 1) * 7
        is_kept = rng.random(4000) < 0.5
        columns = {"mjj": mass, "nb": rng.integers(0, 3, 4000), "genWeight": weights}
        write(folder / f"slice_{k}.root", {name: values[is_kept] for name, values in columns.items()}, weights)
    return folder


@pytest.fixture
def analysis(folder, monkeypatch):
    monkeypatch.chdir(folder)
    eras = [{"name": "a", "input": "a.root", "luminosity": 2}, {"name": "b", "input": "b.root", "luminosity": 3}]
    eras[1]["cut"] = "mjj > 2500"
    names = ("QCD", "QCD", "tail $&_")
    slices = [{"table": f"slice_{k}.root", "process": names[k], "cross_section": SLICES[k][2]} for k in range(3)]
    return {"era": eras, "background": slices, "category": {"tagged": "nb >= 1", "untagged": "nb == 0"}}


def predicted(k, luminosity_of):
    """Each row's σ × L × w / Σw, from the file alone."""
    with uproot.open(f"slice_{k}.root") as file:
        rows, generated = file["Events"].arrays(library="np"), file["Runs/genEventSumw"].array(library="np")[0]
    return SLICES[k][2] * luminosity_of(rows) * rows["genWeight"] / generated


def test_stacked_yields_are_cross_section_times_luminosity_times_the_share_of_the_generated_weight(analysis):
    result = hepad.search(**analysis, **QUICK)
    weights = [predicted(k, lambda rows: 2 + 3 * (rows["mjj"] > 2500)) for k in range(3)]
    whole, tagged = result.stacks[:2]
    assert whole.processes["QCD"].sum() == pytest.approx(weights[0].sum() + weights[1].sum(), rel=1e-12)
    assert whole.processes["tail $&_"].sum() == pytest.approx(weights[2].sum(), rel=1e-12)
    assert whole.variance.sum() == pytest.approx(sum(own @ own for own in weights), rel=1e-12)
    assert (tagged.category, whole.data) == ("tagged", None)

    flow = next(one for one in result.cutflows if (one.process, one.era) == ("QCD", "b"))
    late = np.concatenate([predicted(k, lambda rows: 3 * (rows["mjj"] > 2500)) for k in (0, 1)])
    assert flow.steps["mjj > 2500"] == pytest.approx((np.count_nonzero(late), late.sum(), late @ late))
    late = np.concatenate([predicted(k, lambda rows: 3 * (rows["mjj"] > 2500) * (rows["nb"] >= 1)) for k in (0, 1)])
    assert flow.categories["tagged"] == pytest.approx((np.count_nonzero(late), late.sum(), late @ late))


def test_a_sample_that_eras_share_lends_its_noise_to_all_of_them(analysis):
    def sharing(**changes):
        config = hepad.SearchConfig(**analysis | changes, **QUICK)
        inputs = read_inputs(config, Settings(config))
        return inputs.sharing_of(Channel("a")), len(inputs.data) / len(inputs.data_in(Channel("a")))

    shared, expected = sharing()
    assert shared == pytest.approx(expected)
    assert sharing(background=[one | {"era": era} for one in analysis["background"] for era in "AB"])[0] == 1


def test_a_slice_without_a_selected_event_is_counted_and_no_fault(analysis):
    result = hepad.search(**analysis, cut="mjj > 2700", **QUICK)
    flow = next(one for one in result.cutflows if (one.process, one.era) == ("QCD", "a"))
    assert flow.steps["all"].sum_weights == pytest.approx(sum(predicted(k, lambda _: 2).sum() for k in (0, 1)))


def test_the_written_config_repeats_the_search_and_names_stay_text(analysis, tmp_path):
    result = hepad.search(**analysis, **QUICK)
    result.write(tmp_path)
    assert r"tail \$\&\_" in (tmp_path / "cutflow.tex").read_text("utf-8")
    assert "tail $&amp;_" in (tmp_path / "report.html").read_text("utf-8")
    again = hepad.search(hepad.SearchConfig.read(tmp_path / "search.toml"))
    assert again.cutflows == result.cutflows == hepad.load_result(tmp_path).cutflows


def test_the_definitions_of_an_era_and_of_the_search_may_read_each_other(analysis):
    eras = [era | {"define": {"tags": f"doubled / {k}"}} for k, era in zip((2, 4), analysis["era"], strict=True)]
    define = {"is_tagged": "tags >= 1", "doubled": "2 * nb"}
    eras[0]["cut"] = "mjj > 0"
    flows = hepad.search(era=eras, define=define, cut="is_tagged", **QUICK).cutflows
    early, late = (categorised(seed, events=3000) for seed in (0, 1))
    expected = [np.sum(early["nb"] >= 1), np.sum((late["nb"] >= 2) & (late["mjj"] > 2500))]
    assert [flow.steps["is_tagged"].events for flow in flows] == expected


def test_events_in_no_category_are_left_out_in_the_cut_flow(folder, cli):
    words = ["--category", "two=nb >= 2", "--category", "one = nb == 1", "--range", 3400, 3600, "--blind"]
    result = cli.json("search", "--input", folder / "a.root", "--output", "out", *words)
    assert result["cutflow"]["in a category"]["events"] == np.sum(categorised(0, events=3000)["nb"] >= 1)


def test_a_test_on_other_data_needs_to_know_whose_cuts_apply(analysis):
    first = hepad.search(era=analysis["era"], range=(3400, 3600), jobs=1)
    other = categorised(5, events=3000)
    with pytest.raises(hepad.HepadError, match="give `era=`, one of a, b"):
        hepad.confirm(first, other)
    assert hepad.confirm(first, other, era="B").cutflow.steps["mjj > 2500"].events == np.sum(other["mjj"] > 2500)


def test_an_era_that_no_simulated_event_passes_is_flagged(analysis):
    analysis["era"][1]["cut"] = "mjj > 2500 && Alt$(genWeight, 0) == 0"
    with pytest.warns(hepad.HepadWarning):
        assert "passes the cuts of b" in hepad.search(**analysis, **QUICK).flags["normalisation"]


@pytest.mark.parametrize("control_check", [None, True])
def test_a_control_region_may_lie_beside_all_categories(analysis, control_check):
    keywords = {"category": {"one": "nb == 1", "two": "nb == 2"}, "control": "nb == 0", "control_check": control_check}
    result = hepad.search(era=analysis["era"], **keywords, **QUICK)
    control = result.control.cutflow.to_json() if control_check else result.provenance["settings"]["control_cutflow"]
    early, late = (categorised(seed, events=3000) for seed in (0, 1))
    assert control["nb == 0"]["events"] == np.sum(early["nb"] == 0) + np.sum((late["nb"] == 0) & (late["mjj"] > 2500))


ERA = '[[era]]\nname = "{}"\ninput = "{}.root"\nluminosity = 2\n'.format
SLICE = '[[background]]\ntable = "slice_0.root"\n'
SIGNAL = '[[signal]]\ntable = "slice_2.root"\nmass = 3500\n'
FAULTS = {
    r"a\.root: it is in the eras 'a' and 'b'; give": ERA("a", "a") + ERA("b", "a"),
    r"slice_0\.root: this background has no `cross_section`": ERA("a", "a") + SLICE,
    "the era 'c' is unknown; choose from: a": ERA("a", "a") + SLICE + 'cross_section = 1\nera = "c"',
    r"a\.root: the category 'none' is empty": ERA("a", "a") + '[category]\nnone = "nb > 5"\nrest = "nb <= 5"',
    r"a\.root: the categories 'x' and 'y' share \d+ events": ERA("a", "a") + '[category]\nx = "nb >= 1"\ny = "nb <= 1"',
    r"slice_2\.root: it is a signal, and among the data too": ERA("a", "slice_*"),
    r"slice_0\.root: it is a background, and among the data": ERA("a", "slice_0") + SLICE + "cross_section = 1",
    "the era 'a' has no `input`": '[[era]]\nname = "a"\ninput = []',
    "two eras are called 'A'": ERA("a", "a") + ERA("A", "b"),
    "both an input and eras": 'input = "b.root"\n' + ERA("a", "a"),
    "the luminosity is 3, but the eras have 2": "luminosity = 3\n" + ERA("a", "a"),
    "backgrounds need the data's luminosity": 'input = "a.root"\n' + SLICE + "cross_section = 1",
    r"slice_0\.root: two backgrounds have it": ERA("a", "a") + 2 * (SLICE + "cross_section = 1\n"),
    "the key 'lumi' is unknown": ERA("a", "a") + "lumi = 2",
    r"b\.root: no row is left after the cut 'mjj < 0'": ERA("a", "a") + ERA("b", "b") + 'cut = "mjj < 0"',
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_analysis_gets_one_line(folder, cli, message):
    text = FAULTS[message].replace('input = "', f'input = "{folder}/').replace('table = "', f'table = "{folder}/')
    Path("analysis.toml").write_text(text + "\n" + SIGNAL.replace('table = "', f'table = "{folder}/'))
    for command in ("search", "limit"):
        assert re.search(message, cli.refuses(command, "analysis.toml", "--output", "out"))
