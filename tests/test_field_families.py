from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from trainables.families import family, field_net
from trainables.families.base import as_tensors
from trainables.families.field_net import rank_splines, ranks
from trainables.families.mirror import find_symmetry, with_mirror_images
from trainables.families.point_values import PointValues
from trainables.families.snapshots import distinct
from trainables.model import Model, fit_alone
from trainables.pack import Pack
from trainables.task import Rows, Task

QUICK = {"optimizer": "soap", "schedule": "linear", "activation": "silu", "lr": 0.01, "widths": "3*16", "steps": 2000}


def ring(count, shift=0.5):
    return 2 * np.pi * (np.arange(count) + shift) / count


def ellipse_rows(alphas, angles=None, offset=0.0, camber=0.0):
    """alpha, x, y → pressure and a force across the stream, round a thin ellipse."""
    alpha, angle = (axis.ravel() for axis in np.meshgrid(alphas, ring(80) if angles is None else angles, indexing="ij"))
    x = np.column_stack([alpha, np.cos(angle), 0.1 * np.sin(angle) + camber * np.sin(angle) * np.sin(2 * angle)])
    turned = angle - np.radians(alpha + offset)
    y = np.column_stack([1 - 4 * np.sin(turned) ** 2, np.sin(turned)])
    return Rows(x, y, np.zeros(y.shape, bool), ["alpha", "x", "y"], ["Cp", "Fy"], coordinates=(1, 2))


def task_of(name, rows, **settings):
    return Task(family(name)(**settings), 0, rows, rows, np.ptp(rows.y, axis=0))


def error(outcome, rows):
    return np.sqrt(np.mean((outcome.predict(rows.x) - rows.y) ** 2)) / rows.y.std()


def test_distinct_rows_are_numbered_as_they_first_appear():
    values = np.random.default_rng(0).choice([-1.0, -0.0, 0.0, 0.5, 1.0], (2000, 3))
    first = list(dict.fromkeys(map(tuple, values)))
    found, numbers = distinct(values)
    np.testing.assert_array_equal(found, first)
    np.testing.assert_array_equal(found[numbers], values)


def test_ranks_spread_a_clustered_mesh_evenly_and_smoothly():
    x = np.linspace(0, 1, 129)[:, None] ** [2, 1]
    splines = as_tensors(rank_splines(np.vstack([x, x + 1e-12]), (0, 1)))
    np.testing.assert_allclose(ranks(torch.tensor(x), splines), 12**0.5 * (x[:, [1, 1]] - 0.5), atol=0.02)
    assert torch.autograd.gradcheck(lambda at: ranks(at, splines), torch.tensor(x[20:-2:10], requires_grad=True))


def test_the_field_network_resolves_detail_where_the_mesh_is_fine():
    speed, place = (axis.ravel() for axis in np.meshgrid(np.linspace(1, 2, 9), np.linspace(0, 1, 100), indexing="ij"))
    y = (speed * np.sin(12 * place))[:, None]
    rows = Rows(np.column_stack([speed, place**3]), y, y > 9, ["speed", "x"], ["p"], coordinates=(1,))
    plain = {"input_scale": "standard", "output_scale": "standard"}
    errors = [error(fit_alone(task_of(n, rows[speed != 1.5], **QUICK, **plain)), rows) for n in ("field", "fcn")]
    assert errors[0] < 0.02 and errors[0] < errors[1] / 3


def test_hard_rows_are_drawn_more_often_and_the_loss_stays_the_same():
    member = Pack([task_of("field", ellipse_rows(np.arange(5.0)), **QUICK)]).members[0]
    draws = np.bincount(member.pools[0])
    assert draws.min() == 1 and draws.max() > 2
    np.testing.assert_allclose(draws * member.rows[:, -1].numpy(), draws.mean(), rtol=1e-6)


def test_a_large_field_is_thinned(monkeypatch):
    monkeypatch.setattr(field_net, "MOST_ROWS", 100)
    assert Pack([task_of("field", ellipse_rows(np.arange(5.0)), steps=10)]).rows.shape[1] == 100


def test_mirror_images_are_the_true_fields_at_the_opposite_angles():
    rows = ellipse_rows(np.arange(1.0, 14))
    images = with_mirror_images(rows)[np.s_[len(rows) :]]
    assert set(images.x[:, 0]) == {-1, -2}
    truth = ellipse_rows([-1.0, -2.0])
    np.testing.assert_allclose(images.y, truth.y[KDTree(truth.x).query(images.x)[1]], atol=1e-12)


