"""Draw a saved model: curves along one input, a map over two, or a field along its coordinates.

    python -m harness.plot model=runs/table/model x=alpha Mach=0.7 to=cl.png
    python -m harness.plot model=runs/table/model x=alpha 'Mach=[0.5,0.7]' outputs=CL data=wing.csv to=cl.png
    python -m harness.plot model=runs/table/model x=alpha y=Mach to=map.png

model    the folder that a study left
to       a .png, .svg or .pdf file
x        the input to draw along; by default a field's first coordinate, or else the first input that is not held
y        a second input, for a map
NAME     a value at which to hold that input, or a list of values for a curve each; for x or y, a range.
         Other inputs are held as in a typical training row. For an input that is named like a key here, use at.NAME
outputs  which to draw; the first six by default
data     a file of results; its rows at the held values are drawn as dots
"""

from typing import Any

from harness.cli import run_command
from harness.predict import Source, nested
from search_spaces.data import Names
from search_spaces.parsing import check
from trainables.schema import Schema


class Request(Schema):
    model: str
    to: str
    x: str | None = None
    y: str | None = None
    outputs: Names | None = None
    data: Source | None = None


def plot(words: dict[str, Any]) -> None:
    keys = {key: value for key, value in words.items() if key in Request.model_fields or key.startswith("data.")}
    request = check(Request, nested(keys))
    held = {key.removeprefix("at."): value for key, value in words.items() if key not in keys}
    from harness.data.sources import read_source  # pandas and torch would slow down --help
    from harness.surrogate import load

    data = read_source(request.data.source, request.data) if request.data else None
    load(request.model).plot(request.x, request.y, outputs=request.outputs, data=data, to=request.to, at=held)
    print(f"Wrote {request.to}.")


if __name__ == "__main__":
    run_command(plot, __doc__)
