import numpy as np
import onnxruntime
import pandas as pd
import pytest

from harness.data.splits import make_split
from harness.data.table import Table
from harness.predict import predict
from harness.surrogate import HeldOut, Part, Surrogate, load
from harness.surrogate.ensemble import Ensemble
from harness.surrogate.field import Field
from search_spaces.study import SplitSpec
from trainables.errors import UserError
from trainables.families import family
from trainables.model import fit_alone
from trainables.task import Rows, Task

POINTS = pd.DataFrame({"x": np.tile(np.linspace(0, 1, 12) ** 2, 2), "side": ["upper"] * 12 + ["lower"] * 12})
RECIPES = {"field": {"steps": 50, "widths": "2*8", "activation": "silu"}, "field_pod": {"coefficients": "rbf"}}


def taps(cases):
    frame = pd.DataFrame(cases, columns=["Mach", "alpha"]).merge(POINTS, how="cross")
    lift = np.where(frame["side"] == "upper", -1, 1) * frame["alpha"]
    return frame.assign(Cp=lift * (1 - frame["x"]) / np.sqrt(1 - frame["Mach"] ** 2))


def table_of(frame):
    return Table(frame, ["Mach", "x", "side", "alpha"], ["Cp"], {"side": ["lower", "upper"]}, coordinates=["x", "side"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    table = table_of(taps(np.random.default_rng(0).uniform([0.2, 0], [0.6, 5], (40, 2))))
    trained, held = np.split(np.arange(len(table.frame)), [25 * len(POINTS)])
    rows = Rows(table.x, table.y, table.y > 99, table.features, table.outputs, coordinates=(1, 2, 3))[trained]
    parts = [
        Part(name, settings, fit_alone(Task(family(name)(**settings), 0, rows, rows, np.ones(1))).arrays, weight)
        for (name, settings), weight in zip(RECIPES.items(), np.array([[0.001], [0.999]]), strict=True)
    ]
    path = tmp_path_factory.mktemp("field") / "model"
    held_out = HeldOut(held, Ensemble(parts).predict(table.x[held]))
    Surrogate.create(parts, table, trained, held_out, make_split(table, SplitSpec())).save(path)
    return path


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


def test_conditions_alone_give_whole_fields(model):
    truth = taps([[0.4, 2], [0.5, 3]])
    fields = model.predict({"alpha": [2, 3], "mach": [0.4, 0.5]})
    pd.testing.assert_frame_equal(fields, truth[[*model.inputs, "Cp"]], check_dtype=False, atol=0.02)
    np.testing.assert_allclose(model.predict(truth)["Cp"], fields["Cp"])
    np.testing.assert_allclose(model.predict([[0.4, 2], [0.5, 3]]), fields["Cp"].to_numpy().reshape(2, 24, 1))
    assert model.predict(np.array([0.4, 2])).shape == (24, 1)


def test_every_method_takes_conditions_alone(model):
    case, points = {"Mach": 0.4, "alpha": 2}, taps([[0.4, 2]])
    for whole, by_point in zip(model.interval(case, 0.8), model.interval(points, 0.8), strict=True):
        np.testing.assert_array_equal(whole[["x", "Cp"]], points[["x"]].join(by_point))
    np.testing.assert_array_equal(model.uncertainty(case, level=0.8)["Cp"], model.uncertainty(points, 0.8)["Cp"])
    assert not model.outside(case).any()
    assert model.outside(case | {"alpha": 15}).tolist() == [True] * 24
    slopes = model.jacobian(case)[:, 0]
    np.testing.assert_allclose(slopes[:, -1], points["Cp"] / 2, atol=0.02)
    np.testing.assert_allclose(slopes[:, 1], np.repeat([2, -2], 12) / np.sqrt(1 - 0.4**2), atol=0.05)


def test_suggestions_are_whole_cases(model):
    assert model.suggest(3).shape == (3, 2)
    offered = pd.DataFrame({"Mach": [0.3, 0.4, 0.9], "alpha": [1, 2, 9]}, index=["a", "b", "far"])
    chosen = model.suggest(2, offered)
    assert chosen.index[0] == "far"
    pd.testing.assert_frame_equal(chosen, offered.loc[chosen.index[:2]], check_dtype=False)


def test_onnx_agrees_at_and_between_the_points(model, tmp_path):
    model.to_onnx(tmp_path / "field.onnx")
    x = np.array([[0.4, place, 0, 1, 2] for place in (0, 0.123, 0.5, 1)])
    (found,) = onnxruntime.InferenceSession(tmp_path / "field.onnx").run(None, {"inputs": x})
    np.testing.assert_allclose(found, model.predict(x), atol=1e-6)


def test_the_command_writes_whole_fields_and_keeps_other_columns(folder, model, tmp_path):
    (tmp_path / "new.csv").write_text("run,Mach,alpha\na,0.4,2\nb,0.5,3\n")
    predict({"model": str(folder), "data": str(tmp_path / "new.csv"), "to": str(tmp_path / "out.csv")})
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["run"].tolist() == ["a"] * 24 + ["b"] * 24
    np.testing.assert_allclose(written["Cp"], model.predict(taps([[0.4, 2], [0.5, 3]]))["Cp"], atol=1e-8)


def test_what_is_missing_is_named(model):
    with pytest.raises(UserError, match="alpha"):
        model.predict({"Mach": 0.4})
    with pytest.raises(UserError, match="side"):
        model.predict({"Mach": 0.4, "alpha": 2, "x": 0.5})


def test_points_are_shared_though_a_few_are_missing_but_not_if_they_move():
    frame = taps([[0.2, 1], [0.3, 2], [0.4, 3], [0.5, 4]])
    assert len(Field.of(table_of(frame.drop([3, 30, 60, 80]))).points.merge(POINTS)) == len(POINTS)
    with pytest.raises(UserError, match="give 'x', 'side' as well"):
        Field.of(table_of(frame.assign(x=frame["x"] + frame["Mach"]))).completed(frame[["Mach", "alpha"]])
