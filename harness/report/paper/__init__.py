"""The sections that set a study beside the paper of Hu et al., registered by the built-in table that they are about."""

from collections.abc import Callable, Iterable
from functools import partial

from harness.report.context import Report
from harness.report.paper import burgers, claims, cylinder, figures

PAPER_TABLES = {"burgers": burgers.TABLE, "cylinder": cylinder.TABLE}
EXACT_SOLUTIONS = {"burgers": burgers.off_grid}


def sections_for(report: Report) -> dict[str, Callable[[Report], Iterable[str]]]:
    """By the name of the section whose place each takes."""
    source, sections = report.spec.data.source, dict[str, Callable[[Report], Iterable[str]]]()
    if source in EXACT_SOLUTIONS:
        sections["exact solution"] = EXACT_SOLUTIONS[source]
    if source in PAPER_TABLES and (report.spec.report.paper or not report.shows_model):
        sections["clusters"] = lambda report: ()  # the paper's own figures show them, where they are asked for
    if report.spec.report.paper and (table := PAPER_TABLES.get(source)):
        sections |= {
            "conditions finding": partial(claims.finding, table),
            "rivals": lambda report: (),  # the claims hold the comparisons
            "conditions": partial(claims.errors, table),
            "leaderboard": partial(claims.comparisons, table),
            "loss curves": partial(figures.section, table),
        }
    return sections
