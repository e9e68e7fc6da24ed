"""Run a study: python -m harness.run study=NAME [key=value ...]

  python -m harness.run                                   list the studies
  python -m harness.run study=burgers_k_sweep             run one; the same command resumes it
  python -m harness.run study=my_study.yaml dry_run=true  show the plan, and train nothing
  python -m harness.run study=table data.source=wing.csv 'data.inputs=[alpha,Mach]' 'data.outputs=[CL,CD]'

Any key of a study file can be set, for instance:
  seeds=10  'models.MTL.k=[2,4]'  models.FCN=null  train.epochs=200  search.seconds=300  out=runs
  resources.gpu=0.25  resources.cores=4  ray.address=HOST:PORT  tracking.uri=http://HOST:5000

Exit status: 0 done, 1 some fits failed, 2 bad input, 130 or 143 interrupted. docs/studies.md lists every key.
"""

import os
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from harness.cli import run_command
from harness.runtime import guard  # noqa: F401
from harness.runtime.stopping import stoppable
from search_spaces.loading import load_study, read_study, shipped
from search_spaces.parsing import parse_words
from trainables.errors import UserError, suggest

if TYPE_CHECKING:
    from harness.study.folder import Study


def run_study(study: str | os.PathLike[str], *words: str, quiet: bool = False, **settings: Any) -> "Study | None":
    """Run a study, by name or file, and return its `results`, `summary` and `folder`; a dry run returns None.

    Keys are set as on the command line, `"train.epochs=5"`, or by keyword, `seeds=3, train={"epochs": 5}`.
    """
    return _run(os.fspath(study), parse_words(words) | dict(_dotted(settings)), quiet)


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value and not any("." in name for name in value):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, os.fspath(value) if isinstance(value, os.PathLike) else value


def _run(study: str, overrides: dict[str, Any], quiet: bool) -> "Study | None":
    started = time.monotonic()
    spec = load_study(study, overrides)
    # Imported only now, so that a mistake in the study is answered at once.
    from harness.runtime.terminal import describe_plan
    from harness.study.plan import Plan

    plan = Plan(spec)
    if spec.dry_run:
        print(describe_plan(plan))
        return None
    from harness.runtime import driver
    from harness.study import provenance

    return driver.run(plan, provenance.command(study, overrides), started, quiet)


def main(words: dict[str, Any]) -> int:
    if not words:
        print("Studies (run one with `python -m harness.run study=NAME`; --help says more):")
        for name in shipped():
            print(f"  {name:<17} {read_study(name)['description']}")
        return 0
    if not isinstance(name := words.pop("study", None), str):
        raise UserError(f"Name one study, as in study=smoke. {suggest('', shipped())}")
    with stoppable("Stopped. Finished fits are kept: run the same command to resume."):
        study = _run(name, words, quiet=False)
    return 0 if study is None or study.succeeded else 1


if __name__ == "__main__":
    run_command(main, __doc__)
