"""Trees as C++ programs write them: repeated names, objects, and lists that share a counter."""

import awkward as ak
import numpy as np
import pytest
import uproot
from support import reference, run_in_root

import hepad
from hepad import HepadError, HepadWarning, read_table


def test_members_of_several_parents_keep_their_full_names():
    path = reference("data/public/repeated_structs.root")
    table = read_table(path, tree="TrkAnaNeg/trkana")
    parents = ("demcent", "demcmid", "demcxit")
    first = [table[f"{parent}._mom.fCoordinates.fZ"][0] for parent in parents]
    np.testing.assert_allclose(first, [57.955, 58.835, 59.595], atol=5e-4)
    with uproot.open(path) as file:
        for name in (*(f"{parent}/_time" for parent in parents), "demc/_pdg"):
            assert table[name.replace("/", ".")].tolist() == file["TrkAnaNeg/trkana"][name].array().tolist()
    asked = read_table(path, tree="TrkAnaNeg/trkana", columns=["_pdg", "demc/_pdg", "event", "evtinfo.eventid"])
    assert list(asked[0].tolist().values()) == [11, 11, 2, 2]
    with pytest.raises(HepadError, match=r"full name: demcent\._time, demcmid\._time"):
        read_table(path, tree="TrkAnaNeg/trkana", columns=["_time"])


@pytest.mark.slow
def test_branches_that_uproot_cannot_read_are_left_out_and_named():
    path = reference("data/public/bitsets.root")
    with pytest.warns(HepadWarning, match="11 of its columns .*: triggerBits, .*CA15Puppi.hltMatchBits$"):
        table = read_table(path)
    assert (len(table), len(table.fields)) == (10, 669 - 11)
    with pytest.raises(HepadError, match=r"uproot cannot read its branch 'triggerBits' \(std::bitset<256>\)"):
        read_table(path, columns=["triggerBits"])


@pytest.mark.slow
def test_two_collections_of_one_name_are_copied_apart(model, tmp_path):
    path = reference("data/public/delphes.root")
    with pytest.warns(HepadWarning) as caught:
        written = hepad.write_scores(model, path, tmp_path / "s.root", copy_branches=True, jobs=1)
    assert any("later ones get a number: Particle_2.PT" in str(warning.message) for warning in caught)
    table = read_table(written.output)
    assert (written.rows, table.nParticle[0], table.nParticle_2[0]) == (10, 2519, 201)
    assert (len(table.Particle_PT[0]), len(table.Particle_2_PT[0])) == (2519, 201)


@pytest.mark.slow
def test_a_tree_of_objects_written_by_root(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_in_root("""
        gInterpreter->Declare(
            "struct Hit { float time; int layer; };"
            "struct Lists { int na; int nb;\\n float* a; //[na]\\n float* b; //[nb]\\n };"
            "struct Track { float pt; };");
        gInterpreter->ProcessLine(R"({
            TFile file("in.root", "RECREATE");
            TTree tree("Events", "");
            float x = 0.5, values[] = {1, 2, 3};
            for (auto name : {"light_mass", "delta_mass", "light_tau21_b1", "heavy_tau21_b1"}) tree.Branch(name, &x);
            Hit entry{1, 5}, exit{2, 6};
            tree.Branch("entry_hit", &entry);
            tree.Branch("exit_hit", &exit);
            Lists lists{1, 3, values, values};
            tree.Branch("lists", &lists);
            int good = 9, first = 4, second = 5;
            tree.Branch("nlists", &good);
            tree.Branch("twice", &first);
            tree.Branch("twice", &second);
            tree.Fill();
            tree.Write();
        })");
    """)
    expected = {"entry_hit.time": 1, "exit_hit.time": 2, "lists.a": [1], "lists.b": [1, 2, 3], "nlists": 9}
    expected |= {"twice": 4, "twice_2": 5}
    with pytest.warns(HepadWarning, match="get a number: twice_2"):
        table = read_table("in.root")
    assert {name: ak.to_list(table[name][0]) for name in expected} == expected
    with pytest.warns(HepadWarning, match="get a number: twice_2"):
        hepad.write_scores(model, "in.root", "out.root", copy_branches=True, jobs=1)
    copied = read_table("out.root")
    assert {name: ak.to_list(copied[name.replace(".", "_")][0]) for name in expected} == expected
