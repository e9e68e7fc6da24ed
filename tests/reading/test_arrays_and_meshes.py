import io

import numpy as np
import pytest
from vtkmodules import vtkCommonCore, vtkCommonDataModel, vtkFiltersCore, vtkIOLegacy, vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk

from harness import UserError, read_table


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_arrays_become_columns(read):
    content = npz(x=np.array([[1, 2], [3, 4]], ">f4"), CL=[[0.5], [0.6]], foil=["a", "b"], mach=0.3)
    assert read(content) == {"x_0": [1, 3], "x_1": [2, 4], "CL": [0.5, 0.6], "foil": ["a", "b"], "Mach": [0.3, 0.3]}
    assert read(npy([[1, 2], [3, 4]]), names=["alpha", "CL"]) == {"alpha": [1, 3], "CL": [2, 4]}
    assert read(npy(np.array([(1, 0.5)], [("run", int), ("CL", float)]))) == {"run": [1], "CL": [0.5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npz(x=np.array([{}, {}])), "pickled"),
        (npy(np.array([{}, {}])), "pickled"),
        (npz(x=np.ones(3), y=np.ones((4, 2))), r"x \(3,\), y \(4, 2\)"),
        (npy(np.ones((2, 2, 2))), "at most two axes"),
        (npy([1j]), "real numbers"),
        (npy(np.ones(9))[:-8], "damaged"),
        (npz(x=np.ones(9))[:-30], "damaged"),
        (npy(np.ones(9)).replace(b"(9,), }" + b" " * 10, b"(90000000000,), }"), "the limit is 200,000,000"),
        (npy(np.ones((1, 6000))), "the limit is 5,000"),
    ],
    ids=range(9),
)
def test_arrays_that_form_no_table(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


POINTS = np.array([[0, 0, 0], [3, 0, 0], [0, 3, 0], [3, 3, 6]], float)
WRITERS = {
    "vtp": vtkIOXML.vtkXMLPolyDataWriter,
    "vtu": vtkIOXML.vtkXMLUnstructuredGridWriter,
    "vtk": vtkIOLegacy.vtkDataSetWriter,
}


def two_triangles(path, binary=True, at_points=None, in_cells=None):
    mesh, points, cells = vtkCommonDataModel.vtkPolyData(), vtkCommonCore.vtkPoints(), vtkCommonDataModel.vtkCellArray()
    points.SetData(numpy_to_vtk(POINTS))
    for corners in ([0, 1, 2], [1, 3, 2]):
        cells.InsertNextCell(3, corners)
    mesh.SetPoints(points)
    mesh.SetPolys(cells)
    for data, arrays in ((mesh.GetPointData(), at_points), (mesh.GetCellData(), in_cells)):
        for name, values in (arrays or {}).items():
            array = numpy_to_vtk(np.array(values, float), deep=True)
            array.SetName(name)
            data.AddArray(array)
    if path.suffix == ".vtu":
        unstructured = vtkFiltersCore.vtkAppendFilter()
        unstructured.AddInputData(mesh)
        unstructured.Update()
        mesh = unstructured.GetOutput()
    writer = WRITERS[path.suffix[1:]]()
    if path.suffix == ".vtk":
        writer.SetFileType(2 if binary else 1)
        writer.SetFileVersion(42 if at_points else 51)  # the two list their cells in different ways
    else:
        writer.SetDataMode(2 if binary else 0)
    writer.SetFileName(str(path))
    writer.SetInputData(mesh)
    writer.Write()
    return path


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_surfaces_by_point_and_by_cell(tmp_path, kind, binary):
    path = tmp_path / f"surface.{kind}"
    frame = read_table(two_triangles(path, binary, at_points={"Cp": [1, 2, 3, 4], "Cf": -POINTS}))
    names = ["x", "y", "z", "Cp", "Cf_x", "Cf_y", "Cf_z"]
    np.testing.assert_array_equal(frame[names], np.column_stack([POINTS, [1, 2, 3, 4], -POINTS]))
    frame = read_table(two_triangles(path, binary, in_cells={"p": [7, 8]}))
    np.testing.assert_allclose(frame[["x", "y", "z", "p"]], [[1, 1, 0, 7], [2, 2, 2, 8]], atol=1e-6)


LEGACY = "# vtk DataFile Version 3.0\nvtk output\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 2 double\n0 0 0 1 0 0\n"
LEGACY += "CELLS 1 3\n2 0 1\nCELL_TYPES 1\n3\n"
SCALARS = "SCALARS {} double 1\nLOOKUP_TABLE default\n{}\n"


def test_every_scalar_of_a_legacy_file_is_read(read):
    table = read(f"{LEGACY}POINT_DATA 2\n{SCALARS.format('Cp', '1 -0.5')}{SCALARS.format('Mach', '0 0.9')}")
    assert (table["Cp"], table["Mach"]) == ([1, -0.5], [0, 0.9])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{LEGACY}POINT_DATA 2\n{SCALARS.format('Cp', '1')}", "damaged"),
        (f"{LEGACY}POINT_DATA 3\n{SCALARS.format('Cp', '1 2 3')}", "damaged"),
        (f"{LEGACY.replace('2 0 1', '2 0 99999999')}CELL_DATA 1\n{SCALARS.format('p', '1')}", "not among its points"),
        (LEGACY.replace("CELLS 1 3", "CELLS 1"), "list of cells"),
        (LEGACY.replace("2 0 1", "9 0 1"), "list of cells"),
        (LEGACY.replace("POINTS 2", "POINTS 9000000000"), "the limit is"),
        ('<VTKFile type="PolyData"><Piece NumberOfPoints="9000000000"><DataArray Name="p">', "the limit is"),
        ('<?xml version="1.0"?>\n<VTKFile type="vtkMultiBlockDataSet">', "another kind"),
        ('<VTKFile type="PolyData"><PolyData>', "damaged"),
    ],
    ids=range(9),
)
def test_meshes_that_form_no_table(read, capfd, content, message):
    with pytest.raises(UserError, match=message):
        read(content)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_surface_that_was_cut_off_is_refused(tmp_path, kind, binary):
    path = two_triangles(tmp_path / f"surface.{kind}", binary, at_points={"Cp": [1, 2, 3, 4]})
    path.write_bytes(path.read_bytes()[: -6 if kind == "vtk" else -120])
    with pytest.raises(UserError, match="damaged"):
        read_table(path)
