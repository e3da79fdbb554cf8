import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepad import HepadError, HepadWarning, read_table
from hepad.io.formats import open_source
from hepad.io.inputs import Input

EXPECTED = {"event": [2**63 + 1, 2, 3], "mjj": [3456.5, 0.25, -1000.0], "selected": [True, False, True]}
BIG = 2**63 + 1


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (path := tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        table = read_table(path, **options)
        return {name: table[name].tolist() for name in table.fields}

    return run


@pytest.mark.parametrize(
    "text",
    [
        f"event,mjj,selected\n{BIG},3456.5,True\n2,0.25,False\n3,-1e3,True",
        f"\ufeffEVENT;Mjj;Selected\r\n{BIG};3456,5;TRUE\r\n2;0,25;FALSE\r\n3;-1000;TRUE\r\n",
        f"sep=;\nevent;mjj;selected;\n{BIG};3.456,5;true;\n2;0,25;false;\n3;−1.000;true;\n",
        f'event,mjj,selected\r{BIG},"3,456.5",true\r2,0.25,false\r3,"-1,000",true\r',
        f'"event","mjj","selected"\n"{BIG}","3456,5","true"\n"2","0,25","false"\n"3","-1000","true"\n',
        f"Run 3, dijets,,\n,,\n\nevent, mjj, selected\n{BIG}, 3456.5, true\n,,\n2, .25, false\n\n3, -1000., true\n,,\n",
        f"event\tmjj\tselected\n{BIG}\t3\u202f456,5\ttrue\n# a comment\n2\t0,25\tfalse\n3\t-1 000\ttrue\n",
        f"# made by savetxt\n# event mjj selected\n{BIG}   3456.5 true\n  2 0.25 false\n3 -1000 true\n",
        f",event,mjj,selected\n0,{BIG},3456.5,True\n1,2,0.25,False\n2,3,-1000,True\n",
        f"Dijet table\nevent|mjj|selected\n{BIG}|3'456.5|True\n2|0.25|False\n3|-1'000|True\n",
    ],
    ids=["plain", "German", "grouped", "English", "quoted", "titled", "French", "blanks", "index", "Swiss"],
)
@pytest.mark.filterwarnings("ignore:.*rows of empty cells")
def test_as_people_save_it(read, text):
    assert read(text) == EXPECTED


def test_gaps_are_nan_and_text_is_carried(read):
    table = read('x,note,y\n1,"two\nlines, quoted",\nn/a,b,2\n')
    np.testing.assert_array_equal([table["x"], table["y"]], [[1, np.nan], [np.nan, 2]])
    assert table["note"] == ["two\nlines, quoted", "b"]


def test_a_row_of_empty_cells_among_the_data_is_reported(read):
    with pytest.warns(HepadWarning, match="1 rows of empty cells are left out, from line 4"):
        assert read(",\nx,y\n1,2\n,\n\n3,4\n,\n")["x"] == [1, 3]


def test_a_late_fraction_is_not_cut_to_a_whole_number(read):
    assert read("x,y\n" + "1,1\n" * 5000 + "1.5,1\n")["x"][-2:] == [1, 1.5]


@pytest.mark.parametrize(
    "text",
    [
        'event,x\n"4,611,686,018,427,387,905",0.5\n−7,1\n',
        "event;x\n4.611.686.018.427.387.905;0,5\n-7;1\n",
        "event,x\n4611686018427387905.0,0.5\n-7.0,1\n",
        "event,x\n+4611686018427387905,0.5\n-7,1\n",
    ],
)
def test_an_id_stays_exact_in_any_notation(read, text):
    assert read(text)["event"] == [2**62 + 1, -7]


def test_only_the_columns_that_are_asked_for_must_be_numbers(read):
    assert read("x,y\n1,2\n3,4\n5,6\n7,oops\n", columns=["x"]) == {"x": [1, 3, 5, 7]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x;y\n1.234;2\n5.678;3\n", "'1.234' could be a decimal or a thousands"),
        ("x;y\n1.5;2\n5,25;3\n", "different decimal marks"),
        ("x;y\n" + "0,5;1\n" * 500 + "1.5;1\n", "line 502 has '1.5'"),
        ("x,y\n1,2\n3,4\n5,6\n7\n", "line 5 has 1 cells"),
        ("x,y\n1,2\n3,4\n5,6\nTotal,12\n", "line 5 has 'Total'"),
        ("x,y\n12 GeV,2\n3,4\n5,6\n7,8\n", "lines 1 and 2|line 2"),
        ("x,y\nGeV,GeV\n1,2\n3,4\n", "lines 1 and 2"),
        (f"event,x\n{BIG},1\n,2\n", "line 2 has '9223372036854775809' .* would be rounded"),
        ("event,x\n" + "1.0,1\n" * 300 + f"{BIG},1\n", "line 302 .* would be rounded"),
        ("x,x\n1,2\n", "'x' is used more than once"),
        ('x,y\n1,"2\n3,4\n', "line 2 opens a quote"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-16"),
        ("x,é\n1,2\n".encode("latin-1"), "UTF-8"),
        ("Dear reader,\nthis is\nno table at all\n", "not a table"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(read, text, cause):
    with pytest.raises(HepadError, match=cause):
        read(text)


@given(
    st.lists(st.tuples(st.floats(), st.integers(-(2**63), 2**63 - 1)), min_size=1),
    st.sampled_from([",.", ";,", "\t.", " ."]),
)
def test_numbers_survive_exactly(tmp_path_factory, rows, marks):
    rows = [(0.5, 1), *rows]
    text = "\n".join(f"{a}{marks[0]}{b}".replace(".", marks[1]) for a, b in [("x", "n"), *rows])
    (path := tmp_path_factory.mktemp("csv") / "t").write_text(text)
    table = read_table(path)
    np.testing.assert_array_equal(table.x, [x for x, _ in rows])
    assert table.n.tolist() == [n for _, n in rows]


def test_a_title_is_not_the_header_of_a_table_that_has_none(read):
    assert read("Run 3,,\n5,6,7\n8,9,4\n") == {"0": [5, 8], "1": [6, 9], "2": [7, 4]}
    assert read("x,,\n5,,\n8,,\n") == {"x": [5, 8]}


@pytest.mark.parametrize("cell", ["#DIV/0!", "-"])
def test_a_faulty_first_cell_is_not_the_header_of_a_single_column(read, cell):
    with pytest.raises(HepadError, match="lines 1 and 2 both look like the header"):
        read(f"mjj\n{cell}\n1.5\n2.5\n3.5\n")
    assert read("Masses\nmjj\n1.5\n2.5\n3.5\n") == {"mjj": [1.5, 2.5, 3.5]}


@pytest.mark.parametrize("last", ["1234.5", '"1,234.5"'], ids=["by pyarrow", "cell by cell"])
def test_text_keeps_its_quotes_and_line_breaks(read, last):
    table = read(f'note,x\n"say ""hi""",0.5\n"two\nlines",2\nNA,3\nplain,{last}\n')
    assert table == {"note": ['say "hi"', "two\nlines", "NA", "plain"], "x": [0.5, 2, 3, 1234.5]}


def test_a_quoted_cell_may_follow_a_blank(read):
    assert read('x, note\n1, "a, b"\n2, "c"\n') == {"x": [1, 2], "note": ["a, b", "c"]}


def test_stray_quotes_do_not_join_two_rows(read):
    with pytest.raises(HepadError, match="line 2 has a stray quote"):
        read('x,size\n1,5" disk\n2,3" disk\n3,tape\n4,tape\n')


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_ranges_are_read_in_any_order_and_faults_keep_their_line(tmp_path, newline):
    rows = "".join(f'{number},"é\n{number}"\n# a comment\n' for number in range(3071))
    (path := tmp_path / "t.csv").write_text(f"n,note\n{rows}oops,last\n", "utf-8-sig", newline=newline)
    with open_source(Input(str(path))) as source:
        for start, stop in [(2048, 2050), (0, 3), (1020, 1030), (3072, 3072), (1023, 1024)]:
            columns = source.read(["n", "note"], start, stop)
            assert columns["n"].tolist() == list(range(start, stop))
            assert columns["note"].tolist() == [f"é\n{number}" for number in range(start, stop)]
        with pytest.raises(HepadError, match=f"line {2 + 3 * 3071} has 'oops'"):
            source.read(["n"], 3070, 3072)
