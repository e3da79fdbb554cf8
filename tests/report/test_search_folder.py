import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from support import run_in_root, write_tree

import hepad

COMMAND = "search --input data.root --output out --scan 3100 3900 400 400 --members 3 --jobs 1"
COMMAND = [*COMMAND.split(), "--range", "3350", "3650"]
MARKUP = "<script>$x_{"


@pytest.mark.slow
def test_the_files_agree_with_each_other_and_with_root(cli, table):
    write_tree("data.root", table | {"selected": np.arange(20_150) >= 7})
    printed = cli.json(*COMMAND, "--features", "a,b,c,d", "--toys", 2)
    result = json.loads(Path("out/result.json").read_text())
    assert (result, result["global_p"], result["best"] in result["windows"]) == (printed, 1 / 3, True)
    assert all(w["local_z"] == max(p["local_z"] for p in w["working_points"]) for w in result["windows"])
    figures = {"inclusive", "evidence", "significance", "spectra", "inputs_1", "scores", "features", "closure", "toys"}
    of_the_region = {"peak_1", "outside_1", "region_1"}
    drawn = {p.stem for p in Path("out").glob("*.pdf")}
    assert figures | of_the_region == drawn - {"fit_1", "peak_2", "outside_2", "region_2"}
    for pdf in map(Path.read_bytes, Path("out").glob("*.pdf")):
        assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)  # as journals ask
    headings = re.findall("<h2>(.*?)</h2>", Path("out/report.html").read_text("utf-8"))
    assert headings[:4] == ["Cut flow", "p-value against mass", "Spectra", "The candidates' regions"]
    observed = [point["observed"] for point in result["best"]["working_points"]]
    assert uproot.open("out/histograms.root:window_3300_3700/observed").values().tolist() == observed
    assert run_in_root("""
        TFile file("data.root");
        auto tree = file.Get<TTree>("Events");
        tree->AddFriend("s=Events", "out/scores.root");
        put(tree->GetEntries("mjj >= 3300 && mjj < 3700 && s.tail < 0.01"));
        put(tree->GetEntries("s.fold < 0"));
        put(tree->GetEntries("s.mjj != mjj"));
    """) == [observed[0], 7, 0]

    assert "--force" in cli.refuses(*COMMAND)
    cli(*COMMAND, "--features", "a,b,c,d", "--blind", "--force")
    left = {"result.json", "search.toml", "report.html", "histograms.root", "sensitivity.pdf", "spectra.pdf", "toys"}
    assert {path.name for path in Path("out").iterdir()} == left | {"reach.pdf", "evidence_toys", "prediction.json"}
    assert not re.search("observed|after|input|score", " ".join(uproot.open("out/histograms.root").keys()))


@pytest.mark.slow
def test_the_report_stands_alone_with_names_as_text_and_python_writes_the_same(cli, table):
    pq.write_table(pa.table({MARKUP: table["a"], "b": table["b"], "<i>m": table["mjj"]}), "<b>.parquet")
    settings = "--output out --range 3300 3700 --resolution 0.02 --jobs 1 --mass <i>m --experiment <u>$ --luminosity 5"
    cli("search", "--input", "<b>.parquet", *settings.split(), "--features", f"{MARKUP},b", "--labels", "b=β_{2} [<u>]")
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda *tag: tags.append(tag), texts.append
    page.feed(html := Path("out/report.html").read_text("utf-8"))
    assert MARKUP in texts
    assert "β<sub>2</sub> [&lt;u&gt;]" in html
    assert not {"script", "i", "u"} & {name for name, _ in tags}
    links = [value for _, attributes in tags for key, value in attributes if key in ("src", "href")]
    assert len(links) > 4
    assert all(link.startswith("data:") for link in links)

    result = hepad.search(hepad.SearchConfig.read("out/search.toml"), jobs=1)
    written = result.write("mine")
    assert sorted(path.name for path in written) == sorted(path.name for path in Path("out").iterdir())
    for name in ("result.json", "search.toml", "report.html", "region_1.pdf"):
        assert Path("mine", name).read_bytes() == Path("out", name).read_bytes()
    with pytest.raises(hepad.HepadError, match="`force=True`"):
        result.write("mine")
