"""The counterparts of the paper's figures and of its Table 5, from each model's first sound seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from matplotlib.colors import ListedColormap

from harness.data.sources import BUILT_IN
from harness.evaluation.comparisons import by_seed
from harness.report import drawing
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.paper import fields as paper_fields
from trainables.allocators import allocate
from trainables.families import family
from trainables.model import Model
from trainables.task import Rows

_SUBTASK_COLOURS = ["#66c2a5", "#fc8d62", "#8da0cb", "#e5c494", "#e78ac3", "#a6d854", "#ffd92f", "#b3b3b3"]


@dataclass
class _Trained:
    label: str
    name: str
    seed: int
    settings: Any
    model: Any


def _trained(report: Report) -> list[_Trained]:
    """The first configuration of each model that has a sound fit."""
    found = []
    for label, name in report.settings["model"].drop_duplicates().items():
        for _, row in report.fits(str(label)).query("status == 'ok'").head(1).iterrows():
            schema = family(row["family"])
            settings = schema(**row.reindex(list(schema.model_fields)).dropna().to_dict())
            if schema.savable:
                arrays = report.store.model_arrays(row["fit"])
                found.append(_Trained(str(label), name, int(row["seed"]), settings, Model(settings, arrays)))
    return found


def section(report: Report) -> Iterator[str]:
    source = report.spec.data.source
    if not report.follows_paper or (report.table.inputs, report.table.outputs) != BUILT_IN[source].roles:
        return
    burgers, trained, dataset = source == "burgers", _trained(report), report.plan.datasets[report.plan.reference]
    gated = [own for own in trained if hasattr(own.settings, "gate")]
    yield "## The paper's figures"
    under = f" under “{md.text(report.plan.reference)}”" * bool(report.plan.reference)
    yield f"Each model is its first sound seed{under}" + (
        f", with the {gated[0].settings.gate} gate." if gated else "."
    )
    yield (paper_fields.burgers_data if burgers else paper_fields.cylinder_data)(report, dataset.rows)
    for output, number in {"u": 4}.items() if burgers else {"Cp": 8, "Fx": 9}.items():
        yield _against_truth(report, trained, dataset.test, output, number)
    predicted = {own.label: own.model.predict(dataset.rows.x) for own in trained}
    yield from (paper_fields.burgers_fields if burgers else paper_fields.cylinder_surface)(
        report, dataset.rows, predicted
    )
    if gated:
        yield _allocations(report, gated, 6 if burgers else 11)
        yield _losses(report, gated, "7" if burgers else "12b")
        yield from _clusters(report, gated, dataset.test)


def _against_truth(report: Report, trained: list[_Trained], test: Rows, output: str, number: int) -> str:
    column = test.outputs.index(output)
    true = test.y[:, column]
    figure, axes = drawing.panels(len(trained), across=4, size=(2.7, 2.6), sharex=True, sharey=True)
    for own, fit in zip(axes, trained, strict=True):
        own.axline((true.min(), true.min()), slope=1, color="grey", linewidth=0.7)
        own.plot(true, fit.model.predict(test.x)[:, column], ".", color=report.colour(fit.label), markersize=4)
        own.set(title=fit.name, xlabel=f"true {output}", ylabel=f"predicted {output}")
    return report.figure(
        figure, f"predicted_{output}", f"Figure {number}: predicted against true {output} on the test rows."
    )


def _labels(report: Report, fit: _Trained) -> tuple[Rows, np.ndarray]:
    train = report.plan.datasets[report.plan.reference].fold(fit.seed).train
    return train, allocate(
        fit.settings, train, fit.model.inputs.scale(train.x), fit.model.outputs.scale(train.y), fit.seed
    )


def _allocations(report: Report, gated: list[_Trained], number: int) -> str:
    figure, axes = drawing.panels(len(gated), size=(3.7, 3.4), subplot_kw={"projection": "3d"})
    for own, fit in zip(axes, gated, strict=True):
        train, labels = _labels(report, fit)
        colours = ListedColormap(_SUBTASK_COLOURS).colors
        own.scatter(*train.x.T, c=np.array(colours)[labels % 8], s=6, depthshade=False, linewidths=0)
        for subtask in range(min(fit.settings.k, 8)):
            own.plot([], [], [], "o", color=_SUBTASK_COLOURS[subtask], label=f"subtask {subtask + 1}")
        paper_fields.name_axes(own, train.features, fit.name)
    drawing.legend(figure)
    return report.figure(figure, "allocations", f"Figure {number}: the subtask of each training row.")


def _losses(report: Report, gated: list[_Trained], number: str) -> str:
    figure, axes = drawing.panels(2 * len(report.conditions), across=2, size=(4.8, 2.9))
    panels = [(condition, loss) for condition in report.conditions for loss in ("L_f", "L_c")]
    for own, (condition, loss) in zip(axes, panels, strict=True):
        for label, row in report.settings[report.settings["model"].isin([fit.name for fit in gated])].iterrows():
            curve, style = report.curves(str(label), condition), "-" if row["gate"] == "softmax" else "--"
            own.plot(
                curve.index, curve[loss], style, color=report.colour(str(label)), label=f"{row['model']}, {row['gate']}"
            )
        name = "function loss L_f" if loss == "L_f" else "context loss L_c"
        own.set(title=drawing.plain(condition), xlabel="step", ylabel=name, yscale="log")
        own.locator_params(axis="x", nbins=5)
    drawing.legend(figure)
    return report.figure(figure, "losses", f"Figure {number}: both training losses; medians over seeds.")


def _clusters(report: Report, gated: list[_Trained], test: Rows) -> Iterator[str]:
    # The paper shows a partition, by v on Burgers'. Its sample rows are one from each subtask.
    fit = next((own for own in gated if own.settings.allocator == "partition"), gated[0])
    output = 0 if len(test.outputs) == 1 else test.outputs.index("Cp")
    core, scaled = fit.model.core, fit.model.inputs(torch.tensor(test.x))
    f, c = (own[0].numpy() for own in core.network.clusters(core.nets(), core.encode(scaled)))
    predicted, leading, rows = fit.model.predict(test.x), c[:, :, 0].argmax(0), []
    for cluster in np.unique(leading):
        row = np.flatnonzero(leading == cluster)[test.y[leading == cluster, output].argmax()]
        cells = [f"{value:.2f}" for value in (*test.x[row], test.y[row, output], predicted[row, output])]
        for number in range(len(f)):
            pair = f"{f[number, row, output]:.2f}, {c[number, row, 0]:.2f}"
            cells.append(f"**{pair}**" if number == cluster else pair)
        rows.append(cells)
    name = test.outputs[output]
    yield "### Table 5: what each cluster does"
    yield f"{md.text(fit.name)} on the test row with the largest {name} that each cluster leads. f is scaled to 0..1."
    yield md.table(
        [*test.features, f"True {name}", f"Predicted {name}", *(f"f{n}, c{n}" for n in range(1, len(f) + 1))], rows
    )
    yield "How closely the gates follow the allocation on the training rows; means over seeds:"
    keys = ("gate_agreement", "gate_single", "gate_top")
    rows = [
        [md.text(label), md.text(condition), md.percent(means[0]), md.percent(means[1]), f"{means[2]:.3f}"]
        for condition in report.conditions
        for label in report.settings.index[report.settings["gate"].notna()]
        if (means := [by_seed(report.fits(label, condition), key).mean() for key in keys])
    ]
    yield md.table(
        ["Model", "Training", "Largest c is the row's subtask", "Exactly one c above 0.1", "Mean largest c"], rows
    )
