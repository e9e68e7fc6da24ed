"""Say which cases to simulate next: where a saved model is least sure, and apart from each other.

    python -m harness.suggest model=runs/table/model count=10 to=next.csv

model   the folder that a study left
count   how many cases; 10 by default. In a table of sweeps or fields, each row stands for a whole new one
to      a .csv, .parquet or .xlsx file; without it, the cases are printed
data    a file of the cases that you could run, to choose among; without it, new ones within the training data
seed    gives another batch
"""

from typing import Any

from pydantic import NonNegativeInt

from harness.cli import run_command
from harness.predict import Source, nested
from search_spaces.parsing import check
from trainables.schema import Schema


class Request(Schema):
    model: str
    count: int = 10
    to: str | None = None
    data: Source | None = None
    seed: NonNegativeInt = 0


def suggest(words: dict[str, Any]) -> None:
    request = check(Request, nested(words))
    from harness.data.sources import read_source  # pandas and torch would slow down --help
    from harness.surrogate import load
    from harness.surrogate.table_files import destination, write_table

    sources = [request.data.source, request.data.paired_with] if request.data else []
    path = destination(request.to, *sources) if request.to else None
    among = read_source(request.data.source, request.data) if request.data else None
    points = load(request.model).suggest(request.count, among, request.seed)
    if among is not None:
        points = among.loc[points.index]
    if path:
        write_table(points, path)
        print(f"Wrote {len(points):,} rows to {path}, most needed first.")
    elif len(points):
        print(points.to_string(index=False))
    if len(points) < request.count:
        print(f"Only {len(points):,} points are new to the model. Offer other cases with data=FILE.")


if __name__ == "__main__":
    run_command(suggest, __doc__)
