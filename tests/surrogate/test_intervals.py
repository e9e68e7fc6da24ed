from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from harness.data.burgers import velocity
from harness.evaluation.own_variance import second_opinion, weight_of_variance
from harness.surrogate import HeldOut, Surrogate, load
from harness.surrogate.domain import Domain
from harness.surrogate.ensemble import Ensemble
from harness.surrogate.grid_lines import off_polynomials
from tests.surrogate.making import grid, make_model, table_of, train_part, wing_table
from trainables.errors import UserError
from trainables.rarity import in_tail


def covered(model, x, y, level=0.9):
    low, high = model.interval(x, level)
    return (low[:, 0] <= y) & (y <= high[:, 0])


def noisy(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 2))
    return x, x[:, 1] + rng.normal(size=count) * 0.003 * 30 ** x[:, 0]


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_coverage_holds_where_noise_is_small_and_where_it_is_large(level):
    model, (x, y) = make_model(table_of(*noisy(6000, 0)), {"steps": 800, "schedule": "cosine"}), noisy(6000, 1)
    inside, quiet, loud = covered(model, x, y, level), x[:, 0] < 0.2, x[:, 0] > 0.8
    for rows in (slice(None), quiet, loud):
        assert inside[rows].mean() == pytest.approx(level, abs=0.2 * (level * (1 - level)) ** 0.5)
    assert model.uncertainty(x[loud], level).mean() > 5 * model.uncertainty(x[quiet], level).mean()


def test_coverage_holds_in_the_tail_of_burgers():
    x, fresh = np.random.default_rng(0).uniform(0.2, 4.8, (2, 10_000, 3))
    y, truth = velocity(*x.T), velocity(*fresh.T)
    inside = covered(make_model(table_of(x, y), {"steps": 400, "schedule": "cosine"}), fresh, truth)
    assert inside.mean() == pytest.approx(0.91, abs=0.025)
    assert inside[in_tail(y[:, None], truth[:, None])[:, 0]].mean() > 0.85


def test_coverage_holds_on_average_over_small_tables():
    table, (x, y) = table_of(*noisy(2000, 0)), noisy(500, 1)
    parts, trained = [train_part(table, np.arange(800))], np.arange(800)
    predicted = Surrogate.create(parts, table, trained, HeldOut(trained, table.y[trained])).predict(table.x)
    models = [
        Surrogate.create(parts, table, trained, HeldOut(rows, predicted[rows]))
        for rows in np.arange(800, 2000).reshape(40, 30)
    ]
    assert 0.88 < np.mean([covered(model, x, y).mean() for model in models]) < 0.95


def test_coverage_holds_on_new_groups_whose_rows_err_together():
    def sweeps(seed, cases):
        rng = np.random.default_rng(seed)
        x = np.column_stack([np.repeat(rng.random((cases, 3)), 30, 0), rng.random(cases * 30)])
        return x, x[:, 3] + np.repeat(rng.normal(size=cases), 30) * 0.2

    table, trained, held = table_of(*sweeps(0, 300), group="x0"), np.arange(3000), np.arange(3000, 9000)
    parts = [train_part(table, trained)]
    predicted = Surrogate.create(parts, table, trained, HeldOut(held, table.y[held])).predict(table.x[held])
    by_group, by_row = (
        covered(Surrogate.create(parts, own, trained, HeldOut(held, predicted)), *sweeps(1, 600)).mean()
        for own in (table, replace(table, group=None))
    )
    assert by_row < 0.85 < 0.88 < by_group < 0.96


def test_intervals_widen_away_from_the_data(wing):
    widths = wing.uncertainty([[alpha, 0.4] for alpha in (11, 14, 20, 40)])
    assert (np.diff(widths, axis=0) > 0).all()
    assert (widths[2] > 10 * widths[0]).all()


def test_intervals_widen_past_a_small_tables_range_before_a_row_is_outside():
    model = make_model(wing_table(20), {"name": "rbf"})
    (low, high), mach = model.bounds[0], np.mean(model.bounds[1])
    rows = [[high, mach], [high + 0.07 * (high - low), mach]]
    at_edge, past_it = model.uncertainty(rows)
    assert not model.outside(rows).any()
    assert (past_it > 1.3 * at_edge).all()


def test_a_models_own_variance_widens_its_intervals_in_a_gap_that_no_held_out_row_shows(tmp_path):
    def wave(x):
        return np.sin(14 * x[:, 0]) + x[:, 0]

    x = np.random.default_rng(0).permutation(np.r_[0:0.4:12j, 0.62:1:12j])[:, None]
    model, gap = make_model(table_of(x, wave(x)), {"name": "gp_average"}), np.linspace(0.47, 0.55, 20)[:, None]
    beside = np.linspace(0.15, 0.3, 20)[:, None]
    assert covered(model, gap, wave(gap)).all()
    assert model.uncertainty(gap).mean() > 5 * model.uncertainty(beside).mean()
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).interval(gap), model.interval(gap))


def test_a_variance_has_no_say_with_as_many_inputs_as_rows():
    assert weight_of_variance(40, 50) == weight_of_variance(40, 40) == 0
    assert 0 < weight_of_variance(40, 20) < weight_of_variance(40, 2) < weight_of_variance(10, 2) < 1


