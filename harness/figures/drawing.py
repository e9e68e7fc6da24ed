"""The look that all figures share."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from PIL import Image

if TYPE_CHECKING:
    from harness.evaluation.comparisons import Estimate

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    "lines.markersize": 4,
    "lines.linewidth": 1.4,
    "text.usetex": False,
}
COLOURS = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #17becf #bcbd22 #7f7f7f #003f5c #ffb000".split()  # noqa: SIM905
BASELINE_COLOUR, NEUTRAL_COLOUR = "#000000", "#444444"
SHADES = ListedColormap(matplotlib.colormaps["viridis"](np.linspace(0, 0.88, 32)))  # its yellow is lost on white
MOST_POINTS = 3000  # in a panel; more would only hide each other
_STYLING = threading.RLock()  # Matplotlib's settings belong to the whole process


@contextmanager
def styled() -> Iterator[None]:
    # Matplotlib warns of glyphs that its font lacks and of axes with no positive value; the figure is still right.
    with _STYLING, matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


class Picture(Figure):
    """A figure that a notebook shows, though pyplot has never heard of it."""

    def _repr_png_(self) -> bytes:
        return png(self)


def plain(given: object) -> str:
    """Users' text, which Matplotlib must not read as mathematics, nor hide for its leading underscore."""
    return ("\u200b" if str(given).startswith("_") else "") + str(given).replace("$", r"\$")


def panels(
    count: int, across: int = 3, size: tuple[float, float] = (3.4, 2.9), **shared: Any
) -> tuple[Figure, list[Any]]:
    across = min(across, count)
    down = -(-count // across)
    figure = Picture(figsize=(max(size[0] * across, 6.4), size[1] * down + 0.6), dpi=110, layout="constrained")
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


def thinned(count: int) -> np.ndarray:
    """The numbers of the points to draw. They are drawn at random, since a stride could keep step with a sweep."""
    return np.random.default_rng(0).choice(count, min(count, MOST_POINTS), replace=False)


def estimates_line(axes: Axes, x: Sequence[Any], found: Sequence["Estimate"], band: bool = True, **style: Any) -> None:
    axes.plot(x, [estimate.value for estimate in found], marker="o", **style)
    if band:
        # From few seeds an interval can span many decades, and must not set the scale.
        low = [max(estimate.low, estimate.value / 30) for estimate in found]
        high = [min(estimate.high, estimate.value * 30) for estimate in found]
        axes.fill_between(x, low, high, color=style["color"], alpha=0.12, linewidth=0)
    log_scale(axes)


def log_scale(axes: Axes) -> None:
    if axes.dataLim.y1 > 0:
        axes.set_yscale("log")


def ticks(axes: Axes, places: Sequence[float], labels: Sequence[str]) -> None:
    axes.set_xticks(places, labels)
    axes.xaxis.set_minor_locator(NullLocator())


def png(figure: Figure) -> bytes:
    """With a palette, a figure takes a third of the space."""
    canvas, file = FigureCanvasAgg(figure), io.BytesIO()
    with styled():
        canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image = image.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    palette[np.asarray(image)[0, 0]] = 255  # the background was averaged with the palest greys
    image.putpalette(palette.tobytes())
    image.save(file, "png")
    return file.getvalue()
