import numpy as np
import pytest
import torch
from scipy.interpolate import RBFInterpolator
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from tests.samples import make_task, smooth_rows
from trainables.families import family, gp_search
from trainables.families.base import as_tensors
from trainables.families.gp_kernels import Basis
from trainables.families.gp_likelihood import Hyperparameters, Likelihood, Posterior
from trainables.model import Model, fit_alone
from trainables.task import Rows, Task

RBF_KERNELS = ["linear", "thin_plate_spline", "cubic", "quintic"]
FULL = {"second_kernel": "matern32", "warp": 3, "envelope": True, "mix": True}
VARIANTS = [("gp", {}), ("gp", FULL), ("gp", FULL | {"product": True}), ("rbf", {}), ("rbf", {"kernel": "quintic"})]


def fitted(name, x, y, seed=0, **settings):
    estimator = family(name).implementation()(family(name)(**settings), x.shape[1], y.shape[1])
    rows = Rows(x, y, np.zeros(y.shape, bool), [*"abcdefgh"][: x.shape[1]], [*"uv"][: y.shape[1]])
    fit = estimator.fit_task(Task(estimator.settings, seed, rows, rows, np.ones(y.shape[1])))
    if fit.predict:
        return estimator, fit.arrays, fit.predict
    module = estimator.module(as_tensors(fit.arrays))
    return estimator, fit.arrays, lambda rows: module(torch.tensor(rows)).numpy()


def sample(count=80, features=3, seed=0):
    x = np.random.default_rng(seed).random((count, features))
    return x, np.column_stack([np.sin(3 * x[:, 0]) * x[:, 1], np.exp(-x.sum(1))])


def gp_error(truth, count=120, features=2, noise=0.0, **settings):
    rng = np.random.default_rng(0)
    x, fresh = rng.random((count, features)), rng.uniform(0.02, 0.98, (500, features))
    *_, predict = fitted("gp", x, (truth(x) + noise * rng.normal(size=count))[:, None], **settings)
    return np.sqrt(np.mean((predict(fresh)[:, 0] - truth(fresh)) ** 2))


@pytest.mark.parametrize("smoothing", [0, 1e-3])
@pytest.mark.parametrize("kernel", RBF_KERNELS)
def test_rbf_equals_scipy(kernel, smoothing):
    (x, y), (fresh, _) = sample(), sample(seed=1)
    *_, predict = fitted("rbf", x, y, kernel=kernel, smoothing=smoothing)
    expected = RBFInterpolator(x, y, kernel=kernel, smoothing=smoothing)(fresh)
    np.testing.assert_allclose(predict(fresh), expected, atol=1e-8)


def test_rbf_passes_through_the_mean_of_repeated_rows():
    x, y = sample()
    *_, predict = fitted("rbf", np.vstack([x, x]), np.vstack([y, y + 1]))
    np.testing.assert_allclose(predict(x), y + 0.5, atol=1e-8)


@pytest.mark.parametrize(
    ("kernel", "nu"), [("matern12", 0.5), ("matern32", 1.5), ("matern52", 2.5), ("gaussian", np.inf)]
)
def test_gp_equals_scikit_learn_at_equal_hyperparameters(kernel, nu):
    (x, y), (fresh, _) = sample(), sample(seed=1)
    y = y[:, :1] + 0.05 * np.random.default_rng(2).normal(size=(len(x), 1))
    _, arrays, predict = fitted("gp", x, y, kernel=kernel)
    lengths = arrays["spread"] / arrays["slopes"].ravel() * (1 if kernel == "gaussian" else np.sqrt(2 * nu))
    noise = np.exp(2 * arrays["levels"][0, -1])
    peer = GaussianProcessRegressor(kernels.Matern(lengths, nu=nu), alpha=noise, optimizer=None, normalize_y=True)
    np.testing.assert_allclose(predict(fresh)[:, 0], peer.fit(x, y).predict(fresh), atol=1e-5)


