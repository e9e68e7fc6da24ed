"""A model along one input, with the others held: computing that curve, and drawing it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from harness.figures import drawing
from trainables.decades import spans_decades

if TYPE_CHECKING:
    from harness.surrogate import Surrogate

POINTS = 120
_SAME = 0.01  # of an input's range: a measured condition drifts a little along a sweep


@dataclass(frozen=True)
class Sweep:
    along: np.ndarray  # [points]
    predicted: pd.DataFrame  # [points, outputs], as are the ends of the 90 % intervals
    low: pd.DataFrame
    high: pd.DataFrame
    outside: np.ndarray  # bool [points]


def is_logarithmic(values: pd.Series) -> bool:
    return values.dtype.kind == "f" and values.min() > 0 and spans_decades(values.to_numpy())


def spaced(values: pd.Series, count: int) -> np.ndarray:
    """Evenly over the range of these values."""
    return (np.geomspace if is_logarithmic(values) else np.linspace)(values.min(), values.max(), count)


def evaluate(model: "Surrogate", rows: pd.DataFrame, along: str) -> Sweep:
    low, high = model.interval(rows)
    return Sweep(rows[along].to_numpy(), model.predict(rows), low, high, model.outside(rows))


def sweep(model: "Surrogate", at: pd.Series, known: pd.Series) -> Sweep:
    """Over the range of `known`, which is one input's column of the table."""
    along = str(known.name)
    return evaluate(model, pd.DataFrame({**at, along: spaced(known, POINTS)}), along)


def typical_row(inputs: pd.DataFrame, along: str | None, quantiles: Mapping[str, float]) -> pd.Series:
    """A real row near these quantiles of some inputs, and else near the middle. Medians may lie off the data."""
    distance = np.zeros(len(inputs))
    for name, values in inputs.items():
        if values.dtype.kind not in "fiu":
            distance += 0.1 * (values != values.mode()[0]).to_numpy()
        else:
            weight = 10 * inputs.shape[1] if name in quantiles else 0.01 if name == along else 1
            ranks = (values.rank().to_numpy() - 0.5) / len(values)
            distance += weight * (ranks - quantiles.get(str(name), 0.5)) ** 2
    return inputs.iloc[int(distance.argmin())]


def row_near(known: pd.DataFrame, along: str | None, chosen: Mapping[str, Any]) -> pd.Series:
    """A real row near these values of some inputs."""
    alike = rows_at(known, pd.Series({name: value for name, value in chosen.items() if isinstance(value, str)}))
    known = alike if len(alike) else known
    quantiles = {
        name: ((known[name] < value).mean() + (known[name] <= value).mean()) / 2
        for name, value in chosen.items()
        if not isinstance(value, str)
    }
    return typical_row(known, along, quantiles)


def rows_at(frame: pd.DataFrame, at: pd.Series, within: float = _SAME) -> pd.DataFrame:
    """The rows whose inputs have these values."""
    matches = np.ones(len(frame), bool)
    for name, value in at.items():
        values = frame[name]
        if isinstance(value, str):
            matches &= (values.astype(str) == value).to_numpy()
        else:
            scale = abs(value) if is_logarithmic(values) else values.max() - values.min()
            matches &= ((values - value).abs() <= within * scale + 1e-12 * abs(value)).to_numpy()
    return frame[matches]


def draw(axes: Axes, curve: Sweep, output: str, colour: Any, label: str | None = None) -> None:
    """The part that lies within the data's envelope."""
    low, high, predicted = (frame[output].mask(curve.outside) for frame in (curve.low, curve.high, curve.predicted))
    axes.fill_between(curve.along, low, high, color=colour, alpha=0.22, linewidth=0)  # it skips what is not finite
    axes.plot(curve.along, predicted, color=colour, label=label)


def draw_rows(axes: Axes, x: pd.Series, y: pd.Series, colour: Any) -> None:
    size = 4.5 if len(x) < 60 else 2.8
    axes.plot(x, y, "o", color=colour, markeredgecolor="black", markeredgewidth=size / 9, markersize=size)


def name_axes(axes: Axes, x: pd.Series, y: pd.Series) -> None:
    """Each axis gets its column's name, and logarithms if it spans decades."""
    axes.set(xlabel=drawing.plain(x.name), ylabel=drawing.plain(y.name))
    axes.set(xscale="log" if is_logarithmic(x) else "linear", yscale="log" if is_logarithmic(y) else "linear")
