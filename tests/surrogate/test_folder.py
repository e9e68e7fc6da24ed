import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from tests.surrogate.making import labelled_table
from trainables.errors import UserError

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/fixtures/model_v1"


def run_python(code, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_saved_model_answers_as_before(mixed, tmp_path):
    mixed.save(tmp_path / "a")
    loaded, frame = harness.load(shutil.move(tmp_path / "a", tmp_path / "[b] é")), labelled_table(30).frame
    frame["alpha"] *= 1.5
    for method in ("predict", "interval", "outside", "jacobian"):
        np.testing.assert_array_equal(getattr(loaded, method)(frame), getattr(mixed, method)(frame))
    pd.testing.assert_frame_equal(loaded.suggest(3), mixed.suggest(3))


def test_the_first_format_still_opens(tmp_path):
    """The folder is frozen. If this fails, users' saved models break: teach `load` the old form."""
    model, expected = harness.load(STORED), pd.read_csv(STORED / "expected.csv")
    assert {part.family for part in model.parts} == {"fcn", "clusternet", "local", "cgan", "gp", "rbf"}
    np.testing.assert_allclose(model.predict(expected), expected[model.outputs], rtol=1e-6)
    np.testing.assert_array_equal(model.outside(expected), expected["outside"])
    half_widths = [0.16051472, 0.38077315, 0.22424846, 0.5595246, 3.06959638]  # as the version that saved it gave
    np.testing.assert_allclose(model.uncertainty(expected)["CL"], half_widths, rtol=1e-5)
    assert all(0 < rmse < 1 for rmse in model.expected_rmse.values())
    model.save(tmp_path)
    np.testing.assert_array_equal(harness.load(tmp_path).interval(expected), model.interval(expected))


def test_the_second_format_still_opens():
    """The folder is frozen, as the first format's is."""
    folder = STORED.with_name("model_v2")
    model, expected = harness.load(folder), pd.read_csv(folder / "expected.csv")
    assert {part.family for part in model.parts} == {"fcn", "gp_average", "rbf"}
    for suffix, found in zip(["", "_low", "_high"], [model.predict(expected), *model.interval(expected)], strict=True):
        np.testing.assert_allclose(found, expected[[name + suffix for name in model.outputs]], rtol=1e-5)
    np.testing.assert_array_equal(model.outside(expected), expected["outside"])
    assert model.expected.model_dump(exclude_unset=True) == json.loads((folder / "model.json").read_text())["expected"]


def test_loading_needs_no_study_tool_and_unpickles_nothing():
    code = """
import json, sys, harness
unpickled = []
sys.addaudithook(lambda event, details: event == "pickle.find_class" and unpickled.append(details))
model = harness.load(sys.argv[1])
model.interval(model.suggest(1))
print(json.dumps([unpickled, [name for name in ("ray", "optuna", "mlflow") if name in sys.modules]]))
"""
    assert run_python(code, STORED) == [[], []]


def test_mlflow_runs_the_folder(wing, saved, tmp_path):
    code = """
import sys, mlflow, pandas
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"Mach": [0.4], "alpha": [3]})).to_json())
"""
    answer = run_python(
        code, saved, MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/runs.db"
    )
    np.testing.assert_allclose([answer[name]["0"] for name in wing.outputs], wing.predict([3, 0.4]), atol=1e-9)


def test_saving_again_replaces_the_model_and_nothing_else(mixed, saved):
    (saved / "notes.txt").write_text("mine")
    mixed.save(saved)
    assert harness.load(saved).inputs == mixed.inputs
    assert sorted(path.suffix for path in saved.iterdir()) == ["", ".json", ".safetensors", ".txt"]


@pytest.mark.parametrize("files_written", range(3))
def test_a_save_that_fails_leaves_the_old_model(wing, mixed, saved, monkeypatch, files_written):
    allowed = [None] * files_written

    def fsync(_):
        if not allowed:
            raise OSError("No space left on device")
        allowed.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        mixed.save(saved)
    np.testing.assert_array_equal(harness.load(saved).predict([3, 0.4]), wing.predict([3, 0.4]))
    assert not list(saved.glob(".*"))


@pytest.mark.parametrize(
    ("pattern", "spoil", "message"),
    [
        ("model.json", None, "no saved model"),
        ("model.json", lambda content: content[:50], "damaged: model.json is no JSON"),
        ("model.json", lambda content: b"[]", "states no format"),
        ("*.safetensors", None, "is missing"),
        ("*.safetensors", lambda content: content[:-1], "has changed"),
        ("*.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1]), "has changed"),
    ],
)
def test_a_damaged_file_is_named(saved, pattern, spoil, message):
    (path,) = saved.glob(pattern)
    path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
    with pytest.raises(UserError, match=message):
        harness.load(saved)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda stated: stated.update(format=3), "format 3.*Upgrade"),
        (lambda stated: stated.pop("outputs"), "damaged"),
        (lambda stated: stated["inputs"].pop(), "damaged"),
        (lambda stated: stated["outputs"].pop(), "damaged"),
        (lambda stated: stated["parts"].pop(), "damaged"),
        (lambda stated: stated["parts"].reverse(), "damaged"),
        (lambda stated: stated["parts"][0]["settings"].update(activation="tanh"), "damaged"),
        (lambda stated: stated["parts"][0]["settings"].update(code="this:s"), "damaged"),
        (lambda stated: stated["parts"][0].update(family="this:s"), "Unknown model family"),
        (lambda stated: stated.update(arrays_sha256="../model.json"), "damaged"),
    ],
)
def test_an_edited_manifest_is_refused_and_imports_nothing(saved, edit, message):
    stated = json.loads((saved / "model.json").read_bytes())
    edit(stated)
    (saved / "model.json").write_text(json.dumps(stated))
    with pytest.raises(UserError, match=message):
        harness.load(saved)
    assert "this" not in sys.modules


def test_columns_can_be_renamed_in_the_manifest(wing, saved):
    (saved / "model.json").write_bytes((saved / "model.json").read_bytes().replace(b'"alpha"', b'"AoA"'))
    np.testing.assert_array_equal(harness.load(saved).predict({"AoA": 3, "Mach": 0.4}), wing.predict([[3, 0.4]]))


def test_a_study_folder_points_to_its_model(saved):
    with pytest.raises(UserError, match=r"Did you mean .*model\?"):
        harness.load(saved.parent)
