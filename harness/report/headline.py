"""What opens every report: the saved model's error in the user's units, and whatever qualifies it."""

from collections.abc import Iterator

import numpy as np

from harness.data.study_data import format1_keeps_cases
from harness.evaluation import wording
from harness.evaluation.headline import Headline, headline
from harness.report import markdown as md
from harness.report.context import Report

_ENOUGH_CASES = 200
_POOR = 0.5  # an RMSE above this share of the output's standard deviation


def expected_of(report: Report) -> Headline:
    if "expected" in report.winner:
        return Headline.model_validate(report.winner["expected"])
    # Format 1 stated none. Its out-of-fold errors are those of single fits, so they serve only where they must.
    held_out, noun = report.held_out, report.dataset.split.noun
    rows = held_out.test | (len(np.unique(held_out.cases[held_out.test])) < _ENOUGH_CASES)
    return headline(held_out.errors[rows], held_out.cases[rows], report.table.outputs, noun)


def section(report: Report) -> Iterator[str]:
    yield "## How good the model is"
    if report.ranking.empty:
        yield "No fit ended well, so there is no model and nothing to compare."
    elif not report.winner:
        yield "No model was saved: none that can be saved ended well with every seed."
    else:
        yield from _errors(report, expected_of(report))
        yield from _cautions(report)


def _errors(report: Report, expected: Headline) -> Iterator[str]:
    deviations = dict(zip(report.table.outputs, report.dataset.rows.y.std(0), strict=True))
    shares = {name: error.rmse / (deviations[name] or np.nan) for name, error in expected.outputs.items()}
    shown = list(shares)
    if len(shown) > wording.MOST_OUTPUTS:
        shown = sorted(shares, key=lambda name: -np.nan_to_num(shares[name]))[: wording.MOST_OUTPUTS]
    errors = [expected.outputs[name] for name in shown]
    columns = {
        "Output": [md.text(name) for name in shown],
        "RMSE": [f"**{wording.physical(error.rmse)}**" for error in errors],
        f"{md.percent(expected.level)} range": [wording.error_range(error) for error in errors],
        "Share of its standard deviation": [md.small_percent(shares[name]) for name in shown],
    }
    yield f"{md.text(wording.basis(expected))}{report.under_reference}."
    on_grid, full_grid = errors[0].between_lines is not None, errors[0].on_lines is not None
    if full_grid:
        columns["RMSE at a held-out node"] = [wording.physical(error.on_lines or 0) for error in errors]
    elif on_grid:
        between = [wording.physical(error.between_lines or 0) for error in errors]
        columns["RMSE between the grid's lines"] = [f"**{value}**" for value in between]
    yield md.columns(columns)
    if len(shown) < len(shares):
        yield f"These are the least accurate of {len(shares):,} outputs. `model.expected_rmse` has them all."
    if lines := report.dataset.split.grid:
        yield f"The table is a grid in {md.listed(map(md.text, lines))}. {_about_grid(on_grid, full_grid)}"
    if poor := [md.text(name) for name in shown if shares[name] > _POOR]:
        yield f"**The model explains little of {md.listed(poor)}**: the error is over half the standard deviation."


def _about_grid(estimated: bool, full: bool) -> str:
    if full:
        return (
            "Every node has been run, so the next run lies between its lines. Held-out rows do not, so the RMSE is an "
            "estimate. The errors below are on the lines."
        )
    rest = "The figure between them is an estimate." if estimated else "Between them the error may be larger."
    return f"Held-out rows lie on its lines, so the RMSE and its range hold on the lines. {rest}"


def _cautions(report: Report) -> Iterator[str]:
    if "expected" not in report.winner and not format1_keeps_cases(report.table, report.spec):
        yield (
            "**An earlier version ran this study, and held out parts of cases.** On a whole new case the error may be "
            "far larger. Run the study again to measure that."
        )
    if config := report.winner.get("best_unsavable"):
        name = md.text(report.name(report.label_of(config)))
        yield f"**{name} validated best, but its family cannot be saved.** The saved model is made of the others."
    for sentence in report.summary.get("refit_failures", []):
        yield f"**A refit failed.** {md.text(sentence)}"
