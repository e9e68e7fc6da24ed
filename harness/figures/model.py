"""A saved model as curves along one input, as a map over two, or as a field along its coordinates."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import fill, shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from harness.data.table import checked_inputs
from harness.evaluation.wording import setting
from harness.figures import drawing, sweeps
from harness.figures.view import View, make_view
from harness.files import replacing
from harness.reading.columns import matching_columns
from trainables.errors import UserError

if TYPE_CHECKING:
    from harness.surrogate import Surrogate

SUFFIXES = (".png", ".svg", ".pdf")
_MAP_POINTS, _MOST_FIELD_POINTS = 60, 20_000
_LONGEST_STEP = 0.25  # of a field's size: points that follow each other more closely than this are joined
_OUTSIDE = "outside the data"


def plot(
    model: "Surrogate",
    known: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    /,
    outputs: str | Sequence[str] | None = None,
    data: pd.DataFrame | None = None,
    to: str | os.PathLike[str] | None = None,
    at: Mapping[str, Any] | None = None,
    **held: Any,
) -> Figure:
    """`Surrogate.plot`. `known` holds the inputs of the model's training rows."""
    path = None if to is None else Path(to).expanduser()
    if path and (path.suffix.lower() not in SUFFIXES or path.is_dir()):
        raise UserError(f"to={to} must name a file that ends in {' or '.join(SUFFIXES)}.")
    view = make_view(model, known, x, y, outputs, {**held, **(at or {})})
    rows = None if data is None else _checked(model, data)
    with drawing.styled():
        count = len(view.outputs)
        figure, panels = drawing.panels(count, across=2 if count == 4 else 3, size=(4.2, 3.2))
        draw = _draw_field if view.whole_field else _draw_curves if len(view.axes) == 1 else _draw_map
        draw(model, view, known, rows, dict(zip(view.outputs, panels, strict=True)))
        title = _values_words(view.held[0].drop(view.compared or []))
        figure.suptitle(fill(title, int(13 * figure.get_figwidth())), fontsize=9.5)
        drawing.legend(figure)
        if path:
            with replacing(path) as file:
                figure.savefig(file, format=path.suffix.lower()[1:], dpi=150)
    return figure


def _checked(model: "Surrogate", data: pd.DataFrame) -> pd.DataFrame:
    """The user's rows under the model's names. An output that they lack is NaN."""
    data = pd.DataFrame(data)
    rows = checked_inputs(data, model.inputs, model.categories).reset_index(drop=True)
    for name in model.outputs:
        found = matching_columns(name, [str(column) for column in data])
        rows[name] = pd.to_numeric(data.rename(columns=str)[found[0]], errors="coerce").to_numpy() if found else np.nan
    return rows


def _values_words(values: pd.Series, most_letters: int = 240) -> str:
    words = ", ".join(f"{name} = {setting(value)}" for name, value in values.items())
    return drawing.plain(shorten(words, most_letters, placeholder=" …"))


def _style(view: View, number: int) -> tuple[str, str]:
    """A curve's colour and label."""
    label = _values_words(view.held[number][[view.compared]]) if view.compared else "model, 90 % interval"
    return drawing.COLOURS[number], label


def _draw_data(rows: pd.DataFrame | None, held: pd.Series, along: str, colour: str, panels: dict[str, Any]) -> None:
    if rows is not None:
        there = sweeps.rows_at(rows, held)
        there = there.iloc[drawing.thinned(len(there))]
        for output, axes in panels.items():
            sweeps.draw_rows(axes, there[along], there[output], colour)
        if len(there):
            axes.plot([], [], "o", color="white", markeredgecolor="black", label="data")
        elif len(held):
            axes.plot([], [], " ", label=f"no data at {_values_words(held, 50)}")


def _draw_curves(
    model: "Surrogate", view: View, known: pd.DataFrame, rows: pd.DataFrame | None, panels: dict[str, Any]
) -> None:
    (along,) = view.axes
    for number, held in enumerate(view.held):
        curve, (colour, label) = sweeps.sweep(model, held, along), _style(view, number)
        for output, axes in panels.items():
            sweeps.draw(axes, curve, output, colour, label)
            if curve.outside.any():
                axes.plot(curve.along, curve.predicted[output], ":", color=colour, linewidth=1)
                axes.plot([], [], ":", color="grey", label=_OUTSIDE)
            if number == 0:
                sweeps.name_axes(axes, along, curve.predicted[output])
        _draw_data(rows, held, str(along.name), colour, panels)