@pytest.mark.parametrize(
    "rows",
    [
        ellipse_rows(np.arange(1.0, 14), camber=0.02),
        ellipse_rows(np.arange(0.0, 14), offset=1),
        ellipse_rows(np.arange(-6.0, 14), offset=0.5),
        ellipse_rows(np.arange(10.0, 20)),
        replace(rows := ellipse_rows(np.arange(1.0, 14)), y=rows.x[:, :2] * rows.x[:, 1:2] ** 2 * [[1, 0]]),
    ],
    ids=["cambered", "a flap", "a small offset", "far from zero", "no angle"],
)
def test_no_symmetry_is_assumed_that_the_rows_do_not_show(rows):
    assert find_symmetry(rows) is None


@pytest.mark.parametrize("coefficients", ["gp", "rbf kernel=quintic"])
def test_pod_is_nearly_exact_on_a_smooth_field_and_holds_between_its_points(coefficients):
    outcome = fit_alone(task_of("field_pod", ellipse_rows(np.arange(0.0, 20)), coefficients=coefficients))
    assert outcome.figures["modes"] == 4
    assert error(outcome, ellipse_rows([3.5, 11.3])) < 1e-4
    assert error(outcome, ellipse_rows([3.5, 11.3], ring(333))) < 0.01


def test_pod_fills_in_missing_points():
    rows = ellipse_rows(np.arange(0.0, 40, 2))
    gappy = rows[np.random.default_rng(0).random(len(rows)) > 0.05]
    assert family("field_pod").unusable_for(gappy, 0) is None
    assert error(fit_alone(task_of("field_pod", gappy, coefficients="rbf")), ellipse_rows([11.3])) < 0.003


@pytest.mark.parametrize(
    ("name", "settings", "limit"), [("pod", {}, 1e-4), ("wide_field", {"steps": 1500, "widths": "3*16"}, 0.01)]
)
def test_a_field_in_wide_form(name, settings, limit):
    def wide(alphas):
        y = ellipse_rows(alphas).y[:, 0].reshape(len(alphas), -1)
        return Rows(alphas[:, None], y, y > 9, ["alpha"], [f"cp{n}" for n in range(80)])

    task = task_of(name, wide(np.arange(0.0, 20)), **settings)
    assert family(name).unusable_for(task.train, 0) is None
    assert error(Model(task.settings, fit_alone(task).arrays), wide(np.array([3.5, 11.3]))) < limit


def test_field_families_stay_out_of_other_tables():
    rows = ellipse_rows(np.arange(5.0))
    moving = replace(rows, x=rows.x * (1 + 0.01 * rows.x[:, :1]))
    assert family("field").unusable_for(moving, 0) is None
    assert "share" in family("field_pod").unusable_for(moving, 0)
    assert all(family(name).unusable_for(replace(rows, coordinates=()), 0) for name in ("field", "field_pod", "pod"))


@pytest.mark.parametrize("words", ["rbf kernel=square", "trees", "rbf smoothing"])
def test_bad_coefficient_models_are_refused(words):
    with pytest.raises(ValueError, match=r"rbf kernel=quintic|cannot be saved"):
        family("pod")(coefficients=words)


@pytest.mark.parametrize("shape", [(37,), (9, 14), (5, 6, 7)])
def test_point_values_are_exact_at_a_grids_points_and_for_a_plane_between_them(shape):
    points = np.indices(shape).reshape(len(shape), -1).T.astype(float)
    rng = np.random.default_rng(0)
    noise, slope = rng.normal(size=len(points)), rng.normal(size=len(shape))
    values = PointValues(points, np.column_stack([noise, points @ slope]))
    np.testing.assert_array_equal(values(torch.tensor(points))[:, 0], noise)
    np.testing.assert_array_equal(values(torch.tensor(points).flip(0))[:, 0], noise[::-1])
    between = rng.uniform(0, np.array(shape) - 1, (500, len(shape)))
    np.testing.assert_allclose(values(torch.tensor(between))[:, 1], between @ slope, atol=0.02)
    assert (values.nearest(torch.tensor(between)).numpy() == KDTree(points).query(between)[1]).mean() > 0.99
