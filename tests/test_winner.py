"""Selecting the winner and making its model, in whole studies of quick families."""

import numpy as np
import pandas as pd
import pytest

import harness
from harness.study.screening import oscillating
from harness.study.selection import shortlist
from harness.study.store import Store
from harness.surrogate.domain import Domain
from tests.studies import run_here, write_study
from tests.surrogate.making import grid, wing_frame
from trainables.families.classical_settings import AveragedGPSettings

RBF = {"family": "rbf", "kernel": ["cubic", "quintic", "thin_plate_spline"]}


def run(folder, frame, models=None, **winner):
    keys = {"models": models or {"RBF": RBF}, "seeds": None, "train": {}, "winner": {"members": 3} | winner}
    study = run_here(write_study(folder, frame, **keys))
    return study, study.summary["winner"], harness.load(study.folder / "model")


def real_rmse(model, frame):
    return ((model.predict(frame) - frame[model.outputs]) ** 2).mean() ** 0.5


def spoil(monkeypatch, ending, factor=30):
    """The fits whose ids end so are sound on held-out rows, as stored, and off anywhere else."""
    arrays_of = Store.model_arrays

    def model_arrays(store, fit):
        arrays = arrays_of(store, fit)
        return arrays | {"output_scaling": factor * arrays["output_scaling"]} if fit.endswith(ending) else arrays

    monkeypatch.setattr(Store, "model_arrays", model_arrays)


@pytest.mark.parametrize("refit", [False, True])
def test_the_saved_model_states_its_error_on_new_runs(tmp_path, refit):
    def noisy(count, seed):
        frame = wing_frame(count, seed)
        return frame + [0, 0, 0.01, 0.001] * np.random.default_rng(seed + 9).normal(size=frame.shape)

    _, winner, model = run(tmp_path, noisy(200, 0), {"GP": {"family": "gp", "iterations": 5}, "RBF": RBF}, refit=refit)
    new = noisy(2000, 1)
    assert model.expected.model_dump() == winner["expected"] and model.expected.basis == "new runs; from 200 held out"
    assert model.expected_rmse == pytest.approx(real_rmse(model, new).to_dict(), rel=0.25)
    low, high = model.interval(new)
    assert 0.86 < ((low <= new[model.outputs]) & (new[model.outputs] <= high)).mean(axis=None) < 0.96
    assert [member["refitted"] for member in winner["members"]] == [refit] * len(winner["members"])
    assert not winner["wild_fits"]


@pytest.mark.parametrize(("ending", "refit"), [("seed1", False), ("all0", True)])
def test_a_wild_fit_is_left_out(tmp_path, monkeypatch, ending, refit):
    new, frame = wing_frame(300, 1), wing_frame(80)
    _, _, usual = run(tmp_path / "usual", frame)
    spoil(monkeypatch, ending)
    _, winner, model = run(tmp_path / "wild", frame, refit=refit)
    assert (real_rmse(model, new) < 1.5 * real_rmse(usual, new)).all()
    assert len(winner["wild_fits"]) == len(winner["members"]) and not winner["refitted"]


def test_a_refit_that_misses_its_own_rows_gives_way_to_the_fold_fits(tmp_path, monkeypatch):
    new = wing_frame(300, 1)
    spoil(monkeypatch, "all0", factor=1.001)  # too little to be far from the others
    _, winner, model = run(tmp_path, wing_frame(80), refit=True)
    low, high = model.interval(new)
    assert ((low <= new[model.outputs]) & (new[model.outputs] <= high)).mean().min() > 0.85
    assert winner["wild_fits"]


def test_test_outputs_reach_the_headline_and_nothing_else(tmp_path):
    frame, new = wing_frame(80), wing_frame(50, 1)
    study, _, model = run(tmp_path / "a", frame)
    frame.loc[study.predictions.query("kind == 'test'")["row"], ["CL", "CD"]] *= 1.2
    _, _, other = run(tmp_path / "b", frame)
    np.testing.assert_array_equal(model.interval(new), other.interval(new))
    assert other.expected_rmse["CL"] > 5 * model.expected_rmse["CL"]


def test_each_output_finds_the_configuration_that_serves_it_and_a_constant_disturbs_nothing(tmp_path):
    models = {name: {"family": "rbf", "kernel": "quintic", "outputs": [name]} for name in ("CL", "CD")}
    _, winner, model = run(
        tmp_path, wing_frame(80).assign(CY=2.0), models | {"Poor": {"family": "rbf", "kernel": "linear"}}
    )
    weights = {member["config"].split()[0]: member["weights"] for member in winner["members"]}
    assert weights.keys() == {"CL", "CD"} and weights["CL"]["CL"] == weights["CD"]["CD"] == 1
    assert model.expected_rmse["CY"] == 0 and not model.uncertainty([4, 0.4])[2]


def test_on_a_grid_the_error_between_its_lines_is_stated(tmp_path):
    def table(x):
        return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.sin(3 * x[:, 0]) + np.exp(x[:, 1])})

    lines = np.linspace(0, 1, 12)
    _, _, model = run(
        tmp_path, table(grid(lines, lines)), {"GP": {"family": "gp", "kernel": "matern12", "product": True}}
    )
    real = real_rmse(model, table(np.random.default_rng(0).random((1000, 2))))["y"]
    assert "grid's lines" in model.expected.basis
    assert 0.5 < model.expected.outputs["y"].between_lines / real < 2


