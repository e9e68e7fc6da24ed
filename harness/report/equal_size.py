"""Whether the clusters earn their size: each multi-task configuration against the FCN with as many parameters."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from harness.evaluation.comparisons import Estimate, by_seed, estimate, holm, ratio
from harness.report import drawing
from harness.report import markdown as md
from harness.report.context import Report

_METRICS = ("test_mse", "test_tail_mse")


def _against_equal_size(report: Report, metric: str) -> dict[str, Estimate]:
    pairs = {label: rival for label in report.settings.index if (rival := report.equal_size(label))}
    found = {label: ratio(report.fits(label), report.fits(rival), metric) for label, rival in pairs.items()}
    found = {label: own for label, own in found.items() if own.count}
    return dict(zip(found, holm(list(found.values())), strict=True))


def finding(report: Report) -> Iterator[str]:
    if len(report.conditions) > 1:
        return  # the sections on conditions say it for each
    for metric, opening in zip(_METRICS, ("Against an FCN of equal size", "In the tail"), strict=True):
        if found := _against_equal_size(report, metric):
            verdicts, values = Counter(own.verdict for own in found.values()), [own.value for own in found.values()]
            yield (
                f"**{opening}**, {verdicts['better']} of {md.counted(len(found), 'multi-task configuration')} are "
                f"better and {verdicts['worse']} worse; for {verdicts['not shown']} no difference is shown. Their "
                f"{md.metric_words(metric)} is {md.factor(min(values))}× to {md.factor(max(values))}× the FCN's, with "
                f"a median of {md.factor(float(np.median(values)))}×."
            )


def section(report: Report) -> Iterator[str]:
    ks = report.settings.loc[report.ranking.index, "k"].dropna()
    if ks.nunique() < 2 or not report.plan.grids:
        return
    # Where other settings vary too, each point is the configuration that validates best.
    points = ks.to_frame().assign(series=report.series).drop_duplicates().sort_values("k")
    lines = {name: dict(zip(own["k"], own.index, strict=True)) for name, own in points.groupby("series")}
    rivals = {
        k: rival for k, label in zip(points["k"], points.index, strict=True) if (rival := report.equal_size(label))
    }
    if rivals:
        lines["FCN of equal size"] = rivals
    figure, axes = drawing.panels(2, size=(4.8, 3.5))
    for own, metric in zip(axes, _METRICS, strict=True):
        for name, labels in lines.items():
            found = [estimate(by_seed(report.fits(label), metric)) for label in labels.values()]
            colour = report.colour(next(iter(labels.values())))
            drawing.estimates_line(own, list(labels), found, color=colour, label=drawing.plain(name))
        own.set(xlabel="number of clusters, k", ylabel=md.metric_words(metric), xticks=sorted(ks.unique()))
    drawing.legend(figure)
    yield "## Error against k"
    yield report.figure(figure, "error_against_k", "Geometric means over seeds, with 95 % bands.")
    if found_by_label := _against_equal_size(report, "test_mse"):
        yield "Test MSE over that of the FCN of equal size:"
        names = [name for name, labels in lines.items() if labels is not rivals]
        rows = [
            [
                f"{k:.0f}",
                *(
                    md.judged(found_by_label[label]) if (label := lines[name].get(k)) in found_by_label else "–"
                    for name in names
                ),
            ]
            for k in sorted(ks.unique())
        ]
        yield md.table(["k", *map(md.text, names)], rows)
