import pytest

from harness import UserError, read_table
from harness.reading.stated import stated_values

POLAR = """
       XFOIL         Version 6.99

 Calculated polar for: Plank 12

 1 1 Reynolds number fixed          Mach number fixed

 xtrf =   1.000 (top)        1.000 (bottom)
 Mach =   0.100     Re =     0.250 e 6     Ncrit =   9.000

   alpha    CL        CD     Top Xtr Bot Xtr   XCp
  ------ -------- --------- -------- ------- -------
  -1.000  -0.1000   0.01000   0.9000  0.5000  0.2500
   2.000   0.2000   0.02000   0.8000  0.6000-10.2600
"""


def test_polar(read):
    assert read(POLAR) == {
        **{"alpha": [-1, 2], "CL": [-0.1, 0.2], "CD": [0.01, 0.02], "Top Xtr": [0.9, 0.8], "Bot Xtr": [0.5, 0.6]},
        **{"XCp": [0.25, -10.26], "Mach": [0.1, 0.1], "Re": [250_000, 250_000], "Ncrit": [9, 9]},
    }


def test_xflr5s_unnamed_values_come_before_its_last(read):
    table = read(POLAR.replace("0.5000 ", "0.5000 0.0 0.0").replace("0.6000", "0.6000 0.0 0.0"))
    assert (table["XCp"], table["col6"]) == ([0.25, -10.26], [0, 0])


def test_a_polar_whose_re_follows_the_lift_has_no_column_re(read):
    table = read(POLAR.replace("Reynolds number fixed", "Reynolds number ~ 1/sqrt(CL)"))
    assert "Re" not in table
    assert table["Re_sqrtCL"] == [250_000] * 2


def test_polars_in_one_file_keep_their_own_conditions(read):
    table = read(POLAR + POLAR.replace("0.250 e", "0.500 e").replace("Plank", "Wedge"))
    assert table["Re"] == [250_000] * 2 + [500_000] * 2
    assert table["airfoil"] == ["Plank 12"] * 2 + ["Wedge 12"] * 2


def test_xflr5_csv(read):
    assert read(POLAR.partition("   alpha")[0] + "alpha,CL,Top Xtr\n1.0,0.1,0.9\n")["Top Xtr"] == [0.9]


def test_su2_history_and_its_last_row(read):
    history = '"Inner_Iter",   "rms[Rho]"  ,   "CD"   \n   0,   -1.5,   0.2\n   1,   -9.5,   0.01\n'
    assert read(history)["rms[Rho]"] == [-1.5, -9.5]
    assert read(history, last_row=True) == {"Inner_Iter": [1], "rms[Rho]": [-9.5], "CD": [0.01]}


def test_openfoam_coefficients(read):
    content = "# Force coefficients\n# liftDir : (0 1 0)\n# lRef : 1\n#\n# Time  \tCd  \tCd(f)\n1  \t0.5\t0.25\n"
    assert read(content) == {"Time": [1], "Cd": [0.5], "Cd(f)": [0.25]}


@pytest.mark.parametrize(
    ("content", "fifth"),
    [
        ("# Time forces(pressure viscous)\n1 ((2 3 4) (5 6 7))\n", "forces_viscous_x"),
        ("# Time forces(pressure, viscous)\n1 ((2 3 4) (5 6 7))\n", "forces_viscous_x"),
        ("# Time\t(total_x total_y total_z)\t(p_x p_y p_z)\n1\t(2 3 4)\t(5 6 7)\n", "p_x"),
        ("# Probe 0 (0 0 0)\n# Probe 1 (1 0 0)\n#  Probe 0 1\n#  Time\n1 (2 3 4) (5 6 7)\n", "probe1_x"),
    ],
)
def test_openfoam_vectors(read, content, fifth):
    table = read(content)
    assert list(table.values()) == [[i] for i in range(1, 8)]
    assert table[fifth] == [5]


def test_fluent_curves_and_reports(read):
    head = '(title "Cp")\n(labels "Position" "Pressure Coefficient")\n\n'
    upper, lower = '((xy/key/label "upper")\n0\t1\n0.5\t-1\n)\n', '((xy/key/label "lower")\n0.5\t0.2\n)\n'
    assert read(head + upper) == {"Position": [0, 0.5], "Pressure Coefficient": [1, -1]}
    assert read(head + upper + lower)["zone"] == ["upper", "upper", "lower"]
    assert read('"cd-rfile"\n"Iteration" "cd"\n("Iteration" "cd")\n1 0.5\n') == {"Iteration": [1], "cd": [0.5]}


