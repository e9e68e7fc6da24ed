from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.data.burgers import burgers_frame
from harness.data.dataset import make_dataset
from harness.data.splits import make_split
from harness.data.table import Table
from harness.evaluation.metrics import score
from search_spaces.study import ConditionSpec, SplitSpec
from tests.studies import wing
from trainables.errors import UserError

BURGERS = Table(burgers_frame(), ["t", "x", "v"], ["u"])
WING = Table(wing(), ["alpha", "Mach"], ["CL", "CD"])


def dataset(table=BURGERS, tail=None, **split):
    return make_dataset(table, make_split(table, SplitSpec(**split), 9), tail or {}, False)


def test_the_split_is_8_1_1_and_seeds_take_turns_at_the_folds():
    data = dataset()
    folds = [data.fold(seed) for seed in range(10)]
    assert (len(folds[0].train), len(folds[0].validation), len(data.test)) == (11059, 1383, 1382)
    validated = np.concatenate([fold.validation_rows for fold in folds[:9]])
    np.testing.assert_array_equal(np.sort(validated), np.flatnonzero(~data.split.test))
    assert not np.array_equal(folds[9].validation_rows, folds[0].validation_rows)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["random", "group", "interpolate", "extrapolate"])
def test_identical_inputs_and_groups_stay_on_one_side(kind, seed):
    rng = np.random.default_rng(seed)
    run = rng.integers(30, size=400)
    a = np.where(rng.random(400) < 0.02, 0, 1 + run * 10 + rng.integers(8, size=400))
    frame = pd.DataFrame({"a": a.astype(float), "run": run, "y": rng.random(400)})
    data = dataset(Table(frame, ["a"], ["y"], group="run"), kind=kind, seed=seed)
    side = data.split.test * 2
    side[data.fold(seed).validation_rows] = 1
    assert set(side) == {0, 1, 2}
    for column in ["a"] if kind == "random" else ["a", "run"]:
        assert frame.assign(side=side).groupby(column)["side"].nunique().max() == 1


@pytest.mark.parametrize(
    ("split", "held"),
    [
        ({"kind": "extrapolate", "test": 0.2}, [0.7, 0.8]),
        ({"kind": "extrapolate", "side": "low", "test": 0.05}, [0.1]),
        ({"kind": "interpolate", "test": 0.25}, [0.3, 0.6]),
        ({"values": ["0.2", ".50"]}, [0.2, 0.5]),
    ],
)
def test_whole_values_are_held_out(split, held):
    np.testing.assert_array_equal(dataset(WING, column="mach", **split).split.test, WING.frame["Mach"].isin(held))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "group"}, "Add split.column"),
        ({"column": "Mach", "values": ["0.25"]}, "no row has Mach = 0.25"),
        ({"column": "Mach", "test": 0.9}, "only 1 groups"),
        ({"tail": {"CL": "> 99"}}, "Move the threshold"),
    ],
)
def test_impossible_splits_name_their_fix(keys, message):
    with pytest.raises(UserError, match=message):
        dataset(WING, **keys)


def test_degrading_hits_training_and_validation_alike_and_keeps_the_scale():
    data = dataset()
    full = data.fold(1)

    def degraded(**keys):
        fold = replace(data, condition=ConditionSpec(**keys)).fold(1)
        assert fold.span == full.span
        return fold

    none = degraded(keep_tail=0)
    assert max(none.train.y.max(), none.validation.y.max()) < 1.25
    assert len(none.train) == (~full.train.tail).sum()
    half, tenth = degraded(keep_tail=0.5), degraded(keep_tail=0.1)
    assert half.train.tail.sum() + half.validation.tail.sum() == pytest.approx(0.025 * 12442, abs=2)
    assert set(tenth.validation_rows) < set(half.validation_rows)
    few = degraded(keep_rows=0.1)
    assert (len(few.train), len(few.validation)) == (1106, 139)
    noisy = degraded(noise=0.2)
    for part, clean in ((noisy.train, full.train), (noisy.validation, full.validation)):
        assert (part.y - clean.y).std() == pytest.approx(0.2 * full.train.y.std(), rel=0.06)


def test_metrics_by_hand():
    data = dataset(tail={"u": "> 2"})
    test = data.test
    share = (test.y > 2).mean()
    scores = score("test", test.y + np.where(test.y > 2, -0.4, 0.2), test, np.array([4.0]), data)
    assert scores["test_mse"] == pytest.approx(share * 0.01 + (1 - share) * 0.0025)
    assert scores["test_mae:u"] == pytest.approx(share * 0.4 + (1 - share) * 0.2)
    wanted = {"tail_mse": 0.01, "tail_mae": 0.1, "tail_bias": -0.1, "bulk_mse": 0.0025, "max_error": 0.1}
    assert {key: scores[f"test_{key}"] for key in wanted} == pytest.approx(wanted)
    assert scores["test_band1_mse"] == pytest.approx(0.0025)
