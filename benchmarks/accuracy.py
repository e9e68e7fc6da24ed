"""Test errors of harness.fit and its peers: python -m benchmarks.accuracy folder=FOLDER 'seconds=[2,10,60,300]'

  folder=    one or more. Each holds cases, or the tables that benchmarks/accuracy_problems.py lists. A case is a folder
             with train.parquet, test.parquet, perhaps cheap.parquet, and the keys under `data` in case.json
  only=      the problems to run; * is a wildcard
  seconds=   the budgets for harness.fit; by default none
  families=  families to fit once each, with their defaults and no search
  peers=     all (with SMT, if it is installed), quick (without SMT) or none
  rows=      learning curves: train on so many rows at a time, as in [10,20,40,80,160]
  draws=     of those rows; each error is the geometric mean over them

An error is the test RMSE over the test rows' standard deviation, averaged over the outputs.
Timed fits need a quiet machine.
"""

import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy.stats import gmean

import harness
from benchmarks.accuracy_peers import peers_for, predict_with
from benchmarks.accuracy_problems import Problem, problems_in
from harness.cli import run_command
from harness.data.table import Table, encode
from harness.report import markdown
from harness.study.provenance import hardware
from search_spaces.data import Names
from search_spaces.parsing import check
from trainables.errors import UserError
from trainables.families import family
from trainables.model import fit_alone
from trainables.schema import Schema
from trainables.task import Rows, Task

Counts = Annotated[list[int], BeforeValidator(lambda given: np.atleast_1d(given).tolist())]


class Options(Schema):
    folder: Names
    only: Names = Field(default=["*"])
    seconds: Counts = Field(default=[])
    families: Names = Field(default=[])
    peers: Literal["all", "quick", "none"] = "all"
    rows: Counts = Field(default=[])
    draws: int = Field(3, ge=1)


def fit_family(name: str, table: Table, at: np.ndarray) -> np.ndarray:
    def rows_of(frame: pd.DataFrame, gradients: np.ndarray | None = None) -> Rows:
        x, y = encode(frame, table.inputs, table.categories), frame[table.outputs].to_numpy(float)
        coordinates = tuple(map(table.features.index, table.coordinates))
        return Rows(x, y, np.zeros(y.shape, bool), table.features, table.outputs, None, gradients, coordinates)

    train, cheap, schema = rows_of(table.frame, table.gradients), tuple(map(rows_of, table.cheap)), family(name)
    if schema.unusable_for(train, len(cheap)) or len(train) > (schema.row_limit or np.inf):
        return np.full((len(at), len(table.outputs)), np.nan)
    return fit_alone(Task(schema(), 0, train, train[:2], np.ones(len(table.outputs)), cheap)).predict(at)


def measure(problem: Problem, options: Options) -> dict[tuple[str, str], float]:
    """Errors, and the seconds that timed fits took, by their kind and name."""
    table, figures = problem.table(), {}
    at = encode(problem.test, table.inputs, table.categories)
    for seconds in options.seconds:
        started, cheap = time.perf_counter(), {"cheap": problem.cheap} if problem.cheap else {}
        model = harness.fit(problem.train, seconds=seconds, quiet=True, **problem.roles, **cheap)
        figures["took", f"{seconds} s"] = time.perf_counter() - started
        figures["harness", f"{seconds} s"] = problem.score(model.predict(problem.test)[table.outputs].to_numpy())
    for name in options.families:
        figures["harness", name] = problem.score(fit_family(name, table, at))
    if options.peers != "none":
        for name, peer in peers_for(table, options.peers == "all").items():
            figures["peer", name] = problem.score(predict_with(peer, table, at))
    return figures


def show(title: str, figures: pd.DataFrame) -> None:
    cells = figures.map(lambda value: "" if np.isnan(value) else f"{value:.3g}")
    rows = ([", ".join(map(str, np.atleast_1d(label))), *row] for label, row in cells.iterrows())
    print(f"\n{markdown.table([title, *cells.columns], rows)}")


def main(words: dict[str, Any]) -> None:
    options, measured = check(Options, words), {}
    problems = [problem for folder in options.folder for problem in problems_in(Path(folder))]
    problems = [problem for problem in problems if any(fnmatch(problem.name, name) for name in options.only)]
    print(hardware())
    for problem in problems:
        samples = {
            rows: [problem.drawn(rows, seed) for seed in range(options.draws)]
            for rows in options.rows
            if rows <= len(problem.train)
        }
        for rows, draws in (samples if options.rows else {len(problem.train): [problem]}).items():
            measured[problem.name, rows] = pd.DataFrame([measure(draw, options) for draw in draws]).apply(gmean)
    figures = pd.DataFrame(measured).T
    if figures.empty:
        raise UserError("There is nothing to measure. Check folder, only and rows.")
    figures.columns = pd.MultiIndex.from_tuples(figures.columns)
    show("Error; rows", figures.loc[:, figures.columns.get_level_values(0) != "took"].droplevel(0, axis=1))
    if "took" in figures:
        show("Seconds taken", figures["took"])
    if "peer" in figures and "harness" in figures:
        ratios = figures["harness"].div(figures["peer"].min(axis=1), axis=0)
        groups = ratios.index.get_level_values(1) if options.rows else ["all"] * len(ratios)
        show("Over the best peer's error", ratios)
        show("Geometric mean of those", np.exp(np.log(ratios).groupby(groups).mean()))


if __name__ == "__main__":
    run_command(main, __doc__)