def test_aviary_names_lose_their_marks(read):
    content = "# Area = 10. sqft\nAltitude (ft, input), Mach (input), CL (output)\n 0.0, 0.2, 0.5\n"
    assert read(content) == {"Altitude (ft)": [0], "Mach": [0.2], "CL": [0.5]}


def test_tecplot_zones_and_their_conditions(read):
    content = '# Re=3 million\nvariables="x, m","cp"\nzone, t="alpha=0"\n0 -.5\nzone t="alpha=10, M=0.3"\n0 1\n1 2\n'
    table = read(content)
    assert table.pop("Mach")[1:] == [0.3, 0.3]
    assert table == {
        **{"x, m": [0, 0, 1], "cp": [-0.5, 1, 2], "Re": [3e6] * 3, "alpha": [0, 10, 10]},
        "zone": ["alpha=0", "alpha=10, M=0.3", "alpha=10, M=0.3"],
    }


@pytest.mark.parametrize(
    "content",
    [
        'TITLE = "t"\nVARIABLES = "x"\n"y"\nZONE T="a"\n I=3, J=1, ZONETYPE=Ordered\n DATAPACKING=POINT\n1 7\n2 7\n3 8',
        "VARIABLES = x, y\nZONE I=3, F=BLOCK\n1 2\n3 2*7 8\n",
        "VARIABLES = x y\nZONE I=3\n1\n7\n2\n7\n3\n8\n",
        'VARIABLES = "x","y"\nZONE NODES=3, ELEMENTS=2, DATAPACKING=POINT, ZONETYPE=FELINESEG\n1 7\n2 7\n3 8\n1 2\n2 3',
        'VARIABLES = \\\n"x",  "y"\n1,  7\n2,  7\n3,  8\n',
        '# variables="x","y"\n1 7\n2 7\n3 8\n',
        'variables="x","y"\n#variables="a","b"\nzone\n1 7\n2 7\n3 8\nTEXT X=1, Y=2, T="note"\n',
    ],
)
def test_tecplot_packings(read, content):
    assert read(content) == {"x": [1, 2, 3], "y": [7, 7, 8]}


def test_tecplot_keeps_a_bad_first_row(read):
    assert read("variables=x,y\nzone\nfailed 7\n2 7\n3 8\n")["x"] == ["failed", "2", "3"]


@pytest.mark.parametrize(
    ("zone", "message"),
    [
        ("ZONE I=3\n1 7\n2 7\n", "declares 3 points but has 2"),
        ("ZONE I=3, F=BLOCK\n1 2 3 7 7\n", "5 values"),
        ("ZONE\n1 2 3\n4 5 6\n", "do not have 2 values"),
        ("ZONE N=3, E=1, F=FEPOINT, ET=TRIANGLE\n0 0 9\n1 0 9\n1 1 9\n1 2 3\n", "12 values"),
        ("ZONE N=3, E=1, F=FEPOINT, ET=TRIANGLE\n0\n1\n1\n1 2 3\n", "do not have 2 values"),
        ("ZONE N=3, E=1, F=FEBLOCK, ET=TRIANGLE\n0 1 1\n0 0 1\n9 9 9\n1 2 3\n", "12 values"),
        ("ZONE N=3, E=1\n0 0 9\n1 0 9\n1 1 9\n1 2 3\n", "do not have 2 values"),
        ("ZONE I=2, VARLOCATION=([2]=CELLCENTERED), DATAPACKING=BLOCK\n1 2 7\n", "cell-centred"),
    ],
)
def test_tecplot_zones_that_form_no_rows(read, zone, message):
    with pytest.raises(UserError, match=f"line 2: .*{message}"):
        read("VARIABLES = x, y\n" + zone)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Mach =   0.000     Re =     0.300 e 6", {"Mach": 0, "Re": 3e5}),
        ("# Re=6 million, tripped", {"Re": 6e6}),
        ("Re = 1,500,000; AoA: -2.5°", {"Re": 1.5e6, "alpha": -2.5}),
        ("Re=3x10^6 M=.7", {"Re": 3e6, "Mach": 0.7}),
        ("Re = 200k, T = 300 K, V=30m/s", {"Re": 2e5, "T": 300, "V": 30}),
        ("Reynolds number: 2.5e5", {"Re": 2.5e5}),
        ("Reynolds number,50000", {"Re": 5e4}),
        ("Mach 0,3", {"Mach": 0.3}),
        ("alpha = 0.1 rad", {"alpha (rad)": 0.1}),
        ("M = 1200 kg", {"M": 1200}),
        ("alpha = 0, 5, 10", {}),
        ("Re = 1e5 to 3e5", {}),
        ("Date: 2024-03-01, time: 12:30", {}),
    ],
)
def test_stated_values(text, values):
    assert stated_values(text) == values


