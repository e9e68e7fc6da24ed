import numpy as np
import pandas as pd
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist, pdist

from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain
from harness.surrogate.suggestions import suggest
from tests.surrogate.making import circle_rows, grid, make_model, table_of
from tests.surrogate.test_domain import SLANTED, swept
from trainables.errors import UserError


def quick_model(x, y):
    return make_model(table_of(x, y), {"name": "rbf"})


def suggested_for(x, cases, count, among=None):
    """With a model that is equally unsure everywhere."""
    columns = Columns([f"x{n}" for n in range(x.shape[1])], ["y"], {})

    def flat(rows):
        return np.ones((len(rows), 1))

    return suggest(flat, flat, Domain.learn(x, cases), columns, x[:0], count, among, 0).to_numpy()


@pytest.mark.parametrize("cases", [None, np.arange(30) // 5])
def test_suggestions_stay_in_a_slanted_tables_hull(cases):
    points = suggested_for(SLANTED, cases, 8)
    assert len(points) == 8 and (Delaunay(SLANTED).find_simplex(points, tol=1e-9) >= 0).all()


def test_suggestions_stay_in_the_hull_of_a_slanted_sample_and_reach_the_corners_of_a_box():
    square = np.random.default_rng(0).random((120, 2))
    triangle = square[square.sum(1) < 1]
    assert (Delaunay(triangle).find_simplex(suggested_for(triangle, None, 20), tol=1e-9) >= 0).all()
    assert (Delaunay(square[:12]).find_simplex(suggested_for(square[:12], None, 8)) < 0).any()


def test_each_suggestion_for_a_swept_table_is_a_new_case():
    designs = np.random.default_rng(0).random((60, 3))
    points = suggested_for(*swept(designs, np.linspace(0, 1, 30)[:, None]), 5)
    assert len(points) == 5 and cdist(points[:, :3], designs).min() > 0.1 and pdist(points[:, :3]).min() > 0.1


def test_sweeps_that_differ_only_in_a_count_get_new_points():
    x, cases = swept(np.array([[2.0], [3], [4]]), np.linspace(0, 1, 9)[:, None])
    points = suggested_for(x, cases, 5)
    assert len(points) == 5 and set(points[:, 0]) <= {2, 3, 4} and cdist(points, x).min() > 0.03


def test_offered_cases_are_suggested_whole():
    along = np.linspace(0, 1, 20)[:, None]
    x, cases = swept(np.r_[0:0.3:6j, 0.9:1:4j][:, None], along)
    offered = swept(np.array([[0.0], [0.13], [0.6]]), along)[0]
    np.testing.assert_array_equal(suggested_for(x, cases, 1, offered), offered[40:])
    assert len(suggested_for(x, cases, 3, offered)) == 40


def test_suggestions_fill_the_sparse_half_and_keep_apart():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.random((400, 2)) * [0.5, 1], rng.uniform([0.5, 0], 1, (60, 2))])
    model = quick_model(x, np.sin(6 * x).prod(1))
    points = model.suggest(8)
    assert points.shape == (8, 2) and list(points) == model.inputs
    assert not model.outside(points).any()
    assert (points["x0"] > 0.5).sum() >= 6
    assert pdist(points).min() > 0.05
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
