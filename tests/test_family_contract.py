"""What every registered family must do. A new one is tested by being registered."""

import os
import random
import sys
import warnings

import numba
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from harness.study.store import pack_arrays, unpack_arrays
from tests.samples import make_task, smooth_rows
from trainables.families import BUILT_IN, family
from trainables.model import Model, fit_alone
from trainables.pack import Pack

NETWORKS = [name for name, schema in BUILT_IN.items() if schema.packed]
SHORTER = {"wide_field": {"steps": 300, "widths": "2*16"}}
QUICK = {
    "widths": "2*24",
    "steps": 4000,
    "lr": 1e-3,
    "schedule": "cosine",
    "activation": "gelu",
    "output_scale": "standard",
}


def trained(name, seed=0, rows=None):
    task = make_task(
        name,
        seed,
        smooth_rows(150, 2, 2) if rows is None else rows,
        **(QUICK if name in NETWORKS else SHORTER.get(name, {})),
    )
    return task, fit_alone(task)


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_learns_repeats_itself_and_survives_storage(name):
    (task, outcome), (_, again) = trained(name), trained(name)
    x, y = task.validation.x, task.validation.y
    predicted = outcome.predict(x)
    assert not outcome.diverged
    assert ((predicted - y) ** 2).mean() < 0.25 * y.var(0).mean()
    np.testing.assert_array_equal(again.predict(x), predicted)
    if task.settings.savable:
        stored = Model(family(name)(**task.settings.in_effect()), unpack_arrays(pack_arrays(outcome.arrays)))
        np.testing.assert_array_equal(stored.predict(x), predicted)
        np.testing.assert_allclose(stored.predict(x[:1]), predicted[:1], rtol=1e-5)
        assert torch.autograd.gradcheck(stored.double(), torch.tensor(x[:3], requires_grad=True), eps=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_copes_with_constant_columns(name):
    rows = smooth_rows(60, 3, 2)
    rows.x[:, 1], rows.y[:, 1] = 7, -3
    task, outcome = trained(name, rows=rows)
    predicted = outcome.predict(task.validation.x)
    assert np.isfinite(predicted).all()
    assert (predicted[:, 1] == -3).all()


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_it_resumes_in_another_pack_as_if_never_stopped(name, optimizer):
    tasks = [make_task(name, seed, widths="2*8", steps=60, optimizer=optimizer, keep="best") for seed in range(2)]
    whole, first, second = Pack(tasks), Pack(tasks), Pack(tasks[1:])
    whole.train()
    first.train(27)
    second.restore(27, [unpack_arrays(pack_arrays(first.checkpoint(1)))])
    second.train()
    np.testing.assert_array_equal(second.outcome(0).arrays["weights"], whole.outcome(1).arrays["weights"])
    np.testing.assert_allclose(second.outcome(0).curve, whole.outcome(1).curve, rtol=1e-5)
    assert whole.outcome(0).parameters == tasks[0].settings.parameters(3, 1)


def test_importing_a_family_draws_no_random_number_of_the_callers(tmp_path, monkeypatch):
    (tmp_path / "drawing_family.py").write_text("import random\nCode = random.random()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(family("rbf"), "code", "drawing_family:Code")
    before = random.getstate()
    family("rbf").implementation()
    assert random.getstate() == before


def process_state():
    return {
        "threads": (torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "torch": (torch.get_default_dtype(), torch.is_grad_enabled()),
        "denormals": sys.float_info.min / 2 == 0,
        "errors": (np.geterr(), list(warnings.filters)),
        "numba": numba.config.CACHE_DIR,
        "environment": dict(os.environ),
    }


@pytest.mark.parametrize(("name", "flush_denormals"), [("fcn", True), *((name, False) for name in BUILT_IN)])
def test_it_leaves_the_process_as_it_was(name, flush_denormals):
    task = make_task(name, rows=smooth_rows(24, 2), **{"steps": 3} if name in NETWORKS else {})
    with threadpool_limits(1):
        fit_alone(task)  # a library may add filters for its own warnings when it is imported
    torch.set_flush_denormal(flush_denormals)
    try:
        with threadpool_limits(2):
            before = process_state()
            fit_alone(task).predict(task.validation.x)
            assert process_state() == before
    finally:
        torch.set_flush_denormal(False)