def test_a_variance_has_no_say_beside_a_member_that_knows_more():
    table, rows = wing_table(12), np.arange(12)
    plain, informed = (
        train_part(table, rows, name, weight=0.5, iterations=20) for name in ("gp_average", "gp_gradients")
    )
    assert np.isfinite(Ensemble([plain, plain]).predict_with_spreads(table.x).own).all()
    assert np.isnan(Ensemble([plain, informed]).predict_with_spreads(table.x).own).all()


def test_a_second_opinion_is_bounded_and_leaves_certainty_and_ignorance_alone():
    held_out, own = np.array([[1, 4], [1, 1e9], [1, 0], [1, np.nan], [0, 1], [0, 0], [np.inf, 1]]).T
    np.testing.assert_allclose(held_out * second_opinion(held_out, own, 0.5), [2, 10**0.5, 0.1**0.5, 1, 0, 0, np.inf])


@pytest.mark.parametrize(("lines", "axis"), [(np.linspace(1, 3, 9), np.asarray), (np.logspace(4, 8, 9), np.log)])
def test_a_swing_between_grid_lines_is_found_and_a_smooth_model_is_not_doubted(lines, axis):
    domain, ends = Domain.learn(grid(lines, np.linspace(0, 1, 300))), axis(lines)[[0, -1]]
    x = grid(np.interp(np.arange(0, 8.1, 0.25), np.arange(9), lines), [0.5])

    def swing(x):
        return 0.1 * np.sin(8 * np.pi * (axis(x[:, :1]) - ends[0]) / np.ptp(ends))

    def smooth(x):
        return axis(x[:, :1]) ** 3 + x[:, 1:]

    def oscillating(x):
        return smooth(x) + swing(x)

    np.testing.assert_allclose(off_polynomials(smooth, domain, x, smooth(x)), 0, atol=1e-9)
    np.testing.assert_allclose(off_polynomials(oscillating, domain, x, oscillating(x)).stray, abs(swing(x)), atol=1e-9)


def test_a_kink_is_found_even_if_the_model_smooths_it_as_a_polynomial_would():
    lines = np.linspace(0, 1, 11)
    domain, x = Domain.learn(grid(lines, np.linspace(0, 1, 300))), grid([0.05, 0.45, 0.5, 0.55], [0.5])

    def smoothed(x):
        return CubicSpline(lines, abs(lines - 0.5))(x[:, :1])

    real, signs = abs(smoothed(x) - abs(x[:, :1] - 0.5)), off_polynomials(smoothed, domain, x, smoothed(x))
    beside_it = [1, 3]
    assert (signs.stray < real / 3)[beside_it].all() and (signs.roughness > real)[beside_it].all()
    np.testing.assert_allclose(signs.roughness[[0, 2]], 0, atol=1e-12)


def test_intervals_hold_between_the_lines_of_a_coarse_grid():
    x, fresh = grid(np.linspace(0, 1, 5), np.linspace(0, 1, 150)), np.random.default_rng(0).random((500, 2))
    model = make_model(table_of(x, x[:, 0] + x[:, 1] ** 2), {"name": "rbf", "kernel": "linear"})
    assert covered(model, fresh, fresh[:, 0] + fresh[:, 1] ** 2).mean() > 0.9


def test_rows_that_were_neither_trained_on_nor_held_out_leave_no_trace():
    table, trained, held = wing_table(), np.arange(150), np.arange(150, 200)
    parts, spoiled = [train_part(table, trained)], replace(table, frame=table.frame.copy())
    spoiled.frame.iloc[200:] *= 50
    first, second = (
        Surrogate.create(parts, own, trained, HeldOut(held, table.y[held] * 1.1)) for own in (table, spoiled)
    )
    np.testing.assert_array_equal(first.interval(spoiled.x), second.interval(spoiled.x))
    assert second.outside(spoiled.x[200:]).all()


def test_a_constant_output_has_no_doubt():
    x = np.random.default_rng(0).random((60, 2))
    np.testing.assert_array_equal(make_model(table_of(x, 3.0)).interval(x), np.full((2, 60, 1), 3.0))


def test_a_level_that_few_held_out_rows_cannot_support_gets_infinite_bounds():
    model = make_model(wing_table(20), held_share=5 / 20)
    assert np.isinf(model.uncertainty([4, 0.4], 0.99)).all()
    assert model.highest_level > 0.9 and np.isfinite(model.uncertainty([4, 0.4], model.highest_level)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_that_spans_decades_gets_relative_bounds_of_its_own_sign(sign):
    def decades(seed):
        rng = np.random.default_rng(seed)
        x = rng.random((600, 2))
        return x, sign * np.exp(12 * x[:, 0] + x[:, 1] + 0.1 * rng.normal(size=600))

    model, (x, y) = (
        make_model(table_of(*decades(0)), {"name": "gp", "output_scale": "auto", "iterations": 3}),
        decades(1),
    )
    for rows in (x[:, 0] < 0.3, x[:, 0] > 0.7):
        assert 0.83 < covered(model, x[rows], y[rows]).mean() < 0.98
        assert np.median(model.uncertainty(x[rows])[:, 0] / abs(y[rows])) < 0.3
    assert (sign * np.array(model.interval(3 * x - 1)) > 0).all()


@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_a_level_is_a_share(wing, level):
    with pytest.raises(UserError, match="between 0 and 1"):
        wing.interval([4, 0.4], level)
