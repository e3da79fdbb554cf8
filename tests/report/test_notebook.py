"""Results, figures and progress bars in a notebook, and fits in the user's own axes."""

import base64
import io
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from support import PROJECT, SAMPLES, optional_module

import hepad

MASSES = np.r_[100 + np.random.default_rng(0).exponential(30, 5000), np.random.default_rng(1).normal(125, 2, 300)]
COUNTS, EDGES = np.histogram(MASSES, 40, (100, 160))


@pytest.fixture(scope="module")
def result():
    return hepad.search((COUNTS, EDGES))


def rows_in(html):
    return [["".join(cell.itertext()) for cell in row] for row in ElementTree.fromstring(f"<p>{html}</p>").iter("tr")]


def shown(cell, kind):
    return [output["data"][kind] for output in cell.outputs if kind in output["data"]]


@pytest.mark.slow
def test_the_example_runs_in_a_fresh_kernel(tmp_path, monkeypatch):
    nbformat, nbclient, _ = map(optional_module, ("nbformat", "nbclient", "ipykernel"))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):  # so the kernel is this Python, as it comes
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(PROJECT / "docs" / "notebooks" / "search.ipynb", as_version=4)
    counting = "from hepad.core.progress import progress_bar\nbar = progress_bar('toys')\nbar.__enter__()(3, 8)"
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in ("hepad.plot.candidate(result)", counting)]
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)

    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [output for cell in cells for output in cell.outputs if output.output_type == "stream"] == []
    _, searched, fit, figures, own_axes, fit_beside_pyplot, bar = cells
    ending, table = shown(searched, "text/html")
    assert "Done after" in ending
    assert float(rows_in(table)[1][0].partition(" ± ")[0]) == pytest.approx(125, abs=1)
    assert [len(shown(cell, "image/png")) for cell in (fit, figures, own_axes)] == [1, 3, 1]
    assert imread(io.BytesIO(base64.b64decode(shown(fit, "image/png")[0]))).std() > 0.05
    assert shown(fit_beside_pyplot, "image/png") == shown(fit, "image/png")
    assert shown(bar, "text/html") == ['<progress value="3" max="8"></progress> 3 of 8 toys']


def test_a_users_text_stays_text(result):
    text = "<script>$x$ & y</script>"
    html = replace(result, mass=text, flags={"odd": text})._repr_html_()
    assert "".join(ElementTree.fromstring(f"<p>{html}</p>").itertext()).count(text) == 2
    cutflow = hepad.CutFlow.of(4, {text: np.arange(4) > 0}, np.full(4, 0.5))
    assert rows_in(cutflow._repr_html_())[1:] == [["all", "4", "100.0%", "2"], [text, "3", "75.0%", "1.5"]]


def test_a_stored_limit_as_a_table_and_as_a_band(tmp_path):
    shutil.unpack_archive(SAMPLES / "result_folders.zip", tmp_path)
    limit = hepad.load_result(tmp_path / "0.2.0" / "limit")
    header, *rows = rows_in(limit._repr_html_())
    observed = [float(row[header.index("Observed")]) for row in rows]
    assert observed == pytest.approx([point.observed for point in limit.points], rel=0.01)

    family, points = next(iter(limit.families.items()))
    figure = Figure(figsize=(4, 3))
    assert hepad.plot.band(limit, family, ax=figure.subplots()) is figure
    (ax,) = figure.axes
    (line,) = [line for line in ax.lines if line.get_label() == "Observed"]
    assert set(line.get_ydata()) == {point.observed for point in points}
    (outer,) = [area for area in ax.collections if area.get_label() == "95% expected"]
    assert set(outer.get_paths()[0].vertices[:, 1]) == {point.expected[k] for point in points for k in (0, 4)}
    assert figure.get_size_inches().tolist() == [4, 3]
    with pytest.raises(hepad.HepadError, match="the limit has no family 'other'; give one of"):
        hepad.plot.band(limit, "other")


def test_a_fit_in_the_users_axes(result):
    figure, style = Figure(), dict(mpl.rcParams)
    other, ax = figure.subplots(2)
    assert hepad.plot.candidate(result, result.candidates[0], ax=ax) is figure
    assert (figure.axes, other.has_data(), dict(mpl.rcParams)) == ([other, ax], False, style)
    assert ax.xaxis.label.get_fontsize() == other.xaxis.label.get_fontsize()
    curves = {line.get_label(): line.get_ydata() for line in ax.lines}
    excess = np.sum(curves["Fit"] - curves["Background"]) * np.diff(EDGES)[0]
    assert excess == pytest.approx(result.candidates[0].signal_events, rel=0.01)


def test_the_fit_of_a_region(found):
    view = found.regions[0]
    ax = Figure().subplots()
    hepad.plot.candidate(replace(found, spectrum_fit=None), view.candidate, ax=ax)
    (data,) = [line.get_ydata() for line in ax.lines if line.get_label() == "Data"]
    assert data.sum() == view.spectrum.counts.sum()


def test_what_cannot_be_drawn_is_refused(result):
    with pytest.raises(hepad.HepadError, match="no candidate 99; give one of its own, or 0 to"):
        hepad.plot.candidate(result, 99)
    with pytest.raises(hepad.HepadError, match="a blind search shows no candidates"):
        hepad.plot.candidate(replace(result, blind=True, candidates=()))
    with pytest.raises(hepad.HepadError, match="takes one matplotlib Axes, not a ndarray"):
        hepad.plot.candidate(result, ax=Figure().subplots(2))
    with pytest.raises(hepad.HepadError, match="takes True for a bar"):
        hepad.search((COUNTS, EDGES), progress="yes")
