"""Which reader a file needs, judged by its content: solvers call everything .dat or .txt."""

import importlib
import re
from pathlib import Path

from harness.reading import aerodyn, delimited, fluent, openfoam, polar, record, tecplot
from harness.reading.block import Block
from harness.reading.header import HEAD_ROWS, NoTable
from harness.reading.history import doubt_the_last_line
from harness.reading.lines import Lines, ends_in_mid_line, read_lines
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_TEXT_FORMATS = (polar, tecplot, fluent, openfoam, aerodyn)
_OTHER_FORMATS = {  # imported on demand
    rb"PAR1": "parquet",
    rb"(?s)\x93NUMPY|PK\x03\x04.{26}[^\x00]{1,250}?\.npy": "arrays",  # an archive names its first member at byte 30
    rb"PK\x03\x04": "workbook",
    rb"(?s)# vtk DataFile|(?:\xef\xbb\xbf)?\s*(?:<\?xml.*)?<VTKFile": "mesh",
}
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as xlsx, with no password",
    b"#!TD": "a binary Tecplot file. Export it as ASCII",
    b"#!SZ": "a binary Tecplot file. Export it as ASCII",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"\x89HDF": "an HDF5 or CGNS file. Export the table as CSV",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
}


def read_file(path: Path, options: ReadOptions) -> list[Block]:
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise NoTable(f"{path} is empty. Export it again, or remove it.")
    for signature, advice in _REFUSED.items():
        if start.startswith(signature):
            raise UserError(f"{path} is {advice}.")
    for pattern, module in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            return importlib.import_module(f"{__package__}.{module}").read(path, options)
    lines = read_lines(path, options.encoding)
    blocks = _read_text(lines, options)
    if options.last_row and blocks and ends_in_mid_line(path):
        doubt_the_last_line(blocks[-1], lines)
    return blocks


def _read_text(lines: Lines, options: ReadOptions) -> list[Block]:
    if options.header is not None or options.separator:
        return delimited.read(lines, options)
    head = lines[:HEAD_ROWS]
    if solver := next((solver for solver in _TEXT_FORMATS if solver.recognises(head)), None):
        return solver.read(lines, options)
    if record.recognises(lines):
        return record.read(lines)
    return [record.from_names_and_values(block) or block for block in delimited.read(lines, options)]
