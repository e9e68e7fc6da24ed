"""The ensemble as one ONNX file, checked in onnxruntime before it is written."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from harness.surrogate.columns import Columns
from harness.surrogate.ensemble import Ensemble, Part
from harness.surrogate.files import replacing
from trainables.errors import UserError

TOLERANCE = 1e-4  # of an output's range
_CHECKED_ROWS = 512


def export(parts: Sequence[Part], columns: Columns, anchors: np.ndarray, exact: Ensemble, path: Path) -> float:
    x = anchors[np.random.default_rng(0).integers(len(anchors), size=_CHECKED_ROWS)]
    x[::2] = (x[::2] + x[1::2]) / 2
    # A fresh ensemble has its networks in float32: runtimes lack some of their operations in float64.
    content = _serialised(Ensemble(parts).eval(), x[:7], columns)
    session, expected = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]), exact.predict(x)
    span = np.maximum(np.ptp(expected, axis=0), 1e-9 * abs(expected).max(0)) + 1e-300
    differences = [abs(session.run(None, {"inputs": x[:rows]})[0] - expected[:rows]) / span for rows in (1, len(x))]
    difference = float(np.vstack(differences).max())
    if not difference <= TOLERANCE:
        raise UserError(
            f"In onnxruntime this model is off by {difference:.1e} of an output's range, so {path} was not written. "
            "Use it from Python, or rerun its study with other families."
        )
    with replacing(path) as file:
        file.write(content)
    return difference


def _serialised(module: Ensemble, example: np.ndarray, columns: Columns) -> bytes:
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.ERROR)  # it lists the optional packages that it did not find
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (torch.tensor(example),),
                input_names=["inputs"],
                output_names=["outputs"],
                dynamic_shapes=({0: torch.export.Dim("rows")},),
                opset_version=18,
                verbose=False,
            )
    finally:
        chatter.setLevel(level)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    for key, names in {"inputs": columns.features, "outputs": columns.outputs}.items():
        model.metadata_props.add(key=key, value=json.dumps(names))
    return model.SerializeToString()
