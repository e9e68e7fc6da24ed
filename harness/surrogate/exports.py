"""The model as one file of ONNX, C or Python. Its graphs are checked against torch before the file is written."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness.files import replacing
from harness.surrogate.columns import Columns
from harness.surrogate.graph.c_file import c_file, c_name
from harness.surrogate.graph.python_file import python_file
from harness.surrogate.graph.runtime import Graph
from harness.surrogate.graph.tracing import Untraceable, trace_jacobian, trace_prediction
from harness.surrogate.predictor import Predictor, checking_rows, difference
from trainables.errors import UserError

SUFFIXES = (".onnx", ".c", ".py")
TOLERANCE = 1e-4  # of an output's range
_CHECKED_ROWS = 128


def export(predictor: Predictor, columns: Columns, path: Path, jacobian: bool = False, suffix: str = "") -> float:
    """Returns the largest difference in a prediction, over its output's range. Only ONNX can leave the Jacobian out."""
    suffix = suffix or path.suffix.lower()
    if suffix not in SUFFIXES or path.is_dir():
        raise UserError(f"{path} must name a file that ends in .onnx, .c or .py.")
    module, domain = predictor.module, predictor.domain
    x = checking_rows(domain, _CHECKED_ROWS)
    try:
        graphs = {"outputs": trace_prediction(module, x[0])}
        if jacobian or suffix != ".onnx":
            graphs["jacobian"] = trace_jacobian(module, x[0], len(columns.outputs))
    except Untraceable as error:
        raise UserError(
            f"This model uses the torch operation {error} in a way that cannot be exported. "
            "Use it from Python, or rerun its study with other families."
        ) from error

    run: dict[str, Callable[[np.ndarray], np.ndarray]] = dict(graphs)
    names, bounds = (columns.features, columns.outputs), [*zip(domain.low.tolist(), domain.high.tolist(), strict=True)]
    if suffix == ".onnx":
        content, run = _onnx(graphs, columns)
    elif suffix == ".c":
        content = c_file(c_name(path.stem), graphs["outputs"], graphs["jacobian"], *names, bounds).encode()
    else:
        content = python_file(graphs["outputs"], graphs["jacobian"], *names, bounds).encode()

    y = module.predict(x)
    differences = [difference(run["outputs"](x), y)]
    if "jacobian" in run:  # as the change of an output across an input's range
        errors = abs((run["jacobian"](x) - module.jacobian(x)) * (domain.high - domain.low)).max(2)
        differences.append(difference(y + errors, y))
    if not (worst := np.max(differences)) <= TOLERANCE:
        raise UserError(
            f"The exported model is off by {worst:.1e} of an output's range, so {path} was not written. "
            "Use it from Python, or rerun its study with other families."
        )
    with replacing(path) as file:
        file.write(content)
    return differences[0]


def _onnx(graphs: dict[str, Graph], columns: Columns) -> tuple[bytes, dict[str, Callable[[np.ndarray], np.ndarray]]]:
    """The file, and each of its outputs as onnxruntime computes it."""
    import onnxruntime  # the other formats need not wait for these

    from harness.surrogate.graph.onnx_file import onnx_file

    content = onnx_file(graphs, columns.features, columns.outputs)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return content, {name: lambda x, name=name: session.run([name], {"inputs": x})[0] for name in graphs}  # type: ignore[misc]
