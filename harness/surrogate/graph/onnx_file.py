"""Graphs as an ONNX model, in float64 throughout."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from harness.surrogate.graph.runtime import Graph

OPSET, IR_VERSION = 18, 8
_DIRECT = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "matmul": "MatMul"},
    **{"maximum": "Max", "minimum": "Min", "negative": "Neg", "absolute": "Abs", "floor": "Floor"},
    **{"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "sin": "Sin", "tanh": "Tanh"},
}


def onnx_file(graphs: dict[str, Graph], features: list[str], outputs: list[str]) -> bytes:
    """Each of `graphs` becomes the output of that name."""
    writer = _Writer()
    for name, graph in graphs.items():
        values = ["inputs"]
        for number, (operation, operands, shape) in enumerate(graph.steps[1:], 1):
            if operation == "constant":
                values.append(writer.constant(graph.constants[number]))
            else:
                values.append(writer.step(operation, [values[operand] for operand in operands], shape))
        writer.nodes.append(helper.make_node("Identity", values[-1:], [name]))

    def declared(name: str, shape: list[int]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shape])

    answers = [declared(name, graph.steps[-1].shape) for name, graph in graphs.items()]
    model = helper.make_model(
        helper.make_graph(writer.nodes, "surrogate", [declared("inputs", [len(features)])], answers, writer.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="aero-harness",
    )
    helper.set_model_props(model, {"inputs": json.dumps(features), "outputs": json.dumps(outputs)})
    return model.SerializeToString()


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: object) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, kind: str, *operands: str, **attributes: int) -> str:
        self.nodes.append(helper.make_node(kind, operands, [f"v{len(self.nodes)}"], **attributes))  # type: ignore[arg-type]
        return self.nodes[-1].output[0]

    def cast(self, value: str, to: int = TensorProto.DOUBLE) -> str:
        return self.node("Cast", value, to=to)

    def step(self, operation: str, operands: list[str], shape: list[int]) -> str:
        match operation:
            case "reshape":
                return self.node("Reshape", *operands, self.constant(np.array([0, *shape], np.int64)))
            case "less" | "equal":
                return self.cast(self.node(operation.title(), *operands))
            case "where":
                return self.node("Where", self.cast(operands[0], TensorProto.BOOL), *operands[1:])
            case "sum" | "amax":
                kind = "ReduceSum" if operation == "sum" else "ReduceMax"
                return self.node(kind, *operands, self.constant(np.array([2], np.int64)), keepdims=0)
            case "argmax":
                return self.cast(self.node("ArgMax", *operands, axis=2, keepdims=0))
            case "take":
                return self.node("Gather", *operands, axis=1)
            case "lookup":
                return self.node("Gather", operands[0], self.cast(operands[1], TensorProto.INT64))
            case "erf":  # onnxruntime has it only in float32
                return self.cast(self.node("Erf", self.cast(operands[0], TensorProto.FLOAT)))
        return self.node(_DIRECT[operation], *operands)
