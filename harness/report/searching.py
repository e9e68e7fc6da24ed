"""How a sampled search went: its progress, the settings that mattered, and error against size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report


def pareto_front(ranking: pd.DataFrame, objective: str) -> pd.DataFrame:
    """The rows, smallest model first, that no model of their size or less beats."""
    ordered = ranking[~ranking["incomplete"]].sort_values(["parameters", objective])
    return ordered[ordered[objective] < ordered[objective].cummin().shift(fill_value=np.inf)]


def section(report: Report) -> Iterator[str]:
    if report.sampled:
        yield from _progress(report)
        yield from _importances(report)
    if report.spec.search.pareto:
        yield from _front(report)


def _progress(report: Report) -> Iterator[str]:
    figure, (axes,) = drawing.panels(1, size=(7.5, 3.4))
    rows, results, words = [], report.results, report.metric_words(report.objective)
    for model, tried in report.settings.groupby("model", sort=False):
        errors = report.ranking[report.objective].reindex(tried.index).set_axis(np.arange(1, len(tried) + 1))
        colour = report.colour(tried.index[0])
        axes.plot(errors.index, errors, "o", color=colour, alpha=0.5, label=drawing.plain(model))
        axes.step(errors.index, errors.cummin().ffill(), where="post", color=colour)
        fits = results[results["model"] == model]
        pruned = fits.loc[fits["status"] == "pruned", "label"].nunique()
        rows.append([md.text(model), len(tried), pruned, f"{fits['seconds'].sum():.0f}", md.number(errors.min())])
    axes.set(xlabel="trial of that model", ylabel=drawing.plain(words))
    drawing.log_scale(axes)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    drawing.legend(figure)
    yield "## The search"
    yield md.table(["Model", "Trials", "Pruned", "Worker seconds", f"Best {md.text(words)}"], rows)
    yield report.figure(figure, "search", "Each finished trial, and the best so far. Pruned trials have no dot.")


def _importances(report: Report) -> Iterator[str]:
    if not (found := report.summary["importances"]):
        return
    rows = [
        [md.text(model), ", ".join(f"{md.text(key)} {100 * share:.0f} %" for key, share in leaders.items())]
        for model, shares in found.items()
        for leaders in [pd.Series(shares, dtype=float).sort_values(ascending=False)]
    ]
    yield "### Which training settings mattered"
    yield (
        "This is about the models' settings, not the table's inputs. A share says how much the best 30 % of finished "
        "trials differ from all of them in that setting (PED-ANOVA)."
    )
    yield md.table(["Model", "Settings, by their share"], rows)


def _front(report: Report) -> Iterator[str]:
    objective, front = report.objective, pareto_front(report.ranking, report.objective)
    figure, (axes,) = drawing.panels(1, size=(7.5, 3.6))
    for model, tried in report.ranking.groupby("model"):
        colour = report.colour(tried.index[0])
        axes.plot(tried["parameters"], tried[objective], "o", color=colour, label=drawing.plain(model))
    axes.step(front["parameters"], front[objective], where="post", color="grey", zorder=1, label="Pareto front")
    axes.set(xlabel="parameters", ylabel=drawing.plain(report.metric_words(objective)), xscale="log", yscale="log")
    drawing.legend(figure)
    yield "## Error against size"
    yield report.figure(figure, "pareto_front", "No configuration is both smaller and better than one on the front.")
    rows = [
        [md.text(label), f"{row['parameters']:,.0f}", md.number(row[objective]), md.number(row["test_mse"])]
        for label, row in front.iterrows()
    ]
    heading = md.capital(md.text(report.metric_words(objective)))
    yield md.table(["Configuration", "Parameters", heading, "Test MSE"], rows)
