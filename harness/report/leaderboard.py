"""Which configuration fits best, with the table and loss curves behind it."""

from collections.abc import Iterator

import pandas as pd

from harness.evaluation.comparisons import by_seed, estimate, holm, ratio
from harness.report import drawing
from harness.report import markdown as md
from harness.report.context import Report

_MOST_ROWS, _MOST_RIVALS = 30, 4
_OUTCOMES = {"better": "so it is better", "worse": "so it is worse", "not shown": "so no difference is shown"}


def finding(report: Report) -> Iterator[str]:
    best, *rivals = report.best_of_each(report.settings["model"])
    metric = report.objective.replace("val_", "test_", 1)
    chosen = (
        f" Its settings are {md.text(report.chosen(best))}." if not report.plan.grids and report.chosen(best) else ""
    )
    alone = " by itself" if report.spec.winner.members > 1 else ""
    where = f" under “{md.text(report.plan.reference)}”" if report.spec.conditions else ""
    yield (
        f"**{md.text(report.name(best))} fits best{alone}**{where}: it has the lowest "
        f"{md.text(md.metric_words(report.objective))} of {md.counted(len(report.settings), 'configuration')}, and a "
        f"{md.text(md.metric_words(metric))} of {md.with_interval(estimate(by_seed(report.fits(best), metric)))}."
        + chosen
    )
    if report.follows_paper:
        return  # its claims hold the comparisons
    ratios = holm([ratio(report.fits(best), report.fits(rival), metric) for rival in rivals])
    yield "\n".join(
        f"- Against {md.text(report.name(rival))}, its error is {md.as_ratio(found)}, {_OUTCOMES[found.verdict]}."
        for rival, found in list(zip(rivals, ratios, strict=True))[:_MOST_RIVALS]
    )
    if (seeds := report.summary["seeds"]) < 4 and any(found.verdict == "not shown" for found in ratios):
        yield f"With {md.counted(seeds, 'seed')}, even a large difference may not be shown. More `seeds` can show it."


def casualties(report: Report) -> Iterator[str]:
    counts = report.summary["fits"]
    if lost := [
        f"{count:,} {'were ' * (status == 'pruned')}{status}"
        for status, count in counts.items()
        if count and status != "ok"
    ]:
        yield f"Of {md.counted(sum(counts.values()), 'fit')}, {md.listed(lost)}; no mean below includes them."
    failed = report.results[report.results["status"] == "failed"].drop_duplicates("cause").head(5)
    yield "\n".join(f"- {md.text(row.config)} failed: {md.text(row.cause)}" for row in failed.itertuples())


def tally(fits: pd.DataFrame) -> str:
    counts = fits["status"].value_counts()
    return ", ".join(
        [str(counts.get("ok", 0)), *(f"**{n} {status}**" for status, n in counts.items() if status != "ok")]
    )


def section(report: Report) -> Iterator[str]:
    if report.follows_paper:
        return  # the table beside the paper's has every row
    ranked, best = list(report.ranking.index), report.ranking.index[0]
    shown = set(ranked[: _MOST_ROWS if report.plan.grids else 12]) | set(report.best_of_each(report.settings["model"]))
    unsound = [
        label
        for label in report.settings.index
        if label not in ranked and (report.fits(label)["status"] != "pruned").all()
    ]
    labels = [label for label in ranked if label in shown] + unsound[:_MOST_ROWS]
    ratios = holm([ratio(report.fits(label), report.fits(best), "test_mse") for label in labels[1:]])
    extras = ["test_mae", "test_tail_mse", *(["test_marked_mse"] if "test_marked_mse" in report.results else [])]
    rows, sampled = [], not report.plan.grids
    for label, against in zip(labels, ["", *map(md.judged, ratios)], strict=True):
        fits, size = report.fits(label), report.settings.loc[label, "parameters"]
        rows.append(
            [
                md.text(report.name(label)),
                f"{size:,.0f}" if pd.notna(size) else "–",
                tally(fits),
                md.number(estimate(by_seed(fits, report.objective)).value),
                md.with_interval(estimate(by_seed(fits, "test_mse"))),
                against,
                *(md.number(estimate(by_seed(fits, metric)).value) for metric in extras),
                *[md.text(report.chosen(label))] * sampled,
            ]
        )
    yield "## Leaderboard" + (f" under “{md.text(report.plan.reference)}”" if report.spec.conditions else "")
    left_out = len(report.settings) - len(labels)
    yield "Geometric means over seeds, in the order of validation error." + (
        f" {md.counted(left_out, 'other configuration')} can be found in `results.parquet`." if left_out else ""
    )
    header = ["Configuration", "Parameters", "Seeds", md.text(md.metric_words(report.objective)), "Test MSE"]
    yield md.table([*header, "Against the first", *map(md.metric_words, extras), *["Settings"] * sampled], rows)


def loss_curves(report: Report) -> Iterator[str]:
    if report.follows_paper:
        return  # its own figures show them
    curves = {label: report.curves(label) for label in report.best_of_each(report.series)[:12]}
    curves = {label: curve for label, curve in curves.items() if len(curve)}
    titles = {"L_f": "training loss L_f", "L_c": "gates' training loss L_c", "val_mse": "validation MSE"}
    titles = {key: title for key, title in titles.items() if any(curve[key].any() for curve in curves.values())}
    if not titles:
        return
    figure, axes = drawing.panels(len(titles))
    for own, (key, title) in zip(axes, titles.items(), strict=True):
        for label, curve in curves.items():
            if curve[key].any():
                name = report.name(label) if report.plan.grids else report.series[label]
                own.plot(curve.index, curve[key], color=report.colour(label), label=drawing.plain(name))
        own.set(xlabel="step", ylabel=title, yscale="log")
        own.locator_params(axis="x", nbins=5)
    drawing.legend(figure)
    yield "## Loss curves"
    caption = (
        "The best configuration of each kind; medians over seeds. A training loss is its mean since the point "
        "before, on the model's own output scale."
    )
    yield report.figure(figure, "loss_curves", caption)
