"""The traced graph against torch, on operations that a family of the user's own may use."""

import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn import functional

from harness.surrogate.graph.c_file import c_file
from harness.surrogate.graph.onnx_file import onnx_file
from harness.surrogate.graph.tracing import Untraceable, trace_jacobian, trace_prediction
from tests.surrogate.compiling import compiled

RNG = np.random.default_rng(0)
X, TABLE = RNG.standard_normal((9, 3)), torch.tensor(RNG.standard_normal((5, 3)))
KNOTS, ORDER = torch.linspace(-1, 1, 4, dtype=torch.float64), torch.tensor([2, 0, 2, 1])


def written_in_place(x):
    y = x.new_zeros(len(x), 4)
    y[:, 1:3] = x[:, :2].exp()
    y[:, 2] += x[:, 2]
    return y


def nearest_row(x):
    index = (x[:, None] - TABLE).square().sum(2).argmin(1)
    return TABLE[index] * x + TABLE.index_select(0, index) + TABLE.T[:, index].T


FUNCTIONS = {
    "identity": lambda x: x,
    "constant": lambda x: x[:, :1] * 0 + TABLE[0],
    "layers": lambda x: functional.linear(functional.layer_norm(x, [3]), TABLE, TABLE[:, 0]).softmax(1),
    "activations": lambda x: functional.softplus(x) + functional.elu(x) * functional.leaky_relu(x) + x.relu().cos(),
    "error function": functional.gelu,
    "reductions": lambda x: torch.stack([x.amax(1), x.amin(1), x.mean(1), x.logsumexp(1), x.norm(dim=1)], 1),
    "rearranging": lambda x: torch.cat([x.flip(1), x[:, ORDER], x.index_select(1, ORDER), x.roll(1, 1)[:, ::2]], 1),
    "products": lambda x: torch.einsum("ri,ki,rj->rkj", x, TABLE, x.abs() ** 1.5).flatten(1) + (x @ TABLE[0])[:, None],
    "conditions": lambda x: torch.where((x > 0) & ~(x >= 1), x.clamp(0.2, 0.8), x.floor() + (x < -1).double()),
    "intervals": lambda x: x * TABLE[:, 0][torch.searchsorted(KNOTS, x)],
    "in place": written_in_place,
    "nearest row": nearest_row,
}


def expected(function):
    slopes = [torch.autograd.functional.jacobian(function, row[None])[0, :, 0] for row in torch.tensor(X)]
    return function(torch.tensor(X)).numpy(), np.array(slopes)


def graphs_of(function):
    prediction = trace_prediction(function, X[0])
    return {"outputs": prediction, "jacobian": trace_jacobian(function, X[0], prediction.steps[-1].shape[0])}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_graph_traced_on_one_row_holds_for_others(name):
    for graph, values in zip(graphs_of(FUNCTIONS[name]).values(), expected(FUNCTIONS[name]), strict=True):
        np.testing.assert_allclose(pickle.loads(pickle.dumps(graph))(X), values, atol=1e-12)
        assert graph(X[:0]).shape == values[:0].shape


def everything(x):
    return torch.cat([function(x) for function in FUNCTIONS.values()], 1)[:, ::3]


def test_onnx_has_every_step():
    session = onnxruntime.InferenceSession(onnx_file(graphs_of(everything), ["a", "b", "c"], []))
    for found, values in zip(session.run(None, {"inputs": X}), expected(everything), strict=True):
        np.testing.assert_allclose(found, values, atol=1e-6)


def test_c_has_every_step(tmp_path):
    y, slopes = expected(everything)
    source = c_file("all", *graphs_of(everything).values(), ["a", "b", "c"], ["y"] * y.shape[1], [(0, 1)] * 3)
    (tmp_path / "all.c").write_text(source)
    predict, jacobian = compiled(tmp_path / "all.c", y.shape[1])
    np.testing.assert_allclose(predict(X), y, atol=1e-12)
    np.testing.assert_allclose(jacobian(X), slopes, atol=1e-12)


@pytest.mark.parametrize(
    "function", [lambda x: x if x.sum() > 0 else -x, lambda x: x[x > 0].sum()[None, None], lambda x: x.sort(1)[0]]
)
def test_what_depends_on_the_rows_values_is_not_traced(function):
    with pytest.raises(Untraceable):
        trace_prediction(function, X[0])
