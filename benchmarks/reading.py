"""Reading CSV files of six full-precision columns, against pandas, which checks nothing."""

import tempfile
import timeit
from functools import partial

import pandas as pd
import pyarrow.csv

from benchmarks.common import Row, row, smooth_table
from harness.data.sources import read_table


def measure() -> list[Row]:
    found = []
    for rows in (1_000, 250_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/rows.csv"
            pyarrow.csv.write_csv(pyarrow.Table.from_pandas(smooth_table(rows, 4, 2)), path)
            for way, read in {"read_table": read_table, "pandas.read_csv": pd.read_csv}.items():
                found.append(
                    row(f"{rows:,} rows", way, min(timeit.repeat(partial(read, path), number=1, repeat=2)), "s")
                )
    return found
