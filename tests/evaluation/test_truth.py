"""What is stated about a model, against its real errors on simulated tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from benchmarks.truth import SCENARIOS, simulate, totals
from harness.evaluation.headline import gain_of_saved, headline
from harness.evaluation.moments import rms
from harness.evaluation.placing import ends_of_steps, nearness_of_new


@pytest.mark.parametrize("refitted", [True, False])
def test_the_headline_and_the_intervals_hold_on_small_tables(refitted):
    names = ["8 noisy runs", "30 runs through stall", "20 exact runs", "12 noisy sweeps of 12 rows"]
    found = totals(pd.concat([simulate(SCENARIOS[name], refitted, tables=15) for name in names]))
    assert 0.8 < found["stated/real"] < 1.25 and found["within 2x"] >= 0.75
    assert found["in range"] >= 0.85
    assert 0.87 <= found["coverage"] <= 0.96


def test_rows_of_one_case_make_the_range_no_surer():
    errors = np.random.default_rng(0).normal(size=(40, 1))
    by_case, by_row = np.repeat(np.arange(40), 25), np.arange(1000)
    once = headline(errors, np.arange(40), ["y"], "runs")
    repeated, loose = (headline(errors[by_case], cases, ["y"], "runs") for cases in (by_case, by_row))
    assert repeated.basis == once.basis == "new runs; from 40 held out"
    assert repeated.outputs["y"].model_dump() == pytest.approx(once.outputs["y"].model_dump())
    assert loose.outputs["y"].high < 0.8 * once.outputs["y"].high


@pytest.mark.parametrize("shared", [0, 1, 5])
def test_the_gain_is_that_of_averaging_the_fits(shared):
    rng = np.random.default_rng(0)
    errors = shared * rng.normal(size=(2000, 1)) + rng.normal(size=(5, 2000, 1))
    gain = gain_of_saved(rms(errors.std(0)), rms(errors, (0, 1)), 2000, fits=5, refitted=False)
    assert gain == pytest.approx(rms(errors.mean(0)) / rms(errors, (0, 1)), rel=0.03)


def test_new_cases_are_nearer_to_an_even_design_than_held_out_ones_are():
    scattered = np.random.default_rng(0).random((200, 2))
    assert nearness_of_new(scattered) == nearness_of_new(scattered**4) == nearness_of_new(np.ones((5, 1))) == 1
    steps = np.arange(1.0, 21)[:, None]
    assert nearness_of_new(steps) == nearness_of_new(2**steps) == 0.5
    assert 0.5 < nearness_of_new(qmc.Sobol(2, seed=0).random(32)) < 0.95


@pytest.mark.parametrize(
    "steps", [np.linspace(-4, 12, 9), [1e5, 2e5, 5e5, 1e6, 2e6], [0.2, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8]], ids=len
)
def test_steps_through_one_condition_have_two_ends(steps):
    conditions = np.column_stack([np.random.default_rng(0).permutation(steps), np.ones(len(steps))])
    assert sorted(conditions[ends_of_steps(conditions), 0]) == [min(steps), max(steps)]


def test_a_sample_seldom_has_ends_and_a_grid_never():
    rng = np.random.default_rng(0)
    assert np.mean([ends_of_steps(rng.random((6, 1))).any() for _ in range(200)]) < 0.01
    assert not ends_of_steps(np.indices((5, 5)).reshape(2, -1).T).any()
    assert not ends_of_steps(np.ones((9, 1))).any()


@pytest.mark.parametrize("size", [0, 1e-200, 1e200])
def test_errors_of_any_size_have_a_headline(size):
    error = headline(np.full((9, 1), size), np.arange(9), ["y"], "runs").outputs["y"]
    assert error.low <= error.rmse <= error.high and error.rmse == pytest.approx(size, abs=0)
