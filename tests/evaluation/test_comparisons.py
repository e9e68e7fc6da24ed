from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdicts import SCENARIOS, share_of
from harness.evaluation.comparisons import Estimate, Losses, holm, product, ratio


def on_test_cases(losses):
    return Losses(losses.sum(1), losses, losses[:, :0])


@pytest.mark.parametrize(
    "name",
    ["30 rows, 3 of them test rows", "40 cases of 20 rows", "heavy-tailed errors", "parted by the training sample"],
)
def test_equal_models_seldom_get_a_verdict(name):
    assert share_of({"better", "worse"}, SCENARIOS[name], 200) <= 0.07


def test_nor_do_those_that_were_picked_as_best_and_worst():
    assert share_of({"better", "worse"}, replace(SCENARIOS["best and worst of 8"], cases=100), 60) <= 0.07


def test_a_true_gap_is_found():
    assert share_of({"better"}, replace(SCENARIOS["300 rows"], gap=2), 40) >= 0.95


def test_where_only_seeds_vary_it_is_the_corrected_resampled_t_test():
    a, b = np.random.default_rng(0).lognormal(size=(2, 7))
    first, second = (on_test_cases(np.outer(errors, np.ones(50))) for errors in (a, b))
    first.by_seed[0] = np.nan  # that seed diverged
    logs, found = np.log(a / b)[1:], ratio(first, second, folds=5)
    t = logs.mean() / np.sqrt((1 / 6 + 1 / 4) * logs.var(ddof=1))
    assert (found.seeds, found.value) == (6, pytest.approx(np.exp(logs.mean())))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(t), 5))


def test_an_errors_bracket_holds_the_truth_though_all_seeds_agree():
    rng, weights = np.random.default_rng(0), on_test_cases(np.ones((3, 40)))
    samples = (on_test_cases(np.tile(rng.normal(size=40) ** 2, (3, 1))) for _ in range(300))
    brackets = [product([(losses, 1), (weights, -1)], folds=5) for losses in samples]
    assert 0.92 <= np.mean([found.low < 1 < found.high for found in brackets]) <= 0.99


@pytest.mark.parametrize("shape", [(1, 50), (5, 1)])
def test_one_seed_or_one_case_gives_no_verdict(shape):
    found = ratio(on_test_cases(np.ones(shape)), on_test_cases(np.full(shape, 100.0)), folds=5)
    assert (found.value, found.verdict) == (pytest.approx(0.01), "not shown")


def test_a_model_is_no_different_from_itself():
    losses = on_test_cases(np.random.default_rng(0).lognormal(sigma=20, size=(3, 30)))
    assert ratio(losses, losses, folds=5) == Estimate(1, 1, 1, 3, 1)


def test_holm():
    ratios = [Estimate(0.5, 0, 0, 5, p) for p in (0.03, 0.01, np.nan, 0.04)]
    np.testing.assert_allclose([found.p for found in holm(ratios)], [0.06, 0.03, np.nan, 0.06])
    assert [found.verdict for found in holm(ratios)] == ["not shown", "better", "not shown", "not shown"]
    np.testing.assert_allclose([found.p for found in holm(ratios, picked=True)], [0.09, 0.06, np.nan, 0.09])
