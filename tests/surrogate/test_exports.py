import json
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from harness.data.table import Table
from harness.surrogate import exports
from tests.processes import PLUGIN
from tests.surrogate.compiling import compiled
from tests.surrogate.making import EVERY_FAMILY, labelled_table, make_model, wing_frame, wing_table
from trainables.errors import UserError

X = wing_frame(9, seed=1)[["alpha", "Mach"]].to_numpy()
LABELLED_X = labelled_table(33).x * [1.2, 1, 1, 1]


def exported(model, path):
    """The file's prediction and Jacobian."""
    assert model.export(path, jacobian=True) < 1e-6
    if path.suffix == ".c":
        return compiled(path, len(model.outputs))
    if path.suffix == ".py":
        names = runpy.run_path(str(path))
        return names["predict"], names["jacobian"]
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return [lambda x, name=name: session.run([name], {"inputs": x})[0] for name in ("outputs", "jacobian")]


def assert_same(model, path, x):
    predict, jacobian = exported(model, path)
    np.testing.assert_allclose(predict(x), model.module.predict(x), atol=1e-7)
    np.testing.assert_allclose(jacobian(x), model.module.jacobian(x), atol=1e-6)


@pytest.mark.parametrize("suffix", exports.SUFFIXES)
def test_a_blend_of_every_family(mixed, tmp_path, suffix):
    assert_same(mixed, tmp_path / f"wing{suffix}", LABELLED_X)
    assert b"trainables/" not in (tmp_path / f"wing{suffix}").read_bytes()


def test_onnx_has_one_output_unless_asked_and_holds_the_names(wing, tmp_path):
    wing.to_onnx(tmp_path / "wing.bin")
    assert [path.name for path in tmp_path.iterdir()] == ["wing.bin"]
    session = onnxruntime.InferenceSession(tmp_path / "wing.bin", providers=["CPUExecutionProvider"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["inputs"]) == wing.features
    (outputs,) = session.run(None, {"inputs": X[:1]})
    np.testing.assert_allclose(outputs, wing.predict(X[:1]), atol=1e-10)


def test_the_python_file_needs_only_numpy_and_checks_its_rows(wing, tmp_path):
    predict, jacobian = exported(wing, tmp_path / "wing.py")
    imported = re.findall(r"^\s*(?:from|import) (\w+)", (tmp_path / "wing.py").read_text(), re.MULTILINE)
    assert set(imported) - sys.stdlib_module_names == {"numpy"}
    np.testing.assert_allclose(predict(wing_frame(9, seed=1)[["Mach", "alpha"]]), wing.predict(X), atol=1e-10)
    np.testing.assert_allclose(jacobian({"Mach": 0.5, "alpha": 4}), wing.jacobian([4, 0.5]), atol=1e-9)
    for rows in ([1, 2, 3], [1, np.nan], np.ma.array([1, 0.5], mask=[0, 1])):
        with pytest.raises(ValueError, match="finite values"):
            predict(rows)


@pytest.mark.parametrize("to", ["2 wings-β.c", "wing.py"])
def test_odd_names_stay_text(tmp_path, to):
    names = ["*/ oops /*", 'α"""\n{x}', "Cp??/", "NAME\\"]
    model = make_model(Table(wing_frame(40).set_axis(names, axis=1), names[:2], names[2:]), {"name": "rbf"})
    assert_same(model, tmp_path / to, X)


def test_c_answers_a_missing_value_with_nan(wing, tmp_path):
    assert all(np.isnan(function([[np.nan, 0.5]])).all() for function in exported(wing, tmp_path / "wing.c"))


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_fortran_calls_it_as_the_files_comment_says(wing, tmp_path):
    wing.export(tmp_path / "wing.c")
    interface = re.search(r"interface.*end interface", (tmp_path / "wing.c").read_text(), re.DOTALL)[0]
    slopes = interface.replace("predict", "jacobian").replace("y(2)", "y(2, 2)")
    body = "real(8) :: y(2), dy(2, 2)\ncall wing_predict([4d0, 0.5d0], y)\ncall wing_jacobian([4d0, 0.5d0], dy)"
    (tmp_path / "main.f90").write_text(f"{interface}\n{slopes}\n{body}\nprint *, y, dy(2, 1)\nend\n")
    subprocess.run(["gfortran", "main.f90", "wing.c", "-o", "main"], cwd=tmp_path, check=True)
    printed = np.array(subprocess.check_output([tmp_path / "main"]).split(), float)
    np.testing.assert_allclose(printed, [*wing.predict([4, 0.5]), wing.jacobian([4, 0.5])[0, 1]], atol=1e-9)


@pytest.mark.parametrize("suffix", exports.SUFFIXES)
def test_a_file_that_disagrees_is_not_written(wing, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(exports, "TOLERANCE", -1)
    with pytest.raises(UserError, match="was not written"):
        wing.export(tmp_path / f"wing{suffix}")
    assert not list(tmp_path.iterdir())


def test_a_model_that_cannot_be_traced_still_predicts_and_is_saved(tmp_path):
    model = make_model(wing_table(40), {"name": "rbf"})
    expected = model.module.predict(X)
    model.module.register_forward_hook(lambda module, x, y: y if y.isfinite().all() else y * 0)
    np.testing.assert_array_equal(model.predict(X), expected)
    model.save(tmp_path / "model")
    with pytest.raises(UserError, match="cannot be exported"):
        model.export(tmp_path / "wing.c")


@pytest.mark.long
def test_a_family_that_no_graph_can_follow_still_goes_to_onnx_in_a_blend(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PLUGIN)
    others = [
        {"name": name, **settings} for name, settings in EVERY_FAMILY.items() if name in ("fcn", "local", "gp", "rbf")
    ]
    model = make_model(wing_table(), {"name": "neighbours"}, *others)
    model.to_onnx(tmp_path / "wing.onnx")
    x = wing_table(50).x + 0.01
    (found,) = onnxruntime.InferenceSession(tmp_path / "wing.onnx").run(None, {"inputs": x})
    np.testing.assert_allclose(found, model.predict(x), atol=1e-4)
