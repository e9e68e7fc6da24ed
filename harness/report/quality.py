"""Studies with several conditions: error against data quality, and where a gain from allocation comes from."""

from collections.abc import Iterator

import pandas as pd

from harness.data.dataset import QUANTILES
from harness.evaluation.comparisons import Estimate
from harness.evaluation.metrics import BAND_METRICS
from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.verdicts import Comparison

# Each way to degrade the data: its value when nothing is degraded, and its name on an axis.
_AXES = {
    "keep_tail": (1, "tail rows kept"),
    "keep_rows": (1, "rows kept"),
    "noise": (0, "noise, of the output's spread"),
}
_ALLOCATED, _FCN, _RANDOM = "MTL", "FCN", "random allocation"
_FINDING_METRICS = {"test_mse": "the overall error", "test_tail_mse": "the tail's"}
_REMEDIES = {"oversample": "oversampled FCN", "weight": "weighted FCN"}


def _measured(report: Report, metric: str) -> bool:
    """A small table may have no test row in the tail."""
    return metric in report.results and bool(report.results[metric].notna().any())


def _roles(report: Report) -> dict[str, list[str]]:
    """The configurations that play each part in the ablation."""
    roles: dict[str, list[str]] = {}
    for label, settings in report.settings.iterrows():
        if settings["balance"] in _REMEDIES:
            role = _REMEDIES[settings["balance"]] if settings["family"] == "fcn" else None
        elif settings["allocator"] == "partition" and settings["partition_dim"] in report.table.outputs:
            role = "allocation by output"
        else:
            named = dict.fromkeys(["kmeans", "partition"], _ALLOCATED)
            named |= {"regime": "allocation by regime", "random": _RANDOM, "none": "unlabelled gate"}
            role = _FCN if label in report.sized.index else named.get(settings["allocator"])
        if role:
            roles.setdefault(role, []).append(str(label))
    return roles


def _ratios(report: Report, labels: list[str], others: list[str], metric: str) -> list[Estimate]:
    """For each condition, one role's error over another's. A role with several members is their geometric mean."""
    return report.verdicts.judge([Comparison(tuple(labels), tuple(others), metric, name) for name in report.conditions])


def finding(report: Report) -> Iterator[str]:
    roles = _roles(report) if len(report.conditions) > 1 else {}
    if _ALLOCATED not in roles or _FCN not in roles:
        return
    controls, total, clauses = [role for role in (_FCN, _RANDOM) if role in roles], len(report.conditions), []
    metrics = {metric: what for metric, what in _FINDING_METRICS.items() if _measured(report, metric)}
    for metric, what in metrics.items():
        found = [_ratios(report, roles[_ALLOCATED], roles[role], metric) for role in controls]
        helps = [
            name
            for name, *ratios in zip(report.conditions, *found, strict=True)
            if all(ratio.verdict == "better" for ratio in ratios)
        ]
        clauses.append(f"{what} under {md.quoted(helps) if helps else f'none of the {total} conditions'}")
    beaten = "both an FCN of equal size and random allocation" if len(controls) > 1 else "an FCN of equal size"
    yield f"**Allocation helps {', and '.join(clauses)}**, where to help is to be shown to beat {beaten}."
    rows = []
    for role in (role for role in (_ALLOCATED, *_REMEDIES.values()) if role in roles):
        for metric in metrics:
            ratios = _ratios(report, roles[role], roles[_FCN], metric)
            verdicts, extent = [ratio.verdict for ratio in ratios], md.factors(ratio.value for ratio in ratios)
            counts = map(verdicts.count, ("better", "worse"))
            rows.append([md.capital(role), report.compared_words(metric), extent, *counts])
    yield md.table(["Model", "Error", "Over the plain FCN's", "Conditions where better", "Where worse"], rows)


def section(report: Report) -> Iterator[str]:
    if len(report.conditions) < 2:
        return
    leaders = report.best_of_each(report.series)[:12]
    labels = [label for label in report.settings.index if label in leaders]
    metrics = ["test_mse", "test_tail_mse", *(f"{prefix}_mse" for prefix in report.dataset.extra)]
    metrics = [metric for metric in metrics if _measured(report, metric)]
    yield "## Across conditions"
    yield "A condition degrades training and validation rows alike, and never the test rows or the scale of the errors."
    yield from _quality_curves(report, labels, metrics)
    yield from _controls(report, metrics)
    yield from _by_quantile(report, labels)
    yield "### Every model under every condition"
    splits = report.results.groupby("condition", sort=False)["split"].first()
    yield md.bullets(
        f"Under “{md.text(name)}” the test rows are {md.text(split)}."
        for name, split in splits.items()
        if split != splits.iloc[0]
    )
    for metric in [*metrics, "test_tail_bias", "test_max_error"]:
        if _measured(report, metric):
            yield from _errors_table(report, labels, metric)


