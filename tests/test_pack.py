import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.samples import make_task, smooth_rows, with_gradients
from trainables.batches import BatchOrder, learning_rates, oversampled
from trainables.families import family
from trainables.families.local import windows
from trainables.layers import Net, build_nets
from trainables.model import Model, fit_alone
from trainables.pack import Pack
from trainables.routes import PlainRoute, fastest_route

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def plain_networks(net):
    """Each copy of a stack as an ordinary torch.nn network."""
    networks = []
    for copy in range(net.copies):
        layers = []
        for weight, bias in net.layers:
            linear = nn.Linear(*weight.shape[1:], dtype=torch.float64)
            linear.load_state_dict({"weight": weight[copy].T, "bias": bias[copy, 0]})
            layers += [linear, nn.ReLU()]
        networks.append(nn.Sequential(*layers[:-1]))
    return nn.ModuleList(networks)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("gate", ["softmax", "sigmoid"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-4)])
def test_a_fit_equals_a_plain_clusternet_updated_alternately(device, gate, dtype, tolerance):
    task = make_task("clusternet", 3, smooth_rows(outputs=2), k=3, widths="12-7", gate=gate, batch_size=64, steps=20)
    pack = Pack([task], device, dtype)
    experts, gates = map(plain_networks, build_nets(pack.weights.cpu().double(), pack.network.stacks, "relu"))
    rows = pack.rows[0].cpu().double()
    x, y, label = rows[:, :3], rows[:, 3:5], rows[:, 5].long()

    def logits(x):
        return torch.cat([network(x) for network in gates], 1)

    def predict(x):
        c = logits(x).softmax(1) if gate == "softmax" else logits(x).sigmoid()
        return sum(network(x) * c[:, j, None] for j, network in enumerate(experts))

    def context_loss(x, label):
        if gate == "softmax":
            return functional.cross_entropy(logits(x), label)
        return 3 * functional.binary_cross_entropy_with_logits(logits(x), functional.one_hot(label, 3).double())

    function_step, context_step = (torch.optim.Adam(part.parameters(), 1e-3) for part in (experts, gates))
    for batch in BatchOrder(np.arange(len(x)), 64, 3).take(0, 20):
        batch = batch[batch >= 0]
        function_step.zero_grad()
        functional.mse_loss(predict(x[batch]), y[batch]).backward()
        function_step.step()
        context_step.zero_grad()
        context_loss(x[batch], label[batch]).backward()
        context_step.step()

    pack.train()
    model = Model(task.settings, pack.outcome(0).arrays)
    wanted = model.outputs.invert(predict(x)).detach().numpy()
    np.testing.assert_allclose(model.predict(task.train.x), wanted, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["clusternet", "cgan"])
def test_no_gradient_crosses_between_the_two_losses(name):
    pack = Pack([make_task(name, widths="2*8")], route=PlainRoute)
    pack.train(1)
    weights = pack.weights.clone().requires_grad_()
    losses = pack.network.losses(build_nets(weights, pack.network.stacks, "relu"), pack.route.batch())
    first = pack.network.stacks[0].copies * pack.network.stacks[0].size
    function, context = (torch.autograd.grad(loss.sum(), weights, retain_graph=True)[0][0] for loss in losses)
    assert function[:first].any()
    assert context[first:].any()
    assert not function[first:].any()
    assert not context[:first].any()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("route", [PlainRoute, fastest_route])
def test_a_fit_in_a_mixed_pack_equals_the_same_fit_alone(device, route):
    shared = {"k": 3, "widths": "2*16", "steps": 30, "batch_size": 64}
    tasks = [
        make_task("clusternet", 0, lr=1e-2, **shared),
        make_task("clusternet", 1, smooth_rows(200), allocator="partition", partition_dim="x1", **shared),
        make_task("clusternet", 0, allocator="random", schedule="cosine", balance="oversample", **shared),
    ]
    together = Pack(tasks, device, route=route)
    together.train()
    for index, task in enumerate(tasks):
        alone = Pack([task], device, route=route)
        alone.train()
        torch.testing.assert_close(together.weights[index], alone.weights[0], rtol=0, atol=1e-5)


@pytest.mark.parametrize("route", [PlainRoute, fastest_route])
@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_a_fit_that_diverges_is_marked_and_harms_no_other(route, optimizer):
    tasks = [make_task("clusternet", lr=lr, widths="2*8", steps=40, optimizer=optimizer) for lr in (1e30, 1e-2, 1e3)]
    packs = [Pack(tasks, route=route), Pack([tasks[1]] * 3, route=route)]
    for pack in packs:
        pack.train()
    assert [packs[0].outcome(index).diverged for index in range(3)] == [True, False, True]
    torch.testing.assert_close(packs[0].weights[1], packs[1].weights[1], rtol=0, atol=0)


