"""Write a saved model as one file that runs without this package.

    python -m harness.export model=runs/table/model to=wing.c

model      the folder that a study left
to         wing.c     C99 with no dependency: wing_predict and wing_jacobian, also for Fortran and MATLAB
           wing.py    needs only NumPy: predict and jacobian
           wing.onnx  takes `inputs`, float64 [rows, features], and gives `outputs`, float64 [rows, outputs]
jacobian   true gives an ONNX file a second output, `jacobian`, [rows, outputs, features]

All values are in physical units. docs/export.md has examples.
"""

from typing import Any

from harness.cli import run_command
from search_spaces.parsing import check
from trainables.schema import Schema


class Request(Schema):
    model: str
    to: str
    jacobian: bool = False


def export(words: dict[str, Any]) -> None:
    request = check(Request, words)
    from harness.surrogate import load  # torch would slow down --help

    model = load(request.model)
    difference = model.export(request.to, request.jacobian)
    print(f"Wrote {request.to}. Its predictions are within {difference:.1e} of each output's range.")
    print(f"inputs:  {', '.join(model.features)}\noutputs: {', '.join(model.outputs)}")


if __name__ == "__main__":
    run_command(export, __doc__)
