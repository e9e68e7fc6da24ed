"""Wildcards, coordinates, gradients, cheap tables and frames in memory."""

import numpy as np
import pandas as pd
import pytest

from harness.data.study_data import load_study_table, make_datasets, table_hash
from harness.data.table import Table
from search_spaces.study import StudySpec
from trainables.errors import UserError

PATTERN = "d{output}_d{input}"


def runs(rows=30, seed=0):
    x1, x2 = np.random.default_rng(seed).random((2, rows))
    return pd.DataFrame({"x1": x1, "x2": x2, "f": x1**2 + x2, "df_dx1": 2 * x1})


def study(**data):
    keys = {"source": "runs", "inputs": ["x*"], "outputs": ["f"], **data}
    return StudySpec(name="s", data=keys, models={"GP": {"family": "gp"}})


def loaded(frames, **data):
    table = load_study_table(study(**data), frames)
    return table, make_datasets(table, study(**data))[""]


def test_a_wildcard_passes_over_columns_with_another_role():
    table, _ = loaded({"runs": runs()}, inputs=["*"], gradients=PATTERN)
    assert table.inputs == ["x1", "x2"]
    table, _ = loaded({"runs": runs().rename(columns={"x1": "x*"})})
    assert table.inputs == ["x*"]


def test_gradients_may_be_missing():
    frame = runs().rename(columns={"x1": "x1 (deg)", "df_dx1": "dF_dx1 (1/deg)"})
    frame.iloc[3, 3] = np.nan
    _, dataset = loaded({"runs": frame}, gradients=PATTERN)
    np.testing.assert_array_equal(dataset.rows.gradients[:, 0, 0], frame.iloc[:, 3])
    assert np.isnan(dataset.rows.gradients[:, 0, 1]).all()
    assert dataset.fold(0).train.gradients.shape == (len(dataset.fold(0).train), 1, 2)


def test_any_frame_loads_and_is_left_alone():
    frame = runs().set_axis([0, 1, ("a", "b"), 3], axis=1).set_axis([7] * 30).set_index(pd.Index(range(30), name="n"))
    before = frame.copy()
    table, _ = loaded({"runs": frame}, inputs=["0", "1", "n"], outputs=["a b"])
    np.testing.assert_array_equal(table.x, np.column_stack([frame[0], frame[1], range(30)]))
    pd.testing.assert_frame_equal(frame, before)
    assert not frame.attrs


def test_cheap_tables_and_a_column_of_labels_give_the_same_rows():
    frames = {"coarse": runs(80, 1), "medium": runs(50, 2), "runs": runs()}
    table, apart = loaded(frames, cheap=["coarse", "medium"])
    mixed = pd.concat([frame.assign(mesh=name.upper()) for name, frame in frames.items()])
    labelled, _ = loaded({"runs": mixed}, fidelity="mesh", cheap=["coarse", "medium"])
    assert [len(apart.rows), *map(len, apart.cheap)] == [30, 80, 50]
    np.testing.assert_array_equal(apart.cheap[1].y[:, 0], frames["medium"]["f"])
    hashes = [table_hash(t, study()) for t in (table, labelled, Table.restored(*table.serialised()))]
    assert len(set(hashes)) == 1 and hashes[0] != table_hash(loaded(frames)[0], study())


def test_coordinates_make_a_case_of_each_condition():
    frame = pd.DataFrame({"x1": np.repeat(np.arange(12.0), 3), "s": np.random.default_rng(0).random(36), "f": 1.0})
    _, dataset = loaded({"runs": frame}, coordinates=["s"])
    assert dataset.rows.coordinates == (1,)
    np.testing.assert_array_equal(dataset.rows.cases, frame["x1"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"inputs": ["z*"]}, "matches 'z\\*'"),
        ({"gradients": "grad"}, "needs {output} and {input}"),
        ({"gradients": "{output}/{input}"}, "such as 'f/x1'"),
        ({"coordinates": ["x1", "x2"]}, "a single case"),
        ({"cheap": "mesh"}, "set data.fidelity=mesh"),
        ({"fidelity": "mesh"}, "List all but the trusted one"),
        ({"fidelity": "mesh", "cheap": "corse"}, "Did you mean 'coarse'"),
        ({"cheap": "other"}, "In the cheap table 'other': There is no column 'f'"),
    ],
)
def test_wrong_keys_name_their_fix(keys, message):
    with pytest.raises(UserError, match=message):
        loaded({"runs": runs().assign(mesh=["coarse", "fine"] * 15), "other": runs().drop(columns="f")}, **keys)
