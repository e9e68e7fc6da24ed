"""Whole fields against the truth, and where along the surface and among the conditions their errors lie."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm, LogNorm, Normalize

from harness.evaluation import wording
from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.field_errors import STEEP_SHARE, FieldErrors, field_errors

_DRAWN_OUTPUTS, _NAMED_CONDITIONS, _STRETCHES, _MAP_POINTS = 2, 3, 40, 20_000


def section(report: Report) -> Iterator[str]:
    field = field_errors(report) if report.shows_model else None
    if field is None:
        return
    yield "## Whole fields"
    yield f"From {md.counted(len(field.conditions), 'held-out field')}, in each output's own units."
    yield _table(field)
    yield f"The steepest {md.percent(STEEP_SHARE)} of points are those that differ most from their nearest neighbours."
    if field.is_surface:
        yield from (_maps(report, field, kind, case) for kind, case in field.median_and_worst(0).items())
    elif field.axes:
        yield _curves(report, field)
    if field.axes:
        yield _error_places(report, field)


def _case_words(field: FieldErrors, case: int) -> str:
    conditions = field.conditions.iloc[case].iloc[:_NAMED_CONDITIONS]
    return ", ".join(f"{name} = {wording.setting(value, 3)}" for name, value in conditions.items())


def _table(field: FieldErrors) -> str:
    (steep, share), rows = field.steep_errors(), []
    for output, name in enumerate(field.outputs[: wording.MOST_OUTPUTS]):
        median, worst = field.median_and_worst(output).values()
        errors = [np.sqrt(np.mean(field.errors[:, output] ** 2)), *field.case_rmse[[median, worst], output]]
        cells = [*map(wording.physical, errors), md.text(_case_words(field, worst))]
        rows.append([md.text(name), *cells, wording.physical(steep[output]), md.percent(share[output])])
    header = [
        "Output",
        "RMSE",
        "Median case",
        "Worst case",
        "Which is",
        "Steepest points",
        "Their share of the squared error",
    ]
    return md.table(header, rows)


def _curves(report: Report, field: FieldErrors) -> str:
    outputs, along = field.outputs[:_DRAWN_OUTPUTS], field.axes[0]
    shown = [(n, *pair) for n in range(len(outputs)) for pair in field.median_and_worst(n).items()]
    figure, panels = drawing.panels(2 * len(shown), across=2, size=(4.6, 2.7))
    for axes, beside, (output, kind, case) in zip(panels[::2], panels[1::2], shown, strict=True):
        rows, half = field.rows_of(case), field.half_width(case)[:, output]
        x, predicted = field.points[along].to_numpy()[rows], field.predicted[rows, output]
        # A bar for each point needs no order of the points, which the two sides of a body would lack.
        style: dict[str, Any] = {"color": drawing.COLOURS[0]}
        axes.vlines(x, predicted - half, predicted + half, alpha=0.35, linewidth=2.5, label="90 % interval", **style)
        axes.plot(x, field.true[rows, output], "o", color="black", fillstyle="none", markeredgewidth=0.5, label="true")
        axes.plot(x, predicted, ".", markersize=3, label="predicted", **style)
        beside.vlines(x, -half, half, alpha=0.35, linewidth=2.5, **style)
        beside.plot(x, -field.errors[rows, output], ".", color="black", markersize=3)
        beside.set(xlabel=drawing.plain(along), ylabel="true − predicted")
        title = drawing.plain(f"{kind} case: {_case_words(field, case)}")
        axes.set(title=title, xlabel=drawing.plain(along), ylabel=drawing.plain(outputs[output]))
        if outputs[output].casefold() == "cp":
            axes.invert_yaxis()
    drawing.legend(figure)
    caption = "Predictions by fits that did not see the case, with the widths of the saved model's intervals."
    return report.figure(figure, "field_cases", caption)


def _maps(report: Report, field: FieldErrors, kind: str, case: int) -> str:
    rows = np.random.default_rng(0).permutation(field.rows_of(case))[:_MAP_POINTS]
    points, name = field.points.iloc[rows][field.axes[:3]], field.outputs[0]
    depth = (points.max() - points.min()).idxmin() if points.shape[1] == 3 else None
    plane = [axis for axis in points if axis != depth]
    order = np.arange(len(rows)) if depth is None else points[depth].to_numpy().argsort()
    views = {"": order} if depth is None else {f", from high {depth}": order, f", from low {depth}": order[::-1]}
    values = Normalize(field.true[rows, 0].min(), field.true[rows, 0].max())
    columns = [
        (f"true {name}", field.true, values, "viridis"),
        ("predicted", field.predicted, values, "viridis"),
        ("predicted − true", field.errors, CenteredNorm(0, np.abs(field.errors[rows, 0]).max()), "RdBu_r"),
    ]
    figure, panels = drawing.panels(3 * len(views), size=(3.5, 2.9), sharex=True, sharey=True)
    shown = [(view, column) for view in views.items() for column in columns]
    for axes, ((side, last_on_top), (title, colours, norm, palette)) in zip(panels, shown, strict=True):
        x, y = points[plane].to_numpy()[last_on_top].T
        size = float(np.clip(120_000 / len(rows), 6, 120))
        dots = axes.scatter(x, y, size, colours[rows[last_on_top], 0], "s", cmap=palette, norm=norm, linewidths=0)
        axes.set(title=drawing.plain(title + side), xlabel=drawing.plain(plane[0]), ylabel=drawing.plain(plane[1]))
        figure.colorbar(dots)
    return report.figure(figure, f"field_{kind}", f"The {kind} case: {md.text(_case_words(field, case))}.")


def _error_places(report: Report, field: FieldErrors) -> str:
    along, label = field.axes[: 3 if field.is_surface else 1], drawing.plain(f"RMSE of {field.outputs[0]}")
    varying = [name for name, values in field.conditions.items() if values.dtype.kind in "fiu" and values.nunique() > 1]
    count = len(along) + bool(varying)
    figure, panels = drawing.panels(count, across=3 if count == 3 else 2, size=(4.2, 2.7))
    for axes, name in zip(panels, along, strict=False):
        stretch = pd.qcut(field.points[name], _STRETCHES, labels=False, duplicates="drop").to_numpy()
        middles = field.points[name].groupby(stretch).mean()
        axes.plot(middles, field.rmse_by(stretch)[:, 0], marker=".", color=drawing.NEUTRAL_COLOUR)
        axes.set(xlabel=drawing.plain(name), ylabel=label, ylim=0)
    rmse = np.maximum(field.case_rmse[:, 0], 1e-30)
    if len(varying) == 1:
        panels[-1].semilogy(field.conditions[varying[0]], rmse, "o", color=drawing.NEUTRAL_COLOUR)
        panels[-1].set(xlabel=drawing.plain(varying[0]), ylabel=label)
    elif varying:
        x, y = field.conditions[varying[:2]].to_numpy().T
        dots = panels[-1].scatter(x, y, 36, rmse, cmap="YlOrRd", norm=LogNorm(), edgecolors="grey", linewidths=0.4)
        panels[-1].set(xlabel=drawing.plain(varying[0]), ylabel=drawing.plain(varying[1]))
        figure.colorbar(dots, label=label)
    return report.figure(figure, "field_errors", "The error along the surface, and that of each case.")
