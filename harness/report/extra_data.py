"""What came of the data beside the table's own values: its derivatives, and tables of lower fidelity."""

from collections.abc import Iterator

import numpy as np

from harness.evaluation import wording
from harness.report import markdown as md
from harness.report.context import Report

_JACOBIAN_ERROR = "val_jacobian_error"


def section(report: Report) -> Iterator[str]:
    yield from _derivatives(report)
    yield from _cheap_data(report)


def _best_with(report: Report, figure: str) -> str | None:
    """The configuration that validates best among those that report this figure."""
    if figure not in report.settings:
        return None
    return next((label for label in report.ranking.index if np.isfinite(report.settings.loc[label, figure])), None)


def _derivatives(report: Report) -> Iterator[str]:
    if not (report.winner and _best_with(report, _JACOBIAN_ERROR)):
        return
    labels = [report.label_of(member["config"]) for member in report.winner["members"]]
    errors = [np.sqrt((report.ended_well(label)[_JACOBIAN_ERROR] ** 2).mean()) for label in labels]
    yield "## Its derivatives"
    yield (
        "The RMS error of each member's Jacobian on out-of-fold rows, as a share of the RMS of the table's own "
        "derivatives. Each input counts by its standard deviation."
    )
    names = [md.text(report.name(label)) for label in labels]
    yield md.columns({"Member of the saved model": names, "Error": [md.small_percent(error) for error in errors]})


def _cheap_data(report: Report) -> Iterator[str]:
    outputs = report.table.outputs[: wording.MOST_OUTPUTS]
    if not (label := _best_with(report, f"cheap_helped:{outputs[0]}")):
        return
    unaided = report.settings[f"cheap_helped:{outputs[0]}"].isna()
    rival = next((other for other in report.ranking.index if unaided[other]), None)
    used = report.ended_well(label).reindex(columns=[f"cheap_helped:{name}" for name in outputs])
    columns = {
        "Output": [md.text(name) for name in outputs],
        "Folds that used the cheap data": [f"{folds.sum():.0f} of {folds.count()}" for _, folds in used.items()],
    }
    words = f"{md.text(report.name(label))} is the best configuration that can use the cheap data"
    if rival:
        words += f", and {md.text(report.name(rival))} the best that cannot"
        ratios = report.verdicts.judge([report.pair(label, rival, f"test_rmse:{name}") for name in outputs])
        columns["RMSE of the first over the second's"] = [md.judged(ratio) for ratio in ratios]
    yield from ["## Did the cheap data help?", f"{words}.", md.columns(columns)]
