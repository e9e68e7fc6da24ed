"""Whether the clusters earn their size: each multi-task configuration against the FCN with as many parameters."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from harness.evaluation.comparisons import Estimate
from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report

_OPENINGS = {"test_mse": "Against an FCN of equal size", "test_tail_mse": "In the tail"}
_MOST_PAIRS = 100


def _against_equal_size(report: Report, metric: str) -> dict[str, Estimate]:
    """For the configurations that validate best, if there are very many."""
    pairs = [(label, rival) for label in report.ranking.index if (rival := report.equal_size(label))][:_MOST_PAIRS]
    ratios = report.verdicts.judge([report.pair(label, rival, metric) for label, rival in pairs])
    return {label: ratio for (label, _), ratio in zip(pairs, ratios, strict=True) if ratio.seeds}


def finding(report: Report) -> Iterator[str]:
    if len(report.conditions) > 1:
        return  # the sections on conditions say it for each
    for metric, opening in _OPENINGS.items():
        if ratios := _against_equal_size(report, metric).values():
            verdicts, values = Counter(ratio.verdict for ratio in ratios), [ratio.value for ratio in ratios]
            yield (
                f"**{opening}**, {verdicts['better']} of {md.counted(len(ratios), 'multi-task configuration')} are "
                f"better and {verdicts['worse']} worse; for {verdicts['not shown']} no difference is shown. Their "
                f"{report.compared_words(metric)} is {md.factors(values)} the FCN's, with a median of "
                f"{md.factor(float(np.median(values)))}×."
            )


def section(report: Report) -> Iterator[str]:
    ks = report.settings.loc[report.ranking.index, "k"].dropna()
    if ks.nunique() < 2 or report.sampled:
        return
    # Where other settings vary too, each point is the configuration that validates best.
    points = ks.to_frame().assign(series=report.series).drop_duplicates().sort_values("k")
    lines = {str(name): dict(zip(line["k"], line.index, strict=True)) for name, line in points.groupby("series")}
    rivals = {
        k: rival for k, label in zip(points["k"], points.index, strict=True) if (rival := report.equal_size(label))
    }
    drawn = lines | ({"FCN of equal size": rivals} if rivals else {})
    figure, panels = drawing.panels(2, size=(4.8, 3.5))
    for axes, metric in zip(panels, _OPENINGS, strict=True):
        for name, labels in drawn.items():
            errors = [report.error(label, metric) for label in labels.values()]
            style = {"color": report.colour(next(iter(labels.values()))), "label": drawing.plain(name)}
            drawing.estimates_line(axes, list(labels), errors, band=labels is rivals or not rivals, **style)
        axes.set(xlabel="number of clusters, k", ylabel=md.metric_words(metric), xticks=sorted(ks.unique()))
    drawing.legend(figure)
    yield "## Error against k"
    caption = "Geometric means over seeds. A band is a 95 % interval, and counts the test cases that all models share."
    yield report.figure(figure, "error_against_k", caption)
    if ratios := _against_equal_size(report, "test_mse"):
        yield f"{md.capital(report.compared_words('test_mse'))} over that of the FCN of equal size:"
        rows = [
            [f"{k:.0f}", *(md.judged(ratios.get(labels.get(k, ""), Estimate())) for labels in lines.values())]
            for k in sorted(ks.unique())
        ]
        yield md.table(["k", *map(md.text, lines)], rows)
