"""How a sampled search went: its progress, the settings that mattered, and error against size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.report import drawing
from harness.report import markdown as md
from harness.report.context import Report


def pareto_front(ranking: pd.DataFrame, objective: str) -> pd.DataFrame:
    """The rows, smallest model first, that no model of their size or less beats."""
    ordered = ranking[~ranking["incomplete"]].sort_values(["parameters", objective])
    return ordered[ordered[objective] < ordered[objective].cummin().shift(fill_value=np.inf)]


def section(report: Report) -> Iterator[str]:
    if report.spec.search.sampler != "grid":
        yield from _progress(report)
        yield from _importances(report)
    if report.spec.search.pareto:
        yield from _front(report)


def _progress(report: Report) -> Iterator[str]:
    figure, (axes,) = drawing.panels(1, size=(7.5, 3.4))
    rows, results = [], report.results
    for model, tried in report.settings.groupby("model", sort=False):
        errors = report.ranking[report.objective].reindex(tried.index).set_axis(np.arange(1, len(tried) + 1))
        colour = report.colour(tried.index[0])
        axes.plot(errors.index, errors, "o", color=colour, alpha=0.5, label=drawing.plain(model))
        axes.step(errors.index, errors.cummin().ffill(), where="post", color=colour)
        own = results[results["model"] == model]
        pruned = own.loc[own["status"] == "pruned", "label"].nunique()
        rows.append([md.text(model), len(tried), pruned, f"{own['seconds'].sum():.0f}", md.number(errors.min())])
    axes.set(xlabel="trial of that model", ylabel=drawing.plain(md.metric_words(report.objective)), yscale="log")
    axes.locator_params(axis="x", integer=True)
    drawing.legend(figure)
    yield "## The search"
    yield md.table(
        ["Model", "Trials", "Pruned", "Worker seconds", f"Best {md.text(md.metric_words(report.objective))}"], rows
    )
    yield report.figure(figure, "search", "Each finished trial, and the best so far. Pruned trials have no dot.")


def _importances(report: Report) -> Iterator[str]:
    if not (found := report.summary["importances"]):
        return
    figure, axes = drawing.panels(len(found), size=(4.2, 2.6), sharex=True)
    leaders = []
    for own, (model, shares) in zip(axes, found.items(), strict=True):
        ordered = pd.Series(shares, dtype=float).sort_values()
        own.barh(
            ordered.index, ordered, color=report.colour(report.settings.index[report.settings["model"] == model][0])
        )
        own.set(title=drawing.plain(model), xlabel="share of the importance")
        leaders.append(f"{md.text(ordered.index[-1])} for {md.text(model)} ({md.percent(ordered.iloc[-1])})")
    yield "### Parameter importances"
    yield f"The setting that matters most is {md.listed(leaders)}."
    caption = "PED-ANOVA: how much the best 30 % of finished trials differ from all of them in each setting."
    yield report.figure(figure, "importances", caption)


def _front(report: Report) -> Iterator[str]:
    objective, front = report.objective, pareto_front(report.ranking, report.objective)
    figure, (axes,) = drawing.panels(1, size=(7.5, 3.6))
    for model, own in report.ranking.groupby("model"):
        axes.plot(own["parameters"], own[objective], "o", color=report.colour(own.index[0]), label=drawing.plain(model))
    axes.step(front["parameters"], front[objective], where="post", color="grey", zorder=1, label="Pareto front")
    axes.set(xlabel="parameters", ylabel=drawing.plain(md.metric_words(objective)), xscale="log", yscale="log")
    drawing.legend(figure)
    yield "## Error against size"
    yield report.figure(figure, "pareto_front", "No configuration is both smaller and better than one on the front.")
    rows = [
        [md.text(label), f"{row['parameters']:,.0f}", md.number(row[objective]), md.number(row["test_mse"])]
        for label, row in front.iterrows()
    ]
    yield md.table(["Configuration", "Parameters", md.text(md.metric_words(objective)), "Test MSE"], rows)