@pytest.mark.parametrize("product", [False, True])
@pytest.mark.parametrize("pair", [("matern52", "matern12"), ("gaussian", "matern32")])
def test_likelihood_derivatives_match_finite_differences(pair, product):
    settings = family("gp")(kernel=pair[0], second_kernel=pair[1], product=product)
    x, y = sample(300)
    basis = Basis.at(x, np.tile([0, 0.4, 1], (3, 1)))
    layout = Hyperparameters(*map(np.zeros, [(2, 3), (2, 3, 2), (2, 3, 3), (3, 3, 2), 3]))
    rng = np.random.default_rng(0)
    flat, direction = rng.normal(0, 0.3, (2, len(layout.flat())))

    def at(step):
        return Posterior(settings, layout.like(flat + step * direction), basis, y[:, 0])

    def matrix(step):
        return at(step).factor @ at(step).factor.T

    step, here, free = 1e-5, at(0), np.ones(len(flat), bool)
    gradient, curvature = Likelihood([here]).derivatives(free)
    slope = (Likelihood([at(step)]).value - Likelihood([at(-step)]).value) / (2 * step)
    assert gradient @ direction == pytest.approx(slope, rel=1e-3)
    move, misfit = (matrix(step) - matrix(-step)) @ here.weights / (2 * step), here.weights @ y[:, 0]
    information = (move @ np.linalg.solve(matrix(0), move) - (move @ here.weights) ** 2 / misfit) * len(x) / misfit / 2
    assert direction @ curvature @ direction == pytest.approx(information, rel=1e-3)


def test_gp_ignores_inputs_that_do_not_matter():
    assert gp_error(lambda x: np.sin(6 * x[:, 0]), features=6) < 1e-4


def test_gp_averages_noise_away():
    assert gp_error(lambda x: np.sin(3 * x[:, 0]) + x[:, 1], noise=0.1, **FULL) < 0.05


def test_copied_rows_do_not_hide_noise():
    x, y = sample()
    y = y + 0.1 * np.random.default_rng(1).normal(size=y.shape)
    once, twice = fitted("gp", x, y)[2], fitted("gp", np.vstack([x, x]), np.vstack([y, y]))[2]
    np.testing.assert_array_equal(once(x), twice(x))


@pytest.mark.parametrize(
    ("option", "truth"),
    [
        ({"warp": 6}, lambda x: np.sin(2 * np.tanh(8 * x[:, 0] - 4) + 3 * x[:, 1])),
        ({"mix": True}, lambda x: np.tanh(8 * (x[:, 0] - x[:, 1]))),
        ({"envelope": True}, lambda x: np.sin(9 * x[:, 0]) * np.cos(9 * x[:, 1]) * np.exp(-3 * x.sum(1))),
        ({"second_kernel": "matern52"}, lambda x: np.sin(14 * x[:, 0]) + 0.3 * np.sin(20 * x[:, 1])),
    ],
)
def test_each_option_helps_where_it_should(option, truth):
    assert gp_error(truth, **option) < 0.7 * gp_error(truth)


def test_gp_is_accurate_when_its_search_works_in_blocks(monkeypatch):
    for name, rows in {"SAMPLE_ROWS": 40, "BLOCK_ROWS": 50, "POLISH_ROWS": 100}.items():
        monkeypatch.setattr(gp_search, name, rows)
    assert gp_error(lambda x: np.sin(3 * x[:, 0]) * x[:, 1], count=290) < 1e-4


@pytest.mark.parametrize(("name", "settings"), [*VARIANTS, ("trees", {"trees": 100})])
def test_repeated_rows_and_constant_and_one_hot_columns(name, settings):
    def table(seed):
        x, y = sample(150, 2, seed)
        kind = np.arange(len(x)) % 3
        return np.column_stack([x, np.zeros(len(x)), np.eye(3)[kind]]), np.column_stack([y[:, 0] + kind, 0 * kind])

    (x, y), (fresh, truth) = table(0), table(1)
    *_, predict = fitted(name, np.vstack([x, x[:20]]), np.vstack([y, y[:20]]), **settings)
    assert np.sqrt(np.mean((predict(fresh) - truth) ** 2)) < 0.06


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_a_handful_of_rows_gives_predictions_near_them(name, settings, count):
    x, y = sample(count)
    assert np.abs(fitted(name, x, y, **settings)[2](x) - y).max() <= np.ptp(y, axis=0).max() + 1e-9


def test_a_seed_fixes_the_gp():
    x, y = sample(320)
    first, second = (fitted("gp", x, y[:, :1], seed=3)[1] for _ in range(2))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_jacobian_at_a_training_row_is_the_true_one(name, settings):
    task = make_task(name, rows=smooth_rows(180, features=2), **settings)
    model = Model(task.settings, fit_alone(task).arrays)
    a, b = row = task.train.x[np.abs(task.train.x - 2).sum(1).argmin()]
    jacobian = torch.autograd.functional.jacobian(model, torch.tensor(row[None]))
    np.testing.assert_allclose(jacobian.ravel(), [np.cos(a) * b, np.sin(a)], atol=5e-3)
