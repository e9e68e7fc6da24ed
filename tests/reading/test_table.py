import numpy as np
import pandas as pd
import pytest

from harness import UserError, read_table
from harness.data.loading import load_table
from harness.data.table import checked_inputs
from search_spaces.data import DataSpec


@pytest.fixture
def load(write):
    def load(content, **keys):
        return load_table(DataSpec(source=str(write(content)), **{"inputs": ["x"], "outputs": ["y"], **keys}))

    return load


def test_roles_categories_and_group(load):
    table = load("run,Foil,X (m),y,note\na,thin,1,2,\nb,None,3,4,?\n", inputs=["foil", "x"], group="RUN")
    assert list(table.frame) == ["Foil", "X (m)", "y", "run"]
    assert (table.features, table.group, table.notes) == (["Foil=None", "Foil=thin", "X (m)"], "run", [])
    np.testing.assert_array_equal(table.x, [[0, 1, 1], [1, 0, 3]])


def test_marks_and_built_in_roles_are_defaults(load):
    content = "h (ft, input), M (input), CL (output), CD (output)\n0,0.2,1,2\n9,0.3,3,4\n"
    marked = load(content, inputs=[], outputs=[])
    assert (marked.inputs, marked.outputs) == (["h (ft)", "M"], ["CL", "CD"])
    assert load(content, inputs=["M", "CL"], outputs=[]).outputs == ["CD"]
    assert load_table(DataSpec(source="burgers", inputs=["t", "x"])).x.shape == (24**3, 2)


@pytest.mark.parametrize(
    ("cell", "fault"),
    [("", "missing"), ("NaN", "missing"), ("-inf", "infinite"), ("1e999", "infinite"), ("1.O", "'1.O' is not a")],
)
def test_a_bad_cell_is_named_or_dropped(load, cell, fault):
    content = f"# run\nx,y\n1,2\n\n{cell},3\n4,5\n"
    with pytest.raises(UserError, match=rf"(?s)table.dat, line 5, column 'x': .*{fault}.*data.drop_bad_rows=true"):
        load(content)
    table = load(content, drop_bad_rows=True)
    assert table.frame.to_dict("list") == {"x": [1, 4], "y": [2, 5]}
    assert "Dropped 1 of 3 rows" in table.notes[0]


@pytest.mark.parametrize("cells", [("0012", "clark", "eppler"), ("5 deg", "6 deg", "7 deg"), ("5%", "6%", "7%")])
def test_a_column_with_numbers_in_it_is_categorical_only_on_request(load, cells):
    content = "x,y\n" + "".join(f"{cell},{i}.5\n" for i, cell in enumerate(cells))
    with pytest.raises(UserError, match=r"data\.categorical"):
        load(content)
    assert load(content, categorical=["x"]).categories == {"x": list(cells)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outputs": []}, r"Set 'data.outputs=\[...\]'"),
        ({"outputs": ["X"]}, "'x' would be used twice"),
        ({"categorical": ["y"]}, "is no input"),
        ({"outputs": ["name"], "drop_bad_rows": True}, "No row has a usable value"),
    ],
)
def test_wrong_roles(load, keys, message):
    with pytest.raises(UserError, match=message):
        load("x,y,name\n1,2,a\n3,4,b\n", **keys)


def test_findings(load):
    content = "x,M,side,y\n0,0.3,up,1\n-0.0,0.3,up,1\n0.5,0.3,up,-1\n0.5,0.3,down,0.2\n"
    table = load(content, inputs=["x", "M"])
    constant, repeat, conflict = table.notes
    assert (len(table.frame), table.inputs) == (4, ["x", "M"])
    assert "'M' is 0.3 in every row" in constant
    assert repeat.startswith("1 row repeats the inputs and outputs") and "line 3" in repeat
    assert "line 4 and 5" in conflict and "'side' would tell them apart" in conflict


def test_checked_inputs_take_the_models_names_and_labels(write):
    frame = read_table(write("# flap = 10\nALPHA,foil,other\n2,0012,\n4,2412,x\n"))
    checked = checked_inputs(frame, ["foil", "alpha (deg)", "flap"], {"foil": ["0012", "2412", "clark"]})
    assert checked.to_dict("list") == {"foil": ["0012", "2412"], "alpha (deg)": [2, 4], "flap": [10, 10]}


def test_checked_inputs_name_the_line_or_the_row(write):
    frame = read_table(write("# new\nfoil,x\nclark,1\nclerk,oops\n"))
    with pytest.raises(UserError, match=r"line 4, column 'foil': the model never saw 'clerk'. Did you mean 'clark'"):
        checked_inputs(frame, ["foil"], {"foil": ["clark"]})
    with pytest.raises(UserError, match="line 4, column 'x': 'oops' is not a number"):
        checked_inputs(frame, ["x"], {})
    with pytest.raises(UserError, match=r"^row 1, column 'x'"):
        checked_inputs(frame[::-1], ["x"], {})


def test_checked_inputs_accept_any_frame():
    frame = pd.DataFrame({"n": pd.array([1, 2], "Int64"), "foil": pd.Categorical(["A", "b"]), 0: ["1.5", 2]}, [7, 7])
    checked = checked_inputs(frame, ["n", "foil", "0"], {"foil": ["a", "b"]})
    assert checked.to_dict("list") == {"n": [1, 2], "foil": ["a", "b"], "0": [1.5, 2]}
    assert list(checked.index) == [7, 7]
    assert checked_inputs(frame[:0], ["n", "foil", "0"], {"foil": ["a", "b"]}).shape == (0, 3)
    with pytest.raises(UserError, match="used twice"):
        checked_inputs(frame, ["n", "N"], {})
