import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import UserError, read_table
from harness.reading import Origin, files

POLAR = {"alpha": [-2.5, 0, 4], "CL": [-0.25, 0.001, 0.5]}
ROWS = "-2.5,-0.25\n0,0.001\n4,0.5\n"
CSV = "alpha,CL\n" + ROWS

SAME_TABLE = {
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", "   "),
    "bars": "| alpha | CL |\n|---|---|\n| -2.5 | -0.25 |\n| 0 | 0.001 |\n| 4 | 0.5 |\n",
    "tabs that align": "alpha\t\tCL\n-2.5\t-0.25\n0\t\t0.001\n4\t\t0.5\n",
    "spaced names over tabs": "alpha CL\n" + ROWS.replace(",", "\t"),
    "comma and tab": CSV.replace(",", ",\t"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CSV.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": CSV.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'alpha,CL\n"-2,5","-0,25"\n0,"0,001"\n4,"0,5"\n',
    "windows": "\ufeff" + CSV.replace("\n", "\r\n") + "\x1a",
    "old mac": CSV.replace("\n", "\r"),
    "padded quotes": '  "alpha"  ,   "CL"  \n' + ROWS,
    "comments": "# a, b; c\n% more\nalpha,CL\n! first\n" + ROWS + "// end\n",
    "commented names": "# Tunnel run\n# alpha CL\n" + ROWS.replace(",", " "),
    "commented csv names": "# alpha,CL\n" + ROWS,
    "remarks after rows": "alpha CL\n-2.5 -0.25 # stalled\n0 0.001\n4 0.5 ! again\n",
    "titles": "Wing 3, run 12\nDate,2024-03-01\nPoints,3\n\n" + CSV,
    "title over spaces": "Run 12, second try\nalpha CL\n----- --\n" + ROWS.replace(",", " "),
    "empty rows": "alpha,CL\n\n-2.5,-0.25\n,\n0,0.001\n  \n4,0.5\n,\n",
    "closing separators": CSV.replace("\n", ",\n"),
    "closing separators on rows": "alpha,CL\n" + ROWS.replace("\n", ",\n"),
    "excel's hint": "sep=;\n" + CSV.replace(",", ";"),
    "fortran": "alpha CL\n-2.5D0 -2.5d-1\n0.D+00 1.0D-3\n+4. .5\n",
    "typeset minus": CSV.replace("-", "−"),
    "joined files": "Run\nalpha,CL\n-2.5,-0.25\nRun\nalpha,CL\n0,0.001\n4,0.5\n",
    "dashes for units": "alpha,CL\n-,-\n" + ROWS,
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_layouts_give_the_same_table(read, content):
    assert read(content) == POLAR


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_usual_encodings(read, encoding):
    assert read(CSV.replace("alpha", "Höhe (°)").encode(encoding)) == {"Höhe (°)": POLAR["alpha"], "CL": POLAR["CL"]}


@pytest.mark.parametrize(("name", "encoding"), [("Угол", "cp1251"), ("迎え角", "shift_jis"), ("攻角", "gbk")])
def test_other_encodings_keep_their_numbers_and_can_be_named(read, name, encoding):
    content = CSV.replace("alpha", name).encode(encoding)
    assert list(read(content).values()) == list(POLAR.values())
    assert list(read(content, encoding=encoding)) == [name, "CL"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("alpha [deg] CL [-]\n1 2.5\n", ["alpha [deg]", "CL [-]"]),
        ("angle of attack   lift force\n1 2.5\n", ["angle of attack", "lift force"]),
        ('"angle of attack" CL\n1 2.5\n', ["angle of attack", "CL"]),
        ("alpha,V,CL\ndeg,m/s,-\n1,2,3\n", ["alpha (deg)", "V (m/s)", "CL"]),
        ("alpha V\n[deg] [m/s]\n1 2\n", ["alpha (deg)", "V (m/s)"]),
        ("# alpha V\n# [deg] [m/s]\n1 2\n", ["alpha (deg)", "V (m/s)"]),
        ("Clark Y\n#   x    Cp\n1 2\n", ["x", "Cp"]),
        ("x Cp\n# first run\n1 2\n", ["x", "Cp"]),
        ("'x','Cp'\n1,2\n", ["x", "Cp"]),
        ("foil       x  y\nNACA 0012  1  2\nE387       3  4\n", ["foil", "x", "y"]),
        ("J,N,K\n1,2,3\n", ["J", "N", "K"]),
        ('"CL\n[-]",x\n1,2\n', ["CL [-]", "x"]),
        (",x,y\n0,1.5,2\n1,2.5,3\n", ["col1", "x", "y"]),
        ("x,CL,CL\n1,2,3\n", ["x", "CL (column 2)", "CL (column 3)"]),
        (",wing,,tail,\nx,CL,CD,CL,CD\n1,2,3,4,5\n", ["x", "wing CL", "wing CD", "tail CL", "tail CD"]),
        ("|,$,<b>,=1+1,rms[Rho],α\n1,2,3,4,5,6\n", ["|", "$", "<b>", "=1+1", "rms[Rho]", "α"]),
        ("=1+1,|U|\n1,2\n", ["=1+1", "|U|"]),
        ("Angle of attack\n1.5\n", ["Angle of attack"]),
        ("alpha\n1,5\n2,25\n", ["alpha"]),
        ("1,5\n2,25\n", ["col1", "col2"]),
        ("foil,n\nNACA 0012,5\nNACA 2412,7\n", ["foil", "n"]),
        ("foil\tn\nNACA 0012\t5\nNACA 2412\t7\n", ["foil", "n"]),
        ("foil,x,y\na;b,1,2\nc;d,3,4\n", ["foil", "x", "y"]),
        ("foil x y\nclark 1,5 2,5\neppler 3,5 4,5\n", ["foil", "x", "y"]),
    ],
)
def test_names(read, content, names):
    assert list(read(content)) == names


def test_a_file_without_names_keeps_its_first_row(read):
    assert read(ROWS) == {"col1": POLAR["alpha"], "col2": POLAR["CL"]}
    assert read(ROWS, names=["alpha", "CL"]) == POLAR
    assert read("oops,1\n2,3\n4,5\n")["col1"] == ["oops", "2", "4"]
    with pytest.raises(UserError, match="1 names for 2 columns"):
        read(ROWS, names=["alpha"])


@pytest.mark.parametrize("first", ["nan,nan", "failed,failed", "#N/A,#N/A", "1.5,", "#DIV/0!,2", "n/a,n/a"])
def test_a_bad_first_row_is_neither_a_header_nor_lost(read, first):
    table = read(f"alpha,CL\n{first}\n{ROWS}")
    assert list(table) == ["alpha", "CL"]
    assert len(table["CL"]) == 4


def test_numbers_as_names_need_the_header_setting(read):
    with pytest.raises(UserError, match=r"data\.header=1"):
        read("0,1,2\n0.5,0.25,0.1\n")
    assert read("0,1,2\n0.5,0.25,0.1\n", header=1) == {"0": [0.5], "1": [0.25], "2": [0.1]}
    assert read("0,1,2\n0.5,0.25,0.1\n", header=0)["col2"] == [1, 0.25]


def test_thousands_are_read_only_where_the_file_proves_them(read):
    assert read('Re,x\n"1,000,000",0.5\n"2,500",1.5\n')["Re"] == [1e6, 2500]
    assert read("Re;x\n1.000.000;0,5\n2.500;1,125\n") == {"Re": [1e6, 2500], "x": [0.5, 1.125]}
    for doubtful in ("Re;x\n2.500;0,5\n3.000;1,5\n", "Re;x\n2,500;1\n3,000;2\n"):
        with pytest.raises(UserError, match=r"line 2, column 'Re'.*data\.decimal"):
            read(doubtful)
    assert read("Re;x\n2.500;0,5\n", decimal="comma")["Re"] == [2500]
    assert read("Re;x\n2,500;1\n", decimal="comma")["Re"] == [2.5]
    assert read("Re;x\n2,500;1\n", decimal="point")["Re"] == [2500]


def test_fortran_drops_the_letter_of_a_long_exponent(read):
    assert read("x y\n1 0.5-100\n2 1.0\n")["y"] == [0.5e-100, 1]


@pytest.mark.parametrize("line", ["7", "7,8,9", "Total,9", "end of data"])
def test_a_broken_line_stops_the_reading_unless_it_may_be_dropped(write, line):
    path = write(f"{CSV}\n{line}\n")
    with pytest.raises(UserError, match=r"table.dat, line 6 .*data.drop_bad_rows=true"):
        read_table(path)
    frame = read_table(path, drop_bad_rows=True)
    assert frame.to_dict("list") == POLAR
    assert "line 6" in Origin.of(frame).notes[0]


def test_a_remark_column_may_be_left_off(read):
    assert read("x,y,remark\n1,2\n3,4,stalled\n5,6\n")["y"] == [2, 4, 6]


def test_an_empty_cell_between_tabs_shifts_nothing(read):
    table = read("x\ty\tz\n1\t\t3\n4\t5\t6\n7\t8\t\n")
    assert table["z"][:2] == [3, 6]
    assert math.isnan(table["y"][0])


def test_a_row_in_a_comment_is_mentioned(write):
    assert "line 5 looks like a row" in Origin.of(read_table(write(CSV + "#8,0.9\n"))).notes[0]


def test_lines_are_counted_through_comments_blanks_and_quoted_breaks(write):
    frame = read_table(write('# note\nfoil,x\n\n"two\nlines",1\n# skip\n10" prop,2\nb,3\n'))
    assert list(frame["foil"]) == ["two lines", '10" prop', "b"]
    assert [Origin.of(frame).locate(row).rpartition(" ")[2] for row in range(3)] == ["4", "7", "8"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows of numbers"),
        ("alpha,CL\n", "no rows of numbers"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "2 names, but line 2 has 4 values"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3"),
        ("x,y\n1,2\ny,x\n3,4\n", "line 3 names the columns in a new order"),
        (b"\xd0\xcf\x11\xe0 and so on", "Save it as xlsx"),
        (CSV.encode("utf-16-le"), "data.encoding=utf-16-le"),
        ("x,y\n1,2\n3,4\nx,y,z\n5,6,7\n8,9,1\n", "line 2 is above the names on line 4"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "no readable xlsx"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_source_past_the_size_limit_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="the limit is 10"):
        read(CSV)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 30), st.integers(2, 6)),
    layout=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), (" ", ",")]),
    named=st.booleans(),
    title=st.sampled_from(["", "# made by hand, twice\n", "Results of the third run of 2024 in the tunnel\n\n"]),
)
def test_written_numbers_come_back_exactly(tmp_path_factory, seed, shape, layout, named, title):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape[1])).add_prefix("c")
    path = tmp_path_factory.getbasetemp() / "exact.txt"
    path.write_text(title + frame.to_csv(sep=layout[0], decimal=layout[1], index=False, header=named))
    np.testing.assert_array_equal(read_table(path), frame)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(["", "a,b\n", "variables=a,b\nzone\n", '(labels "a" "b")\n', "# Time\n", "# Probe 0 (0 0 0)\n"]),
    st.lists(st.sampled_from([*',;\t "#()=\n\n\n', "1", "2.5", "a", "-", "zone ", "i=", "Re", "é"]), max_size=30),
)
def test_any_text_is_read_or_refused_without_a_crash(tmp_path_factory, start, pieces):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(start + "".join(pieces), encoding="utf-8")
    try:
        assert len(read_table(path))
    except UserError as error:
        assert "any.txt" in str(error)
