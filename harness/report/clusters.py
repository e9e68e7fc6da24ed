"""What the clusters of the best multi-task networks have learned: which leads where, and how clearly."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.fits import cluster_outputs
from trainables.task import Rows

_MOST_MODELS = 4


def section(report: Report) -> Iterator[str]:
    gated = [
        label for label in report.best_of_each(report.series) if report.settings.loc[label, "family"] == "clusternet"
    ]
    models = {label: model for label in gated[:_MOST_MODELS] if (model := report.trained(label))}
    if not models:
        return
    rows = report.dataset.rows[drawing.thinned(len(report.dataset.rows))]
    figure, panels = drawing.panels(3 * len(models), size=(3.3, 2.5))
    lines = []
    for number, (label, model) in enumerate(models.items()):
        gates, output = cluster_outputs(model, rows.x)[1], int(model.transforms.served[0])
        _draw(panels[3 * number : 3 * number + 3], rows, gates, output)
        panels[3 * number].set_title(drawing.plain(report.name(label)), loc="left")
        shares = np.bincount(gates.argmax(0), minlength=len(gates)) / len(rows)
        lines.append([md.text(report.name(label)), ", ".join(map(md.percent, shares)), f"{gates.max(0).mean():.2f}"])
    drawing.legend(figure)
    yield "## Clusters and gates"
    yield md.table(["Configuration", "Rows that each cluster leads", "Mean of the largest gate"], lines)
    caption = (
        "One fit of each. Left and middle: the table's rows, coloured by the cluster whose gate is largest. "
        "Right: every gate's value. The axes are a field's first coordinate, or the inputs that gates follow most."
    )
    yield report.figure(figure, "clusters", caption)


def followed_inputs(x: np.ndarray, gates: np.ndarray) -> np.ndarray:
    """The features, first those whose eighths explain most of the variance of `gates` [k, rows]."""
    explained = []
    for column in x.T:
        eighth = np.searchsorted(np.quantile(column, np.arange(1, 8) / 8), column)
        counts = np.bincount(eighth).clip(1)
        explained.append(sum((np.bincount(eighth, gate) ** 2 / counts).sum() for gate in gates))
    return np.argsort(explained)[::-1]


def _draw(panels: list[Axes], rows: Rows, gates: np.ndarray, output: int) -> None:
    order = followed_inputs(rows.x, gates)
    first, second = np.resize([*rows.coordinates[:1], *(n for n in order if n not in rows.coordinates)], 2)
    colours, along = np.resize(drawing.COLOURS, len(gates)), rows.x[:, first]
    for axes, values in zip(panels, (rows.x[:, second], rows.y[:, output]), strict=False):
        axes.scatter(along, values, 6, colours[gates.argmax(0)], linewidths=0)
    for number, (gate, colour) in enumerate(zip(gates, colours, strict=True), 1):
        label = f"cluster {number}" if number <= len(drawing.COLOURS) else None
        panels[2].plot(along, gate, ".", color=colour, markersize=2.5, markeredgewidth=0)
        panels[2].plot([], [], "o", color=colour, label=label)
    for axes, name in zip(panels, (rows.features[second], rows.outputs[output], "gate"), strict=True):
        axes.set(xlabel=drawing.plain(rows.features[first]), ylabel=drawing.plain(name))
    panels[2].set_ylim(-0.03, 1.03)
