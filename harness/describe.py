"""Show how a table is read, its cases, what is odd about it, and the command that starts a study on it.

    python -m harness.describe data=wing.csv
    python -m harness.describe 'data=polars/*.txt' 'data.inputs=[alpha,Re]' 'data.outputs=[CL,CD]'

data           a file, a glob, a path pattern such as 'M{Mach}/polar.txt', or a built-in table such as transonic
data.inputs    the columns that a model is given, and
data.outputs   those that it predicts; both are guessed if left out

Every other key of a study's `data:` block works here too, such as group, coordinates, gradients, cheap, drop_bad_rows
and last_row. docs/data.md and docs/formats.md explain them.
"""

import io
import sys
from typing import Any

from harness.cli import run_command
from search_spaces.data import DataSpec
from search_spaces.parsing import check
from trainables.errors import UserError


def describe(words: dict[str, Any]) -> None:
    keys = {"source" if key == "data" else key.removeprefix("data."): value for key, value in words.items()}
    if not keys.get("source"):
        raise UserError("Name the table: python -m harness.describe data=wing.csv")
    data = check(DataSpec, keys, "data")
    from harness.data.description import description  # pandas would slow down --help

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that cannot show Greek
    print(description(data))


if __name__ == "__main__":
    run_command(describe, __doc__)
