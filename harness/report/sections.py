"""The report's sections, in order. Each is a generator of Markdown blocks, and yields none if it has nothing to say."""

from collections.abc import Callable, Iterable

from harness.report import (
    clusters,
    equal_size,
    extra_data,
    field,
    headline,
    inputs,
    leaderboard,
    loss_curves,
    method,
    next_runs,
    paper,
    quality,
    rounds,
    searching,
    weak_spots,
    winner,
)
from harness.report.context import Report

Section = Callable[[Report], Iterable[str]]

SECTIONS: dict[str, Section] = {
    # The saved model, for the engineer who will use it
    "headline": headline.section,
    "exact solution": lambda report: (),  # a place for a built-in table that has one
    "field": field.section,
    "inputs": inputs.section,
    "weak spots": weak_spots.section,
    "extra data": extra_data.section,
    "next runs": next_runs.section,
    "rounds": rounds.section,
    # The comparison of configurations: first what was found, then the evidence
    "finding": lambda report: ["## Finding"],
    "conditions finding": quality.finding,
    "best": leaderboard.best,
    "rivals": leaderboard.rivals,
    "equal size finding": equal_size.finding,
    "casualties": leaderboard.casualties,
    "conditions": quality.section,
    "leaderboard": leaderboard.section,
    "equal size": equal_size.section,
    "clusters": clusters.section,
    "search": searching.section,
    "loss curves": loss_curves.section,
    "saved model": winner.section,
    "method": method.section,
}


def sections_of(report: Report) -> list[Section]:
    """A built-in table may put sections of its own in the place of some."""
    if report.ranking.empty:
        return [headline.section, leaderboard.casualties, method.section]
    return list((SECTIONS | paper.sections_for(report)).values())
