"""Which reader a file needs, judged by its content: solvers call everything .dat or .txt."""

import importlib
from pathlib import Path

from harness.reading import delimited, fluent, openfoam, polar, tecplot
from harness.reading.block import Block
from harness.reading.header import HEAD_ROWS, NoTable
from harness.reading.lines import read_lines
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_TEXT_FORMATS = (polar, tecplot, fluent, openfoam)
_BINARY_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "workbook"}  # imported on demand
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as xlsx, with no password",
    b"#!TD": "a binary Tecplot file. Export it as ASCII",
    b"#!SZ": "a binary Tecplot file. Export it as ASCII",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"\x89HDF": "an HDF5 or CGNS file. Export the table as CSV",
    b"\x93NUMPY": "a NumPy array. Write it with numpy.savetxt",
    b"# vtk": "a VTK file. Export the table as CSV",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
}


def read_file(path: Path, options: ReadOptions) -> list[Block]:
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise NoTable(f"{path} is empty. Export it again, or remove it.")
    for signature, advice in _REFUSED.items():
        if start.startswith(signature):
            raise UserError(f"{path} is {advice}.")
    if start[:4] in _BINARY_FORMATS:
        return importlib.import_module(f"{__package__}.{_BINARY_FORMATS[start[:4]]}").read(path, options)
    lines = read_lines(path, options.encoding)
    plain = options.header is not None or options.separator
    reader = next((kind for kind in _TEXT_FORMATS if not plain and kind.recognises(lines[:HEAD_ROWS])), delimited)
    return reader.read(lines, options)
