"""Files of many blocks, laid out as their solvers write them, with made-up numbers."""

import math

import pytest

from harness import UserError, read_table
from harness.reading import Origin
from harness.reading.stated import stated_values

STRICT_OR_NOT = pytest.mark.parametrize("drop", [False, True])


def fields(*values):
    return " ".join(f"{value:9.5f}" for value in values)


def vspaero_case(alpha, mach=0.2):
    stated = [("Sref_", 45, "Lunit^2"), ("Cref_", 2.5, "Lunit"), ("Mach_", mach, "no_unit"), ("AoA_", alpha, "deg")]
    stated += [("Beta_", 0, "deg"), ("Rho_", 0.002377, "Munit/Lunit^3"), ("Roll__Rate", 0, "rad/Tunit")]
    lines = "".join(f"{name:20} {value:12.7f} {unit:20}\n" for name, value, unit in stated)
    return f"{'*' * 180} \n\n# Name                   Value      Units\n{lines}\n"


def vspaero_loads(alpha, mach=0.2):
    strips = "".join(f"{1 + i // 3:9} {fields(i / 10, 1.5, 1, alpha * (0.1 - i / 100), 0.001, 0)}\n" for i in range(6))
    parts = "".join(
        f"{i:<9} {name:40} {fields(mach, alpha, 0, 0.3, 0.01)}\n" for i, name in [(1, "Wing"), (2, "H Tail")]
    )
    return (
        f"{vspaero_case(alpha, mach)}   Wing      Yavg     Chord     V/Vref      Cl        Cd        Cs\n{strips}\n\n\n"
        f"Comp      Component-Name                             Mach       AoA      Beta       CL        CDi\n{parts}\n"
    )


def vspaero_history(number, alpha):
    steps = "".join(f"{i:9} {fields(0.2, alpha, 0, alpha / 10 + 0.05 - i / 100)}      -nan\n" for i in range(1, 6))
    return (
        f"{vspaero_case(alpha)}Solver Case: {number} \n\n  Iter      Mach       AoA      Beta       CL         E \n"
        f"{steps}\n\nSkin Friction Drag Break Out:\n\n\nSurface                      CDo \n\n"
        "Wing                       0.00400 \nH Tail                     0.00100 \n"
    )


@STRICT_OR_NOT
@pytest.mark.parametrize("alphas", [[4], [-2, 4, 8]])
def test_loads_keep_their_flow_and_leave_out_the_totals_by_component(write, alphas, drop):
    frame = read_table(write("".join(map(vspaero_loads, alphas))), drop_bad_rows=drop)
    assert list(frame["alpha"]) == [alpha for alpha in alphas for _ in range(6)]
    assert list(frame["Cl"]) == pytest.approx([alpha * (0.1 - i / 100) for alpha in alphas for i in range(6)])
    assert set(frame["Mach"]) == {0.2}
    assert Origin.of(frame).settings["Sref"] == 45
    assert "side table" in Origin.of(frame).notes[0]


@pytest.mark.parametrize("alphas", [[2], [2, 6, 10]])
def test_each_case_of_a_history_has_its_last_row(read, alphas):
    table = read("".join(vspaero_history(*case) for case in enumerate(alphas, 1)), last_row=True)
    assert (table["AoA"], table["CL"]) == (alphas, [alpha / 10 for alpha in alphas])
    assert "alpha" not in table


@STRICT_OR_NOT
def test_cuts_keep_their_own_angle(read, drop):
    cuts = [(case, alpha, y) for case, alpha in [(1, -2), (2, 5)] for y in (0, 1.5)]
    content = "".join(
        f"BLOCK Cut_{1 + bool(y)}_at_Y:_{y:f} \nCase: {case} ... Mach: 0.300000 ... Alpha: {alpha:f} ... Beta: 0 ...\n"
        f"     x          y          z         dCp\n{fields(0.9, y, 0, alpha)}\n{fields(0.1, y, 0, 3 * alpha)}\n\n\n"
        for case, alpha, y in cuts
    )
    table = read(content, drop_bad_rows=drop)
    assert (table["alpha"], table["dCp"]) == ([-2] * 4 + [5] * 4, [-2, -6, -2, -6, 5, 15, 5, 15])
    assert len(set(table["zone"])) == 4


