"""The counterparts of the paper's figures and of its Table 5, from each model's first seed that ended well."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.data.sources import BUILT_IN
from harness.evaluation import wording
from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.fits import cluster_outputs
from harness.report.paper.table import PaperTable

if TYPE_CHECKING:
    from trainables.model import Model

_BULK, _TAIL = "#9a9a9a", "#b2182b"
_SUBTASK_COLOURS = ["#66c2a5", "#fc8d62", "#8da0cb", "#e5c494", "#e78ac3", "#a6d854", "#ffd92f", "#b3b3b3"]


@dataclass
class _Trained:
    label: str
    name: str
    settings: pd.Series
    model: "Model"


def section(paper: PaperTable, report: Report) -> Iterator[str]:
    if (report.table.inputs, report.table.outputs) != BUILT_IN[report.spec.data.source].roles:
        return
    firsts = report.settings.drop_duplicates("model")
    trained = [
        _Trained(str(label), settings["model"], settings, model)
        for label, settings in firsts.iterrows()
        if (model := report.trained(str(label)))
    ]
    if not trained:
        return
    gated = [fit for fit in trained if pd.notna(fit.settings["gate"])]
    gate = f", with the {gated[0].settings['gate']} gate" if gated else ""
    yield "## The paper's figures"
    yield f"Each model is its first seed that ended well{report.under_reference}{gate}."
    yield paper.draw_data(report)
    for output, number in paper.parity_figures.items():
        yield _against_truth(report, trained, output, number)
    yield from paper.draw_fields(report, {fit.label: fit.model.predict(report.dataset.rows.x) for fit in trained})
    if gated:
        yield _allocations(report, gated, paper.allocation_figure)
        yield _losses(report, gated, paper.loss_figure)
        yield from _clusters(report, gated, paper.main_output)
        yield from _gates(report)


def _name_axes(axes: Any, names: list[str], title: str) -> None:
    axes.set(xlabel=names[0], ylabel=names[1], zlabel=names[2], title=title)
    axes.locator_params(nbins=4)
    axes.view_init(22, -125)
    axes.set_box_aspect(None, zoom=0.85)


def data_figure(report: Report, across: np.ndarray, name: str, output: str, caption: str) -> str:
    rows = report.dataset.rows
    y, tail = (values[:, rows.outputs.index(output)] for values in (rows.y, rows.tail))
    figure, (sampling, counts, unused) = drawing.panels(3, size=(3.8, 3.3))
    for chosen, colour, label in ((~tail, _BULK, "other rows"), (tail, _TAIL, f"the tail of {output}")):
        sampling.plot(across[chosen], y[chosen], ".", color=colour, markersize=2.5, label=label)
    sampling.set(xlabel=name, ylabel=output)
    counts.hist([y[~tail], y[tail]], 45, stacked=True, color=[_BULK, _TAIL], log=True)
    counts.set(xlabel=output, ylabel="rows")
    unused.remove()
    cloud: Any = figure.add_subplot(sampling.get_gridspec()[2], projection="3d")
    figure.colorbar(
        cloud.scatter(*rows.x.T, c=y, s=6, cmap="viridis", depthshade=False, linewidths=0), label=output, shrink=0.7
    )
    _name_axes(cloud, rows.features, "")
    drawing.legend(figure)
    return report.figure(figure, "data", caption)


def _against_truth(report: Report, trained: list[_Trained], output: str, number: int) -> str:
    test = report.dataset.test
    column = test.outputs.index(output)
    true = test.y[:, column]
    figure, panels = drawing.panels(len(trained), across=4, size=(2.7, 2.6), sharex=True, sharey=True)
    for axes, fit in zip(panels, trained, strict=True):
        axes.axline((true.min(), true.min()), slope=1, color="grey", linewidth=0.7)
        axes.plot(true, fit.model.predict(test.x)[:, column], ".", color=report.colour(fit.label), markersize=4)
        axes.set(title=drawing.plain(fit.name), xlabel=f"true {output}", ylabel=f"predicted {output}")
    caption = f"Figure {number}: predicted against true {output} on the test rows."
    return report.figure(figure, f"predicted_{output}", caption)


def _allocations(report: Report, gated: list[_Trained], number: int) -> str:
    rows = report.dataset.rows[~report.dataset.split.test]
    figure, panels = drawing.panels(len(gated), size=(3.7, 3.4), subplot_kw={"projection": "3d"})
    for axes, fit in zip(panels, gated, strict=True):
        leading = cluster_outputs(fit.model, rows.x)[1].argmax(0) % len(_SUBTASK_COLOURS)
        axes.scatter(*rows.x.T, c=np.array(_SUBTASK_COLOURS)[leading], s=6, depthshade=False, linewidths=0)
        for subtask, colour in enumerate(_SUBTASK_COLOURS[: int(fit.settings["k"])], 1):
            axes.plot([], [], [], "o", color=colour, label=f"subtask {subtask}")
        _name_axes(axes, rows.features, drawing.plain(fit.name))
    drawing.legend(figure)
    caption = (
        f"Figure {number}: the subtasks as the gates learned them, by the largest c at each non-test row. The table "
        "below says how closely that follows the allocation."
    )
    return report.figure(figure, "allocations", caption)


def _losses(report: Report, gated: list[_Trained], number: str) -> str:
    figure, panels = drawing.panels(2 * len(report.conditions), across=2, size=(4.8, 2.9))
    shown = [(condition, loss) for condition in report.conditions for loss in ("L_f", "L_c")]
    for axes, (condition, loss) in zip(panels, shown, strict=True):
        for label, row in report.settings[report.settings["model"].isin([fit.name for fit in gated])].iterrows():
            curve, style = report.curves(str(label), condition), "-" if row["gate"] == "softmax" else "--"
            name = drawing.plain(f"{row['model']}, {row['gate']}")
            axes.plot(curve.index, curve[loss], style, color=report.colour(str(label)), label=name)
        quantity = "function loss L_f" if loss == "L_f" else "context loss L_c"
        axes.set(title=drawing.plain(condition), xlabel="step", ylabel=quantity, yscale="log")
        axes.locator_params(axis="x", nbins=5)
    drawing.legend(figure)
    return report.figure(figure, "losses", f"Figure {number}: both training losses; medians over seeds.")


def _clusters(report: Report, gated: list[_Trained], name: str) -> Iterator[str]:
    # The paper shows a partition, by v on Burgers'. Its sample rows are one from each subtask.
    fit = next((fit for fit in gated if fit.settings["allocator"] == "partition"), gated[0])
    test = report.dataset.test
    output, (f, c) = test.outputs.index(name), cluster_outputs(fit.model, test.x)
    predicted, leading, rows = fit.model.predict(test.x), c.argmax(0), []
    for cluster in np.unique(leading):
        row = np.flatnonzero(leading == cluster)[test.y[leading == cluster, output].argmax()]
        cells = [f"{value:.2f}" for value in (*test.x[row], test.y[row, output], predicted[row, output])]
        cells += [md.bold_if(n == cluster, f"{f[n, row, output]:.2f}, {c[n, row]:.2f}") for n in range(len(f))]
        rows.append(cells)
    yield "### Table 5: what each cluster does"
    yield f"{md.text(fit.name)} on the test row with the largest {name} that each cluster leads. f is scaled to 0..1."
    yield md.table(
        [*test.features, f"True {name}", f"Predicted {name}", *(f"f{n}, c{n}" for n in range(1, len(f) + 1))], rows
    )


def _gates(report: Report) -> Iterator[str]:
    yield "How closely the gates follow the allocation on the training rows; means over seeds:"
    rows = []
    for condition in report.conditions:
        for label in report.settings.index[report.settings["gate"].notna()]:
            figures = report.ended_well(label, condition).reindex(columns=["gate_agreement", "gate_single", "gate_top"])
            agreement, single, top = figures.mean()
            shares = [md.percent(agreement), md.percent(single), wording.physical(top, 3)]
            rows.append([md.text(label), md.text(condition), *shares])
    yield md.table(
        ["Model", "Training", "Largest c is the row's subtask", "Exactly one c above 0.1", "Mean largest c"], rows
    )
