"""Which cases to run next."""

from collections.abc import Iterator

from harness.evaluation import wording
from harness.report import markdown as md
from harness.report.context import Report

_CASES, _MOST_INPUTS = 5, 12


def section(report: Report) -> Iterator[str]:
    if not (report.shows_model and report.model):
        return
    yield "## What to run next"
    command = "`python -m harness.suggest model=FOLDER`"
    if len(report.table.inputs) > _MOST_INPUTS:
        yield f"{command} writes the cases that the model needs most, with all their {len(report.table.inputs)} inputs."
        return
    cases = report.model.suggest(_CASES)
    if cases.empty:
        yield f"The table leaves no new case within its envelope. Offer others to {command} with `data=FILE`."
        return
    swept = [name for name in cases if name in report.dataset.split.swept]
    cases = cases.drop(columns=swept) if len(swept) < cases.shape[1] else cases
    sweep = f" Each is a whole case, over {md.names(swept, _MOST_INPUTS)}." if set(swept) - set(cases) else ""
    yield (
        f"Within the data's envelope, where the model is least sure and far from what has been run; the most needed "
        f"first.{sweep} {command} gives more."
    )
    yield md.columns({md.text(name): [md.text(wording.setting(value)) for value in cases[name]] for name in cases})
