"""Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness.reading.block import Block, distinct_names
from harness.reading.limits import MAX_CELLS, MAX_COLUMNS, check_limit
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
    frame = table.to_pandas()
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    frame = frame.reset_index(drop=True).set_axis(distinct_names([str(name) for name in frame.columns]), axis=1)
    return [Block(frame, np.arange(1, len(frame) + 1), f"{path}, row")]