def test_best_weights_are_those_of_the_lowest_validation_error():
    tasks = [make_task("fcn", widths="2*16", lr=0.1, batch_size=4, steps=400, keep=keep) for keep in ("best", "last")]
    pack = Pack(tasks)
    pack.train()
    curve = pack.outcome(0).curve[:, 3]
    assert curve.min() < curve[-1]
    for index, (task, wanted) in enumerate(zip(tasks, (curve.min(), curve[-1]), strict=True)):
        predicted = Model(task.settings, pack.outcome(index).arrays).predict(task.validation.x)
        assert np.mean(((predicted - task.validation.y) / task.span) ** 2) == pytest.approx(wanted, rel=1e-4)


def test_soap_gets_much_closer_than_adam_on_a_smooth_function():
    errors = {}
    for optimizer in ("adam", "soap"):
        settings = {"widths": "2*24", "activation": "silu", "lr": 1e-2, "schedule": "cosine", "steps": 2000}
        pack = Pack([make_task("fcn", optimizer=optimizer, **settings)])
        pack.train()
        errors[optimizer] = pack.outcome(0).curve[-1, 3]
    assert errors["soap"] < errors["adam"] / 10


@pytest.mark.parametrize("settings", [{"allocator": "kmeans"}, {"allocator": "partition", "partition_dim": "x0"}])
def test_local_experts_train_and_predict_on_their_own_regions_only(settings, monkeypatch):
    task = make_task("local", k=4, widths="1*8", steps=2, overlap=0.2, **settings)
    pack = Pack([task])
    model = Model(task.settings, pack.outcome(0).arrays)
    inside = windows(pack.rows[0, :, :3], pack.fixed["borders"][0]).numpy() > 0
    assert inside.any(1).all()
    assert 1 < inside.sum(1).mean() < 2
    for expert, pool in enumerate(pack.members[0].pools):
        assert np.setxor1d(pool, np.flatnonzero(inside[:, expert])).size <= 1  # float32 may move a row on the rim
    seen, call = [], Net.__call__
    monkeypatch.setattr(Net, "__call__", lambda net, x: seen.append(x.shape[-2]) or call(net, x))
    model.predict(task.train.x)
    assert sum(seen) == inside.sum()


@pytest.mark.parametrize("seed", range(10))
def test_every_epoch_visits_each_row_once_wherever_it_is_cut(seed):
    rng = np.random.default_rng(seed)
    rows, size = int(rng.integers(1, 40_000)), int(rng.integers(1, 3000))
    order = BatchOrder(np.arange(rows), size, seed)
    steps = 3 * order.epoch_steps
    whole, cut = order.take(0, steps), int(rng.integers(1, steps))
    for epoch in whole.reshape(3, -1):
        np.testing.assert_array_equal(np.sort(epoch[:rows]), np.arange(rows))
        assert (epoch[rows:] == -1).all()
    np.testing.assert_array_equal(BatchOrder(np.arange(rows), size, seed).take(cut, steps), whole[cut:])


def test_oversampling_evens_the_tail_out():
    tail = np.arange(100) >= 95
    assert tail[oversampled(np.arange(100), tail)].mean() == 0.5


@pytest.mark.parametrize(("schedule", "quarter"), [("constant", 1), ("linear", 0.75), ("cosine", 0.8536)])
def test_schedules(schedule, quarter):
    assert learning_rates(family("fcn")(lr=2, schedule=schedule), 250, 251, 1000)[0] == pytest.approx(2 * quarter, 1e-4)


def slope_error(task):
    """Over the largest true slope, on the validation rows."""
    outcome, truth = fit_alone(task), with_gradients(task.validation).gradients
    return np.abs(Model(task.settings, outcome.arrays).jacobian(task.validation.x) - truth).mean() / np.abs(truth).max()


@pytest.mark.parametrize("missing", [0, 0.4])
def test_a_network_learns_much_more_from_values_and_gradients(missing):
    rows = with_gradients(smooth_rows(36, features=12, outputs=2), missing)
    settings = {"widths": "2*16", "activation": "gelu", "optimizer": "soap", "schedule": "linear", "lr": 1e-2}
    alone, helped = (slope_error(make_task(name, 0, rows, steps=5000, **settings)) for name in ("fcn", "gradient_fcn"))
    assert helped < alone / 3


def test_displaced_copies_lie_on_the_tangents_and_are_limited_in_number(monkeypatch):
    monkeypatch.setattr("trainables.families.gradient_fcn.MOST_ENTRIES", 4000)
    rows = with_gradients(smooth_rows())
    rows.x[:, 1] = 2
    task = make_task("gradient_fcn", rows=rows, displacement=0.05)
    member = Pack([task], dtype=torch.float64).members[0]
    assert len(member.rows) == 250 + 1000
    x, y = member.transforms.inputs.invert(member.rows[:, :3]), member.transforms.outputs.invert(member.rows[:, 3:4])
    torch.testing.assert_close(y[:, 0], x[:, 0].sin() * x[:, 2], rtol=0, atol=1e-4)
    assert len(x.unique(dim=0)) == len(x)
