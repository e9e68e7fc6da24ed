import pytest

from harness import UserError, read_table
from harness.reading import Origin


def test_a_glob_joins_files_in_natural_order_by_column_name(write, tmp_path):
    write("# Re = 2e5\n# flap = 5\n# span = 2\ncl,Alpha\n0.3,2\n", "run10.csv")
    write("# Re = 1e5\n# flap = 0\n# span = 2\nalpha,CL\n0,0.1\n1,0.2\n", "run2.csv")
    frame = read_table(tmp_path / "*.csv")
    assert frame.to_dict("list") == {
        **{"alpha": [0, 1, 2], "CL": [0.1, 0.2, 0.3], "Re": [1e5, 1e5, 2e5], "flap": [0, 0, 5]},
        "file": ["run2.csv", "run2.csv", "run10.csv"],
    }
    assert Origin.of(frame).locate(2).endswith("run10.csv, line 5")


def test_a_pattern_outranks_a_column_of_the_same_name(write, tmp_path):
    for folder in ("M0p3_a-2", "M0p5_a4"):
        write('"x","Mach"\n0.5,0\n1,0\n', f"runs [old]/{folder}/surface_flow.csv")
    frame = read_table(tmp_path / "runs [old]/M{Mach}_a{alpha}/surface_flow.csv", last_row=True)
    assert frame.drop(columns="file").to_dict("list") == {
        "x": [1, 1],
        "Mach (in file)": [0, 0],
        "Mach": [0.3, 0.5],
        "alpha": [-2, 4],
    }
    assert "Mach (in file)" in Origin.of(frame).notes[0]


def test_a_pattern_splits_a_name_so_that_numbers_come_out(write, tmp_path):
    write("x,y\n1,2\n", "deep/er/clark_y_3e5.csv")
    frame = read_table(tmp_path / "**/{foil}_{Re}.csv")
    assert (frame["foil"][0], frame["Re"][0]) == ("clark_y", 3e5)


def test_a_file_without_rows_is_not_passed_over_in_silence(write, tmp_path):
    write("x,y\n1,2\n", "a.csv")
    write("x,y\n", "b.csv")
    write("", "c.csv")
    with pytest.raises(UserError, match=r"b\.csv holds no rows.*drop_bad_rows"):
        read_table(tmp_path / "*.csv")
    notes = Origin.of(read_table(tmp_path / "*.csv", drop_bad_rows=True)).notes
    assert ["b.csv was left out" in notes[0], "c.csv was left out" in notes[1]] == [True, True]


def test_paired_files(write):
    first = write("1 2\n3 4\n", "in.dat")
    frame = read_table(first, paired_with=write("# results\n5\n6\n", "out.dat"), names=["M", "h", "thrust"])
    origin = Origin.of(frame)
    assert frame.to_dict("list") == {"M": [1, 3], "h": [2, 4], "thrust": [5, 6]}
    assert (origin.inputs, origin.outputs) == (["M", "h"], ["thrust"])
    assert origin.locate(1, "thrust").endswith("out.dat, line 3")
    with pytest.raises(UserError, match=r"2 rows and data\.paired_with has 1"):
        read_table(first, paired_with=write("5\n", "out.dat"))


def test_paired_files_must_agree_in_the_columns_that_they_share(write):
    with pytest.raises(UserError, match="differ in 'run'"):
        read_table(write("run,x\n1,5\n2,6\n", "a.csv"), paired_with=write("run,y\n2,7\n1,8\n", "b.csv"))


@pytest.mark.parametrize(
    ("source", "message"),
    [("wnig.csv", "Did you mean 'wing.csv'"), ("*.txt", "No file matches"), ("", "is a folder"), ("{a,b}", "choices")],
)
def test_sources_that_name_no_file(write, tmp_path, source, message):
    write("x,y\n1,2\n", "wing.csv")
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / source)
