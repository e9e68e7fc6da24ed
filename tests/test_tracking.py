"""MLflow's copy of a study, with real MLflow: what was logged stays, wherever the folder goes."""

import shutil
import sqlite3
from contextlib import closing

import mlflow
import pandas as pd
import pytest

from harness.runtime.tracking import Tracker
from tests.processes import assert_one_run_a_fit, mlflow_runs
from tests.studies import run_here, wing, write_study


def tracked(study, *words, **settings):
    tracker = Tracker()
    return run_here(study, *words, observers=[tracker], **settings), tracker.closing_words()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def registered(out, monkeypatch):
    monkeypatch.chdir(out)
    mlflow.set_tracking_uri(f"sqlite:///{out}/mlflow.db")
    mlflow.set_registry_uri(f"sqlite:///{out}/mlflow.db")
    return mlflow.pyfunc.load_model("models:/wing/1").predict(wing(5))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A finished study in A, whose model is registered."""
    root = tmp_path_factory.mktemp("tracking")
    study = write_study(root, models={"FCN": {"family": "fcn"}}, out=str(root / "A"))
    result, words = tracked(study)
    assert "mlflow ui" in words
    mlflow.set_tracking_uri(f"sqlite:///{root}/A/mlflow.db")
    mlflow.set_registry_uri(f"sqlite:///{root}/A/mlflow.db")
    (run,) = mlflow_runs(root / "A/mlflow.db", "wing").query("`harness.kind` == 'study'").index
    mlflow.register_model(f"runs:/{run}/model", "wing")
    return study, root / "A", result.model.predict(wing(5))


def test_a_copy_that_is_moved_and_run_with_other_settings_changes_nothing_that_was_logged(first, tmp_path, monkeypatch):
    study, original, predicted = first
    before, logged = files_in(original), mlflow_runs(original / "mlflow.db", "wing")
    shutil.copytree(original, tmp_path / "B")
    tracked(study, out=tmp_path / "B")
    pd.testing.assert_frame_equal(mlflow_runs(tmp_path / "B/mlflow.db", "wing"), logged)  # nothing new, so no new run
    (tmp_path / "B").rename(tmp_path / "C")
    changed, _ = tracked(study, "train.steps=1", out=tmp_path / "C")
    assert (files_in(original) == before, (tmp_path / "B").exists()) == (True, False)
    runs = mlflow_runs(tmp_path / "C/mlflow.db", "wing")
    pd.testing.assert_frame_equal(runs.loc[logged.index, logged.columns], logged)
    assert runs["harness.kind"].value_counts().to_dict() == {"fit": 4, "configuration": 2, "study": 2}
    assert not changed.model.predict(wing(5)).equals(predicted)
    original.rename(original.with_name("away"))
    try:
        pd.testing.assert_frame_equal(registered(tmp_path / "C", monkeypatch), predicted)
    finally:
        original.with_name("away").rename(original)


@pytest.mark.long
@pytest.mark.parametrize("name", ["what?", "a%20b", "a b#c", "a%3Fb"])
def test_signs_of_a_uri_in_out_are_part_of_its_name(first, tmp_path, name):
    study, _ = tracked(first[0], out=tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert len(list((tmp_path / name / "mlflow.artifacts").rglob("model.json"))) == 2
    shutil.copy(tmp_path / name / "mlflow.db", tmp_path / "copy.db")
    assert_one_run_a_fit(tmp_path / "copy.db", study.folder)


@pytest.mark.long
@pytest.mark.parametrize("fault", ["garbage", "truncated", "older", "newer"])
def test_an_unusable_database_is_named_with_a_fix_that_works(first, tmp_path, fault):
    study, out = first[0], tmp_path / "B"
    shutil.copytree(first[1], out)
    database = out / "mlflow.db"
    if fault in ("garbage", "truncated"):
        database.write_bytes(b"garbage" * 999 if fault == "garbage" else database.read_bytes()[:20000])
    else:
        with closing(sqlite3.connect(database)) as db, db:
            db.execute("update alembic_version set version_num = ?", ["451aebb31d03" if fault == "older" else "future"])
    _, words = tracked(study, out=out)
    assert ("is damaged" if fault in ("garbage", "truncated") else "another version of MLflow") in words
    assert ("move it away" in words, "later" in words) == (True, False)
    database.rename(out / "away.db")
    result, words = tracked(study, out=out)
    assert "mlflow ui" in words
    assert_one_run_a_fit(database, result.folder)
