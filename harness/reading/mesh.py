"""Surfaces in VTK, VTU and VTP files, through Kitware's own readers: a row for each point, or for each cell."""

import math
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules import vtkCommonCore, vtkFiltersCore, vtkIOLegacy, vtkIOXML
from vtkmodules.util.numpy_support import vtk_to_numpy

from harness.reading.arrays import block_of_arrays
from harness.reading.block import Block, components
from harness.reading.limits import MAX_CELLS, check_limit, check_size
from harness.reading.stated import state, usual_name
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_XML_READERS = {b"UnstructuredGrid": "vtkXMLUnstructuredGridReader", b"PolyData": "vtkXMLPolyDataReader"}
_END = "__end__"
_SYMMETRIC = ["xx", "yy", "zz", "xy", "yz", "xz"]
_CELL_LISTS = (b"CELLS", b"VERTICES", b"LINES", b"POLYGONS", b"TRIANGLE_STRIPS")
_CELL_LIST = rb"\n[ \t]*(?:" + b"|".join(_CELL_LISTS) + rb")\b([^\n]*)\n"


def read(path: Path, options: ReadOptions) -> list[Block]:
    """The values at the points, unless more of the arrays belong to the cells; those stand at the cells' centres."""
    mesh = _load(path)
    at_points, in_cells = _arrays(mesh.GetPointData()), _arrays(mesh.GetCellData())
    if len(in_cells) > len(at_points):
        kind, arrays, others, places = "cell", in_cells, at_points, _cell_centres(mesh, path)
    else:
        kind, arrays, others, places = "point", at_points, in_cells, vtk_to_numpy(mesh.GetPoints().GetData())
    check_size(str(path), len(places), 3 + sum(array.shape[1] for array in arrays.values()))
    if short := [name for name, array in arrays.items() if len(array) != len(places)]:
        raise UserError(f"{path} does not give {short[0]!r} for each of its {len(places):,} {kind}s. Write it again.")
    names = ["x", "y", "z"]
    names += [part for name, array in arrays.items() for part in components(name, array.shape[1], _SYMMETRIC)]
    columns = [column for array in (places, *arrays.values()) for column in array.T]
    block = block_of_arrays(names, columns, f"{path}, {kind}")
    block.lines -= 1  # as ParaView counts
    for name, array in _arrays(mesh.GetFieldData()).items():
        if array.size == 1:
            state(block, usual_name(name), array.item())
    if unread := [name for name in others if name not in arrays]:
        block.notes.append(f"{path} was read by {kind}, which leaves out {', '.join(map(repr, unread))}.")
    return [block]


def _load(path: Path) -> Any:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        is_legacy = content[:1] == b"#"
        check_limit(str(path), _legacy_size(content) if is_legacy else _xml_size(content), MAX_CELLS, "values")
        kind = re.search(rb"""<VTKFile[^>]*?\stype=["'](\w+)""", content[:2000])
    if is_legacy:
        reader = _legacy_reader(path)
    elif kind and kind[1] in _XML_READERS:
        reader = getattr(vtkIOXML, _XML_READERS[kind[1]])()
        reader.SetFileName(str(path))
    else:
        raise UserError(f"{path} is a VTK file of another kind than VTU or VTP. Save its surface as one of those.")
    with _complaints() as complaints:
        reader.Update()
    if said := re.sub(r"(?m)^(?:ERROR|Generic Warning|Warning): In .*|\w+ \(0x\w+\): ", "", complaints.GetOutput()):
        raise UserError(f"{path} is a damaged VTK file ({' '.join(said.split())[:200]}). Write it again.")
    mesh = reader.GetOutput()
    if not (mesh and mesh.IsA("vtkPointSet") and mesh.GetNumberOfPoints()):
        raise UserError(f"{path} lists no points. Save the surface as VTU or VTP.")
    return mesh


def _legacy_reader(path: Path) -> Any:
    reader: Any = vtkIOLegacy.vtkDataSetReader()
    for arrays in ("Scalars", "Vectors", "Normals", "Tensors", "Fields"):  # or else only the first of each
        getattr(reader, f"ReadAll{arrays}On")()
    # If the file ends within an array, VTK leaves the rest unset and says nothing. It does complain of a word there.
    content = path.read_bytes() + f"\nFIELD end 1\n{_END} 1 0 int\n".encode()
    if not all(_adds_up(heading, content) for heading in re.finditer(_CELL_LIST, content)):
        raise UserError(
            f"{path} is a damaged VTK file: a list of cells is not as its heading declares. Write it again."
        )
    reader.ReadFromInputStringOn()
    reader.SetBinaryInputString(content, len(content))
    return reader


