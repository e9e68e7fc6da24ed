"""The look that all figures share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from PIL import Image

from harness.evaluation.comparisons import Estimate

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    "lines.markersize": 4,
    "lines.linewidth": 1.4,
}
COLOURS = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #17becf #bcbd22 #7f7f7f #003f5c #ffb000".split()  # noqa: SIM905
BASELINE_COLOUR = "#000000"


def plain(given: object) -> str:
    """Users' text, which Matplotlib must not read as mathematics, nor hide for its leading underscore."""
    return ("\u200b" if str(given).startswith("_") else "") + str(given).replace("$", r"\$")


def panels(
    count: int, across: int = 3, size: tuple[float, float] = (3.4, 2.9), **shared: Any
) -> tuple[Figure, list[Any]]:
    across = min(across, count)
    down = -(-count // across)
    figure = Figure(figsize=(max(size[0] * across, 6.4), size[1] * down + 0.6), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    """One legend under the panels, with each label once."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        across = max(1, int(figure.get_figwidth() / (0.75 + 0.075 * max(map(len, entries)))))
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=min(across, 5))


def estimates_line(axes: Axes, x: Sequence[Any], found: Sequence[Estimate], band: bool = True, **style: Any) -> None:
    value, low, high = (np.array([getattr(own, part) for own in found]) for part in ("value", "low", "high"))
    axes.plot(x, value, marker="o", **style)
    if band:
        axes.fill_between(x, low, high, color=style["color"], alpha=0.12, linewidth=0)
    log_scale(axes)


def log_scale(axes: Axes) -> None:
    if axes.dataLim.y1 > 0:
        axes.set_yscale("log")


def ticks(axes: Axes, places: Sequence[float], labels: Sequence[str]) -> None:
    axes.set_xticks(places, labels)
    axes.xaxis.set_minor_locator(NullLocator())


def save(figure: Figure, path: Path) -> None:
    """With a palette, a figure takes a third of the space."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure.set_dpi(110)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(path)
