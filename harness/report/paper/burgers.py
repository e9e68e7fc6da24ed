"""Burgers' equation: the paper's figures for it, and the error off its grid."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import LogNorm

from harness.evaluation import wording
from harness.figures import drawing
from harness.report.context import Report
from harness.report.paper.figures import data_figure
from harness.report.paper.table import BY_X, RARE_ROWS, PaperTable, Predictions


def off_grid(report: Report) -> Iterator[str]:
    if not (report.model and report.dataset.extra):
        return
    fresh = report.dataset.extra["fresh"]
    errors = report.model.predict(fresh.x) - fresh.y
    yield (
        f"**Off the grid, its RMSE is {wording.physical(np.sqrt(np.mean(errors**2)))}** against the exact solution. "
        f"That is on {len(fresh):,} fresh points, equally many in each 0.5 of u up to 4.5, so it weighs the rare fast "
        "flow far more than the table does."
    )


def _draw_data(report: Report) -> str:
    rows, limit = report.dataset.rows, report.dataset.marked_above
    fast = int((rows.y > limit).sum())
    caption = f"Figures 1 and 3a: uniform sampling leaves {fast} of {len(rows):,} rows above u = {limit}."
    return data_figure(report, rows.x[:, 1], "x", "u", caption)


def _error_scale(errors: list[np.ndarray]) -> LogNorm:
    largest = max(float(field.max()) for field in errors)
    return LogNorm(largest / 1e4, largest, clip=True)


def _draw_fields(report: Report, predicted: Predictions) -> Iterator[str]:
    rows = report.dataset.rows
    v = rows.x[rows.y.argmax(), 2]
    chosen = rows.x[:, 2] == v
    t, x = (np.unique(rows.x[:, column]) for column in (0, 1))
    true = rows.y[chosen].reshape(len(t), len(x))
    fields = {report.series[label]: values[chosen].reshape(true.shape) for label, values in predicted.items()}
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
        figure, panels = drawing.panels(
            len(shown), across=5 if len(shown) > 8 else 4, size=(2.4, 2.3), sharex=True, sharey=True
        )
        for axes, (name, field) in zip(panels, shown.items(), strict=True):
            mesh = axes.pcolormesh(x, t, field, **scale)
            if quantity == "u":
                axes.contour(x, t, field, [0.1, 0.25, 0.5, 1, 2], colors="white", linewidths=0.5)
            axes.set(title=name, xlabel="x", ylabel="t")
        figure.colorbar(mesh, ax=panels, label=quantity, shrink=0.8)
        yield report.figure(figure, file, f"Figure 5: {quantity} at v = {v:g}, where the flow is fastest; all rows.")


TABLE = PaperTable(
    published={  # Table 3
        "FCN_1": (1.64e-4, 7.71e-3),
        "FCN_2": (1.85e-4, 8.82e-3),
        "cGAN_1": (2.63e-4, 1.29e-2),
        "cGAN_2": None,
        "MTL_k-means": (1.79e-4, 8.11e-3),
        "MTL_v": (1.78e-4, 8.91e-3),
        "MTL_x": (9.86e-5, 6.70e-3),
    },
    claims=(BY_X, RARE_ROWS),
    rare_metric="test_marked_mse",
    main_output="u",
    parity_figures={"u": 4},
    allocation_figure=6,
    loss_figure="7",
    draw_data=_draw_data,
    draw_fields=_draw_fields,
)
