"""The route that a GPU takes, for every network family, optimiser and option, on any machine."""

import numpy as np
import pytest
import torch

from tests.samples import make_task, smooth_rows, with_gradients
from tests.stand_ins import OneDevice, record_graphs_on_the_cpu
from trainables import graphs
from trainables.families import BUILT_IN
from trainables.families.fcn import FCN
from trainables.model import Model, fit_alone
from trainables.pack import Pack
from trainables.routes import PlainRoute

SOAP = {"optimizer": "soap"}
CASES = [
    ("fcn", {}),
    ("fcn", SOAP | {"activation": "silu", "periodic": 1, "keep": "best", "balance": "weight", "outputs": ["y1"]}),
    ("clusternet", {"k": 2, "activation": "gelu", "schedule": "cosine", "weight_decay": 0.1, "kmeans_on": "rows"}),
    ("clusternet", SOAP | {"k": 2, "gate": "sigmoid", "allocator": "random", "balance": "oversample"}),
    ("clusternet", {"k": 2, "allocator": "none", "activation": "tanh", "schedule": "linear", "output_scale": "log"}),
    ("local", {"k": 2, "allocator": "partition", "partition_dim": "x0", "intervals": "quantile"}),
    ("local", SOAP | {"k": 2, "input_scale": "auto"}),
    ("cgan", {"input_scale": "standard"}),
    ("cgan", SOAP),
    ("gradient_fcn", {}),
    ("gradient_fcn", SOAP),
]
# A family that is not listed above is tested with its defaults.
CASES += [
    (name, settings)
    for name, schema in BUILT_IN.items()
    if schema.packed and name not in dict(CASES)
    for settings in ({}, SOAP)
]


def two_tasks(name, settings, steps):
    rows = with_gradients(smooth_rows(60, 2, 2), missing=0.2)
    return [make_task(name, seed, rows, widths="1*6", batch_size=16, steps=steps, **settings) for seed in range(2)]


def graphed(tasks):
    pack = Pack(tasks, route=PlainRoute)
    pack.route.graph = graphs.StepGraph()
    return pack


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_no_step_of_a_fits_life_mixes_devices(name, settings):
    tasks = two_tasks(name, settings, steps=1)
    with OneDevice():
        pack = Pack(tasks, "meta")
        pack.restore(0, [pack.checkpoint(fit) for fit in range(2)])
        pack.train()
        pack.optimiser.refresh()
        outcome = pack.outcome(1)
    assert pack.weights.is_meta
    assert outcome.predict(tasks[1].validation.x).shape == (10, 2)


@pytest.mark.parametrize("name", [name for name, schema in BUILT_IN.items() if schema.savable])
def test_a_model_moves_to_a_device_whole(name):
    task = make_task(name, rows=with_gradients(smooth_rows(24, 2)), **{"steps": 1} if BUILT_IN[name].packed else {})
    model = Model(task.settings, fit_alone(task).arrays).to("meta")
    with OneDevice():
        assert model(torch.tensor(task.validation.x).to("meta")).shape == (4, 1)


def test_mixed_devices_are_noticed(monkeypatch):
    monkeypatch.setattr(FCN, "losses", lambda _, nets, batch: (batch.squared_error(torch.ones(2, 1, 16, 2)), None))
    with OneDevice(), pytest.raises(RuntimeError, match="mixes devices"):
        Pack(two_tasks("fcn", {}, steps=1), "meta").train()


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_replaying_one_captured_step_equals_running_every_step(name, settings, monkeypatch):
    record_graphs_on_the_cpu(monkeypatch)
    tasks = two_tasks(name, settings, steps=12)  # past a short batch, several evaluations and a refresh of SOAP
    replayed, eager = graphed(tasks), Pack(tasks, route=PlainRoute)
    replayed.train(), eager.train()
    assert replayed.route.graph.obstacle is None
    assert replayed.route.graph.graph.replays == 9
    np.testing.assert_equal(replayed.checkpoint(1), eager.checkpoint(1))


@pytest.mark.parametrize(
    ("factor", "obstacle"),
    [
        (lambda batch, step: float(batch.y.max()), "waits for values"),
        (lambda batch, step: batch.y[batch.y > 0].mean(), "waits for values"),
        (lambda batch, step: torch.tensor([1.0, 2.0]), "between the host and the device"),
        (lambda batch, step: 1 / step, "changes from one time to the next"),
        (lambda batch, step: float(batch.y.max()) if step == 4 else 1, "could not be captured"),
    ],
)
def test_a_step_that_cannot_be_captured_still_trains(factor, obstacle, monkeypatch, caplog):
    def losses(network, nets, batch):
        step = int(pack.route.count.numpy()) + 1
        return batch.squared_error(nets[0](batch.x)) * factor(batch, step), None

    record_graphs_on_the_cpu(monkeypatch)
    monkeypatch.setattr(FCN, "losses", losses)
    tasks = two_tasks("fcn", {}, steps=8)
    packs = graphed(tasks), Pack(tasks)
    for pack in packs:
        pack.train()
    assert obstacle in caplog.text
    np.testing.assert_equal(packs[0].checkpoint(0), packs[1].checkpoint(0))


def test_packs_on_different_streams_are_captured_on_different_streams(monkeypatch):
    class Stream:
        def __init__(self, device="cuda"):
            self.device = device

        def wait_stream(self, other):
            pass

    def captured_on(current):
        monkeypatch.setattr(torch.cuda, "current_stream", lambda: current)
        with graphs._capturing_stream() as stream:
            return stream

    record_graphs_on_the_cpu(monkeypatch)
    default, first, second = Stream(), Stream(), Stream()
    monkeypatch.setattr(torch.cuda, "default_stream", lambda: default)
    monkeypatch.setattr(graphs, "_side_stream", Stream)
    assert len({default, *map(captured_on, (default, first, second))}) == 4
