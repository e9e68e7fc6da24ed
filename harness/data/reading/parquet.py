"""Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness.data.reading.block import Block, distinct_names
from harness.data.reading.limits import MAX_CELLS, MAX_COLUMNS, check_limit
from search_spaces.data import ReadOptions
from trainables.errors import UserError


def read(path: Path, options: ReadOptions) -> list[Block]:
    try:
        with pq.ParquetFile(path) as file:
            check_limit(str(path), file.metadata.num_columns, MAX_COLUMNS, "columns")
            check_limit(str(path), file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is a damaged Parquet file ({error}). Write it again.") from None
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    frame = table.rename_columns(distinct_names(table.column_names)).to_pandas(ignore_metadata=True)
    return [Block(frame, np.arange(1, len(frame) + 1), f"{path}, row")]
