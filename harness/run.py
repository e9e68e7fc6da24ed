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

import time
from typing import Any

from harness.cli import run_command
from harness.runtime.stopping import stoppable
from search_spaces.loading import load_study, read_study, shipped
from trainables.errors import UserError, suggest


def main(words: dict[str, Any]) -> int:
    if not words:
        print("Studies (run one with `python -m harness.run study=NAME`; --help says more):")
        for name in shipped():
            print(f"  {name:<17} {read_study(name)['description']}")
        return 0
    if not isinstance(name := words.pop("study", None), str):
        raise UserError(f"Name one study, as in study=smoke. {suggest('', shipped())}")
    with stoppable("Stopped. Finished fits are kept: run the same command to resume."):
        return _run(name, words)


def _run(name: str, overrides: dict[str, Any]) -> int:
    started, spec = time.monotonic(), load_study(name, overrides)
    # Each import comes only once it is needed, so that a mistake or a dry run is answered at once.
    from harness.data.study_data import load_study_table
    from harness.runtime.terminal import describe_plan
    from harness.study.plan import Plan

    plan = Plan(spec, load_study_table(spec))
    if spec.dry_run:
        print(describe_plan(plan))
        return 0
    from harness.runtime.on_ray import run_on_ray
    from harness.study.provenance import command

    return 0 if run_on_ray(plan, command(name, overrides), started, quiet=False).succeeded else 1


if __name__ == "__main__":
    run_command(main, __doc__)
