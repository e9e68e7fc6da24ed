import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from scipy.optimize import minimize

from harness.surrogate import HeldOut, Surrogate
from harness.surrogate.predictor import GRAPH_ROWS
from tests.surrogate.making import labelled_table, make_model, train_part, wing_frame, wing_table
from trainables.errors import UserError
from trainables.families import family
from trainables.model import Model

FRESH = wing_frame(40, seed=1)
X = FRESH[["alpha", "Mach"]].to_numpy()


def test_predictions_are_near_the_truth(wing):
    assert (abs(wing.predict(FRESH) - FRESH[wing.outputs]).mean() < 0.05 * FRESH[wing.outputs].std()).all()


def test_each_output_is_its_own_weighted_sum():
    table, rows = wing_table(), np.arange(200)
    parts = [train_part(table, rows, weight=np.array(w), seed=n) for n, w in enumerate([[1, 0.25], [0, 0.75], [0, 0]])]
    first, second = (Model(family("fcn")(**part.settings), part.arrays).predict(X) for part in parts[:2])
    model = Surrogate.create(parts, table, rows, HeldOut(rows, table.y[rows]))
    assert len(model.parts) == 2
    np.testing.assert_allclose(model.predict(X), first * [1, 0.25] + second * [0, 0.75], atol=1e-6)
    np.testing.assert_allclose(model.module(torch.tensor(X)), model.predict(X), atol=1e-12)


@pytest.mark.parametrize("names", [["Mach", "alpha"], ["CL", "Mach", "alpha"]])
@pytest.mark.parametrize("spell", [str, str.upper])
def test_a_frame_is_read_by_name_and_keeps_its_index(wing, names, spell):
    frame = FRESH[names].rename(columns=spell).set_axis([7, 3] * 20)
    pd.testing.assert_frame_equal(wing.predict(frame), pd.DataFrame(wing.predict(X), frame.index, ["CL", "CD"]))


def test_other_forms_of_rows(wing):
    expected = wing.predict(np.array([[4, 0.5]]))
    np.testing.assert_array_equal(wing.predict([4, 0.5]), expected[0])
    records = np.rec.fromrecords([(0.5, 4)], names="Mach,alpha")
    for rows in ({"Mach": 0.5, "alpha": 4}, {"Mach": 0.5, "alpha": [4]}, pd.Series({"Mach": 0.5, "alpha": 4}), records):
        np.testing.assert_array_equal(wing.predict(rows), expected)
    for rows in ([{"Mach": 0.5, "alpha": 4}], pa.table({"Mach": [0.5], "alpha": [4]})):
        np.testing.assert_array_equal(wing.predict(rows), expected)


def test_a_row_does_not_depend_on_its_batch(wing):
    many = np.tile(X, (130, 1))[::-1]
    np.testing.assert_allclose(wing.predict(many)[::-1][:40], [wing.predict(row) for row in X], atol=1e-10)
    np.testing.assert_allclose(wing.jacobian(many)[::-1][:40], [wing.jacobian(row) for row in X], atol=1e-9)


def test_no_rows_give_no_answers(mixed):
    none = labelled_table().frame[:0]
    assert mixed.predict(none).shape == mixed.uncertainty(none).shape == (0, 2)
    assert mixed.outside(none).shape == (0,)
    assert mixed.jacobian(none).shape == (0, 2, 4)


def test_text_inputs_come_as_labels_or_one_hot(mixed):
    expected = mixed.predict({"flap": "up", "alpha": 3, "Mach": 0.4}).to_numpy()
    assert mixed.features == ["alpha", "flap=down", "flap=up", "Mach"]
    np.testing.assert_array_equal(mixed.predict([[3, "up", 0.4]]), expected)
    np.testing.assert_array_equal(mixed.predict([[3, 0, 1, 0.4]]), expected)
    with pytest.raises(UserError, match="never saw 'half'"):
        mixed.predict({"flap": "half", "alpha": 3, "Mach": 0.4})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((4, 3)), "'alpha', 'Mach' in that order"),
        (3.0, "shape"),
        ([[1, 0.3], [1]], "equally long"),
        ({"alpha": [1, 2], "Mach": [0.3]}, "equally long"),
        ([[1, 0.3], [1, np.nan]], "row 2, column 'Mach'"),
        (pd.DataFrame({"alpha": [np.inf], "Mach": [0.3]}), "infinite"),
        (pd.DataFrame({"alpha": ["high"], "Mach": [0.3]}), "not a number"),
        (FRESH[["alpha"]], "no column 'Mach'"),
    ],
)
def test_bad_rows_are_refused(wing, rows, message):
    with pytest.raises(UserError, match=message):
        wing.predict(rows)


MASKED = np.ma.array([[1, 0.3], [2, 0.4]], mask=[[0, 0], [0, 1]])


@pytest.mark.parametrize(
    "rows",
    [
        MASKED,
        MASKED[1],
        list(MASKED),
        [2, np.ma.masked],
        np.ma.array([[1, 0]], mask=[[0, 1]]),
        {"alpha": MASKED[:, 0], "Mach": MASKED[:, 1]},
        {"alpha": 2, "Mach": np.ma.masked},
        np.ma.array([(1, 0.3)], [("alpha", float), ("Mach", float)], mask=[(0, 1)]),
    ],
)
def test_a_masked_value_is_missing(wing, rows):
    for method in (wing.predict, wing.jacobian, wing.outside, wing.interval):
        with pytest.raises(UserError, match="column 'Mach'"):
            method(rows)


def test_a_mask_that_hides_nothing_changes_nothing(wing):
    np.testing.assert_array_equal(wing.predict(MASKED[:1]), wing.predict(MASKED.data[:1]))


def test_smooth_needs_every_part_to_be(wing):
    assert wing.smooth
    assert not make_model(wing_table(), {"name": "rbf"}, {"activation": "relu", "steps": 1}).smooth


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="this platform has no extended precision")
def test_an_optimiser_meets_a_tolerance_below_a_gaussian_process_rounding_noise():
    model = make_model(wing_table(), {"name": "gp", "kernel": "gaussian"})
    x = np.array([6, 0.3]) + np.linspace(0, 1e-7, 50)[:, None]
    assert np.diff([model.predict(row)[0] for row in x], 2).std() < np.diff(model.predict(x)[:, 0], 2).std() / 100

    lift = {"type": "eq", "fun": lambda x: model.predict(x)[0] - 0.8, "jac": lambda x: model.jacobian(x)[0]}
    problem = {"jac": lambda x: model.jacobian(x)[1], "bounds": model.bounds, "constraints": lift, "tol": 1e-10}
    assert all(minimize(lambda x: model.predict(x)[1], x0, **problem).success for x0 in ([4, 0.5], [2, 0.4]))


@pytest.mark.parametrize("count", [1, GRAPH_ROWS])
def test_the_graph_answers_few_rows_as_torch_does(mixed, count):
    x = labelled_table(count).x
    assert mixed._predictor.graph
    np.testing.assert_allclose(mixed.predict(x), mixed.module.predict(x), atol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(mixed)).predict(x), mixed.predict(x))
