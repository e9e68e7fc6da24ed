"""`harness.fit`, `harness.Regressor` and the executor under them."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import harness
from harness.study import phases
from search_spaces.loading import read_study
from tests.processes import PLUGIN
from tests.studies import outcomes, run_here, wing

ROLES = {"inputs": ["alpha", "Mach"], "outputs": ["CL", "CD"]}


def only(**models):
    """Keywords for a search of these models alone, which the clock does not decide."""
    return {"models": dict.fromkeys(read_study("table")["models"]) | models, "search": {"trials": 1}, "quiet": True}


QUICK = only(Quick={"family": "rbf"})


def relative_error(model, rows):
    return ((model.predict(rows) - rows[["CL", "CD"]]).std() / rows[["CL", "CD"]].std()).max()


def test_a_frame_gives_a_model_with_its_errors_and_leaderboard_and_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = wing(60).set_axis(range(100, 40, -1))
    model, fresh = harness.fit(frame, **ROLES, seconds=2, quiet=True), wing(200, 1)
    pd.testing.assert_frame_equal(frame, wing(60).set_axis(range(100, 40, -1)))
    assert relative_error(model, fresh) < 0.1
    assert list(model.expected_rmse) == ["CL", "CD"]
    assert model.leaderboard.query("not incomplete")["val_mse"].is_monotonic_increasing
    assert (list(tmp_path.iterdir()), psutil.Process().children()) == ([], [])


def test_arrays_a_frame_and_a_file_give_the_same_model(tmp_path):
    frame, x = wing(60), wing(9, 1)[ROLES["inputs"]].to_numpy()
    frame.to_parquet(tmp_path / "wing.parquet")
    expected = harness.fit(frame, **ROLES, **QUICK).predict(x)
    for given in ([tmp_path / "wing.parquet"], [frame.to_numpy()[:, :2], frame.to_numpy()[:, 2:].tolist()]):
        np.testing.assert_array_equal(harness.fit(*given, **ROLES, **QUICK).predict(x), expected)
    unnamed = harness.fit(frame.to_numpy()[:, :2], frame["CL"].to_numpy(), **QUICK)
    assert (unnamed.inputs, unnamed.outputs) == (["x0", "x1"], ["y"])


def test_a_fit_does_not_depend_on_its_executor_and_out_saves_it(tmp_path):
    keys = only(Net={"family": "fcn", "steps": 60, "widths": "1*8"}, Quick={"family": "rbf"})
    model = harness.fit(wing(60), **ROLES, **keys, out=tmp_path / "forked")
    del keys["quiet"]
    inline = run_here("table", data={"source": wing(60), **ROLES}, **keys, out=tmp_path / "inline")
    forked = pd.read_parquet(tmp_path / "forked/table/results.parquet")
    pd.testing.assert_frame_equal(outcomes(forked), outcomes(inline.results))
    pd.testing.assert_frame_equal(model.predict(wing(5)), inline.model.predict(wing(5)))
    assert (tmp_path / "forked/table/report.md").exists()


@pytest.mark.parametrize(
    ("given", "keys", "message"),
    [
        ([np.ones((9, 2)), np.ones(8)], {}, "x has 9 rows and y has 8"),
        ([np.ones((9, 2, 2)), np.ones(9)], {}, r"shape \[9, 2, 2\]"),
        ([np.ones((9, 2))], {}, r"harness.fit\(x, y\)"),
        ([np.ones((9, 2)), np.ones(9)], {"inputs": ["a"]}, "one name a column"),
        ([wing()], {"inputs": ["alpha", "Mac"], "outputs": "CL"}, "Did you mean 'Mach'"),
        ([wing()], ROLES | {"seconds": 0}, "greater than 0"),
        ([wing()], ROLES | {"sedes": 3}, "Did you mean 'seeds'"),
        ([wing().assign(CL=np.nan)], ROLES, "missing"),
        ([np.ma.masked_greater(wing(20)[["alpha"]], 9), wing(20)["CL"]], {}, "missing"),
    ],
)
def test_bad_input_names_its_fix(given, keys, message):
    with pytest.raises(harness.UserError, match=message):
        harness.fit(*given, **keys)


def test_ctrl_c_returns_control_and_leaves_no_worker(monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts by ignoring it
    tell = phases._Training._tell
    monkeypatch.setattr(phases._Training, "_tell", lambda *given: (tell(*given), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        harness.fit(wing(), **ROLES, quiet=True)
    assert psutil.Process().children() == []


def test_two_threads_fit_at_once():
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(lambda seed: harness.fit(wing(80, seed), **ROLES, **QUICK), [1, 2]))
    assert max(relative_error(model, wing(50, 3)) for model in models) < 0.2


def test_a_dead_or_poisoned_worker_is_replaced(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PLUGIN)
    troubles = {"Dies": "dies once", "Poisoned": "poisons once"}
    models = {
        name: {"family": "troubled", "trouble": trouble, "marker": str(tmp_path / name), "steps": 2, "widths": "1*4"}
        for name, trouble in troubles.items()
    }
    model = harness.fit(wing(60), **ROLES, **only(**models), resources={"cores": 1}, winner={"refit": False})
    assert {path.name for path in tmp_path.iterdir()} == set(troubles)
    assert model.leaderboard["incomplete"].tolist() == [False, False]


def test_the_regressor_works_in_a_pipeline_and_with_text_inputs():
    frame, settings = wing(90), {key: value for key, value in QUICK.items() if key != "quiet"}
    pipeline = make_pipeline(StandardScaler(), harness.Regressor(settings=settings))
    assert cross_val_score(pipeline, frame[ROLES["inputs"]], frame["CL"], cv=2).min() > 0.98
    x = frame[ROLES["inputs"]].assign(flap=np.resize(["up", "down"], 90))
    y = frame[["CL", "CD"]].add(x["flap"] == "down", axis=0)
    fitted = harness.Regressor(settings=settings).fit(x, y)
    assert (fitted.score(x, y), fitted.model_.outputs) == (pytest.approx(1), ["CL", "CD"])


COMPARE_TWO_FITS = {
    "check_fit_idempotent",
    "check_regressor_data_not_an_array",
    "check_regressors_int",
    "check_supervised_y_2d",
}


@pytest.mark.long
@pytest.mark.parametrize("timed", [False, True])
def test_the_regressor_passes_scikit_learns_checks(timed):
    """Two searches that the clock ends may try different models, so only the other kind must give equal fits."""
    untimed = only(GP={"family": "gp", "iterations": 3})
    del untimed["quiet"]
    regressor = harness.Regressor(seconds=0.5) if timed else harness.Regressor(settings=untimed)
    results = check_estimator(regressor, on_fail=None)
    results = [one for one in results if not (timed and one["check_name"] in COMPARE_TWO_FITS)]
    assert [(one["check_name"], one["exception"]) for one in results if one["status"] == "failed"] == []
    assert sum(one["status"] == "passed" for one in results) > 30


GUEST = """
import logging, multiprocessing, os, random, signal, sys, threading, warnings
import numpy as np, optuna, scipy.stats, sklearn.ensemble, threadpoolctl, torch
import pandas as pd
alpha, mach = np.random.default_rng(0).random((2, 40))
frame = pd.DataFrame({"alpha": alpha, "Mach": mach, "CL": alpha * (1 + mach)})

