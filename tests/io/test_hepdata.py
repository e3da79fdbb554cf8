"""Tables in the CSV and the YAML that HEPData gives for download."""

import numpy as np
import pytest
import yaml
from scipy.stats import chi2, norm
from support import reference

import hepad
from hepad import HepadError
from hepad.io.histogram import histogram_of
from hepad.searches.config_file import config_text

PREAMBLE = """#: table_doi: 10.17182/hepdata.0.v1/t1
#: name: Figure 1
#: description: A mass spectrum, with a stray " and
a second line, 1, 2, 3.

#: data_file: figure_1.yaml
#: keyword cmenergies: 13000.0
"""
CSV = (
    PREAMBLE
    + r"""#: SQRT(S) [GeV],,,13000
#: Process,,,Data
$m_{\mu\mu}$ [GEV],$m_{\mu\mu}$ [GEV] LOW,$m_{\mu\mu}$ [GEV] HIGH,Events,stat +,stat -,"sys,lumi +","sys,lumi -"
105.0,100,110,400,10%,-10%,2.5%,-2.5%
115.0,110,120,-,0,0,0,0
125.0,120,130,-3.5,4,-6,0,0

#: SQRT(S) [GeV],,,13000
#: Process,,,Fit
$m_{\mu\mu}$ [GEV],$m_{\mu\mu}$ [GEV] LOW,$m_{\mu\mu}$ [GEV] HIGH,Events
105.0,100,110,390.5
115.0,110,120,200
125.0,120,130,1e2

"""
)
YAML = r"""dependent_variables:
- header: {name: Events}
  qualifiers:
  - {name: SQRT(S), units: GeV, value: 13000}
  - {name: Process, value: Data}
  values:
  - errors:
    - {label: stat, symerror: 10%}
    - {label: 'sys,lumi', symerror: 2.5%}
    value: 400
  - {value: '-'}
  - errors:
    - asymerror: {minus: -6, plus: 4}
      label: stat
    value: -3.5
- header: {name: Events}
  qualifiers:
  - {name: SQRT(S), units: GeV, value: 13000}
  - {name: Process, value: Fit}
  values:
  - {value: 390.5}
  - {value: '200'}
  - {value: 1e2}
independent_variables:
- header: {name: '$m_{\mu\mu}$', units: GEV}
  values:
  - {high: 110, low: 100}
  - {high: 120, low: 110}
  - {high: 130, low: 120}
"""


@pytest.fixture(params=["csv", "yaml"])
def table(request, tmp_path):
    path = tmp_path / f"table.{request.param}"
    path.write_text({"csv": CSV, "yaml": YAML}[request.param])
    return path


def read(given, tree=None):
    return histogram_of(given, tree, "data")


def of_text(tmp_path, text, tree=None):
    (path := tmp_path / "table").write_text(text)
    return read(path, tree)


def of_rows(tmp_path, rows):
    return of_text(tmp_path, PREAMBLE + "\n".join(rows))


def test_both_formats_give_the_same_bins(table):
    found = read(f"{table}:Data")
    assert (found.label, found.edges.tolist()) == ("m_{μμ} [GeV]", [100, 110, 120, 130])
    assert (found.values.tolist(), found.variances.tolist()) == ([400, 0, -3.5], [1600, 0, 25])
    assert found.is_used.tolist() == [True, False, True]
    assert found.notes[-1].endswith("uses: stat; it does not use: sys,lumi")


def test_a_variable_is_named_by_its_qualifier_or_number(table):
    for found in (read(f"{table}:fit"), read(f"{table}:2"), read(table, "Fit")):
        assert (found.values.tolist(), found.variances.tolist()) == ([390.5, 200, 100], [390.5, 200, 100])


@pytest.mark.parametrize(("name", "cause"), [(None, "it has 2"), ("Events", "2 of its"), ("3", "none of its")])
def test_no_variable_is_picked_unasked(table, name, cause):
    choices = r"1 \(Events, Process = Data\), 2 \(Events, Process = Fit\)"
    with pytest.raises(HepadError, match=f"{cause} dependent variables.*:1, from: {choices}"):
        read(table, name)


def test_a_written_config_keeps_the_variables(table, tmp_path):
    config = hepad.SearchConfig(table=f"{table}:Data", template=f"{table}:Fit")
    (tmp_path / "search.toml").write_text(config_text(config))
    again = hepad.SearchConfig.read(tmp_path / "search.toml")
    assert (read(again.table).values[0], read(again.template).values[0]) == (400, 390.5)