def _quality_curves(report: Report, labels: list[str], metrics: list[str]) -> Iterator[str]:
    reference, lines = report.dataset.condition, {}
    for key in _AXES:
        # The conditions that differ from the first in this key alone.
        along = {
            getattr(data.condition, key): name
            for name, data in report.datasets.items()
            if data.condition.model_dump(exclude={key}) == reference.model_dump(exclude={key})
        }
        if len(along) > 1:
            lines[key] = dict(sorted(along.items(), key=lambda item: abs(item[0] - _AXES[key][0])))
    if not lines:
        return
    figure, panels = drawing.panels(len(lines) * len(metrics), across=len(lines), size=(3.7, 3), sharey="row")
    for axes, (metric, key) in zip(panels, [(metric, key) for metric in metrics for key in lines], strict=True):
        places = list(range(len(lines[key])))
        for label in labels:
            banded = label in report.sized.index
            found = [
                report.error(label, metric, name) if banded else Estimate(report.typical(label, metric, name))
                for name in lines[key].values()
            ]
            style = {"color": report.colour(label), "label": drawing.plain(report.name(label))}
            drawing.estimates_line(axes, places, found, band=banded, **style)
        drawing.ticks(axes, places, [md.percent(value) for value in lines[key]])
        axes.set(xlabel=_AXES[key][1], ylabel=md.metric_words(metric))
    drawing.legend(figure)
    caption = "Error as the data get worse, left to right. Geometric means over seeds"
    if len(report.sized):
        caption += "; the band is the equal-size FCN's 95 % interval"
    yield report.figure(figure, "error_against_quality", caption + ".")


def _controls(report: Report, metrics: list[str]) -> Iterator[str]:
    roles = _roles(report)
    pairs = [(_ALLOCATED, role) for role in (_FCN, _RANDOM, "unlabelled gate", "allocation by output")]
    pairs.append(("allocation by regime", _FCN))
    pairs = [pair for pair in [*pairs, *((role, _FCN) for role in _REMEDIES.values())] if set(pair) <= set(roles)]
    if not pairs:
        return
    yield "### Where a gain comes from"
    yield (
        "Ratios of errors, so below 1 the first of a pair is ahead. MTL is the geometric mean of the allocations by "
        "K-means and by an input, and FCN is the one of equal size. Bold ratios are shown to differ from 1, allowing "
        "for the number of conditions."
    )
    for metric in metrics:
        columns = [_ratios(report, roles[first], roles[second], metric) for first, second in pairs]
        rows = [
            [
                md.text(name),
                *(md.bold_if(ratio.verdict != "not shown", md.as_ratio(ratio)) for ratio in found),
            ]
            for name, *found in zip(report.conditions, *columns, strict=True)
        ]
        heading = md.capital(report.compared_words(metric))
        yield md.table([heading, *(f"{first} / {second}" for first, second in pairs)], rows)


def _by_quantile(report: Report, labels: list[str]) -> Iterator[str]:
    kept = {
        name: data.condition.keep_tail for name, data in report.datasets.items() if 0 < data.condition.keep_tail < 1
    }
    shown = [report.reference, *sorted(kept, key=kept.__getitem__)[:1]]
    edges = [0, *(round(100 * edge) for edge in QUANTILES), 100]
    figure, panels = drawing.panels(len(shown), size=(5, 3.4), sharey=True)
    for axes, condition in zip(panels, shown, strict=True):
        places = list(range(len(BAND_METRICS)))
        for label in labels:
            found = [Estimate(report.typical(label, f"test_{band}", condition)) for band in BAND_METRICS]
            style = {"color": report.colour(label), "label": drawing.plain(report.name(label))}
            drawing.estimates_line(axes, places, found, band=False, **style)
        drawing.ticks(axes, places, [f"{edges[n]}–{edges[n + 1]} %" for n in places])
        axes.set(title=drawing.plain(condition), xlabel="quantile of the output", ylabel="test MSE")
    drawing.legend(figure)
    yield "### Error by output quantile"
    yield report.figure(
        figure, "error_by_quantile", "Test rows, banded by where each output lies among the non-test rows."
    )


def _errors_table(report: Report, labels: list[str], metric: str) -> Iterator[str]:
    signed, rows = metric.endswith("bias"), []
    for condition in report.conditions:
        fits = [report.ended_well(label, condition) for label in labels]
        if signed:
            values = pd.Series([seeds[metric].mean() for seeds in fits])
        else:
            values = pd.Series([report.typical(label, metric, condition) for label in labels])
        cells = [md.bold_if(abs(value) == values.abs().min(), md.number(value)) for value in values]
        lost = [report.summary["seeds"] - len(seeds) for seeds in fits]
        cells = [f"{cell} ({count} lost)" if count else cell for cell, count in zip(cells, lost, strict=True)]
        rows.append([md.text(condition), *cells])
    meaning = ""
    if signed:
        meaning = " It is the mean error away from the median, so below 0 the extremes are predicted too mild."
    yield f"{md.capital(md.metric_words(metric))}, with the least of each row in bold.{meaning}"
    yield md.table(["Condition", *(md.text(report.name(label)) for label in labels)], rows)