def _draw_map(
    model: "Surrogate", view: View, known: pd.DataFrame, rows: pd.DataFrame | None, panels: dict[str, Any]
) -> None:
    (x, y), (held,) = view.axes, view.held
    across, up = np.meshgrid(sweeps.spaced(x, _MAP_POINTS), sweeps.spaced(y, _MAP_POINTS))
    grid = pd.DataFrame({**held, x.name: across.ravel(), y.name: up.ravel()})
    predicted, outside = model.predict(grid), model.outside(grid).reshape(across.shape)
    there = sweeps.rows_at(known if rows is None else rows, held)
    there = there.iloc[drawing.thinned(len(there))]
    for output, axes in panels.items():
        values = predicted[output].to_numpy().reshape(across.shape)
        # What a model does off its data must not set the scale.
        filled = axes.contourf(across, up, values if outside.all() else np.ma.array(values, mask=outside), 14)
        axes.figure.colorbar(filled, ax=axes, label=drawing.plain(output))
        if outside.any():
            axes.contourf(across, up, outside.astype(float), [0.5, 1.5], colors="none", hatches=["//"])
            axes.fill([], [], facecolor="white", edgecolor="black", hatch="//", label=_OUTSIDE)
        if len(there):
            dots = {"color": "white", "markeredgecolor": "black", "markeredgewidth": 0.4, "markersize": 3}
            axes.plot(there[x.name], there[y.name], "o", label="data", scalex=False, scaley=False, **dots)
        sweeps.name_axes(axes, x, y)
        axes.grid(False)


def _points(model: "Surrogate", held: pd.Series, known: pd.DataFrame, rows: pd.DataFrame | None) -> pd.DataFrame:
    """Those that all cases share; or else the user's at these conditions, or the nearest training case's."""
    assert model.field
    points = model.field.points
    if points is None and rows is not None:
        points = sweeps.rows_at(rows, held)
    if points is None or points.empty:
        points = sweeps.rows_at(known, sweeps.row_near(known, None, held.to_dict())[held.index], within=0)
    return points[model.field.coordinates].iloc[:: -(-len(points) // _MOST_FIELD_POINTS)].reset_index(drop=True)


def _draw_field(
    model: "Surrogate", view: View, known: pd.DataFrame, rows: pd.DataFrame | None, panels: dict[str, Any]
) -> None:
    names = [str(axis.name) for axis in view.axes]
    for number, held in enumerate(view.held):
        points, (colour, label) = _points(model, held, known, rows), _style(view, number)
        if points.shape[1] == 1:
            points = points.sort_values(names[0])
        located = points.assign(**held)
        if len(names) == 2:
            _draw_surface(located, model.predict(located), names, panels)
        else:
            _draw_along(sweeps.evaluate(model, located, names[0]), points, names[0], colour, label, panels)
            _draw_data(rows, held, names[0], colour, panels)
        if model.outside(located).mean() > 0.5:
            where = f"{label} is" if view.compared else "these conditions are"
            next(iter(panels.values())).plot([], [], " ", label=f"{where} {_OUTSIDE}")


def _draw_surface(points: pd.DataFrame, predicted: pd.DataFrame, names: list[str], panels: dict[str, Any]) -> None:
    x, y = (points[name] for name in names)
    for output, axes in panels.items():
        dots = axes.scatter(x, y, np.clip(30_000 / len(x), 2, 30), predicted[output], linewidths=0)
        axes.figure.colorbar(dots, ax=axes, label=drawing.plain(output))
        axes.set(xlabel=drawing.plain(x.name), ylabel=drawing.plain(y.name))


def _draw_along(
    curve: sweeps.Sweep, points: pd.DataFrame, along: str, colour: str, label: str, panels: dict[str, Any]
) -> None:
    places = points.select_dtypes("number").to_numpy()
    steps = np.linalg.norm(np.diff(places, axis=0), axis=1)
    jumps = np.flatnonzero(steps > _LONGEST_STEP * np.ptp(places, axis=0).max()) + 1
    # A surface's points come in order round it, or in a few sweeps. Those of a sorted or a scattered cloud do not.
    in_order = len(jumps) < 8 and (np.diff(np.sign(np.diff(places, axis=0)), axis=0) != 0).mean(0).max() < 0.2
    for output, axes in panels.items():
        low, high, predicted = (frame[output].to_numpy() for frame in (curve.low, curve.high, curve.predicted))
        if in_order:
            for part in np.split(np.arange(len(places)), jumps):
                axes.fill_between(curve.along[part], low[part], high[part], color=colour, alpha=0.22, linewidth=0)
                axes.plot(curve.along[part], predicted[part], color=colour, label=label)
        else:
            axes.vlines(curve.along, low, high, color=colour, alpha=0.25)
            axes.plot(curve.along, predicted, ".", color=colour, markersize=3, label=label)
        axes.set(xlabel=drawing.plain(along), ylabel=drawing.plain(output))
