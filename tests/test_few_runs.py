"""The families for few runs: the averaged Gaussian process, gradients and cheap tables."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from trainables.families import family, gp_average, gp_gradient_solver, multifidelity
from trainables.families.gp_gradient_process import GradientProcess, Observations, prior
from trainables.families.gp_kernels import skew, skew_slope, unskew
from trainables.families.gp_sampling import langevin
from trainables.model import Model, fit_alone
from trainables.task import Rows, Task


def wave(x):
    return np.sin(5 * x[:, :1] + 2 * x[:, 1:2]) + x[:, -1:] ** 2


def rows_of(truth, count, features=3, seed=0):
    x = np.random.default_rng(seed).random((count, features))
    y = truth(x)
    gradients = np.stack([(truth(x + step) - truth(x - step)) / 2e-6 for step in 1e-6 * np.eye(features)], 2)
    names = [f"x{n}" for n in range(features)], [f"y{n}" for n in range(y.shape[1])]
    return Rows(x, y, np.zeros(y.shape, bool), *names, gradients=gradients)


def fit(name, rows, truth, cheap=(), **settings):
    """Each output's error on new rows, as a share of its spread, and the fit's figures."""
    outcome = fit_alone(Task(family(name)(**settings), 0, rows, rows[:2], np.ones(len(rows.outputs)), cheap))
    fresh = rows_of(truth, 200, len(rows.features), seed=99)
    return np.sqrt(np.mean((outcome.predict(fresh.x) - fresh.y) ** 2, 0)) / fresh.y.std(0), outcome.figures


def normal(*shape):
    return torch.tensor(np.random.default_rng(0).normal(size=shape))


def test_skew_has_its_inverse_and_its_slope():
    x, amount = 3 * normal(50).requires_grad_(), normal(2, 50)[1]
    torch.testing.assert_close(unskew(skew(x, amount), amount), x)
    torch.testing.assert_close(skew_slope(x, amount), torch.autograd.grad(skew(x, amount).sum(), x)[0])


def test_langevin_draws_from_a_known_posterior():
    precision = torch.tensor([0.0, 3.0, 400.0])
    start = torch.zeros(1, 300, 3, dtype=torch.float64)
    z = langevin(lambda z: ((z - 1) ** 2 @ precision.double() / 2, precision * (z - 1)), start, 200, 0).z[0]
    standard = (z - precision / (1 + precision)) * (1 + precision).sqrt()
    np.testing.assert_allclose(standard.mean(0), 0, atol=0.15)
    np.testing.assert_allclose(standard.std(0), 1, atol=0.25)


def test_averaged_likelihood_is_a_normal_density_with_the_right_gradient():
    priors, x = gp_average.prior(3), normal(15, 3)
    y, (z, direction) = x[None, None, :, :1].sin(), normal(2, 1, 1, len(priors.mean)) / 2

    def density(z):
        process = gp_average.Process(priors.unpack(z))
        covariance = process.parts(process.embed(x), process.embed(x))[2] + process.noise * torch.eye(15)
        skewed, slopes = (step(y, process.output_skew).ravel() for step in (skew, skew_slope))
        return multivariate_normal(cov=covariance[0, 0]).logpdf(skewed) + slopes.log().sum().item()

    loss, gradient = gp_average.loss_and_gradient(priors, x, y, z)
    assert -loss.item() - 7.5 * np.log(2 * np.pi) == pytest.approx(density(z), abs=1e-5)
    slope = (density(z - 1e-5 * direction) - density(z + 1e-5 * direction)) / 2e-5
    assert (gradient * direction).sum().item() == pytest.approx(slope, rel=1e-4)


def test_averaged_variance_is_that_of_draws_from_the_posterior():
    rows = rows_of(wave, 20)
    rows = replace(rows, y=100 * rows.y + np.random.default_rng(0).normal(size=(20, 1)))
    settings = family("gp_average")(iterations=20)
    model = Model(settings, fit_alone(Task(settings, 0, rows, rows[:2], np.ones(1))).arrays)
    x, core = rows_of(wave, 6, seed=1).x, model.core

    process = gp_average.Process(dict(core.named_buffers()))
    both = process.embed(torch.cat([core.centres, (model.inputs(torch.tensor(x)) - core.origin) / core.spread]))
    joint = process.parts(both, both)[2] + process.noise * torch.eye(26)
    known, across, new = joint[..., :20, :20], joint[..., 20:, :20], joint[..., 20:, 20:]
    deviations = (new - across @ torch.linalg.solve(known, across.mT)).diagonal(0, -2, -1).sqrt()[..., None]
    drawn = unskew(across @ core.weights + deviations * normal(*deviations.shape[:-1], 2000), process.output_skew)[0]
    mean, square = (core.shares[0] @ (drawn**power).mean(2) for power in (1, 2))
    expected = (square - mean**2) * (core.size * model.outputs.span) ** 2
    predicted, variance = model.predict_with_variance(x)
    np.testing.assert_allclose(variance[:, 0], expected, rtol=0.1)
    np.testing.assert_allclose(predicted, model.predict(x), rtol=1e-12)


def test_averaging_beats_the_likeliest_process_on_a_ridge_in_many_inputs():
    def ridge(x):
        along = (x - 0.5) @ np.linspace(-1, 1.5, 12)[:, None]
        return along + along**2 / 2

    rows = rows_of(ridge, 50, 12)
    assert fit("gp_average", rows, ridge)[0] < 0.5 * fit("gp", rows, ridge)[0]


@pytest.mark.parametrize("name", ["gp_average", "gp_gradients", "multifidelity"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_handful_of_rows_gives_finite_errors(name, count):

    assert fit(name, rows_of(wave, count), wave, iterations=20)[0] < 5


def observations(count, missing=0.3):
    rows = rows_of(wave, count)
    rows.gradients[np.random.default_rng(1).random(rows.gradients.shape) < missing] = np.nan
    seen = Observations(*map(torch.tensor, (3 * rows.x, rows.y[:, 0], rows.gradients[:, 0] / 3)))
    priors = prior(seen)
    return seen, priors.unpack(normal(1, len(priors.mean)) / 2)


def test_gradients_covariance_is_the_derivative_of_the_values():
    seen, hyper = observations(6)
    hyper["sizes"][..., 3:5] = -50  # no part that the gradients do not see
    process = GradientProcess(hyper, *seen.axes())
    u = process.warp(seen.x)
    a, b = u.clone().requires_grad_(), u + 1e-4  # off the diagonal, where a square root has no derivative
    weights = normal(1, 6 + int(seen.known.sum()))
    values, gradients = process.mean(a, b, seen.split(weights), process.radial(a, b), with_gradients=True)
    torch.testing.assert_close(gradients, torch.autograd.grad(values.sum(), a)[0])

    covariance = process.covariance(seen)[0] - torch.diag(process.noise(seen)[0])
    torch.testing.assert_close(covariance, covariance.T)
    product = torch.cat([values[0, :, 0], gradients[0][seen.known]])
    torch.testing.assert_close(product, covariance @ weights[0], atol=5e-3, rtol=0)


def test_iteration_reaches_the_exact_solution(monkeypatch):
    seen, hyper = observations(60)
    process, rng = GradientProcess(hyper, *seen.axes()), np.random.default_rng(0)
    monkeypatch.setattr(gp_gradient_solver, "GAIN_PRECISION", 1e12)
    exact = gp_gradient_solver.solve_weights(process, seen, rng)
    monkeypatch.setattr(gp_gradient_solver, "EXACT_SIZE", 120)
    monkeypatch.setattr(gp_gradient_solver, "BLOCK_SIZE", 50)
    assert (gp_gradient_solver.solve_weights(process, seen, rng) - exact).norm() < 1e-2 * exact.norm()


def test_gradients_help_though_some_are_missing():
    rows = rows_of(wave, 16)
    rows.gradients[::4], rows.gradients[1::4, :, 1] = np.nan, np.nan
    assert fit("gp_gradients", rows, wave)[0] < 0.3 * fit("gp_average", rows, wave)[0]


@pytest.mark.parametrize("noise", [0.1, 10])
def test_the_noise_of_gradients_is_learned(noise):
    rows = rows_of(wave, 50)
    size = np.sqrt(np.mean(rows.gradients**2))
    rows.gradients[:] += noise * size * normal(*rows.gradients.shape).numpy()
    error, figures = fit("gp_gradients", rows, wave, block=120)
    assert figures["gradient_noise:y0"] == pytest.approx(noise / np.hypot(1, noise), rel=0.35)
    assert error < 0.1


def test_a_cheap_table_is_used_only_for_the_output_that_it_helps():
    def trusted(x):
        return np.hstack([wave(x) ** 2 + wave(x) + x[:, :1], x[:, 1:2] ** 2])

    cheap = rows_of(lambda x: np.hstack([wave(x), normal(len(x), 1).numpy()]), 45, 2, seed=1)
    rows = rows_of(trusted, 14, 2)
    (errors, figures), alone = fit("multifidelity", rows, trusted, (cheap,)), fit("gp_average", rows, trusted)[0]
    assert (figures["cheap_helped:y0"], figures["cheap_helped:y1"]) == (1, 0)
    assert errors[0] < 0.3 * alone[0]
    assert errors[1] < 0.01


def test_levels_build_on_one_another_and_pass_over_a_useless_one():
    def middle(x):
        return wave(x) + np.sin(4 * x[:, 1:2])

    def trusted(x):
        return 2 * middle(x) + 0.2 * x[:, :1]

    useless = rows_of(lambda x: normal(len(x), 1).numpy(), 10, 2, seed=3)
    cheap = rows_of(wave, 300, 2, seed=1), rows_of(middle, 24, 2, seed=2), useless
    assert fit("multifidelity", rows_of(trusted, 6, 2), trusted, cheap, link="linear")[0] < 0.05


@pytest.mark.long
def test_a_cheap_field_helps():
    def field(cases, shift, seed):
        x = np.column_stack(
            [np.random.default_rng(seed).random(cases).repeat(80), np.tile(np.linspace(0, 1, 80), cases)]
        )
        rows = replace(rows_of(wave, len(x), 2), x=x, y=shock(x + np.array([0, shift])), gradients=None)
        return replace(rows, cases=np.arange(cases).repeat(80), coordinates=(1,))

    def shock(x):
        return np.tanh(20 * (x[:, 1:] - 0.5 - 0.3 * np.sin(7 * x[:, :1])))

    trusted = field(4, 0, 0)
    assert fit("multifidelity", trusted, shock, (field(60, 0.01, 1),))[0] < 0.3 * fit("gp", trusted, shock)[0]


def test_a_kept_cheap_model_serves_another_fold_as_if_fitted_anew():
    settings, cheap, rows = family("multifidelity")(iterations=20), rows_of(wave, 30, 2, seed=1), rows_of(wave, 10, 2)

    def predicted(train):
        return fit_alone(Task(settings, 0, train, train, np.ones(1), (cheap,))).predict(rows.x)

    multifidelity._cheapest_fits.clear()
    anew = predicted(rows[:8])
    multifidelity._cheapest_fits.clear()
    predicted(rows[2:])
    np.testing.assert_array_equal(predicted(rows[:8]), anew)
    assert len(multifidelity._cheapest_fits) == 1
