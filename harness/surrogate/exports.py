"""The model as one file of ONNX, C or Python. Its graphs are checked against torch before the file is written."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness.files import replacing
from harness.surrogate.columns import Columns
from harness.surrogate.graph.c_file import c_file, c_name
from harness.surrogate.graph.python_file import python_file
from harness.surrogate.graph.tracing import Untraceable, trace_jacobian, trace_prediction
from harness.surrogate.predictor import Predictor, checking_rows, difference
from harness.surrogate.torch_onnx import torch_onnx_file
from trainables.errors import UserError

SUFFIXES = (".onnx", ".c", ".py")
TOLERANCE = 1e-4  # of an output's range
_CHECKED_ROWS = 128
_Runners = dict[str, Callable[[np.ndarray], np.ndarray]]


def export(predictor: Predictor, columns: Columns, path: Path, jacobian: bool = False, suffix: str = "") -> float:
    """Returns the largest difference in a prediction, over its output's range. Only ONNX can leave the Jacobian out."""
    suffix = suffix or path.suffix.lower()
    if suffix not in SUFFIXES or path.is_dir():
        raise UserError(f"{path} must name a file that ends in .onnx, .c or .py.")
    module, domain = predictor.module, predictor.domain
    x = checking_rows(domain, _CHECKED_ROWS)
    try:
        content, run = _from_graphs(predictor, columns, x[0], path.stem, suffix, jacobian or suffix != ".onnx")
    except Untraceable as error:
        if jacobian or suffix != ".onnx":
            raise UserError(
                f"This model uses the torch operation {error} in a way that cannot be exported so. "
                "Export it to .onnx without its Jacobian, or rerun its study with other families."
            ) from error
        content = torch_onnx_file(module.parts, x[:7], columns)
        run = _in_onnxruntime(content, ["outputs"])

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


def _from_graphs(
    predictor: Predictor, columns: Columns, row: np.ndarray, name: str, suffix: str, jacobian: bool
) -> tuple[bytes, _Runners]:
    """The file, and a way to compute each of its outputs."""
    module, domain = predictor.module, predictor.domain
    graphs = {"outputs": trace_prediction(module, row)}
    if jacobian:
        graphs["jacobian"] = trace_jacobian(module, row, len(columns.outputs))
    if suffix == ".onnx":
        from harness.surrogate.graph.onnx_file import onnx_file  # the other formats need not wait for it

        content = onnx_file(graphs, columns.features, columns.outputs)
        return content, _in_onnxruntime(content, list(graphs))
    bounds = [*zip(domain.low.tolist(), domain.high.tolist(), strict=True)]
    contents = graphs["outputs"], graphs["jacobian"], columns.features, columns.outputs, bounds
    return (c_file(c_name(name), *contents) if suffix == ".c" else python_file(*contents)).encode(), dict(graphs)


def _in_onnxruntime(content: bytes, outputs: list[str]) -> _Runners:
    import onnxruntime  # the other formats need not wait for it

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return {name: lambda x, name=name: session.run([name], {"inputs": x})[0] for name in outputs}  # type: ignore[misc]
