"""Scales, and what a family is given and gives back."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.samples import make_task, smooth_rows, with_gradients
from trainables.decades import spans_decades
from trainables.errors import UserError
from trainables.families.base import Estimator, Fitted
from trainables.model import Model, fit_alone
from trainables.scaling import Scaling
from trainables.settings import Settings
from trainables.task import Rows
from trainables.transforms import Transforms

SCALES = ["minmax", "standard", "log", "auto"]


@pytest.mark.parametrize("kind", SCALES)
def test_scaling_comes_back_exactly(kind):
    rng = np.random.default_rng(0)
    wide = rng.lognormal(9, 3, 50)
    varying = [wide, -1e-30 * wide, np.where(wide > 300, wide, 0), rng.normal(size=50), 1.7e9 + rng.random(50)]
    values = np.column_stack([np.full(50, 0.1), np.zeros(50), rng.choice([0.3, 0.1 + 0.2], 50), *varying])
    scaling = Scaling.learn(values, kind)
    scaled = scaling.scale(values)
    assert not scaled[:, :3].any()
    assert not scaling.scale(values.astype(np.float32).astype(float))[:, :3].any()
    np.testing.assert_allclose(np.ptp(scaled[:, 3:], axis=0) if kind == "minmax" else scaled[:, 3:].std(0), 1)
    assert (abs(scaling.invert(torch.tensor(scaled)).numpy() - values) <= 1e-13 * abs(values).max(0)).all()


@pytest.mark.parametrize("kind", ["log", "auto"])
def test_a_log_scaled_output_grows_only_linearly_past_its_range(kind):
    scaling = Scaling.learn(np.array([[1.0], [10], [100]]), kind)
    far = scaling.invert(torch.tensor([[10.0], [20], [30]]))[:, 0]
    assert 100 < far[0] < 5000
    assert float(far[2] - far[1]) == pytest.approx(float(far[1] - far[0]))


@pytest.mark.parametrize("seed", range(5))
def test_auto_takes_logs_of_the_columns_that_span_decades_and_no_others(seed):
    u = np.random.default_rng(seed).random(200)
    for column in (10 ** (3 * u), -(10 ** (-9 * u)), np.repeat([1e5, 1e6, 1e7], 4), np.r_[0, 10 ** (5 * u)]):
        assert spans_decades(column)
    for column in (u, u**2, np.r_[u, 1e-12], 1e6 + 1e7 * u, np.sinh(20 * u - 10), u > 0.9, np.repeat([1, 1e3], [9, 2])):
        assert not spans_decades(column.astype(float))


def test_auto_gives_small_relative_errors_in_every_decade_and_keeps_the_sign():
    rng = np.random.default_rng(0)
    reynolds, aspect = 10 ** rng.uniform(-2, 6, 240), rng.uniform(1, 2, 240)
    y = np.column_stack([24 / reynolds + 0.4 * aspect, -1e-10 * reynolds**1.2 * aspect])
    rows = Rows(np.column_stack([reynolds, aspect]), y, y > np.inf, ["Re", "aspect"], ["CD", "leak"])
    task = make_task("rbf", rows=rows, input_scale="auto", output_scale="auto")
    predict = fit_alone(task).predict
    np.testing.assert_allclose(predict(task.validation.x), task.validation.y, rtol=0.02)
    far = predict(np.array([[0, 1], [-5, 1], [1e12, -40], [1e-9, 300.0]]))
    assert (far * [1, -1] > 0).all()


@pytest.mark.parametrize("kind", SCALES)
def test_gradients_are_scaled_by_the_chain_rule(kind):
    def rows_at(x):
        y = x[:, :1] ** 2 * x[:, 1:2]
        gradients = np.column_stack([2 * x[:, 0] * x[:, 1], x[:, 0] ** 2, np.ones(len(x))])[:, None]
        return Rows(x, y, y < 0, ["a", "b", "constant"], ["y"], gradients=gradients)

    x = np.column_stack([np.geomspace(0.1, 100, 30), np.random.default_rng(0).uniform(1, 2, 30), np.ones(30)])
    transforms = Transforms.learn(make_task("rbf", rows=rows_at(x), input_scale=kind, output_scale=kind))
    gradients = transforms.scale_rows(rows_at(x)).gradients
    for axis in range(2):
        above, below = (transforms.scale_rows(rows_at(x * (1 + step * np.eye(3)[axis]))) for step in (1e-4, -1e-4))
        np.testing.assert_allclose(
            gradients[:, 0, axis], (above.y - below.y)[:, 0] / (above.x - below.x)[:, axis], 1e-4
        )
    assert np.isnan(gradients[:, :, 2]).all()


@pytest.mark.parametrize(("name", "settings"), [("rbf", {}), ("trees", {"trees": 5}), ("local", {"steps": 20})])
def test_a_configuration_that_serves_some_outputs_is_the_fit_of_those_alone(name, settings):
    rows = smooth_rows(outputs=3)
    task = make_task(name, rows=rows, outputs=["y2", "y0"], **settings)
    some, alone = fit_alone(task), fit_alone(make_task(name, rows=rows.with_outputs([0, 2]), **settings))
    predicted = some.predict(rows.x)
    np.testing.assert_allclose(predicted[:, [0, 2]], alone.predict(rows.x), rtol=1e-12)
    np.testing.assert_allclose(predicted[:, 1], task.train.y[:, 1].mean())
    assert some.parameters == alone.parameters
    if task.settings.savable:
        jacobian = Model(task.settings, some.arrays).jacobian(rows.x[:4])
        assert jacobian.any(axis=(0, 2)).tolist() == [True, False, True]


def test_an_unknown_output_is_refused_before_training():
    task = make_task("clusternet", outputs=["Y0"])
    with pytest.raises(UserError, match="Did you mean 'y0'"):
        task.settings.check(task.train)


def test_the_jacobians_error_is_relative_and_leaves_unknown_slopes_out():
    rows = with_gradients(smooth_rows(120, 2, 2), missing=0.3)
    exact, doubled, unknown = (
        fit_alone(make_task("rbf", rows=replace(rows, gradients=factor * rows.gradients))).figures
        for factor in (1, 2, np.nan)
    )
    assert exact["val_jacobian_error"] < 0.05
    assert doubled["val_jacobian_error"] == pytest.approx(0.5, abs=0.01)
    assert unknown == {}


class OffsetSettings(Settings):
    uses_cheap_tables = True
    has_variance = True

    @classmethod
    def implementation(cls):
        return Offset


class Offset(Estimator[OffsetSettings]):
    """Predicts 0, with the squared distance to the cheap table as its variance."""

    def fit_task(self, task):
        gap = (task.cheap[0].y - task.train.y).mean(0)
        return Fitted({"gap": gap}, {"cases": len(set(task.train.cases)), "slopes": task.train.gradients.size})

    def module(self, arrays):
        module = torch.nn.Module()
        module.forward = lambda x: x.sum(1, keepdim=True) * 0
        module.with_variance = lambda x: (module(x), arrays["gap"].square().expand(len(x), -1))
        return module


def test_an_estimator_can_take_the_whole_task_and_give_figures_and_a_variance():
    task = make_task("rbf", rows=replace(with_gradients(smooth_rows(60, 3, 2)), cases=np.arange(60) // 10))
    task = replace(task, settings=OffsetSettings(outputs=["y1"]), cheap=(replace(task.train, y=task.train.y + 3),))
    outcome = fit_alone(task)
    assert outcome.figures == {"cases": 5, "slopes": 150, "val_jacobian_error": 1}
    _, variance = Model(task.settings, outcome.arrays).predict_with_variance(task.train.x[:2])
    np.testing.assert_allclose(variance, [[np.nan, 9]] * 2)
