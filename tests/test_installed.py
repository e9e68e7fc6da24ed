"""The package, installed away from the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.processes import Run

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.long


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_smoke_and_a_cylinder_study(tmp_path, source):
    target = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", target]
    subprocess.run(install, check=True, env=os.environ | {"PYTHONPATH": ""})
    # The dependencies are borrowed. Their folder's own .pth files, which lead to the checkout, are not read.
    (site,) = (tmp_path / "venv/lib").glob("*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = [python, "-I", "-c", "import harness; print(harness.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(site))
    for words in (["study=smoke"], ["study=smoke", "name=cylinder", "data.source=cylinder"]):
        with Run(*words, cwd=tmp_path, python=python, PYTHONPATH="") as run:
            run.finish()
    for name in ("smoke", "cylinder"):
        assert json.loads((tmp_path / "runs" / name / "summary.json").read_text())["winner"]["test_mse"] < 5e-3
