from itertools import combinations
from pathlib import Path

import awkward as ak
import fastjet
import numpy as np
import pytest
from support import assert_same_columns, write_rows

import hepad
from hepad import HepadError, read_table

OPTIONS = {"radius": 0.6, "n": [1, 2], "beta": 1, "observables": "softdrop"}


def fastjets_columns(event):
    """One event through FastJet's classic interface."""
    particles = [fastjet.PtYPhiM(one["pt"], one["eta"], one["phi"], 0) for one in event]
    sequence = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.6))
    found = fastjet.sorted_by_pt(sequence.inclusive_jets(20))
    jets = dict(
        zip(["light", "heavy", "jet3", "jet4"], [*sorted(found[:2], key=lambda j: j.m()), *found[2:]], strict=False)
    )
    columns = {f"m_{a}_{b}": (jets[a] + jets[b]).m() for a, b in list(combinations(jets, 2))[1:]}
    for k, (name, jet) in enumerate(list(jets.items())[2:], 3):
        columns |= {f"{name}_pt": jet.pt(), f"{name}_eta": jet.eta(), f"{name}_phi": jet.phi_std()}
        columns |= {f"{name}_mass": jet.m(), f"{name}_n": len(jet.constituents())}
        columns["m" + "j" * k] = sum(found[1:k], found[0]).m()
    return columns


def test_the_further_jets_equal_fastjets_and_the_first_two_stay(events):
    table, two = (hepad.dijet_features(events, n_jets=n_jets, **OPTIONS) for n_jets in (4, 2))
    assert_same_columns(table, two)
    expected = list(map(fastjets_columns, events.tolist()))
    assert set(map(len, expected)) == {0, 8, 17}  # events with two, three, and four or more jets
    for name in max(expected, key=len):
        values = [own.get(name, 0 if name.endswith("_n") else np.nan) for own in expected]
        np.testing.assert_allclose(table[name], values, rtol=1e-7, atol=1e-4, err_msg=name)
    for name in ("jet3_tau1_b1", "jet4_msd"):
        np.testing.assert_array_equal(np.isnan(table[name]), table[f"{name[:4]}_n"] == 0)
    assert not ak.any(table.jet4_msd > table.jet4_mass + 1e-6)


def test_events_without_two_jets(events):
    for few in (events[:0], events[:3, :1]):
        table = hepad.dijet_features(few, n_jets=3, **OPTIONS)
        assert (np.isnan(table.mjjj).tolist(), table.jet3_n.tolist()) == ([True] * len(few), [0] * len(few))


@pytest.mark.slow
def test_a_model_finds_the_jets_that_it_needs(cli, rows):
    events = write_rows(Path("events.h5"), rows)
    cli("features", "--input", events, "--output", "t.root", "--n-jets", 3, "--n", "1,2", "--radius", 0.4, "--jobs", 1)
    table, classifier = read_table("t.root"), hepad.HGBDT(members=1, min_samples_leaf=2, random_state=0)
    model = hepad.train(table[:30], table[30:], features="mjjj,jet3_tau21_b1,m_light_jet3", classifier=classifier)
    with pytest.warns(hepad.HepadWarning, match="trained on"):
        scores = [
            read_table(hepad.write_scores(model, one, f"{one}.parquet", jobs=1).output) for one in (events, "t.root")
        ]
    assert_same_columns(*scores)
    assert len(set(scores[0].score.tolist())) > 3
    with pytest.raises(HepadError, match="no column 'jet4_pt'; make the table with `n_jets=4`"):
        hepad.train(table, table, features="jet4_pt")


@pytest.mark.parametrize("n_jets", [1, 10, 2.5])
def test_other_numbers_are_refused(events, n_jets):
    with pytest.raises(HepadError, match="from 2 to 9"):
        hepad.dijet_features(events, n_jets=n_jets)
