"""Graphs as one Python file: a copy of runtime.py, the graphs as data, and two functions."""

import base64
import inspect
import io

import numpy as np

from harness.surrogate.graph import runtime
from harness.surrogate.graph.storage import as_arrays

_FILE = '''\
"""A surrogate model, exported by aero-harness. It needs only NumPy. All values are in physical units.

predict(x)     [rows, inputs] to [rows, outputs], or [inputs] to [outputs], in the order of INPUTS and OUTPUTS
jacobian(x)    [rows, outputs, inputs], or [outputs, inputs]

BOUNDS holds each input's range in the training data. Past it, predictions are extrapolations.
"""

import base64
import io
import json
{runtime}

INPUTS = {features!a}
OUTPUTS = {outputs!a}
BOUNDS = {bounds!r}


def predict(x):
    return _answer(_PREDICTION, x)


def jacobian(x):
    return _answer(_JACOBIAN, x)


def _answer(graph, x):
    if hasattr(x, "keys"):  # a dict or a DataFrame is read by name
        x = np.ma.stack([x[name] for name in INPUTS], -1)
    rows = np.ma.filled(np.ma.asarray(x, float), np.nan) if type(x) is not np.ndarray else np.asarray(x, float)
    if rows.ndim not in (1, 2) or rows.shape[-1] != len(INPUTS) or not np.isfinite(rows).all():
        raise ValueError(f"Give finite values for {{INPUTS}}, as [inputs] or [rows, inputs].")
    return graph(rows[None])[0] if rows.ndim == 1 else graph(rows)


def _unpacked(text):
    arrays = dict(np.load(io.BytesIO(base64.b64decode(text))))
    steps = json.loads(arrays.pop("steps").tobytes())
    return Graph(steps, {{int(number): array for number, array in arrays.items()}})


_PREDICTION = _unpacked("""
{prediction}""")
_JACOBIAN = _unpacked("""
{jacobian}""")
'''


def python_file(
    prediction: runtime.Graph,
    jacobian: runtime.Graph,
    features: list[str],
    outputs: list[str],
    bounds: list[tuple[float, float]],
) -> str:
    return _FILE.format(
        runtime=inspect.getsource(runtime).split('"""', 2)[2].lstrip(),  # without its docstring
        features=features,
        outputs=outputs,
        bounds=bounds,
        prediction=_packed(prediction),
        jacobian=_packed(jacobian),
    )


def _packed(graph: runtime.Graph) -> str:
    archive = io.BytesIO()
    np.savez_compressed(archive, **as_arrays(graph))  # type: ignore[arg-type]
    return base64.encodebytes(archive.getvalue()).decode()
