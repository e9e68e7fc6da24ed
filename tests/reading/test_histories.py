import pytest

from harness import UserError, read_table


def test_the_latest_restart_holds_the_last_row(write, tmp_path):
    histories = {
        "a0/postProcessing/forces/0/coefficient.dat": "1 9\n120 7\n",  # diverged, and was restarted from 100
        "a0/postProcessing/forces/100/coefficient.dat": "101 0.5\n110 0.02\n",
        "a0/postProcessing/forces/20.5/coefficient.dat": "21 8\n",
        "a4/postProcessing/forces/0/coefficient.dat": "1 9\n2 8\n",
        "a4/postProcessing/forces/0/coefficient_0.dat": "1 9\n500 0.03\n",
    }
    for name, rows in histories.items():
        write(f"# Time Cd\n{rows}", name)
    frame = read_table(tmp_path / "a{alpha}/postProcessing/forces/*/coefficient*.dat", last_row=True)
    assert (list(frame["alpha"]), list(frame["Cd"])) == ([0, 4], [0.02, 0.03])


def test_numbered_folders_of_separate_runs_are_no_restarts(write, tmp_path):
    for run in (0, 50):
        write(f"# Time Cd\n1 9\n2 {run}\n", f"postProcessing_notes/{run}/coefficient.dat")
    assert list(read_table(tmp_path / "*/*/coefficient.dat", last_row=True)["Cd"]) == [0, 50]


def test_each_patch_has_a_last_row(read):
    rows = "".join(f"{time}\t{patch}\t{time + i}\n" for time in (50, 100) for i, patch in enumerate(["wing", "road"]))
    table = read(f"# y+ ()\n# Time\tpatch\tmax\n{rows}", last_row=True)
    assert table == {"Time": [100, 100], "patch": ["wing", "road"], "max": [100, 101]}


@pytest.mark.parametrize("rows", ["1,running,5\n2,running,6\n3,done,7\n", "1,1,5\n2,***,6\n2,2,7\n"])
def test_a_status_or_a_bad_cell_is_no_patch(read, rows):
    assert read(f"step,state,CL\n{rows}", last_row=True)["CL"] == [7]


@pytest.mark.parametrize("cut", ["2", "2.1", "2.150", "2.150e-0"])
def test_a_line_that_was_cut_off_is_not_the_result(read, cut):
    content = f"step,CD\n0,5.000e-02\n1,2.200e-02\n2,{cut}"
    with pytest.raises(UserError, match="line 4 has no line break"):
        read(content, last_row=True)
    assert read(content, last_row=True, drop_bad_rows=True)["CD"] == [0.022]


def test_a_last_value_as_long_as_those_above_needs_no_line_break(read):
    assert read("step,CD\n0,5.000e-02\n1,2.200e-02\n2,2.150e-02", last_row=True)["CD"] == [0.0215]
