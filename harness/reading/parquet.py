"""Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.reading.block import Block, distinct_names
from harness.reading.limits import MAX_CELLS, MAX_UNPACKED_BYTES, check_limit, check_size
from search_spaces.data import ReadOptions
from trainables.errors import UserError


def read(path: Path, options: ReadOptions) -> list[Block]:
    try:
        table = _within_limits(path)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is a damaged Parquet file ({error}). Write it again.") from None
    frame = table.to_pandas()
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    frame = frame.reset_index(drop=True).set_axis(distinct_names([str(name) for name in frame.columns]), axis=1)
    return [Block(frame, np.arange(1, len(frame) + 1), f"{path}, row")]


def _within_limits(path: Path) -> pa.Table:
    """A small file can unpack to any size: it may be compressed, and may store a long text once for many cells."""
    about = pq.read_metadata(path)
    check_size(str(path), about.num_rows, about.num_columns)
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(about.num_columns))
    check_limit(str(path), values, MAX_CELLS, "cells")
    check_limit(f"{path}, unpacked,", sum(group.total_byte_size for group in groups), MAX_UNPACKED_BYTES, "bytes")
    schema = about.schema.to_arrow_schema()
    texts = [column.path for column in about.schema if column.physical_type == "BYTE_ARRAY"]
    with pq.ParquetFile(path, read_dictionary=texts) as file:
        table = file.read()
    coded = [chunk for column in table.columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
    sizes = [pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in coded]
    check_limit(f"{path}, unpacked,", sum(sizes), MAX_UNPACKED_BYTES, "bytes")
    return table.cast(schema).replace_schema_metadata(table.schema.metadata)
