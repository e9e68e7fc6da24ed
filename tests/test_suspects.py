"""Numbers that are no results, and gradients that contradict their values."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from harness.data.burgers import burgers_frame
from harness.data.loading import load_table
from search_spaces.data import DataSpec
from trainables.errors import UserError


def wing(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    alpha, mach = rng.uniform(-2, 10, rows), rng.uniform(0.2, 0.75, rows)
    beta = np.sqrt(1 - mach**2)
    lift, slopes = 0.11 * alpha / beta, {"dCL_dalpha": 0.11 / beta, "dCL_dMach": 0.11 * alpha * mach / beta**3}
    return pd.DataFrame({"alpha": alpha, "Mach": mach, "CL": lift, "CD": 0.01 + 0.03 * lift**2, **slopes})


def load(frame, **keys):
    data = DataSpec(source="table", **{"inputs": ["alpha", "Mach"], "outputs": ["CL", "CD"], **keys})
    return load_table(data, {"table": frame})


@pytest.mark.parametrize(
    ("columns", "value", "why"),
    [
        (["CL", "CD"], -9999, "marker"),
        (["CL"], 999.9, "marker"),
        (["Mach"], -999, "marker"),
        (["CL"], -1e300, "marker"),
        (["CL", "CD"], -1, "marker"),
        (["CL", "CD"], 0, "marker"),
        (["CD"], -1, "marker"),
        (["CD"], [[1e9], [37.2], [-4e4]], "blown up"),
    ],
)
def test_failed_runs_are_named_dropped_or_kept_on_request(columns, value, why):
    frame = wing()
    frame.loc[[4, 17, 30], columns] = value
    with pytest.raises(UserError, match=rf"(?s)row 5, .*{why}.*row 18, .*row 31, .*drop_bad_rows.*keep_extremes"):
        load(frame)
    np.testing.assert_array_equal(load(frame, drop_bad_rows=True).frame["alpha"], frame["alpha"].drop([4, 17, 30]))
    assert len(load(frame, keep_extremes=True).frame) == 60


TAILS = {
    "lognormal": lambda rng, n: rng.lognormal(0, 4, n),
    "Pareto": lambda rng, n: rng.pareto(1, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "decades": lambda rng, n: 10 ** rng.uniform(-12, 12, n),
    "a narrow peak": lambda rng, n: 1e3 * np.exp(-((rng.random(n) * 20) ** 2)),
    "an onset": lambda rng, n: 1e6 * np.maximum(rng.random(n) - 0.9, 0) ** 4,
    "an onset above noise": lambda rng, n: 1e-7 * rng.standard_normal(n) + (rng.random(n) > 0.95),
    "counts": lambda rng, n: rng.poisson(3, n) - 1.0,
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_real_tail_is_kept(tail):
    rng = np.random.default_rng(0)
    for rows in (12, 50, 400):
        frame = pd.DataFrame({f"y{i}": TAILS[tail](rng, rows) for i in range(20)}).assign(a=rng.random(rows))
        assert len(load(frame, inputs=["a"], outputs=["y*"]).frame) == rows


def test_real_zeros_and_rare_conditions_are_kept():
    rpm, beta = np.repeat([0, 5000, 5200, 5400, 5600, 5800], 6), np.where(np.arange(36) == 20, 5.0, 0)
    thrust = rpm**2 * np.linspace(1, 1.1, 36)
    side = 900 * beta + 1e-3 * np.random.default_rng(0).standard_normal(36) * (rpm > 0)
    frame = pd.DataFrame({"rpm": rpm, "beta": beta, "thrust": thrust, "side": side})
    assert len(load(frame, inputs=["rpm", "beta"], outputs=["thrust", "side"]).frame) == 36
    assert len(load(burgers_frame(), inputs=["t", "x", "v"], outputs=["u"]).frame) == 24**3


def test_round_off_is_constant_but_small_or_offset_values_are_not():
    frame = wing()
    noise = np.random.default_rng(0).standard_normal(60)
    kept = {"leak": 1e-15 * frame["CD"], "p": 101325 + 1e-3 * frame["CL"]}
    single = np.where(noise > 0, 0.3, np.float32(0.3).item())
    frame = frame.assign(beta=np.where(noise > 0, 0.3, 0.1 + 0.2), flap=single, Cn=1e-17 * noise, **kept)
    table = load(frame, inputs=["alpha", "beta", "flap"], outputs=["CL", "Cn", *kept])
    assert table.frame.nunique().tolist() == [60, 1, 1, 60, 1, 60, 60]
    assert (table.frame.loc[0, "beta"], table.frame.loc[0, "Cn"], len(table.notes)) == (0.3, 0, 3)


def test_labels_that_differ_by_case_are_one():
    table = load(wing().assign(flap=["UP", "up", "up", "down"] * 15), inputs=["alpha", "flap"])
    assert table.categories == {"flap": ["down", "up"]} and "'UP' as 'up'" in table.notes[0]


def test_many_labels_on_many_rows_are_refused_before_they_are_expanded():
    frame = wing(40_000).assign(foil=[f"foil{i % 1000}" for i in range(40_000)])
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="40,040,000 cells, and the limit is 25,000,000"):
            load(frame, inputs=["alpha", "foil"])
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("factor", "fault"),
    [(-1, "sign is wrong"), (180 / np.pi, "per radian while"), (np.pi / 180, "per degree"), (1000, "times too large")],
)
@pytest.mark.parametrize("rows", [15, 200])
def test_a_wrong_gradient_is_named_and_left_out(factor, fault, rows):
    frame = wing(rows)
    table = load(frame.assign(dCL_dalpha=factor * frame["dCL_dalpha"]), gradients="d{output}_d{input}")
    assert list(table.gradient_columns) == ["dCL_dMach"]
    assert "'dCL_dalpha'" in table.notes[0] and fault in table.notes[0]


@pytest.mark.parametrize("seed", range(10))
def test_noisy_or_rough_gradients_raise_no_alarm(seed):
    rng = np.random.default_rng(seed)
    frame = wing(int(rng.integers(8, 80)), seed)
    pace = rng.uniform(0.3, 6)
    frame["CD"], frame["dCD_dalpha"] = np.sin(pace * frame["alpha"]), pace * np.cos(pace * frame["alpha"])
    frame["dCL_dalpha"] *= rng.normal(1, 0.3, len(frame))
    frame.loc[rng.random(len(frame)) < 0.2, "dCL_dMach"] = np.nan
    assert load(frame, gradients="d{output}_d{input}").notes == []
