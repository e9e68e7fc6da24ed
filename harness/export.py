"""Write a saved model as one ONNX file, checked in onnxruntime.

    python -m harness.export model=runs/table/model to=wing.onnx

The graph takes `inputs`, float64 [rows, features], and gives `outputs`, float64 [rows, outputs], in physical units.
"""

from typing import Any

from harness.cli import run_command
from search_spaces.parsing import check
from trainables.errors import UserError
from trainables.schema import Schema


class Request(Schema):
    model: str
    to: str


def export(words: dict[str, Any]) -> None:
    request = check(Request, words)
    if not request.to.lower().endswith(".onnx"):
        raise UserError(f"to={request.to} must name a file that ends in .onnx.")
    from harness.surrogate import load  # torch would slow down --help

    model = load(request.model)
    difference = model.to_onnx(request.to)
    print(f"Wrote {request.to}. In onnxruntime it is within {difference:.1e} of each output's range.")
    print(f"inputs:  {', '.join(model.features)}\noutputs: {', '.join(model.outputs)}")


if __name__ == "__main__":
    run_command(export, __doc__)
