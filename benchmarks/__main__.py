"""Time the product and its peers: python -m benchmarks ['only=[engine,study]'] [stock_seeds=5]

  only=         any of engine, study, scaling, commands, memory, reading, predict; by default all
  stock_seeds=  how many of burgers_k_sweep's 5 seeds the stock script trains; the others are extrapolated

JAX is timed if it is installed: pip install '.[benchmarks]'. Run this on a quiet machine.
"""

import importlib
from typing import Any

from pydantic import Field

from harness.cli import run_command
from harness.report.markdown import table
from harness.study.provenance import hardware
from search_spaces.data import Names
from search_spaces.parsing import check
from trainables.errors import UserError, suggest
from trainables.schema import Schema

PARTS = ("engine", "study", "scaling", "commands", "memory", "reading", "predict")


class Options(Schema):
    only: Names = Field(default=list(PARTS))
    stock_seeds: int = Field(5, ge=1, le=5)


def main(words: dict[str, Any]) -> None:
    options = check(Options, words)
    for part in set(options.only) - set(PARTS):
        raise UserError(f"Unknown benchmark {part!r}. {suggest(part, PARTS)}")
    print(hardware())
    for part in options.only:
        measure = importlib.import_module(f"benchmarks.{part}").measure
        cases: dict[str, dict[str, str]] = {}
        for row in measure(options.stock_seeds) if part == "study" else measure():
            value = f"{row['value']:,.0f}" if row["value"] >= 100 else f"{row['value']:.3g}"
            cases.setdefault(row["case"], {})[f"{row['way']}, {row['unit']}"] = value
        ways = list(dict.fromkeys(way for found in cases.values() for way in found))
        rows = [[case, *(found.get(way, "") for way in ways)] for case, found in cases.items()]
        print(f"\n{table([part, *ways], rows)}", flush=True)


if __name__ == "__main__":
    run_command(main, __doc__)
