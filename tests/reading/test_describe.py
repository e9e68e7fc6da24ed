import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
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


@pytest.fixture
def proposed(write, capsys):
    def proposed(frame):
        describe({"data": str(write(frame.to_csv(index=False)))})
        shown = capsys.readouterr().out
        return parsed(shown.splitlines()[-1]), shown

    return proposed


def test_a_field_is_recognised_without_its_tap_numbers_and_with_its_sides(proposed):
    rng = np.random.default_rng(0)
    run, tap = np.divmod(np.arange(12 * 40), 40)
    conditions = {"Run": run, "Mach": rng.random(12)[run], "Tap": tap, "x/c": tap % 20 / 19}
    frame = pd.DataFrame({**conditions, "rho": rng.random(480), "Cp": rng.random(480), "face": tap // 20})
    data, shown = proposed(frame)
    assert (data.inputs, data.outputs) == (["Mach", "x/c", "face"], ["Cp"])
    assert data.coordinates == ["x/c", "face"] and "Cases: 12 runs of 40 rows" in shown


def test_a_family_is_an_input_and_a_designs_name_is_none(proposed):
    rng = np.random.default_rng(0)
    prop, step = np.divmod(np.arange(36 * 10), 10)
    design = {"PropName": [f"p{n}" for n in prop], "Maker": np.array(list("abc"))[prop % 3], "D": 8.0 + prop // 3}
    results = dict(zip(["CT", "CP", "eta"], rng.random((3, 360)), strict=True))
    data, shown = proposed(pd.DataFrame({**design, "J": step / 10 + prop / 1000, **results}))
    assert (data.inputs, data.outputs, data.coordinates) == (["Maker", "D", "J"], ["CT", "CP"], [])
    assert "new propellers: whole values of PropName" in shown


def test_gradients_and_numbered_columns_are_recognised(proposed):
    x = pd.DataFrame(np.random.default_rng(0).random((20, 8)), columns=[f"x{i}" for i in range(8)])
    data, _ = proposed(x.assign(mass=x.sum(axis=1), **{f"dmass/d{name}": 1.0 for name in x}))
    assert (data.inputs, data.outputs, data.gradients) == (["x*"], ["mass"], "d{output}/d{input}")
    assert load_table(data).gradients.shape == (20, 1, 8)


def test_a_wide_field_and_the_conditions_in_its_paths_are_recognised(tmp_path, capsys):
    for flap, row in enumerate(np.random.default_rng(0).random((8, 10))):
        pd.DataFrame([row], columns=[f"cp_{i}" for i in range(10)]).to_csv(tmp_path / f"f{flap}.csv", index=False)
    describe({"data": str(tmp_path / "f{flap}.csv")})
    data = parsed(capsys.readouterr().out.splitlines()[-1])
    assert (data.inputs, data.outputs, load_table(data).y.shape) == (["flap"], ["cp*"], (8, 10))
