import numpy as np
import pandas as pd
import pytest

from harness.data.transonic import transonic_frame
from harness.report.clusters import followed_inputs
from harness.report.field_errors import FieldErrors
from tests.studies import run_here, write_study


def errors_of(points, true, errors):
    """Two cases at the same points, the second with three times the errors of the first."""
    case, both = np.repeat([0, 1], len(points)), pd.concat([points, points])
    true, errors = np.tile(true, 2)[:, None], np.concatenate([errors, 3 * errors])[:, None]
    return FieldErrors(pd.DataFrame({"Mach": [0.7, 0.8]}), both, case, ["Cp"], true, true + errors, None)


def test_the_steepest_points_are_at_the_shock_in_any_order_of_rows():
    x = np.random.default_rng(0).permutation(np.linspace(0, 1, 40))
    at_shock = abs(x - 0.5) < 0.02
    field = errors_of(pd.DataFrame({"x": x}), x + (x > 0.5), np.where(at_shock, 1, 0.1))
    assert np.ravel(field.steep_errors()) == pytest.approx([5**0.5, 2 / 2.38])
    assert field.median_and_worst(0) == {"median": 0, "worst": 1}


def test_a_curve_is_told_from_a_surface():
    wall = transonic_frame()[["x", "y"]][:189]
    plate = pd.DataFrame(np.indices((12, 12)).reshape(2, -1).T ** 2.0)
    found = [
        errors_of(points, *np.ones((2, len(points)))).is_surface for points in (wall, plate, wall.assign(z=wall["x"]))
    ]
    assert found == [False, True, True]


def test_the_inputs_that_gates_follow_come_first():
    x = np.random.default_rng(0).random((500, 4))
    gate = 0.7 * (abs(x[:, 2] - 0.5) < 0.2) + 0.3 * x[:, 0]
    assert followed_inputs(x, np.stack([gate, 1 - gate]))[:2].tolist() == [2, 0]


def test_a_fields_report_names_its_worst_case_and_shows_the_gates(tmp_path):
    frame = transonic_frame(coarse=True)[: 93 * 20]
    frame.to_csv(tmp_path / "walls.csv", index=False)
    data = {
        "source": str(tmp_path / "walls.csv"),
        "inputs": list(frame)[:4],
        "outputs": ["Cp"],
        "coordinates": ["x", "y"],
    }
    models = {
        "POD": {"family": "field_pod", "coefficients": "rbf"},
        "MTL": {"family": "clusternet", "allocator": "regime", "k": 3},
    }
    study = run_here(write_study(tmp_path, data=data, models=models), report=True)
    held_out = frame.iloc[study.predictions["row"]]
    squares = (held_out["Cp"] - study.predictions["predicted:Cp"].to_numpy()) ** 2
    rmse = squares.groupby([held_out["Mach"], held_out["alpha"]]).mean() ** 0.5
    text = (study.folder / "report.md").read_text()
    assert "| {:#.2g} | Mach = {:.3g}, alpha = {:.3g} |".format(rmse.max(), *rmse.idxmax()) in text
    for name in ("field_cases", "field_errors", "clusters"):
        assert f"figures/{name}.png" in text and (study.folder / "figures" / f"{name}.png").exists()


def test_a_large_field_is_validated_on_a_sample_and_saves_few_fits(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.data.dataset.MOST_VALIDATED_POINTS", 300)
    monkeypatch.setattr("harness.study.plan._POINTS_IN_A_PREDICTION", 2 * 189)
    models = {"Field": {"family": "field", "lr": [0.01, 0.011, 0.012]}}
    keys = {"data": {"source": "transonic"}, "models": models, "winner": {"members": 6, "refit": True}}
    study = run_here(write_study(tmp_path, **keys))
    assert study.results["val_rows"].between(300, 301).all()
    assert len(study.model.parts) == 2
    assert len(study.model.predict({"Mach": 0.7, "alpha": 1})) == 189