@pytest.mark.parametrize("mark", ["# ", ""])
def test_a_condition_stated_again_applies_to_the_rows_below_it(read, mark):
    content = f"{mark}Mach = 0.3\nalpha CL\n0 0.1\n2 0.3\n\n{mark}Mach = 0.5\n0 0.2\n"
    assert read(content) == {"alpha": [0, 2, 0], "CL": [0.1, 0.3, 0.2], "Mach": [0.3, 0.3, 0.5]}


def test_a_column_outranks_the_preamble(read):
    assert read("# Mach = 0.3\nmach,CL\n0.5,1\n") == {"mach": [0.5], "CL": [1]}


def test_each_side_of_a_polar_may_have_its_ncrit(write, tmp_path):
    for name, ncrit in {"a": "9.000", "b": "5.000  5.000", "other": "9.000  3.000"}.items():
        write(POLAR.replace("9.000", ncrit), f"{name}.txt")
    assert "Ncrit_bottom" not in read_table(tmp_path / "?.txt")
    frame = read_table(tmp_path / "*.txt", last_row=True)
    assert (list(frame["Ncrit"]), list(frame["Ncrit_bottom"])) == ([9, 5, 9], [9, 5, 3])


@pytest.mark.parametrize("layout", ["{:9.5f}", "{:12.5E}"])
@pytest.mark.parametrize("peak", [-11.25, 111.25])
@pytest.mark.parametrize("rows_above", [3, 60])
def test_fixed_width_numbers_may_touch(read, layout, peak, rows_above):
    rows = [(0.5, 0.05, -1)] * rows_above + [(0.001, -0.004, peak), (1, -0.001, -0.25)]
    content = "Plank 12\n Alfa =   4.00000 Re =  5000000.000\n#    x        y        Cp  \n"
    table = read(content + "".join("".join(map(layout.format, row)) + "\n" for row in rows), drop_bad_rows=True)
    assert list(zip(table["x"], table["y"], table["Cp"], strict=True)) == rows


def test_a_short_row_is_placed_only_where_padding_proves_its_columns(read):
    assert read("   a    b    c\n 1.0 10.0  2.0\n10.0  1.0  3.0\n 1.0       4.0\n")["c"] == [2, 3, 4]
    with pytest.raises(UserError, match="line 4 has 2 values"):
        read("a b c\n1.0  2.0  3.0\n4.0  5.0  6.0\n7.0  9.0\n")


def test_one_padded_column_makes_no_labels_of_the_others(read):
    table = read("%eval_id interface x f\n1        NO_ID 0.25 3\n2        NO_ID 0.5 4\n")
    assert table == {"eval_id": [1, 2], "interface": ["NO_ID"] * 2, "x": [0.25, 0.5], "f": [3, 4]}


def test_a_comment_may_end_a_line_of_a_csv(read):
    assert read("Mach (input), Thrust (lbf, output) # at sea level\n0.1, 100 # idle, cold\n0.2, 90\n") == {
        "Mach": [0.1, 0.2],
        "Thrust (lbf)": [100, 90],
    }
    assert read("x,Run #,Probe #2\n1,2,tap #3\n") == {"x": [1], "Run #": [2], "Probe #2": ["tap #3"]}


def test_a_probe_outside_the_mesh_is_missing(write):
    frame = read_table(write("# Probe 0 (0 0 0)\n# Probe 1 (9 0 0)  # Not Found\n# Time 0 1\n1 0.5 -1e+300\n"))
    assert (frame["probe0"][0], frame["probe1"].isna().all()) == (0.5, True)
