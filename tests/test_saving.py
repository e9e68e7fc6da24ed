"""Nothing that a finished run made is lost, and no fit outlives the code that made it."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import harness
from harness.study import provenance
from harness.study.identity import configuration_key
from tests.studies import run_here, wing, write_study
from trainables.families import family

FIXTURES = Path(__file__).parent / "fixtures"
RBF = {"RBF": {"family": "rbf"}}


@pytest.mark.parametrize("change", ["another table", "divergence"])
def test_results_that_are_replaced_are_kept(tmp_path, change):
    first = run_here(write_study(tmp_path))
    predicted, results = first.model.predict(wing(5)), (first.folder / "results.parquet").read_bytes()
    assert run_here(write_study(tmp_path)).summary["replaced"] is None
    if change == "divergence":
        second = run_here(write_study(tmp_path), "train.lr=1e20")
        assert not (second.folder / "model").exists()
    else:
        second = run_here(write_study(tmp_path, wing().rename(columns={"CL": "lift"})))
        assert harness.load(second.folder / "model").outputs == ["lift", "CD"]
    (kept,) = (second.folder / "earlier").iterdir()
    assert kept == second.folder / second.summary["replaced"]
    assert (kept / "results.parquet").read_bytes() == results
    pd.testing.assert_frame_equal(harness.load(kept / "model").predict(wing(5)), predicted)


def test_a_new_revision_of_a_family_retrains_only_that_family(tmp_path, monkeypatch):
    study, orders = write_study(tmp_path), []
    run_here(study)
    monkeypatch.setattr(family("fcn"), "revision", 99)
    run_here(study, orders=orders)
    assert {fit.config.model for order in orders for fit in order.fits} == {"FCN"}


def test_a_new_setting_at_its_default_keeps_old_fits():
    class Newer(family("rbf")):
        flavour: int = 3

    space = mock.Mock(family="rbf")
    keys = [configuration_key("", space, one, False) for one in (family("rbf")(), Newer(), Newer(flavour=4))]
    assert keys[0] == keys[1] != keys[2]


def test_the_versions_are_those_that_trained_the_fits(tmp_path):
    study = write_study(tmp_path, models=RBF)
    with mock.patch("harness.study.training.versions", lambda code: {"torch": "1.0"}):
        run_here(study)
    assert run_here(study).summary["versions"] == {"torch": "1.0"}
    assert run_here(study, seeds=3).summary["versions"]["torch"] == f"1.0 and {provenance.versions()['torch']}"


def test_a_grown_table_starts_from_the_last_search_and_scores_the_last_model(tmp_path):
    models = {"RBF": {"family": "rbf", "smoothing": {"low": 1e-6, "high": 10, "log": True}}}
    keys, frame = {"models": models, "search": {"sampler": "random", "trials": 8}}, wing(60)
    first = run_here(write_study(tmp_path, frame[:40], **keys))
    errors = first.model.predict(frame[40:]) - frame[40:][["CL", "CD"]]
    second = run_here(write_study(tmp_path, frame, **keys))
    assert first.leaderboard.index[0] in set(second.results.query("trial <= 1")["label"])
    (latest,) = second.summary["previous"]
    assert (latest["rows"], latest["new_rows"], latest["expected"]) == (40, 20, first.model.expected_rmse)
    assert latest["rmse"] == pytest.approx(np.sqrt((errors**2).mean()).to_dict())
    assert run_here(write_study(tmp_path, frame, **keys)).summary["previous"] == [latest]


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("study_v*")))
def test_a_stored_study_resumes_with_its_fits(tmp_path, monkeypatch, name):
    shutil.copytree(FIXTURES / name, tmp_path / name)
    monkeypatch.chdir(tmp_path / name)
    stored, orders = pd.read_parquet("results.parquet"), []
    versions = json.loads(Path("summary.json").read_text())["versions"]
    again = run_here("spec.yaml", out=tmp_path, orders=orders, report=True)
    assert orders == []
    pd.testing.assert_frame_equal(again.results[list(stored)], stored)
    assert again.summary["versions"] == versions
