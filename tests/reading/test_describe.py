import shlex
import subprocess
import sys

import pytest

from harness.data.description import study_command
from harness.data.loading import load_table
from harness.describe import describe
from search_spaces.data import DataSpec
from search_spaces.parsing import check, override, parse_words


def parsed(command):
    return check(DataSpec, override({}, parse_words(shlex.split(command)[3:]))["data"])


@pytest.mark.parametrize(
    "name", ["|", "$x", "<b>", "=1+1", "rms[Rho]", "α", "a, deg", "it's", '"', "null", "~", "a: b"]
)
def test_the_command_parses_back(name):
    data = DataSpec(source="my runs/M{Mach}/*.csv", inputs=[name, "x"], outputs=["010"], last_row=True, header=0)
    assert parsed(study_command(data)) == data


def test_the_printed_command_loads_the_table(write, capsys):
    describe({"data": str(write('"alpha, deg",Re,CL,Mach\n0,1e5,0.1,0.3\n2,2e5,0.3,0.3\n'))})
    shown = capsys.readouterr().out
    table = load_table(parsed(shown.splitlines()[-1]))
    assert (table.inputs, table.outputs) == (["alpha, deg", "Re"], ["CL"])
    assert "2 rows, 4 columns" in shown and "0.1 to 0.3" in shown and "Constant: 'Mach'" in shown


def test_bad_cells_are_findings(write, capsys):
    describe({"data": str(write("x,y\n1,2\n2,oops\n3,4\n")), "data.outputs": "y"})
    assert "line 3, column 'y': 'oops' is not a number" in capsys.readouterr().out


def test_the_tail_of_burgers_is_its_fast_flow(capsys):
    describe({"data": "burgers"})
    assert "above 1.2" in capsys.readouterr().out


def test_help_and_names_need_no_pandas():
    code = "import sys, harness.describe; sys.exit(bool({'pandas', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