def _adds_up(heading: re.Match[bytes], content: bytes) -> bool:
    """Before version 5, each cell is a count and then its corners. A wrong count would crash VTK."""
    try:
        cells, size = map(int, heading[1].split())
        if content[heading.end() : heading.end() + 20].lstrip().upper().startswith(b"OFFSETS"):
            return True
        if re.search(rb"(?im)^\s*binary\s*$", content[:400]):
            listed = np.frombuffer(content, ">i4", size, heading.end())
        else:
            listed = np.array(content[heading.end() :].split(None, size)[:size], np.int64)
        at = 0
        for _ in range(cells):
            at += 1 + (int(listed[at]) if listed[at] >= 0 else size)
    except (ValueError, IndexError, OverflowError):
        return False
    return at == size


def _legacy_size(content: mmap.mmap) -> int:
    """VTK allocates what a heading declares before it reads, as in `POINTS 400 double` or `Cp 1 400 float`."""
    headings = re.finditer(rb"\n[A-Za-z_]\S{0,255}((?: +\d{1,30}){1,3})(?: +[a-z_]\w+)?[ \r]*(?=\n)", content)
    counts = [(heading[0].split()[0].upper(), list(map(int, heading[1].split()))) for heading in headings]
    return sum(max(numbers) if word in _CELL_LISTS else math.prod(numbers) for word, numbers in counts)


def _xml_size(content: mmap.mmap) -> int:
    """A compressed array may be a thousand times the size of its bytes."""
    total = rows = 0
    for tag in re.finditer(rb"<(Piece|DataArray|Array)\s[^<>]*>|<AppendedData", content):
        if not tag[1]:
            break
        counts = {name: int(count) for name, count in re.findall(rb"""NumberOf(\w+)\s*=\s*["']\s*(\d{1,30})""", tag[0])}
        if tag[1] == b"Piece":
            rows = max(counts.values(), default=0)
        else:
            total += counts.get(b"Tuples", rows) * counts.get(b"Components", 1)
    return total


@contextmanager
def _complaints() -> Iterator[Any]:
    """VTK raises nothing: it prints its errors, and goes on with what it has."""
    window, logger = vtkCommonCore.vtkOutputWindow, vtkCommonCore.vtkLogger
    previous, verbosity = window.GetInstance(), logger.GetCurrentVerbosityCutoff()
    collected = vtkCommonCore.vtkStringOutputWindow()
    window.SetInstance(collected)
    logger.SetStderrVerbosity(logger.VERBOSITY_OFF)
    try:
        yield collected
    finally:
        window.SetInstance(previous)
        logger.SetStderrVerbosity(verbosity)


def _arrays(data: Any) -> dict[str, np.ndarray]:
    numeric = [array for i in range(data.GetNumberOfArrays()) if (array := data.GetArray(i)) is not None]
    named = {array.GetName() or "": array for array in numeric if array.GetName() != _END}
    return {name: vtk_to_numpy(array).reshape(-1, array.GetNumberOfComponents()) for name, array in named.items()}


def _cell_centres(mesh: Any, path: Path) -> np.ndarray:
    getters = ("GetCells",) if mesh.IsA("vtkUnstructuredGrid") else ("GetVerts", "GetLines", "GetPolys", "GetStrips")
    for cells in [getattr(mesh, getter)() for getter in getters if hasattr(mesh, getter)]:
        corners = vtk_to_numpy(cells.GetConnectivityArray())
        if not cells.IsValid() or ((corners < 0) | (corners >= mesh.GetNumberOfPoints())).any():  # VTK would crash
            raise UserError(f"{path} has a cell with a corner that is not among its points. Write it again.")
    centres = vtkFiltersCore.vtkCellCenters()
    centres.SetInputData(mesh)
    centres.Update()
    return vtk_to_numpy(centres.GetOutput().GetPoints().GetData())
