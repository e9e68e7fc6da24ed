"""Every family that can be saved has a true Jacobian, and can be exported."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

from harness.data.table import Table
from harness.surrogate import HeldOut, Part, Surrogate, exports
from tests.surrogate.making import EVERY_FAMILY, grid
from tests.surrogate.test_exports import X, assert_same
from trainables.families import BUILT_IN
from trainables.model import fit_alone
from trainables.pack import Pack
from trainables.routes import PlainRoute
from trainables.task import Rows, Task

SAVABLE = [name for name, settings in BUILT_IN.items() if settings.savable]
INPUTS, OUTPUTS = ["alpha", "Mach"], ["CL", "CD"]


def sweeps(count, bias=0.0):
    """Rows that suit any family: fields along alpha, with gradients."""
    x = grid(np.linspace(-4, 12, 6), np.linspace(0.2, 0.7, count))
    rates = np.array([[0.2, 3], [-0.1, 5]])
    y, slopes = np.sin(x @ rates.T) + bias * x[:, 1:], np.cos(x @ rates.T)[:, :, None] * rates
    return Rows(x, y, np.zeros(y.shape, bool), INPUTS, OUTPUTS, np.arange(len(x)) // 6, slopes, (0,))


@cache
def model_of(name):
    rows, kind = sweeps(7), BUILT_IN[name]
    settings = ({"widths": "2*12", "activation": "silu", "steps": 30} if kind.packed else {}) | EVERY_FAMILY.get(
        name, {}
    )
    task = Task(kind(**settings), 0, rows, rows[:12], np.ptp(rows.y, axis=0), (sweeps(9, 0.2),))
    if kind.packed:
        pack = Pack([task], route=PlainRoute)
        pack.train()
    outcome = pack.outcome(0) if kind.packed else fit_alone(task)
    table = Table(pd.DataFrame(np.hstack([rows.x, rows.y]), columns=INPUTS + OUTPUTS), INPUTS, OUTPUTS)
    every = np.arange(len(rows))
    return Surrogate.create([Part(name, settings, outcome.arrays, np.ones(2))], table, every, HeldOut(every, rows.y))


@pytest.mark.parametrize("name", SAVABLE)
def test_jacobians_match_finite_differences(name):
    model = model_of(name)
    differences = [(model.predict(X + step) - model.predict(X - step)) / 2e-5 for step in np.eye(2) * 1e-5]
    with torch.no_grad():
        np.testing.assert_allclose(model.jacobian(X), np.stack(differences, 2), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", SAVABLE)
@pytest.mark.parametrize(
    "suffix", [pytest.param(suffix, marks=[] if suffix == ".py" else pytest.mark.long) for suffix in exports.SUFFIXES]
)
def test_an_export_agrees_with_torch(tmp_path, name, suffix):
    assert model_of(name)._predictor.graph
    assert_same(model_of(name), tmp_path / f"wing{suffix}", X)
