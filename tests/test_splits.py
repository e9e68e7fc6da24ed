from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.data.burgers import burgers_frame
from harness.data.dataset import make_dataset
from harness.data.format1 import format1_split
from harness.data.splits import make_split
from harness.data.study_data import format1_keeps_cases, make_datasets
from harness.data.table import Table
from harness.evaluation.metrics import score
from search_spaces.study import ConditionSpec, SplitSpec, StudySpec
from trainables.errors import UserError

BURGERS = Table(burgers_frame(), ["t", "x", "v"], ["u"])


def scatter(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"alpha": rng.uniform(-4, 12, rows), "Mach": rng.integers(1, 9, rows) / 10})
    return Table(frame.assign(CL=rng.random(rows)), ["alpha", "Mach"], ["CL"])


def polars(machs):
    frame = pd.DataFrame([(alpha, mach, 1.0) for mach in machs for alpha in range(40)], columns=["alpha", "Mach", "CL"])
    return Table(frame.astype(float), ["alpha", "Mach"], ["CL"])


def study(**keys):
    return StudySpec(name="s", data={"source": "table"}, models={"GP": {"family": "gp"}}, **keys)


def places(table, **keys):
    """Each row's fold, or -1 for a test row."""
    split = make_split(table, SplitSpec(**keys))
    found = np.full(len(table.frame), -1)
    for seed in range(split.folds):
        found[np.flatnonzero(~split.test)[split.validation(seed)]] = seed
    return found


WING = scatter(240)


def dataset(table=BURGERS, tail=None, **split):
    return make_dataset(table, make_split(table, SplitSpec(**split)), tail or {})


def test_the_split_is_8_1_1_and_seeds_take_turns_at_the_folds():
    data = dataset(kind="random", folds=9)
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


@pytest.mark.parametrize("seed", range(5))
def test_appended_rows_leave_nearly_all_cases_in_place(seed):
    grown = scatter(210, seed)
    before, after = places(replace(grown, frame=grown.frame[:200])), places(grown)[:200]
    assert ((before == -1) & (after == -1)).sum() >= 17
    assert (before == after).mean() > 0.9


@pytest.mark.parametrize("table", [WING, polars(np.linspace(0.2, 0.8, 12))])
def test_the_order_of_rows_and_inputs_and_the_outputs_change_nothing(table):
    order = np.random.default_rng(0).permutation(len(table.frame))
    frame = table.frame.iloc[order].reset_index(drop=True).assign(CL=0.0)
    np.testing.assert_array_equal(places(Table(frame, ["Mach", "alpha"], ["CL"])), places(table)[order])


def test_seeds_leave_the_folds_alone():
    assert len({make_datasets(WING, study(seeds=seeds))[""].split.fingerprint for seeds in (None, 2, 5)}) == 1


@pytest.mark.parametrize(
    ("table", "tested", "folds", "seeds"),
    [
        (scatter(6), 1, 5, 5),
        (scatter(8), 1, 7, 7),
        (scatter(40), 4, 10, 10),
        (WING, 24, 5, 5),
        (polars([0.2, 0.3, 0.4, 0.5, 0.6, 0.7]), 1, 5, 5),
        (BURGERS, 1382, 9, 3),
    ],
)
def test_default_sizes(table, tested, folds, seeds):
    split = make_split(table, SplitSpec())
    assert (len(set(split.cases[split.test])), split.folds, split.default_seeds) == (tested, folds, seeds)
    sizes = [len(set(split.cases[~split.test][split.validation(seed)])) for seed in range(folds)]
    assert min(sizes) >= max(1, max(sizes) - 1) and sum(sizes) + tested == len(split.identities)


def test_a_row_that_every_group_shares_does_not_chain_them():
    frame = polars(np.linspace(0.2, 0.8, 12)).frame.assign(run=np.arange(480) // 40)
    frame.loc[::40, "Mach"] = 0.0
    split = make_split(Table(frame, ["alpha", "Mach"], ["CL"], group="run"), SplitSpec())
    assert len(split.identities) == 12 and len(set(split.cases[::40])) == 1


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [2999, 2942, 2442, 3199]),
        ({"seed": 3, "test": 0.2, "folds": 4}, [5737, 5763, 6264, 5795]),
        ({"column": "Mach"}, [4278, 3611, 2646, 2694]),
        ({"column": "Mach", "kind": "interpolate"}, [4210, 3611, 2646, 2694]),
        ({"column": "alpha", "kind": "extrapolate"}, [2730, 2970, 2466, 3227]),
    ],
)
def test_format_1_keeps_its_split(keys, expected):
    """The expected sums of row numbers, in the test set and for three seeds, come from the release that wrote it."""
    split = format1_split(WING, SplitSpec(**keys), 9)
    known = np.flatnonzero(~split.test)
    assert [np.flatnonzero(split.test).sum(), *(known[split.validation(seed)].sum() for seed in (0, 4, 11))] == expected


def test_format_1_cut_through_polars():
    table = polars(np.linspace(0.2, 0.8, 12))
    assert format1_keeps_cases(WING, study()) and format1_keeps_cases(table, study(split={"column": "Mach"}))
    assert not format1_keeps_cases(table, study())
