"""Pictures of the two flows: the data, and each model's field with its error."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm

from harness.data.dataset import PAPER_FAST_FLOW
from harness.report import drawing
from harness.report.context import Report
from trainables.task import Rows

_BULK, _TAIL, _TRUTH = "#9a9a9a", "#b2182b", "#b0b0b0"
Predictions = dict[str, np.ndarray]  # for every row of the table, by label


def name_axes(axes: Any, names: list[str], title: str) -> None:
    axes.set(xlabel=names[0], ylabel=names[1], zlabel=names[2], title=title)
    axes.locator_params(nbins=4)
    axes.view_init(22, -125)
    axes.set_box_aspect(None, zoom=0.85)


def _data(report: Report, rows: Rows, across: np.ndarray, name: str, output: str, caption: str) -> str:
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
    name_axes(cloud, rows.features, "")
    drawing.legend(figure)
    return report.figure(figure, "data", caption)


def burgers_data(report: Report, rows: Rows) -> str:
    fast = int((rows.y > PAPER_FAST_FLOW).sum())
    caption = f"Figures 1 and 3a: uniform sampling leaves {fast} of {len(rows):,} rows above u = {PAPER_FAST_FLOW}."
    return _data(report, rows, rows.x[:, 1], "x", "u", caption)


def _angle(rows: Rows) -> np.ndarray:
    """Degrees from the front of the cylinder, whose centre is at (0.5, 0)."""
    return np.degrees(np.arctan2(rows.x[:, 1], 0.5 - rows.x[:, 0]))


def cylinder_data(report: Report, rows: Rows) -> str:
    caption = "Figure 3b: the pressure coefficient on the cylinder's wall, at every Mach number."
    return _data(report, rows, _angle(rows), "angle from the front, degrees", "Cp", caption)


def _error_scale(errors: list[np.ndarray]) -> LogNorm:
    largest = max(float(own.max()) for own in errors)
    return LogNorm(largest / 1e4, largest, clip=True)


def burgers_fields(report: Report, rows: Rows, predicted: Predictions) -> Iterator[str]:
    v = rows.x[rows.y.argmax(), 2]
    chosen = rows.x[:, 2] == v
    t, x = (np.unique(rows.x[:, column]) for column in (0, 1))
    true = rows.y[chosen].reshape(len(t), len(x))
    fields = {report.series[label]: own[chosen].reshape(true.shape) for label, own in predicted.items()}
    errors = {name: np.abs(field - true) for name, field in fields.items()}
    pictures = [
        ("fields", {"exact": true, **fields}, "u", {"vmin": 0, "vmax": true.max(), "cmap": "viridis"}),
        (
            "field_errors",
            errors,
            "absolute error in u",
            {"norm": _error_scale(list(errors.values())), "cmap": "magma_r"},
        ),
    ]
    for file, shown, quantity, scale in pictures:
        figure, axes = drawing.panels(
            len(shown), across=5 if len(shown) > 8 else 4, size=(2.4, 2.3), sharex=True, sharey=True
        )
        for own, (name, field) in zip(axes, shown.items(), strict=True):
            mesh = own.pcolormesh(x, t, field, **scale)
            if quantity == "u":
                own.contour(x, t, field, [0.1, 0.25, 0.5, 1, 2], colors="white", linewidths=0.5)
            own.set(title=name, xlabel="x", ylabel="t")
        figure.colorbar(mesh, ax=axes, label=quantity, shrink=0.8)
        yield report.figure(figure, file, f"Figure 5: {quantity} at v = {v:g}, where the flow is fastest; all rows.")


def cylinder_surface(report: Report, rows: Rows, predicted: Predictions) -> Iterator[str]:
    machs, column = np.unique(rows.x[:, 2]), rows.outputs.index("Cp")
    mach = machs[len(machs) // 2]
    chosen = np.flatnonzero(rows.x[:, 2] == mach)
    chosen = chosen[_angle(rows)[chosen].argsort()]
    angle, true = _angle(rows)[chosen], rows.y[chosen, column]
    fields = {label: own[chosen, column] for label, own in predicted.items()}

    shown = {"SU2": true, **{report.series[label]: field for label, field in fields.items()}}
    figure, axes = drawing.panels(len(shown), across=5, size=(2.3, 2.3), sharex=True, sharey=True)
    for own, (name, field) in zip(axes, shown.items(), strict=True):
        dots = own.scatter(
            *rows.x[chosen, :2].T, c=field, s=40, vmin=true.min(), vmax=true.max(), cmap="viridis", linewidths=0
        )
        own.set(title=name, xlabel="x", ylabel="y", aspect="equal")
    figure.colorbar(dots, ax=axes, label="Cp", shrink=0.8)
    yield report.figure(
        figure, "surface", f"Figure 10: Cp on the wall at Ma {mach:g}, with the flow from the left; all rows."
    )

    figure, (zoom, errors) = drawing.panels(2, size=(5, 3.6))
    front = np.abs(angle) <= 12
    zoom.plot(angle[front], true[front], color=_TRUTH, linewidth=5, label="SU2")
    for label, field in fields.items():
        zoom.plot(angle[front], field[front], color=report.colour(label), linewidth=1, label=report.series[label])
        errors.plot(angle[::10], np.abs(field - true).reshape(-1, 10).mean(1), color=report.colour(label), linewidth=1)
    zoom.set(xlabel="angle from the front, degrees", ylabel="Cp")
    errors.set(xlabel="angle from the front, degrees", ylabel="absolute error in Cp, mean of 10 points", yscale="log")
    drawing.legend(figure)
    yield report.figure(figure, "front", f"Figure 12a: the zoom at the front, and the error all round, at Ma {mach:g}.")