def test_a_csv_that_a_spreadsheet_saved_again(tmp_path):
    text = "\ufeff#: name: Figure 1;;\n#: data_file: a.yaml;;\nM;N;;\n1,5;2,25;;\n2,5;4;;\n;;\n"
    found = of_text(tmp_path, text)
    assert (found.edges.tolist(), found.values.tolist()) == ([1, 2, 3], [2.25, 4])


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_poisson_intervals_give_the_variance_of_the_count(tmp_path, scale):
    counts = np.array([0, 1, 2, 5, 30, 2000])
    ups = chi2.ppf(norm.cdf(1), 2 * counts + 2) / 2 - counts
    downs = counts - np.nan_to_num(chi2.ppf(norm.cdf(-1), 2 * counts) / 2)
    rows = [
        f"{k + 1},{n:.4g},{up:.3g},-{down:.3g}" for k, (n, up, down) in enumerate(scale * np.c_[counts, ups, downs])
    ]
    found = of_rows(tmp_path, ["M,N,error +,error -", *rows])
    assert found.variances / scale**2 == pytest.approx(counts, rel=0.02)


@pytest.mark.parametrize(
    ("labels", "variance"),
    [
        (["stat", "total"], 9),
        (["sys", "Statistical"], 16),
        (["stat+syst", "lumi"], 9),
        (["error", "error"], 25),
        (["jes", "Total"], 16),
        (["sys", "lumi"], 100),
    ],
)
def test_the_statistical_error_is_taken(tmp_path, labels, variance):
    errors = [{"label": label, "symerror": size} for label, size in zip(labels, (3, 4), strict=True)]
    content = {
        "independent_variables": [{"header": {"name": "M"}, "values": [{"value": 1}, {"value": 2}]}],
        "dependent_variables": [{"header": {"name": "N"}, "values": [{"value": 100, "errors": errors}] * 2}],
    }
    assert of_text(tmp_path, yaml.safe_dump(content)).variances.tolist() == [variance] * 2


def test_a_missing_side_is_like_the_other_and_a_bin_without_either_is_left_out(tmp_path):
    found = of_rows(tmp_path, ["M,N,stat +,stat -", "1,50,3,", "2,50,-,-4", "3,50,-,-"])
    assert (found.variances.tolist(), found.is_used.tolist()) == ([9, 16, 0], [True, True, False])


def test_bins_as_text_beside_a_constant_variable(tmp_path):
    found = of_rows(tmp_path, ["SQRT(S),M [TeV],Events / 100 GeV", "13,1-2,5", "13,2 - 4,6", "13,> 4,7"])
    assert (found.edges.tolist(), found.stated_width, "overflow" in found.notes[0]) == ([1, 2, 4], 0.1, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PREAMBLE, "no values"),
        (PREAMBLE + "M,N\n", "no independent variable with two bins"),
        (PREAMBLE + "M,N\n1,5\n2", "line 10 has 1 cells where its header has 2"),
        (PREAMBLE + "M,N\n1,5\n2,<3", "row 2 of 'N' is '<3', which is not a number"),
        (PREAMBLE + "M,N\n1,5\n2,5\n#DIV/0!,6", "row 3 of 'M' is '#DIV/0!'"),
        (PREAMBLE + "M,PT,N\n1,1,5\n2,3,6", "several independent variables, 'M', 'PT'"),
        (YAML[:-8], "line 29 is not valid YAML"),
        (YAML.replace("  - {high: 130, low: 120}\n", ""), "has 2 rows, but 'Events' has 3"),
        (YAML.replace("value: 400", "valeu: 400"), r"values\.0\.value is missing"),
        (YAML.replace("symerror: 10%", "symerr: 10%"), "symerr is not as HEPData writes it"),
        (YAML.replace("value: 400", "value: !!python/name:math.pi"), "it is empty"),
        ("---\nname: Table 1\ndata_file: one.yaml\n", "give one of them: one.yaml"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, cause):
    with pytest.raises(HepadError, match=f"table(:1)?: .*{cause}"):
        of_text(tmp_path, text, "1")


def test_published_tables():
    pentaquarks = read(reference("data/published/lhcb_pc_weighted.hepdata.csv"))
    assert (pentaquarks.edges[[0, -1]].tolist(), pentaquarks.variances[0]) == ([4034, 5126], pytest.approx(7.56536**2))
    tetraquark = read(reference("data/published/lhcb_tcc.hepdata.csv"))
    assert (np.flatnonzero(~tetraquark.is_used).tolist(), tetraquark.values[3]) == ([1], -0.39728)
