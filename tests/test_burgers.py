import numpy as np

from harness.data.burgers import burgers_frame, fresh_frame, velocity
from trainables.rarity import in_tail, rarity_weights


def test_the_data_satisfy_the_pde():
    t, x, v, u = burgers_frame().to_numpy().T
    h = 1e-4
    u_t = (velocity(t + h, x, v) - velocity(t - h, x, v)) / (2 * h)
    right, left = velocity(t, x + h, v), velocity(t, x - h, v)
    residual = u_t + u * (right - left) / (2 * h) - v * (right - 2 * u + left) / h**2
    assert np.abs(u_t).max() > 10
    assert np.abs(residual).max() < 1e-4


def test_the_table_is_the_papers():
    u = burgers_frame()["u"]
    assert (len(u), round(u.max(), 4), round(u.median(), 3), (u > 3.5).sum()) == (13824, 4.4425, 0.234, 51)


def test_fresh_points_are_off_the_grid_and_fill_every_range():
    frame = fresh_frame()
    assert (frame["u"] // 0.5).value_counts().to_dict() == dict.fromkeys(range(9), 200)
    assert frame[["t", "x", "v"]].stack().between(0.2, 4.8).all()
    assert frame.merge(burgers_frame(), on=["t", "x", "v"]).empty


def test_the_tail_is_the_fastest_twentieth():
    u = burgers_frame()[["u"]].to_numpy()
    np.testing.assert_array_equal(in_tail(u, u), u > 1.22)


def test_a_tail_can_lie_on_both_sides_and_a_constant_has_none():
    y = np.column_stack([np.random.default_rng(0).standard_normal(20_000), np.ones(20_000)])
    tail = in_tail(y, np.array([[-2.2, 1], [-1.7, 1], [0, 1], [1.7, 1], [2.2, 1]]))
    assert tail[:, 0].tolist() == [True, False, False, False, True]
    assert not tail[:, 1].any()


def test_rare_rows_weigh_more():
    y = np.random.default_rng(0).standard_normal((20_000, 1))
    weights = rarity_weights(y)
    assert abs(weights.mean() - 1) < 1e-12
    at = {value: weights[np.abs(y[:, 0] - value).argmin()] for value in (0, 2)}
    assert abs(at[2] / at[0] / np.e - 1) < 0.1  # the normal density falls by e² there
