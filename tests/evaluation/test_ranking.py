import numpy as np
import pandas as pd
import pytest

from harness.data.dataset import Dataset
from harness.evaluation.metrics import score
from harness.evaluation.ranking import geometric_mean, pooled, ranking
from trainables.task import Rows


@pytest.mark.parametrize("metric", ["mse", "mae", "max_error", "tail_mse", "tail_mae", "rmse:y", "mae:y"])
def test_uneven_folds_pool_to_the_score_of_all_their_rows(metric):
    y, errors = np.random.default_rng(0).normal(size=(2, 100, 1))
    rows, predicted = Rows(y, y, y > 1, ["x"], ["y"]), y + errors * np.arange(100)[:, None]
    dataset = Dataset(rows, None, None, np.zeros((4, 1)))

    def figures(part):
        return score("val", predicted[part], rows[part], np.ones(1), dataset)

    folds = [figures(part) for part in np.split(np.arange(100), [2, 30, 45])]
    assert pooled(folds, f"val_{metric}") == pytest.approx(figures(np.arange(100))[f"val_{metric}"])


def test_a_ruinous_fold_shows_even_without_counts_and_a_lost_seed_ranks_last():
    errors = {"lucky": [1e-6] * 4 + [1.0], "steady": [1e-2] * 5, "diverged": [1e-9] * 4 + [np.nan]}
    results = pd.DataFrame(errors).melt(var_name="label", value_name="val_mse")
    results = results.assign(test_mse=1.0, test_tail_mse=1.0, parameters=1, model="M", status=["ok"] * 14 + ["failed"])
    assert ranking(results, "val_mse").index.tolist() == ["steady", "lucky", "diverged"]
    assert ranking(results[:0], "val_mse").empty


def test_missing_values_are_left_out():
    assert geometric_mean([2, np.nan, -8]) == pytest.approx(4)
    assert geometric_mean([]) == pooled([{"val_mse": np.nan}, {}], "val_mse") == pooled([], "val_mse") == np.inf
