"""Studies with several conditions: error against data quality, and where a gain from allocation comes from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.data.dataset import QUANTILES
from harness.evaluation.comparisons import Estimate, by_seed, estimate, holm
from harness.evaluation.metrics import BAND_METRICS
from harness.report import drawing
from harness.report import markdown as md
from harness.report.context import Report

# Each way to degrade the data: its value when nothing is degraded, and its name on an axis.
_AXES = {
    "keep_tail": (1, "tail rows kept"),
    "keep_rows": (1, "rows kept"),
    "noise": (0, "noise, of the output's spread"),
}
_ALLOCATED, _FCN, _RANDOM = "MTL", "FCN", "random allocation"
_REMEDIES = {"oversample": "oversampled FCN", "weight": "weighted FCN"}


def _applies(report: Report) -> bool:
    return len(report.conditions) > 1 and not report.follows_paper


def _roles(report: Report) -> dict[str, list[str]]:
    """The configurations that play each part in the ablation."""
    roles: dict[str, list[str]] = {}
    for label, own in report.settings.iterrows():
        if own["balance"] in _REMEDIES:
            role = _REMEDIES[own["balance"]] if own["family"] == "fcn" else None
        elif own["allocator"] == "partition" and own["partition_dim"] in report.table.outputs:
            role = "allocation by output"
        else:
            named = {"kmeans": _ALLOCATED, "partition": _ALLOCATED, "random": _RANDOM, "none": "unlabelled gate"}
            role = _FCN if label in report.sized.index else named.get(own["allocator"])
        if role:
            roles.setdefault(role, []).append(str(label))
    return roles


def _ratios(report: Report, labels: list[str], others: list[str], metric: str) -> list[Estimate]:
    """For each condition, one role's error over another's. A role with several members is their geometric mean."""

    def pooled(members: list[str], condition: str) -> pd.Series:
        errors = pd.concat([by_seed(report.fits(label, condition), metric) for label in members], axis=1)
        return np.exp(np.log(errors.clip(1e-150)).mean(axis=1, skipna=False))

    return holm([estimate(pooled(labels, own) / pooled(others, own)) for own in report.conditions])


def _quoted(conditions: list[str]) -> str:
    return md.listed(f"“{md.text(name)}”" for name in conditions)


def finding(report: Report) -> Iterator[str]:
    roles = _roles(report) if _applies(report) else {}
    if _ALLOCATED not in roles or _FCN not in roles:
        return
    controls, total, clauses = [role for role in (_FCN, _RANDOM) if role in roles], len(report.conditions), []
    for metric, what in (("test_mse", "the overall error"), ("test_tail_mse", "the tail's")):
        found = [_ratios(report, roles[_ALLOCATED], roles[role], metric) for role in controls]
        helps = [
            name
            for name, *own in zip(report.conditions, *found, strict=True)
            if all(r.verdict == "better" for r in own)
        ]
        clauses.append(f"{what} under {_quoted(helps) if helps else f'none of the {total} conditions'}")
    beaten = "both an FCN of equal size and random allocation" if len(controls) > 1 else "an FCN of equal size"
    yield f"**Allocation helps {clauses[0]}, and {clauses[1]}**, where to help is to be shown to beat {beaten}."
    lines = []
    for role in (_ALLOCATED, *_REMEDIES.values()):
        for metric in ("test_mse", "test_tail_mse") if role in roles else ():
            ratios = _ratios(report, roles[role], roles[_FCN], metric)
            verdicts, values = [own.verdict for own in ratios], pd.Series([own.value for own in ratios])
            lines.append(
                f"- The {role}'s {md.metric_words(metric)} is {md.factor(values.min())}× to {md.factor(values.max())}× "
                f"the plain FCN's: better under {md.counted(verdicts.count('better'), 'condition')} and worse under "
                f"{verdicts.count('worse')}."
            )
    yield "\n".join(lines)


def section(report: Report) -> Iterator[str]:
    if not _applies(report):
        return
    labels = [label for label in report.settings.index if label in report.best_of_each(report.series)[:12]]
    metrics = ["test_mse", "test_tail_mse", *(["fresh_mse"] if "fresh_mse" in report.results else [])]
    yield "## Across conditions"
    yield "A condition degrades training and validation rows alike, and never the test rows or the scale of the errors."
    if "fresh_mse" in metrics:
        yield "Off-grid errors are on fresh points of the exact solution, equally many in each 0.5 of u up to 4.5."
    yield from _quality_curves(report, labels, metrics)
    yield from _controls(report, metrics)
    yield from _by_quantile(report, labels)
    yield "### Every model under every condition"
    splits = report.results.groupby("condition", sort=False)["split"].first()
    yield "\n".join(
        f"- Under “{md.text(name)}” the test rows are {md.text(own)}."
        for name, own in splits.items()
        if own != splits.iloc[0]
    )
    for metric in [*metrics, "test_tail_bias", "test_max_error"]:
        yield from _errors_table(report, labels, metric)


def _quality_curves(report: Report, labels: list[str], metrics: list[str]) -> Iterator[str]:
    reference, lines = report.plan.datasets[report.plan.reference].condition, {}
    for key in _AXES:
        # The conditions that differ from the first in this key alone.
        along = {
            getattr(data.condition, key): name
            for name, data in report.plan.datasets.items()
            if data.condition.model_dump(exclude={key}) == reference.model_dump(exclude={key})
        }
        if len(along) > 1:
            lines[key] = dict(sorted(along.items(), key=lambda item: abs(item[0] - _AXES[key][0])))
    if not lines:
        return
    figure, axes = drawing.panels(len(lines) * len(metrics), across=len(lines), size=(3.7, 3), sharey="row")
    for own, (metric, key) in zip(axes, [(metric, key) for metric in metrics for key in lines], strict=True):
        places = list(range(len(lines[key])))
        for label in labels:
            found = [estimate(by_seed(report.fits(label, name), metric)) for name in lines[key].values()]
            style = {"color": report.colour(label), "label": drawing.plain(report.name(label))}
            drawing.estimates_line(own, places, found, band=label in report.sized.index, **style)
        drawing.ticks(own, places, [md.percent(value) for value in lines[key]])
        own.set(xlabel=_AXES[key][1], ylabel=md.metric_words(metric))
    drawing.legend(figure)
    caption = (
        "Error as the data get worse, left to right. Geometric means over seeds"
        + "; the band is the equal-size FCN's 95 % interval" * bool(len(report.sized))
    )
    yield report.figure(figure, "error_against_quality", caption + ".")


def _controls(report: Report, metrics: list[str]) -> Iterator[str]:
    roles = _roles(report)
    pairs = [(_ALLOCATED, role) for role in (_FCN, _RANDOM, "unlabelled gate", "allocation by output")]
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
                *(md.as_ratio(own) if own.verdict == "not shown" else f"**{md.as_ratio(own)}**" for own in found),
            ]
            for name, *found in zip(report.conditions, *columns, strict=True)
        ]
        yield md.table([md.metric_words(metric), *(f"{first} / {second}" for first, second in pairs)], rows)


def _by_quantile(report: Report, labels: list[str]) -> Iterator[str]:
    kept = {
        name: data.condition.keep_tail
        for name, data in report.plan.datasets.items()
        if 0 < data.condition.keep_tail < 1
    }
    shown = [report.plan.reference, *sorted(kept, key=kept.__getitem__)[:1]]
    edges = [0, *(round(100 * edge) for edge in QUANTILES), 100]
    figure, axes = drawing.panels(len(shown), size=(5, 3.4), sharey=True)
    for own, condition in zip(axes, shown, strict=True):
        places = list(range(len(BAND_METRICS)))
        for label in labels:
            found = [estimate(by_seed(report.fits(label, condition), f"test_{band}")) for band in BAND_METRICS]
            style = {"color": report.colour(label), "label": drawing.plain(report.name(label))}
            drawing.estimates_line(own, places, found, band=False, **style)
        drawing.ticks(own, places, [f"{edges[n]}–{edges[n + 1]} %" for n in places])
        own.set(title=drawing.plain(condition), xlabel="quantile of the output", ylabel="test MSE")
    drawing.legend(figure)
    yield "### Error by output quantile"
    yield report.figure(
        figure, "error_by_quantile", "Test rows, banded by where each output lies among the non-test rows."
    )


def _errors_table(report: Report, labels: list[str], metric: str) -> Iterator[str]:
    signed, rows = metric.endswith("bias"), []
    for condition in report.conditions:
        errors = [by_seed(report.fits(label, condition), metric) for label in labels]
        values = pd.Series([own.mean() if signed else estimate(own).value for own in errors])
        cells = [
            f"**{md.number(value)}**" if abs(value) == values.abs().min() else md.number(value) for value in values
        ]
        lost = [report.summary["seeds"] - len(own) for own in errors]
        rows.append(
            [md.text(condition), *(cell + f" ({n} lost)" * bool(n) for cell, n in zip(cells, lost, strict=True))]
        )
    meaning = " It is the mean error away from the median, so below 0 the extremes are predicted too mild." * signed
    yield f"{md.capital(md.metric_words(metric))}, with the least of each row in bold.{meaning}"
    yield md.table(["Condition", *(md.text(report.name(label)) for label in labels)], rows)
