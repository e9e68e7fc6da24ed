"""What is stated about a model, against its real errors on simulated tables."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.truth import SCENARIOS, simulate, totals
from harness.evaluation.headline import gain_of_saved, headline, nearness_of_new
from harness.evaluation.moments import rms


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
    assert nearness_of_new(np.arange(200.0)[:, None]) == pytest.approx(0.25 / 0.85, rel=0.1)  # a quarter of a step


@pytest.mark.parametrize("size", [0, 1e-200, 1e200])
def test_errors_of_any_size_have_a_headline(size):
    error = headline(np.full((9, 1), size), np.arange(9), ["y"], "runs").outputs["y"]
    assert error.low <= error.rmse <= error.high and error.rmse == pytest.approx(size, abs=0)
