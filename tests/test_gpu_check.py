import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from benchmarks.gpu_check import Part, route_rows, run_all, study_rows


def test_a_part_that_crashes_or_hangs_loses_only_the_rest_of_itself(tmp_path):
    endings = {"crashes": "raise RuntimeError('CUDA error')", "hangs": "import time; time.sleep(600)", "works": ""}
    for name, ending in endings.items():
        (tmp_path / f"{name}.py").write_text(f"print('[\"first\", 1]', flush=True)\n{ending}")
    crashes, hangs, works = Part("", ["crashes"]), Part("", ["hangs"], weight=0.001), Part("", ["works"])
    run_all([crashes, hangs, works], 300, os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (crashes.results, crashes.problem) == ({"first": 1}, "RuntimeError: CUDA error")
    assert hangs.problem.startswith("stopped after")
    assert (works.results, works.problem) == ({"first": 1}, None)


def test_each_route_is_judged_against_the_peer_and_the_limits_of_its_precision():
    def part(name, narrow, wide, **errors):
        return Part(name, [], results={"steps/s at 16 fits": narrow, "steps/s at 128 fits": wide, **errors})

    parts = [
        part("Triton ieee", 10, 250, **{"gradient error": 1e-3}),
        part("Triton tf32", 19, 500, **{"gradient error": 1e-3, "update error": float("nan")}),
        part("JAX float32", 10, 100),
        part("JAX tf32", 20, 200),
    ]
    verdicts = [row[-1] for row in route_rows(parts) if row[-1]]
    assert verdicts == ["met", "met", "FAILED", "missed", "missed", "ok", "FAILED"]


def test_the_best_share_is_the_quickest_that_finished():
    parts = [Part(f"resources.gpu={share}", [], seconds=seconds) for share, seconds in {0: 40, 1: 20, 0.5: 10}.items()]
    *_, best, speed_up = study_rows([*parts, Part("resources.gpu=0.25", [], seconds=1, problem="out of memory")])
    assert (best[2], speed_up[2], speed_up[4]) == ("resources.gpu=0.5", "4.00×", "met")


@pytest.mark.long
def test_the_tiny_mode_runs_every_part(tmp_path):
    command = [sys.executable, "-m", "benchmarks.gpu_check", "tiny=true", f"to={tmp_path / 'table.md'}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    written = (tmp_path / "table.md").read_text()
    assert written in done.stdout
    assert written.count("| ok |") == (8 if find_spec("triton") else 2)
    assert "best share" in written
