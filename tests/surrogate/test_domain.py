import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

from harness.surrogate.domain import MAX_ANCHORS, Domain
from tests.surrogate.making import circle_rows, grid, make_model, table_of
from trainables.errors import UserError


def outside(trained, x):
    return Domain.learn(trained).beyond(np.array(x, float)) > 0


def quick_model(x, y):
    return make_model(table_of(x, y), {"name": "rbf"})


@pytest.mark.parametrize("features", [1, 2, 5, 12])
def test_rows_like_the_training_rows_are_inside(features):
    trained, fresh = np.random.default_rng(0).random((2, 2000, features))
    assert not outside(trained, np.vstack([trained, trained.astype(np.float32)])).any()
    assert outside(trained, fresh).mean() < 0.03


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


def test_new_designs_are_inside_a_table_of_swept_designs_and_are_suggested():
    rng = np.random.default_rng(0)
    designs = rng.random((60, 3))
    x = np.column_stack([np.repeat(designs, 30, 0), np.tile(np.linspace(0, 1, 30), 60)])
    assert not outside(x, rng.uniform(0.1, 0.9, (300, 4))).any()
    suggested = quick_model(x, np.sin(3 * x).sum(1)).suggest(5).to_numpy()
    assert cdist(suggested[:, :3], designs).min() > 0.1


def test_a_large_table_is_thinned_without_losing_its_sparse_corner():
    rng = np.random.default_rng(0)
    sparse = rng.uniform(0.5, 1, (30, 3))
    trained = np.vstack([rng.uniform(0, 0.3, (200_000, 3)), sparse])
    domain = Domain.learn(trained)
    assert len(domain.anchors) <= MAX_ANCHORS
    assert not domain.beyond(trained[-5000:]).any()


def test_suggestions_fill_the_sparse_half_and_keep_apart():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.random((400, 2)) * [0.5, 1], rng.uniform([0.5, 0], 1, (60, 2))])
    model = quick_model(x, np.sin(6 * x).prod(1))
    points = model.suggest(8)
    assert points.shape == (8, 2) and list(points) == model.inputs
    assert not model.outside(points).any()
    assert (points["x0"] > 0.5).sum() >= 6
    assert pdist(points).min() > 0.08
    pd.testing.assert_frame_equal(points, model.suggest(8))


def test_simulating_the_suggestions_helps_more_than_random_points():
    def truth(x):
        return np.exp(-30 * ((x - 0.7) ** 2).sum(1))

    def error(added):
        rows = np.vstack([x, added])
        return np.std(
            make_model(table_of(rows, truth(rows)), {"name": "rbf"}, held_share=0.01).predict(fresh)[:, 0]
            - truth(fresh)
        )

    rng = np.random.default_rng(0)
    x, fresh = rng.random((150, 2)), rng.random((2000, 2))
    suggested = quick_model(x, truth(x)).suggest(20).to_numpy()
    assert error(suggested) < 0.7 * np.median([error(rng.random((20, 2))) for _ in range(7)])


@pytest.mark.parametrize(("points", "speeds", "tolerance"), [(60, 8, 1e-12), (24, 10, 1e-12), (240, 1, 0.01)])
def test_suggestions_stay_on_a_curve_and_are_new(points, speeds, tolerance):
    x = circle_rows(points, speeds)
    suggested = quick_model(x, x[:, 0] * x[:, 2]).suggest(12).to_numpy()
    assert len(suggested) == 12
    np.testing.assert_allclose(np.hypot(*suggested.T[:2]), 1, atol=tolerance)
    assert len(np.unique(suggested, axis=0)) == 12
    assert (cdist(suggested, x).min(1) > 1e-9).all()


def test_suggestions_keep_labels_and_counts(mixed):
    assert set(mixed.suggest(20)["flap"]) == {"up", "down"}
    x = grid([2, 3, 4], np.linspace(0, 1, 30))
    assert set(quick_model(x, x.prod(1) ** 2).suggest(20)["x0"]) <= {2, 3, 4}


def test_suggestions_among_given_cases_skip_repeats_and_training_rows():
    x = grid(np.linspace(0, 1, 8), np.linspace(0, 1, 8))
    model = make_model(table_of(x, x.prod(1)), {"name": "rbf"}, held_share=1 / 64)
    cases = pd.DataFrame([[0, 0], [0.5, 0.5], [0.5, 0.5], [2, 2]], list("abcd"), ["x0", "x1"], float)
    pd.testing.assert_frame_equal(model.suggest(4, among=cases), cases.loc[["d", "b"]])


@pytest.mark.parametrize("count", [0, 10**9])
def test_an_absurd_count_is_refused(wing, count):
    with pytest.raises(UserError, match="1 to 1,000"):
        wing.suggest(count)