def avl_surface(number, name, lifts):
    strips = "".join(
        f"  {j:4} {j / 2:8.4f}   1.0000 {cl:8.4f} {cl:8.4f}" + (f" {0.25 + cl:8.3f}\n" if cl else "\n")
        for j, cl in enumerate(lifts, 4 * number)
    )
    return (
        f"\n  Surface #{number:2}     {name}\n     # Chordwise =  8   # Spanwise =  3     First strip = {4 * number}\n"
        f"     Surface area =    6.000000       Ave. chord =    1.000000\n     CLsurf  = {lifts[0] / 2:9.5f}\n\n"
        f"  Forces referred to Ssurf, Cave about hinge axis thru LE\n     CLsurf  = {lifts[0]:9.5f}\n\n"
        f" Strip Forces referred to Strip Area, Chord\n    j      Yle    Chord     c cl      cl    C.P.x/c\n{strips}"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_strips_keep_their_surface_and_a_fin_without_lift_has_no_centre_of_pressure(read, order):
    surfaces = [("Wing", [0.5, 0.4, 0.3]), ("Wing (YDUP)", [0.5, 0.4, 0.3]), ("Tail", [-0.1] * 3), ("Fin", [0] * 3)]
    title = " Surface and Strip Forces by surface\n\n  Forces referred to Sref, Cref, Bref about Xref, Yref, Zref\n"
    body = "".join(avl_surface(number, *surface) for number, surface in enumerate(surfaces[::order], 1))
    table = read(f" {'-' * 60}\n{title}{body} {'-' * 60}\n")
    assert table["zone"] == [name for name, _ in surfaces[::order] for _ in range(3)]
    assert table["cl"] == [cl for _, lifts in surfaces[::order] for cl in lifts]
    assert [math.isnan(x) for x in table["C.P.x/c"]] == [zone == "Fin" for zone in table["zone"]]
    assert "CLsurf" not in table


def test_a_propellers_blocks_keep_their_speed_and_units(read):
    content = "   8x4Z        (8x4Z.dat)\n   v2022-0915\n   Simulation Date: 09/22/2022\n\n   DEFINITIONS:\n"
    content += "   J=V/nD (advance ratio)\n   Ct=T/(rho * n**2 * D**4) (thrust coef.)\n   Reyn (at 75% of span)\n"
    for rpm in (1000, 2000):
        content += f"\n\n   PROP RPM = {rpm:10}\n\n    V         J        Thrust    Thrust     Mach\n"
        content += "  (mph)  (Adv_Ratio)   (Lbf)      (N)        -\n"
        content += "".join(f"{fields(12 * j, j, rpm / 4000, rpm / 1000, 0.1)}\n" for j in (0, 0.5, 0.9))
        content += f"{fields(12, 1)}\n"  # past zero thrust, only the speed is given
    table = read(content)
    assert list(table) == ["V (mph)", "J (Adv_Ratio)", "Thrust (Lbf)", "Thrust (N)", "Mach", "RPM", "zone"]
    assert table["RPM"] == [1000] * 4 + [2000] * 4
    assert table["Thrust (N)"] == pytest.approx([1, 1, 1, math.nan, 2, 2, 2, math.nan], nan_ok=True)


@STRICT_OR_NOT
@pytest.mark.parametrize(
    ("content", "titles"),
    [
        ("Wing\nx,Cp\n0,1\n1,2\nTail\nx,Cp\n0.5,3\n", ["Wing", "Tail"]),
        ("x,Cp\nWing,\n0,1\n1,2\nTail,\n0.5,3\n", ["Wing", "Tail"]),
        ("x Cp\nWing\n0 1\n1 2\nx Cp\nTail\n0.5 3\n", ["Wing", "Tail"]),
        ("Wing\nx Cp\n0 1\n1 2\n\nTail\n0.5 3\n", ["Wing", "Tail"]),
        ("Wing\nx Cp\n0 1\n1 2\nTail\n0 3\n", ["Wing", "Tail"]),
        ("x Cp\nThe upper side\n0 1\n1 2\nThe lower side\n0.5 3\n", ["The upper side", "The lower side"]),
        ("Run 1\nx Cp\n0 1\n1 2\nRun 2\n0.5 3\n", ["Run 1", "Run 2"]),
        ("Clark Y\nx  Cp\n0 1\n1 2\n\nNACA 4412\nx  Cp\n0.5 3\n", ["Clark Y", "NACA 4412"]),
        ("4412 root\nx,Cp\n0,1\n1,2\n\n0012 tip\nx,Cp\n0.5,3\n", ["4412 root", "0012 tip"]),
    ],
)
def test_a_title_among_the_rows_starts_a_zone(read, content, titles, drop):
    table = read(content, drop_bad_rows=drop)
    assert (table["Cp"], table["zone"]) == ([1, 2, 3], [titles[0], *titles])


@pytest.mark.parametrize("statement", ["Mach {}", "Mach: {}", "Mach = {}", "# Mach = {}"])
def test_a_value_stated_again_is_never_dropped_and_ends_a_run(read, statement):
    content = f"{statement.format(0.3)}\nstep CL\n1 0.1\n2 0.2\n{statement.format(0.5)}\n1 0.3\n2 0.4\n"
    assert read(content, drop_bad_rows=True, last_row=True) == {"step": [2, 2], "CL": [0.2, 0.4], "Mach": [0.3, 0.5]}


@pytest.mark.parametrize("line", ["solver diverged at Mach 0.9", "Warning: 3 cells are skewed"])
def test_a_message_among_the_rows_is_only_a_broken_line(read, line):
    content = f"x,y,z\n1,2,3\n{line}\n4,5,6\n"
    with pytest.raises(UserError, match="line 3 has 1 value"):
        read(content)
    assert read(content, drop_bad_rows=True) == {"x": [1, 4], "y": [2, 5], "z": [3, 6]}


@pytest.mark.parametrize("row", [",wing", "failed,wing"])
def test_a_bad_row_that_names_a_part_is_no_title(read, row):
    table = read(f"Tests of the wing\nCL,part\n1,wing\n2,tail\n\n{row}\n1,tail\n")
    assert (list(table), len(table["CL"])) == (["CL", "part"], 4)


@pytest.mark.parametrize("second", ["x Cf\n", "\ny Cf\n", "\nRPM = 2\n\nx Cf\n(m) -\n"])
def test_a_table_of_other_names_is_never_joined_to_the_first(read, second):
    with pytest.raises(UserError, match="starts a table of other names"):
        read(f"x Cp\n0 1\n1 2\n2 3\n{second}0 7\n", drop_bad_rows=True)


def test_nor_is_one_whose_rows_start_with_labels(read):
    with pytest.raises(UserError, match="line 4 starts a table of other names"):
        read("foil,CL\na,1\nb,2\nfoil,CD\na,3\nb,4\nc,5\n", drop_bad_rows=True)


def aerodyn_table(millions, lifts, count=None):
    rows = "".join(f"{4 * i:9.2f} {cl:8.3f}   0.0100  -0.0500\n" for i, cl in enumerate(lifts))
    return (
        f"! data for a table\n{millions:11}   Re   ! Reynolds number in millions\n"
        "          0   UserProp          ! User property (control) setting\nTrue          InclUAdata   ! 30 follow\n"
        "  -3.2   alpha0   ! 0-lift angle of attack\n        9.9   alpha1            - Angle at f=0.7\n"
        '"Default"     b1                ! Constant [default=0.14]\n          0   S1                ! [alpha0<=AOA]\n'
        f"!{'.' * 40}\n! Table of aerodynamics coefficients\n{count or len(lifts):11}   NumAlf   ! Number of lines\n"
        f"!    Alpha      Cl      Cd        Cm\n!    (deg)      (-)     (-)       (-)\n{rows}! {'-' * 70}\n"
    )


AERODYN = '! AirfoilInfo v1.01.x Input File\n"DEFAULT"   InterpOrd   ! {1=linear; 3=cubic}\n  1   NonDimArea\n'
OUTLINE = "  4   NumCoords\n!  x/c   y/c\n 0.25   0\n! the shape\n!  x/c   y/c\n1.0  0.0\n0.0  0.0\n1.0  -0.01\n"


@pytest.mark.parametrize("outline", [OUTLINE, '@"shape.txt"    NumCoords   ! in another file\n'])
def test_aerodyn_15(read, outline):
    table = read(f"{AERODYN}{outline}  2   NumTabs\n{aerodyn_table(0.35, [0.2, 0.6])}{aerodyn_table(1.1, [0.3])}")
    assert list(table) == ["Alpha (deg)", "Cl", "Cd", "Cm", "Re", "zone"]
    assert (table["Cl"], table["Re"]) == ([0.2, 0.6, 0.3], [350_000, 350_000, 1_100_000])


@pytest.mark.parametrize(
    ("tables", "count", "message"), [(1, 3, "declares 3 rows, but 2 follow"), (2, 2, "declares 2 tables, but has 1")]
)
def test_aerodyn_counts_must_hold(read, tables, count, message):
    with pytest.raises(UserError, match=message):
        read(f"{AERODYN}  {tables}   NumTabs\n{aerodyn_table(1, [0.2, 0.6], count)}", drop_bad_rows=True)


@pytest.mark.parametrize(("row", "message"), [("8 1.0 0.02 soft stall", "line 4 has words"), ("oops", "but has 2")])
def test_text_does_not_cut_an_older_aerodyn_table_in_silence(read, row, message):
    with pytest.raises(UserError, match=message):
        read(f"A title\n1  Number of airfoil tables in this file\n4 0.6 0.01\n{row}\n12 1.1 0.05\n")


def test_older_aerodyn_files_name_no_columns(read):
    tables = "".join(
        f"   {millions}     Reynolds numbers in millions\n   0.0     Control setting\n   9.00    Stall angle (deg)\n"
        f"   0       No longer used, enter zero\n   0.0057  Minimum CD value\n-180.00  0.000  0.0185  0.0\n"
        f"   4.00  {millions}  0.0071 -0.1\nEOT\n"
        for millions in (0.5, 0.8)
    )
    table = read(f"A 21 % section\n2 more lines of title\n   2   Number of airfoil tables in this file\n{tables}")
    assert (table["col1"], table["col2"], table["Re"]) == ([-180, 4] * 2, [0, 0.5, 0, 0.8], [5e5, 5e5, 8e5, 8e5])


@pytest.mark.parametrize("title", ["0.0071   Minimum CD value", "NACA 0012 smooth surface", "2   NumRows   ! N"])
def test_a_sentence_of_as_many_words_as_columns_is_neither_names_nor_a_row(read, title):
    assert read(f"{title}\n1 2 3 4\n5 6 7 8\n") == {f"col{i}": [i, i + 4] for i in (1, 2, 3, 4)}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("11.5   alpha1   - Upper stall angle", {}),
        ("constants beta2, alpha0.", {}),
        ("Xflap,Yflap =  0.750  0.010", {}),
        ("alpha4", {"alpha": 4}),
        ("wing Re300k alpha2.5", {"Re": 3e5, "alpha": 2.5}),
        ("AoA_        0.1000000 rad", {"alpha (rad)": 0.1}),
    ],
)
def test_a_keyword_states_nothing(text, values):
    assert stated_values(text) == values
