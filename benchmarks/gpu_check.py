"""Check and time every GPU route, within 8 minutes: python -m benchmarks.gpu_check [to=gpu_check.md] [tiny=true]

  to=        the file that the table is written to
  tiny=true  run every part on the CPU, at a size that tests this command and measures nothing

It exits with 1 if a part fails, or if a route differs from float64. A missed speed target is only marked.
JAX is timed if it is installed: pip install '.[benchmarks]' 'jax[cuda12]'.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from harness.cli import run_command
from harness.report.markdown import table
from search_spaces.parsing import check
from trainables.errors import UserError
from trainables.schema import Schema

BUDGET_SECONDS, GRACE_SECONDS = 450, 10
ROUTES = ("CUDA graph", "Triton tf32x3", "Triton ieee", "Triton tf32")
PEERS = ("JAX float32", "JAX tf32")
ERROR_LIMITS = {"gradient error": {"float32": 1e-4, "tf32": 3e-2}, "update error": {"float32": 2e-2, "tf32": 0.3}}
WIDE_PACK_TARGETS = {"float32": 2, "tf32": 3}  # times JAX, at 128 and 512 fits; narrower packs must be no slower
SWEEP = "burgers_k_sweep"
TINY_SWEEP = ["seeds=1", "train.epochs=1", "models.MTL.k=2", "models.MTL.allocator=kmeans", "models.FCN.widths=1*8"]
ON_CORES = "resources.gpu=0"


class Options(Schema):
    to: Path = Path("gpu_check.md")
    tiny: bool = False


@dataclass
class Part:
    """A process of its own, since a CUDA error poisons the one that meets it."""

    name: str
    command: list[str]
    weight: float = 1  # its claim on the time that is left
    results: dict[str, float] = field(default_factory=dict)
    seconds: float = 0
    problem: str | None = None

    def run(self, limit: float, environment: dict[str, str]) -> None:
        started = time.monotonic()
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                [sys.executable, "-m", *self.command], stdout=output, stderr=errors, env=environment
            )
            timed_out = not _ends_within(process, limit)
            if timed_out:
                process.terminate()  # so that a study stops its workers
                if not _ends_within(process, GRACE_SECONDS):
                    process.kill()
            self.seconds = time.monotonic() - started
            output.seek(0), errors.seek(0)
            self.results = dict(json.loads(line) for line in output if line.startswith('["'))
            if timed_out:
                self.problem = f"stopped after {limit:.0f} s"
            elif process.returncode:
                self.problem = [f"exit status {process.returncode}", *errors.read().strip().splitlines()][-1][:200]


def _ends_within(process: subprocess.Popen, seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def plan(tiny: bool, out: str) -> tuple[list[Part], list[Part]]:
    """The parts that measure routes and peers, and those that time the study."""
    ways = [way for way in (*ROUTES, *PEERS) if way == ROUTES[0] or find_spec(way.split()[0].lower())]
    measured = [Part(way, ["benchmarks.gpu_parts", way, "cpu" if tiny else "cuda"]) for way in ways]
    studies = []
    for number, share in enumerate((0, None) if tiny else (0, None, 1, 0.5, 0.25)):
        words = [] if share is None else [f"resources.gpu={share}"]
        command = ["harness.run", f"study={SWEEP}", f"out={out}/{number}", *words, *(TINY_SWEEP if tiny else [])]
        studies.append(Part(words[0] if words else "default placement", command, weight=3 if share == 0 else 1))
    return measured, studies


def run_all(parts: list[Part], budget: float, environment: dict[str, str]) -> None:
    """Each part may overrun its share of the time that is left by half, since most finish early."""
    deadline = time.monotonic() + budget
    for number, part in enumerate(parts):
        left = deadline - time.monotonic()
        if left <= 0:
            part.problem = "no time was left"
            continue
        print(f"{number + 1} of {len(parts)}: {part.name}", file=sys.stderr, flush=True)
        part.run(min(left, 1.5 * left * part.weight / sum(later.weight for later in parts[number:])), environment)


def route_rows(parts: list[Part]) -> Iterator[list[str]]:
    found = {part.name: part for part in parts}
    for way in (*ROUTES, *PEERS):
        if way not in found:
            yield [way, "", "not installed", "", ""]
            continue
        precision = "tf32" if way.endswith("tf32") else "float32"
        peer = found[f"JAX {precision}"].results if f"JAX {precision}" in found and way in ROUTES else {}
        for measure, value in found[way].results.items():
            if measure in ERROR_LIMITS:
                limit = ERROR_LIMITS[measure][precision]
                yield [way, measure, f"{value:.1e}", f"≤ {limit:.0e}", "ok" if value <= limit else "FAILED"]
            elif measure in peer:
                ratio = value / peer[measure]
                target = WIDE_PACK_TARGETS[precision] if int(measure.split()[-2]) >= 128 else 1
                shown = f"{value:,.0f} ({ratio:.2f}× JAX {precision})"
                yield [way, measure, shown, f"≥ {target}×", "met" if ratio >= target else "missed"]
            else:
                yield [way, measure, f"{value:,.0f}", "", ""]
        if problem := found[way].problem:
            yield [way, "", problem.replace("|", "/"), "", "FAILED"]


def study_rows(parts: list[Part]) -> Iterator[list[str]]:
    for part in parts:
        if part.problem:
            yield [SWEEP, part.name, part.problem.replace("|", "/"), "", "FAILED"]
        else:
            yield [SWEEP, part.name, f"{part.seconds:.1f} s", "", ""]
    seconds = {part.name: part.seconds for part in parts if not part.problem}
    on_cores = seconds.pop(ON_CORES, None)
    if seconds:
        best = min(seconds, key=seconds.__getitem__)
        yield [SWEEP, "best share", best, "", ""]
        if on_cores:
            ratio = on_cores / seconds[best]
            yield [SWEEP, "best over the cores alone", f"{ratio:.2f}×", "≥ 3×", "met" if ratio >= 3 else "missed"]


def main(words: dict[str, Any]) -> int:
    options = check(Options, words)
    if not options.tiny and not torch.cuda.is_available():
        raise UserError("There is no GPU that torch can use. Add tiny=true to test this command on the CPU.")
    options.to.touch()  # a bad path should fail now, and not after the work
    with tempfile.TemporaryDirectory() as out:
        measured, studies = plan(options.tiny, out)
        on_the_cpu = {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
        run_all(measured + studies, BUDGET_SECONDS, {**os.environ, **(on_the_cpu if options.tiny else {})})
    device = "The CPU, in tiny mode: no speed here means anything" if options.tiny else torch.cuda.get_device_name()
    rows = [*route_rows(measured), *study_rows(studies)]
    text = f"{device}; torch {torch.__version__}\n\n{table(['Part', 'Measure', 'Result', 'Target', 'Verdict'], rows)}\n"
    print(text)
    options.to.write_text(text, encoding="utf-8")
    return int(any(row[-1] == "FAILED" for row in rows))


if __name__ == "__main__":
    run_command(main, __doc__)
