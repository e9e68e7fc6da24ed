"""Which configuration fits best, and the table behind it."""

from collections.abc import Iterator

import pandas as pd

from harness.evaluation.comparisons import Estimate
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.fits import sums_over_cases

_MOST_ROWS, _MOST_SAMPLED_ROWS, _MOST_RIVALS = 30, 12, 4
_OUT_OF_TIME = "out of time"
_ENDED = {"pruned": "were pruned", _OUT_OF_TIME: "ran out of time"}


def _judged_metric(report: Report) -> str:
    """The objective on held-out cases. A worst error or a bias is no sum over cases, so there the MSE is judged."""
    return report.objective.replace("val_", "test_", 1) if sums_over_cases(report.objective) else "test_mse"


def _against_the_best(report: Report) -> dict[str, Estimate]:
    """For the other rows of the leaderboard, their error over the best configuration's."""
    first, *others = report.ranking.index
    shown = set(others[: (_MOST_SAMPLED_ROWS if report.sampled else _MOST_ROWS) - 1])
    shown |= set(report.best_of_each(report.settings["model"]))
    labels = [label for label in others if label in shown]
    pairs = [report.pair(label, first, _judged_metric(report)) for label in labels]
    return dict(zip(labels, report.verdicts.judge(pairs, picked=True), strict=True))


def best(report: Report) -> Iterator[str]:
    label, metric = report.ranking.index[0], _judged_metric(report)
    alone = " by itself" if report.spec.winner.members > 1 else ""
    sentence = (
        f"**{md.text(report.name(label))} fits best{alone}**{report.under_reference}: it has the lowest "
        f"{md.text(report.metric_words(report.objective))} of {md.counted(len(report.settings), 'configuration')}. "
        f"Its {md.text(md.marked(report.metric_words(metric), metric))} is "
        f"{md.with_interval(report.error(label, metric))}."
    )
    if report.sampled and report.chosen(label):
        sentence += f" Its settings are {md.text(report.chosen(label))}."
    yield sentence


def rivals(report: Report) -> Iterator[str]:
    against, words = _against_the_best(report), md.text(report.compared_words(_judged_metric(report)))
    labels = report.best_of_each(report.settings["model"])[1 : 1 + _MOST_RIVALS]
    yield md.bullets(
        f"{md.text(report.name(label))} has {md.as_ratio(against[label])} its {words}, {_outcome(against[label])}."
        for label in labels
    )
    if (seeds := report.summary["seeds"]) < 4 and any(against[label].verdict == "not shown" for label in labels):
        yield f"With {md.counted(seeds, 'seed')}, even a large difference may not be shown. More `seeds` may show it."


def _outcome(found: Estimate) -> str:
    if found.verdict != "not shown":
        return f"so it is {found.verdict}"
    if found.low > 1 or found.high < 1:
        return "but among so many comparisons no difference is shown"
    return "so no difference is shown"


def _endings(fits: pd.DataFrame) -> pd.Series:
    """A fit that ran out of time is stored as pruned, with that as its cause."""
    return fits["status"].mask(fits["cause"] == _OUT_OF_TIME, _OUT_OF_TIME)


def casualties(report: Report) -> Iterator[str]:
    counts = _endings(report.results).value_counts().drop("ok", errors="ignore")
    if lost := [f"{count:,} {_ENDED.get(str(ending), ending)}" for ending, count in counts.items()]:
        yield f"Of {md.counted(len(report.results), 'fit')}, {md.listed(lost)}; no mean below includes them."
    failed = report.results[report.results["status"] == "failed"].drop_duplicates("cause").head(5)
    yield md.bullets(f"{md.text(row.config)} failed: {md.text(row.cause)}" for row in failed.itertuples())


def tally(fits: pd.DataFrame) -> str:
    counts = _endings(fits).value_counts()
    lost = [f"**{count} {status}**" for status, count in counts.items() if status != "ok"]
    return ", ".join([str(counts.get("ok", 0)), *lost])


def section(report: Report) -> Iterator[str]:
    against, statuses = _against_the_best(report), report.results[report.results["condition"] == report.reference]
    broken = statuses.loc[statuses["status"].isin(["diverged", "failed"]), "label"].unique()
    unranked = [label for label in broken if label not in report.ranking.index]
    labels = [report.ranking.index[0], *against, *unranked[:_MOST_ROWS]]

    def heading(metric: str) -> str:
        return md.capital(md.text(report.metric_words(metric)))

    sizes = report.settings.loc[labels, "parameters"]
    compared = md.capital(md.text(report.compared_words(_judged_metric(report))))
    columns = {
        "Configuration": [md.text(report.name(label)) for label in labels],
        "Parameters": [f"{size:,.0f}" if pd.notna(size) else "–" for size in sizes],
        "Seeds": [tally(report.fits(label)) for label in labels],
        heading(report.objective): [md.number(value) for value in report.ranking[report.objective].reindex(labels)],
        "Test MSE": [md.with_interval(report.error(label, "test_mse")) for label in labels],
        f"{compared} over the first's": ["", *(md.judged(against.get(label, Estimate())) for label in labels[1:])],
    }
    for metric in ("test_mae", "test_tail_mse", "test_marked_mse"):
        if metric in report.results:
            columns[heading(metric)] = [md.number(report.typical(label, metric)) for label in labels]
    if report.sampled:
        columns["Settings"] = [md.text(report.chosen(label)) for label in labels]
    yield f"## Leaderboard{report.under_reference}"
    note = (
        "In the order of validation error, which is pooled over the folds. Test errors are geometric means over seeds. "
        "MSE and MAE are scaled, not in the outputs' units."
    )
    if left_out := len(report.settings) - len(labels):
        note += f" {md.counted(left_out, 'other configuration')} can be found in `results.parquet`."
    yield from [note, md.columns(columns)]
