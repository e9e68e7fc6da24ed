"""ONNX by the exporter of torch, for a family that no graph can follow, such as one that uses `topk`."""

import json
import logging
import warnings
from collections.abc import Sequence

import numpy as np
import torch

from harness.surrogate.columns import Columns
from harness.surrogate.ensemble import Ensemble, Part


def torch_onnx_file(parts: Sequence[Part], example: np.ndarray, columns: Columns) -> bytes:
    """Its networks compute in float32, since runtimes lack some of their operations in float64."""
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.ERROR)  # it lists the optional packages that it did not find
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                Ensemble(parts).eval(),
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
