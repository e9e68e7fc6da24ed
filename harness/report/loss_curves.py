"""How the networks' training went."""

from collections.abc import Iterator

from harness.figures import drawing
from harness.report.context import Report

_MOST_CURVES = 12
_TITLES = {"L_f": "training loss L_f", "L_c": "gates' training loss L_c", "val_mse": "validation MSE"}


def section(report: Report) -> Iterator[str]:
    curves = {label: report.curves(label) for label in report.best_of_each(report.series)[:_MOST_CURVES]}
    titles = {key: title for key, title in _TITLES.items() if any(curve[key].any() for curve in curves.values())}
    if not titles:
        return
    figure, panels = drawing.panels(len(titles))
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for label, curve in curves.items():
            if curve[key].any():
                name = report.series[label] if report.sampled else report.name(label)
                axes.plot(curve.index, curve[key], color=report.colour(label), label=drawing.plain(name))
        axes.set(xlabel="step", ylabel=title)
        drawing.log_scale(axes)
        axes.locator_params(axis="x", nbins=5)
    drawing.legend(figure)
    yield "## Loss curves"
    caption = (
        "The best configuration of each kind; medians over seeds. A training loss is its mean since the point "
        "before, on the model's own output scale."
    )
    yield report.figure(figure, "loss_curves", caption)
