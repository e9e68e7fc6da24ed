"""NumPy's .npy and .npz files. Nothing in them is unpickled."""

import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from harness.reading.block import Block, StatedValues, distinct_names
from harness.reading.limits import MAX_CELLS, MAX_COLUMNS, MAX_UNPACKED_BYTES, check_limit, check_size
from harness.reading.stated import state, usual_name
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, ValueError, EOFError, OSError, RuntimeError)
_WIDEST = {"f": np.float64, "i": np.int64, "u": np.uint64, "b": np.bool_}


def read(path: Path, options: ReadOptions) -> list[Block]:
    try:
        arrays = _load(path)
    except UserError:
        raise
    except _DAMAGE as error:
        raise UserError(f"{path} is a damaged NumPy file ({error}). Write it again.") from None
    fields: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        fields |= {field: array[field] for field in array.dtype.names} if array.dtype.names else {name: array}
    for name, array in fields.items():
        if array.dtype.kind not in "fiubU" or array.ndim > 2:
            raise UserError(
                f"{path} holds {name!r} as {array.dtype} of shape {array.shape}. "
                "Save real numbers or text, with a row for each sample and at most two axes."
            )
    scalars: StatedValues = {name: array.item() for name, array in fields.items() if array.ndim == 0}
    tables = {name: array[:, None] if array.ndim == 1 else array for name, array in fields.items() if array.ndim}
    if len({len(array) for array in tables.values()}) > 1:
        shapes = ", ".join(f"{name} {fields[name].shape}" for name in list(tables)[:10])
        raise UserError(f"{path} holds arrays of different lengths: {shapes}. Give each one row for each sample.")
    tables = tables or {name: np.array([[value]]) for name, value in scalars.items()}
    check_size(str(path), max(map(len, tables.values()), default=0), sum(array.shape[1] for array in tables.values()))
    names = [
        f"{name}_{i}" if name and array.shape[1] > 1 else name
        for name, array in tables.items()
        for i in range(array.shape[1])
    ]
    columns = [column for array in tables.values() for column in array.T]
    block = block_of_arrays(names, columns, f"{path}, row")
    for name, value in scalars.items():
        state(block, usual_name(name), value)
    return [block]


def block_of_arrays(names: list[str], columns: list[np.ndarray], place: str) -> Block:
    widened: list[np.ndarray] = [column.astype(_WIDEST.get(column.dtype.kind, str)) for column in columns]
    frame = pd.DataFrame(dict(zip(distinct_names(names), widened, strict=True)))
    return Block(frame, np.arange(1, len(frame) + 1), place)


def _load(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            _check_sizes([_declared(file, path)], path)
            return {"": np.load(path, allow_pickle=False)}
    with zipfile.ZipFile(path) as archive:
        check_limit(str(path), len(archive.namelist()), MAX_COLUMNS, "arrays")
        _check_sizes([_declared(archive.open(name), path) for name in archive.namelist()], path)
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def _declared(file: IO[bytes], path: Path) -> tuple[int, int]:
    """An array's cells and bytes, from its header alone."""
    file.seek(0)
    first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise UserError(f"{path} holds pickled objects, which could run code. Save arrays of numbers or of str.")
    return math.prod(shape) * len(dtype.names or [""]), math.prod(shape) * dtype.itemsize


def _check_sizes(sizes: list[tuple[int, int]], path: Path) -> None:
    check_limit(str(path), sum(cells for cells, _ in sizes), MAX_CELLS, "cells")
    check_limit(f"{path}, unpacked,", sum(size for _, size in sizes), MAX_UNPACKED_BYTES, "bytes")