def waves(x):
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.sin(5 * x[:, 0]) * np.exp(x[:, 1])})


def test_on_a_full_grid_the_expected_error_is_that_between_its_lines(tmp_path):
    _, _, model = run(tmp_path, waves(grid(*[np.linspace(0, 1, 7)] * 2)), {"RBF": {"family": "rbf"}}, refit=True)
    real, stated = real_rmse(model, waves(np.random.default_rng(0).random((1000, 2))))["y"], model.expected.outputs["y"]
    assert stated.low < real < stated.high < 1.2 * stated.on_lines and model.expected_rmse["y"] == stated.between_lines
    assert "between the grid's lines" in model.expected.basis


def test_runs_that_were_added_between_the_lines_correct_the_estimate(tmp_path):
    def rippled(x):  # it is 0 on the lines, so nothing there betrays it
        return waves(x).assign(y=x[:, 0] + x[:, 1] + 0.1 * np.sin(32 * np.pi * x[:, 0]))

    rng, nodes = np.random.default_rng(0), grid(*[np.linspace(0, 1, 9)] * 2)
    models = {"RBF": {"family": "rbf", "kernel": "linear"}}
    _, _, model = run(tmp_path, rippled(np.vstack([nodes, rng.random((24, 2))])), models, refit=True)
    assert 0.65 < model.expected_rmse["y"] / real_rmse(model, rippled(rng.random((1000, 2))))["y"] < 1.5


def test_on_a_grid_with_gaps_the_expected_error_is_that_at_its_missing_nodes(tmp_path):
    nodes = waves(np.random.default_rng(0).permutation(grid(*[np.linspace(0, 1, 14)] * 2)))
    _, _, model = run(tmp_path, nodes[:140], {"RBF": {"family": "rbf"}}, refit=True)
    stated = model.expected.outputs["y"]
    assert 0.5 < stated.rmse / real_rmse(model, nodes[140:])["y"] < 2
    assert stated.on_lines is None and stated.between_lines > 0


def stalling_polars(angles, mach):
    alpha, mach = grid(angles, mach).T
    return pd.DataFrame({"alpha": alpha, "Mach": mach, "CL": np.minimum(alpha, 21 - alpha) / 10 / np.sqrt(1 - mach**2)})


def test_polars_state_their_error_between_the_angles_that_they_share(tmp_path):
    angles, models = np.arange(15.0), {"GP": {"family": "gp", "product": True}}
    frame = stalling_polars(angles, np.linspace(0.1, 0.5, 7))
    _, _, model = run(tmp_path, frame, models, refit=True)
    stated, mach = model.expected.outputs["CL"], np.linspace(0.11, 0.49, 10)
    assert stated.low < real_rmse(model, stalling_polars(angles, mach))["CL"] < stated.high
    anywhere = real_rmse(model, stalling_polars(np.linspace(0, 14, 200), mach))["CL"]
    assert 0.5 < stated.between_lines / anywhere < 2 and stated.rmse < anywhere / 5


def test_the_ends_of_a_stepped_condition_set_no_error_and_a_polar_past_them_is_outside(tmp_path):
    angles, mach = np.arange(15.0), np.linspace(0.1, 0.9, 10)
    _, _, model = run(tmp_path, stalling_polars(angles, mach), {"GP": {"family": "gp", "product": True}}, refit=True)
    assert model.expected.basis.startswith("new polars between the first and the last") and model.expected.cases == 8
    between = stalling_polars(angles, np.linspace(0.11, 0.89, 20))
    assert model.expected.outputs["CL"].low < real_rmse(model, between)["CL"] < model.expected.outputs["CL"].high
    assert not model.outside(between).any() and model.outside(stalling_polars(angles, [0.08, 0.92])).all()


def test_the_models_own_variance_brings_a_few_exact_runs_headline_nearer_the_truth(tmp_path, monkeypatch):
    def stated_over_real(folder):
        _, _, model = run(folder, wing_frame(10), {"GP": {"family": "gp_average", "iterations": 40}}, refit=True)
        return pd.Series(model.expected_rmse) / real_rmse(model, wing_frame(500, 1))

    with_variance = stated_over_real(tmp_path / "with")
    monkeypatch.setattr(AveragedGPSettings, "has_variance", False)
    assert abs(np.log(with_variance)).mean() < 0.8 * abs(np.log(stated_over_real(tmp_path / "without"))).mean()


def test_the_shortlist_has_the_best_of_each_model_and_output_and_the_simplest():
    rmse = np.tile(np.arange(1.0, 51)[:, None], 2)
    rmse[30, 1] = 0.5
    assert shortlist(["A"] * 40 + ["B"] * 10, rmse, simplest=48) == [*range(16), 30, 40, 41, 42, 48]


def test_a_model_that_oscillates_between_grid_lines_is_noticed():
    def model(amplitude):
        return lambda x: x[:, :1] ** 2 + x[:, 1:] + amplitude * np.sin(8 * np.pi * x[:, :1])

    domain = Domain.learn(grid(np.linspace(0, 1, 9), np.linspace(0, 1, 20)))
    flags = oscillating(map(model, [0, 1e-3, 0.3, 2e-3]), domain, [0, 1], np.array([2.0]))
    assert flags.tolist() == [False, False, True, False]
