"""What a run prints: its plan, and at its end the winner's errors and a short leaderboard."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.evaluation.ranking import trial_names
from harness.evaluation.wording import headline_lines
from harness.study.plan import Plan
from search_spaces.space import Range, Space

if TYPE_CHECKING:
    from harness.study.folder import Study

_SHOWN, _LISTED = 8, 40


def describe_plan(plan: Plan) -> str:
    spec, table, split = plan.spec, plan.table, plan.datasets[plan.reference].split
    lines = [
        f"Study {spec.name}: {len(table.frame):,} rows, {', '.join(table.inputs)} -> {', '.join(table.outputs)}",
        f"Test rows: {split.test.sum():,}, {split.description}. "
        f"Seeds: {plan.seeds}, each validating on one of {split.folds} folds of the rest.",
        *plan.notes,
    ]
    if spec.conditions:
        lines.append(f"Conditions: {'; '.join(spec.conditions)}")
    lines += [f"  {line}" for space in plan.spaces for line in _space_lines(plan, space)]
    return "\n".join([*lines, f"{size_in_words(plan)}, into {Path(spec.out, spec.name)}"])


def _space_lines(plan: Plan, space: Space) -> list[str]:
    if space.name in plan.grids:
        labels = [space.label(choice) for choice in plan.grids[space.name]]
        return labels if len(labels) <= _LISTED else [*labels[:_LISTED], f"and {len(labels) - _LISTED} more"]
    words = [space.name]
    for key in space.searched:
        option = space.options[key]
        words.append(f"{key}={option.low:g}..{option.high:g}" if isinstance(option, Range) else f"{key}={option}")
    return [" ".join(words)]


def size_in_words(plan: Plan) -> str:
    search, fits = plan.spec.search, plan.most_fits
    if plan.grids and fits:
        return f"{fits // plan.seeds:,} configurations x {plan.seeds} seeds = {fits:,} fits"
    limits = [search.trials and f"{search.trials} trials a model", search.seconds and f"{search.seconds:g} s"]
    return f"sampler {search.sampler}, {' within '.join(limit for limit in limits if limit)}"


def closing_words(study: "Study", seconds: float) -> str:
    assert study.folder is not None
    summary, results, winner = study.summary, study.results, study.summary["winner"]
    lines = [*_headline(study), "", *_leaderboard(study), ""]
    counts = ", ".join(f"{count} {status}" for status, count in summary["fits"].items() if count)
    device = summary["last_training"].get("device")
    lines += [f"Fits:   {counts}, in {seconds:.0f} s", *([f"Device: {device}"] if device else [])]
    if summary["fits"]["failed"]:
        failed = results[results["status"] == "failed"].iloc[0]
        lines.append(f"Failed: {failed['config']}: {failed['cause']} The same command tries the failed fits again.")
    lines += [f"Refit:  {failure}" for failure in summary["refit_failures"]]
    if winner:
        unsavable = winner.get("best_unsavable")
        aside = f" ({unsavable} validates better, but cannot be saved)" if unsavable else ""
        lines += [f"Winner: {winner['config']}{aside}", f"Model:  {study.folder / 'model'}"]
    lines.append(f"Report: {study.folder / 'report.md'}")
    if summary["replaced"]:
        lines.append(f"Kept:   the results that these replace are in {study.folder / summary['replaced']}")
    return "\n".join(lines)


def _headline(study: "Study") -> list[str]:
    if not (winner := study.summary["winner"]):
        return ["There is no model, since none that can be saved trained well with every seed. See the report."]
    return headline_lines(winner["expected"])


def _leaderboard(study: "Study") -> list[str]:
    board, results = study.leaderboard.head(_SHOWN), study.results
    if study.spec.search.sampler != "grid":
        board = board.rename(trial_names(results))
    metrics = list(dict.fromkeys([study.spec.search.objective, "test_mse", "test_tail_mse"]))
    title = "configuration (errors on outputs scaled to 0..1)"
    width = max(map(len, [title, *board.index]))
    rows = [
        (title, metrics),
        *((name, [f"{v:.2e}".replace("nan", "-") for v in row[metrics]]) for name, row in board.iterrows()),
    ]
    return ["  ".join([f"{name:<{width}}", *(f"{cell:>13}" for cell in cells)]) for name, cells in rows]
