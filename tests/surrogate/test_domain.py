import numpy as np
import pytest

from harness.surrogate.domain import MAX_ANCHORS, Domain
from tests.surrogate.making import circle_rows, grid

# Sweeps of alpha that end sooner as Mach rises.
SLANTED = np.array([[a, m] for m in (0.3, 0.5, 0.6, 0.7, 0.75, 0.8) for a in np.linspace(0, 16 - 14 * m, 5)])


def outside(trained, x, cases=None):
    return Domain.learn(trained, cases).beyond(np.array(x, float)) > 0


def swept(conditions, points):
    """The rows of cases that share their points, and each row's case."""
    cases = np.arange(len(conditions)).repeat(len(points))
    return np.hstack([conditions[cases], np.tile(points, (len(conditions), 1))]), cases


@pytest.mark.parametrize("distribution", ["random", "standard_normal"])
@pytest.mark.parametrize(("rows", "features"), [(8, 1), (8, 2), (20, 5), (40, 50), (120, 25), (400, 3)])
def test_few_rows_of_a_new_sample_are_outside(distribution, rows, features):
    draw = getattr(np.random.default_rng(0), distribution)
    assert np.mean([outside(draw((rows, features)), draw((100, features))) for _ in range(12)]) < 0.12


@pytest.mark.parametrize(("distribution", "rows", "features"), [("normal", 10, 40), ("lognormal", 40, 30)])
def test_many_inputs_with_long_tails_leave_most_new_rows_inside(distribution, rows, features):
    draw = getattr(np.random.default_rng(0), distribution)
    assert np.mean([outside(draw(size=(rows, features)), draw(size=(100, features))) for _ in range(12)]) < 0.22


@pytest.mark.parametrize(("rows", "features"), [(8, 2), (40, 50)])
def test_half_a_range_past_a_small_sample_is_outside(rows, features):
    trained = np.random.default_rng(0).random((rows, features))
    assert outside(trained, trained.mean(0) + np.eye(features) * 1.3).all()


def test_few_new_fields_are_outside_but_the_inside_of_their_body_is():
    rng, wall, shares = np.random.default_rng(0), circle_rows(80, 1)[:, :2], []
    for _ in range(8):
        x, cases = swept(rng.random((12, 2)), wall)
        shares.append(outside(x, swept(rng.random((30, 2)), wall)[0], cases).mean())
        assert outside(x, [[*x[0, :2], 0, 0], [*x[0, :2], 0.3, 0.3]], cases).all()
    assert np.mean(shares) < 0.12


@pytest.mark.parametrize(("cases", "conditions"), [(5, 2), (8, 9), (12, 12), (20, 18), (40, 12)])
def test_few_new_polars_are_outside_when_designs_have_many_parameters(cases, conditions):
    rng, angles, shares = np.random.default_rng(0), np.linspace(0, 10, 20)[:, None], []
    for _ in range(6):
        x, numbers = swept(rng.random((cases, conditions)), angles)
        shares.append(outside(x, swept(rng.random((30, conditions)), angles)[0], numbers).mean())
    assert np.mean(shares) < 0.15


def test_near_repeats_do_not_shrink_the_domain():
    rng = np.random.default_rng(0)
    x = rng.random((25, 2)).repeat(8, 0) + rng.normal(0, 1e-7, (200, 2))
    assert outside(x, rng.random((500, 2)), np.arange(200) // 8).mean() < 0.15


@pytest.mark.parametrize("cases", [None, np.arange(30) // 5])
def test_rows_off_a_slanted_envelope_are_outside(cases):
    assert outside(SLANTED, [[11, 0.8], [9, 0.75], [5, 0.83]], cases).all()
    assert not outside(SLANTED, [[4, 0.77], [9, 0.4], *SLANTED], cases).any()


def test_rows_off_a_constraint_among_many_inputs_are_outside():
    shares = np.random.default_rng(0).dirichlet(np.full(12, 20), 400)
    assert outside(shares[:300], shares[300:]).mean() < 0.15
    assert outside(shares[:300], shares[300:] * 1.05).all()


def test_offsets_and_round_off_do_not_blur_the_edge():
    rng = np.random.default_rng(0)
    x = np.column_stack([1.7e9 + rng.uniform(-2, 10, 60), rng.choice([0.3, 0.1 + 0.2], 60), np.full(60, 6e6 + 0.1)])
    rows = [[1.7e9 + 3, *x[0, 1:].astype(np.float32)], [1.7e9 + 100, *x[0, 1:]], [x[0, 0], 0.31, x[0, 2]]]
    assert outside(x, rows).tolist() == [False, True, True]


def test_distances_grow_steadily_from_the_edge():
    x = np.random.default_rng(0).random((30, 2))
    domain, ray = Domain.learn(x), np.linspace([0.5, 0.5], [3, 0.5], 500)
    distance, beyond = domain.distance(ray), domain.beyond(ray)
    assert distance[-1] == pytest.approx((3 - x[:, 0].max()) / np.ptp(x[:, 0]), rel=0.03)
    assert (beyond <= distance).all() and ((beyond == 0) & (distance > 0)).any()
    assert all(np.diff(curve).min() >= 0 and np.diff(curve).max() < 0.01 for curve in (distance, beyond))


@pytest.mark.parametrize("features", [1, 2, 5, 12])
def test_rows_like_the_training_rows_are_inside(features):
    trained, fresh = np.random.default_rng(0).random((2, 2000, features))
    assert not outside(trained, np.vstack([trained, trained.astype(np.float32)])).any()
    assert outside(trained, fresh).mean() < 0.08


def test_a_row_past_a_range_is_outside():
    trained = grid(np.linspace(0, 1, 9), np.linspace(0, 1, 9), [5e-9])
    rows = [[1, 0, 5e-9], [1.001, 0, 5e-9], [0, -0.001, 5e-9], [0, 0, 6e-9], [1e300, 0, 5e-9]]
    assert outside(trained, rows).tolist() == [False, True, True, True, True]


def test_holes_are_outside():
    square = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    assert outside(square[np.hypot(*square.T) > 0.5], [[0, 0], [0.7, 0]]).tolist() == [True, False]
    assert outside(square[square.sum(1) < 0.5], [[0.8, 0.8], [0, 0]]).tolist() == [True, False]
    assert outside(square[abs(square[:, 0]) > 0.4], [[0, 0], [0.7, 0]]).tolist() == [True, False]
    assert outside(circle_rows(), [[0, 0, 0.2], [0.6, 0.8, 0.2]]).tolist() == [True, False]


def test_between_the_lines_of_a_grid_is_inside():
    trained = grid([1e4, 1e5, 1e6], np.linspace(0, 1, 400))
    assert not outside(trained, np.random.default_rng(0).uniform([1e4, 0], [1e6, 1], (500, 2))).any()


def test_new_designs_are_inside_a_table_of_swept_designs():
    rng = np.random.default_rng(0)
    x, cases = swept(rng.random((60, 3)), np.linspace(0, 1, 30)[:, None])
    assert outside(x, rng.uniform(0.1, 0.9, (300, 4)), cases).mean() < 0.01


def test_a_large_table_is_thinned_without_losing_its_sparse_corner():
    rng = np.random.default_rng(0)
    sparse = rng.uniform(0.5, 1, (30, 3))
    trained = np.vstack([rng.uniform(0, 0.3, (60_000, 3)), sparse])
    domain = Domain.learn(trained)
    assert len(domain.anchors) <= MAX_ANCHORS
    assert not domain.beyond(trained[-5000:]).any()
