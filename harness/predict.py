"""Predict with a saved model for every row of a file.

    python -m harness.predict model=runs/table/model data=new.csv to=predicted.csv

model       the folder that a study left
data        a file, a glob or a path pattern, with the model's inputs among its columns. For a field whose
            cases share their points, the conditions are enough: each row then becomes a row for each point
to          a .csv, .parquet or .xlsx file: data's columns and one for each output, under the output's name, or with
            _predicted where that is taken
intervals   a level such as 0.9: adds NAME_low and NAME_high for each output, and the flag `outside`

The keys that say how to read a file work here too: data.sheet, data.header, data.names, data.separator, data.decimal,
data.encoding, data.last_row and data.paired_with. docs/data.md explains them.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from harness.cli import run_command
from search_spaces.data import ReadOptions
from search_spaces.parsing import check, override
from trainables.errors import UserError
from trainables.schema import Schema


class Source(ReadOptions):
    source: str


class Request(Schema):
    model: str
    data: Source
    to: str
    intervals: Annotated[float, Field(gt=0, lt=1)] | None = None


def nested(words: dict[str, Any]) -> dict[str, Any]:
    """`data=` is short for `data.source=`."""
    return override({}, {"data.source" if key == "data" else key: value for key, value in words.items()})


def predict(words: dict[str, Any]) -> None:
    request = check(Request, nested(words))
    from harness import surrogate  # pandas would slow down --help
    from harness.data.sources import read_source
    from harness.surrogate.quick import load_quick
    from harness.surrogate.table_files import destination, write_table

    path = destination(request.to, request.data.source, request.data.paired_with)
    quick = load_quick(Path(request.model).expanduser())
    frame = read_source(request.data.source, request.data)
    model: Any = quick or surrogate.load(request.model)
    frame = model.field.completed(frame) if model.field else frame
    if quick and (request.intervals or not quick.suits(frame)):
        model = surrogate.load(request.model)
    if request.intervals and request.intervals > model.highest_level:
        raise UserError(
            f"This model had too few held-out rows for intervals={request.intervals}. "
            f"Ask for {int(model.highest_level * 1e5) / 1e5} at most, or train on more rows."
        )
    added, outside = list(model.predict(frame).items()), model.outside(frame)
    if request.intervals:
        low, high = model.interval(frame, request.intervals)
        for name in model.outputs:
            added += [(f"{name}_low", low[name]), (f"{name}_high", high[name])]
        added.append(("outside", outside))
    for name, values in added:
        while name in frame:
            name += "_predicted"
        frame[name] = values
    write_table(frame, path)
    print(f"Wrote {len(frame):,} rows to {path}, adding {', '.join(frame.columns[-len(added) :])}.")
    advice = "" if request.intervals else " Add intervals=0.9 to mark them."
    caution = f" Their predictions are extrapolations.{advice}" if outside.any() else ""
    print(f"{outside.sum():,} of {len(frame):,} rows lie outside the training data.{caution}")


if __name__ == "__main__":
    run_command(predict, __doc__)
