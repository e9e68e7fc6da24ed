"""What a run prints: its plan, one progress bar, and a short leaderboard."""

import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tqdm import tqdm

from harness.runtime.guard import redact
from harness.study.plan import Plan
from search_spaces.space import Range

if TYPE_CHECKING:
    from harness.runtime.tracking import Tracker
    from harness.study.folder import Study

_SHOWN = 8


def describe_plan(plan: Plan) -> str:
    spec, table, dataset = plan.spec, plan.table, plan.datasets[plan.reference]
    lines = [
        f"Study {spec.name}: {len(table.frame):,} rows, {', '.join(table.inputs)} -> {', '.join(table.outputs)}",
        f"Test rows: {dataset.split.test.sum():,}, {dataset.split.description}. "
        f"Seeds: {plan.seeds}, each validating on one of {dataset.split.folds} folds of the rest.",
        *plan.notes,
    ]
    if spec.conditions:
        lines.append(f"Conditions: {'; '.join(spec.conditions)}")
    for space in plan.spaces:
        if space.name in plan.grids:
            labels = [space.label(choice) for choice in plan.grids[space.name]]
            lines += [f"  {label}" for label in labels[:40]] + [f"  and {len(labels) - 40} more"] * (len(labels) > 40)
        else:
            shown = {key: space.options[key] for key in space.searched}
            parts = [f"{key}={f'{o.low:g}..{o.high:g}' if isinstance(o, Range) else o}" for key, o in shown.items()]
            lines.append(f"  {' '.join([space.name, *parts])}")
    return "\n".join([*lines, f"{_size(plan)}, into {Path(spec.out, spec.name)}"])


def _size(plan: Plan) -> str:
    search, fits = plan.spec.search, plan.most_fits
    if plan.grids and fits:
        return f"{fits // plan.seeds:,} configurations x {plan.seeds} seeds = {fits:,} fits"
    budget = [f"{search.trials} trials a model"] * bool(search.trials) + [f"{search.seconds or 0:g} s"] * bool(
        search.seconds
    )
    return f"sampler {search.sampler}, {' within '.join(budget)}"


def ui_words(tracker: "Tracker") -> str:
    """How to see the study in MLflow's UI."""
    page = f"/#/experiments/{tracker.experiment}/runs?workflowType=machine_learning"
    if (uri := tracker.plan.spec.tracking.uri) and uri.startswith("http"):
        return redact(uri).rstrip("/") + page
    store = redact(uri) if uri else f"sqlite:///{Path(tracker.plan.spec.out, 'mlflow.db').expanduser()}"
    return f"mlflow ui --backend-store-uri {shlex.quote(store)}   then open http://127.0.0.1:5000{page}"


class Progress:
    def __init__(self, plan: Plan, tracker: "Tracker", quiet: bool) -> None:
        self.plan, self.tracker, self.quiet = plan, tracker, quiet
        self.said: set[str] = set()
        self.moving_since: float | None = None

    def __enter__(self) -> Self:
        for line in [f"{self.plan.spec.name}: {_size(self.plan)}", *self.plan.notes]:
            self._say(line)
        interval = 0.3 if sys.stderr.isatty() else 30
        form = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self.bar = tqdm(total=1.0, bar_format=form, mininterval=interval, miniters=0, leave=False, disable=self.quiet)
        return self

    def __exit__(self, *error: Any) -> None:
        self.bar.close()

    def _say(self, line: str) -> None:
        if line and line not in self.said and not self.quiet:
            self.said.add(line)
            tqdm.write(line, sys.stderr)

    def show(self, share: float, fits: int, message: str) -> None:
        self._say(message)
        if self.tracker.experiment:
            self._say(f"Watch:  {ui_words(self.tracker)}")
        if not share:
            self.moving_since = time.monotonic()  # the time that workers take to start says nothing of the rest
        seconds, total = self.plan.spec.search.seconds, self.plan.most_fits
        if self.moving_since is not None and share:
            seconds = min(seconds or 1e9, (time.monotonic() - self.moving_since) / share)
        left = tqdm.format_interval(seconds * (1 - share)) if seconds else "?"
        self.bar.set_postfix_str(f"{left} left, {fits}{f'/{total}' if total else ''} fits", refresh=False)
        self.bar.update(share - self.bar.n)


def closing_words(study: "Study", tracker: "Tracker", seconds: float) -> str:
    from harness.evaluation.comparisons import ranking, trial_names
    from harness.report.markdown import number

    objective, counts, results = study.spec.search.objective, study.summary["fits"], study.results
    board = ranking(results[results["condition"] == tracker.plan.reference], objective).head(_SHOWN)
    if not tracker.plan.grids:
        board = board.rename(trial_names(results))
    width = max(map(len, ["configuration", *board.index]))
    metrics = list(dict.fromkeys([objective, "test_mse", "test_tail_mse"]))
    rows = [("configuration", metrics), *((name, map(number, row[metrics])) for name, row in board.iterrows())]
    lines = ["  ".join([f"{name:<{width}}", *(f"{cell:>13}" for cell in cells)]) for name, cells in rows]
    lines += ["", f"Fits:   {', '.join(f'{n} {status}' for status, n in counts.items() if n)}, in {seconds:.0f} s"]
    if counts["failed"]:
        failed = results[results["status"] == "failed"].iloc[0]
        lines.append(f"Failed: {failed['config']}: {failed['cause']} The same command tries the failed fits again.")
    if winner := study.summary["winner"]:
        lines += [
            f"Winner: {winner['config']}, test MSE {number(winner['test_mse'])}",
            f"Model:  {study.folder / 'model'}",
        ]
    else:
        lines.append("Winner: none, since no model that can be saved trained soundly with every seed. See the report.")
    lines.append(f"Report: {study.folder / 'report.md'}")
    if tracker.problem:
        lines.append(f"MLflow: not all runs were delivered ({tracker.problem}). The same command delivers them later.")
    else:
        lines.append(f"MLflow: {ui_words(tracker)}")
    return "\n".join(lines)
