"""The cylinder: the paper's figures for it."""

from collections.abc import Iterator

import numpy as np

from harness.figures import drawing
from harness.report.context import Report
from harness.report.paper.figures import data_figure
from harness.report.paper.table import INDIFFERENT, LARGEST_VALUES, RARE_ROWS, PaperTable, Predictions
from trainables.task import Rows

_TRUTH = "#b0b0b0"


def _angle(rows: Rows) -> np.ndarray:
    """Degrees from the front of the cylinder, whose centre is at (0.5, 0)."""
    return np.degrees(np.arctan2(rows.x[:, 1], 0.5 - rows.x[:, 0]))


def _draw_data(report: Report) -> str:
    rows = report.dataset.rows
    caption = "Figure 3b: the pressure coefficient on the cylinder's wall, at every Mach number."
    return data_figure(report, _angle(rows), "angle from the front, degrees", "Cp", caption)


def _draw_fields(report: Report, predicted: Predictions) -> Iterator[str]:
    rows = report.dataset.rows
    machs, column = np.unique(rows.x[:, 2]), rows.outputs.index("Cp")
    mach = machs[len(machs) // 2]
    chosen = np.flatnonzero(rows.x[:, 2] == mach)
    chosen = chosen[_angle(rows)[chosen].argsort()]
    angle, true = _angle(rows)[chosen], rows.y[chosen, column]
    fields = {label: values[chosen, column] for label, values in predicted.items()}

    shown = {"SU2": true, **{report.series[label]: field for label, field in fields.items()}}
    figure, panels = drawing.panels(len(shown), across=5, size=(2.3, 2.3), sharex=True, sharey=True)
    for axes, (name, field) in zip(panels, shown.items(), strict=True):
        dots = axes.scatter(
            *rows.x[chosen, :2].T, c=field, s=40, vmin=true.min(), vmax=true.max(), cmap="viridis", linewidths=0
        )
        axes.set(title=name, xlabel="x", ylabel="y", aspect="equal")
    figure.colorbar(dots, ax=panels, label="Cp", shrink=0.8)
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


TABLE = PaperTable(
    published={  # Table 4
        "FCN_1": (1.31e-4, 8.44e-3),
        "FCN_2": (2.45e-4, 8.81e-3),
        "cGAN_1": (6.35e-4, 1.91e-2),
        "cGAN_2": None,
        "MTL_k-means": (8.51e-5, 6.80e-3),
        "MTL_x": (8.01e-5, 6.28e-3),
        "MTL_Ma": (7.65e-5, 6.32e-3),
    },
    # Here the least dense values are middling ones, while the paper has the largest in mind.
    claims=(INDIFFERENT, RARE_ROWS, LARGEST_VALUES),
    remark="Its cylinder table is private; ours is solved anew at Re 40.",
    rare_metric="test_band5_mse",
    main_output="Cp",
    parity_figures={"Cp": 8, "Fx": 9},
    allocation_figure=11,
    loss_figure="12b",
    draw_data=_draw_data,
    draw_fields=_draw_fields,
)