def state():
    loggers = ["", "mlflow", "ray", "alembic", "urllib3", "optuna", "torch.onnx"]
    return {
        "environment": dict(os.environ),
        "finders": ([*sys.meta_path], [*sys.path], {type(finder) for finder in sys.path_importer_cache.values()}),
        "hooks": (sys.excepthook, sys.unraisablehook, [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]),
        "loggers": [(logging.getLogger(name).level, [*logging.getLogger(name).handlers]) for name in loggers],
        "threads": (threading.active_count(), torch.get_num_threads()),
        "pools": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        "random": (random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().numpy().tobytes()),
        "warnings": [*warnings.filters],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "folder": os.getcwd(),
        "loaded": {"ray", "mlflow"} & set(sys.modules),
    }

before = state()
import harness
roles = {"inputs": ["alpha", "Mach"], "outputs": ["CL"]}
harness.fit(frame, **roles, seconds=1).interval(frame)
study = harness.run_study("smoke", frame, data=roles, models={"MTL": None, "FCN": {"match": None}})
assert study.model.leaderboard.index.tolist() == ["FCN"]
harness.load(study.folder / "model").predict(frame)
after = state()
assert before == after, [(key, before[key], after[key]) for key in before if before[key] != after[key]]
"""


def test_importing_fitting_running_and_loading_leave_the_process_as_it_was(tmp_path):
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith(("RAY_", "MLFLOW_", "OMP_", "OPENBLAS_"))
    }
    done = subprocess.run([sys.executable, "-c", GUEST], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Report: runs/smoke/report.md" in done.stdout
