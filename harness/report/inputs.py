"""The saved model against its main inputs, and how much each input matters."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from harness.evaluation import wording
from harness.evaluation.sensitivity import total_indices
from harness.figures import drawing, sweeps
from harness.report import markdown as md
from harness.report.context import Report
from harness.surrogate import Surrogate

_PREDICTIONS, _LEAST_DRAWS, _MOST_DRAWS = 16_000, 128, 2048
_MOST_DRAWN_OUTPUTS, _MOST_LISTED_INPUTS = 4, 10
_NEGLIGIBLE = 0.001  # of an output's variance
_CURVES_AT = (0.1, 0.5, 0.9)  # quantiles of the input that gives the colour


def section(report: Report) -> Iterator[str]:
    if not (report.shows_model and report.model):
        return
    shares = _shares(report, report.model)
    if not report.table.coordinates:  # a field has figures of its own
        yield from _curves(report, report.model, shares)
    if len(shares) > 1:
        yield from _table(shares)


def _shares(report: Report, model: Surrogate) -> pd.DataFrame:
    """[inputs, outputs], the input that matters most first. A field's coordinates count as one input."""
    table = report.table
    owners = np.array([name for name in table.inputs for _ in table.categories.get(name, [name])])
    inputs = {name: np.flatnonzero(owners == name).tolist() for name in table.inputs if name not in table.coordinates}
    if table.coordinates:
        inputs[f"position ({', '.join(table.coordinates)})"] = np.flatnonzero(
            np.isin(owners, table.coordinates)
        ).tolist()
    draws = int(np.clip(_PREDICTIONS // len(inputs), _LEAST_DRAWS, _MOST_DRAWS))
    found = total_indices(model.predict, model.outside, report.dataset.rows.x, list(inputs.values()), draws)
    shares = pd.DataFrame(found, list(inputs), table.outputs).iloc[:, : wording.MOST_OUTPUTS]
    return shares.loc[shares.mean(axis=1).sort_values(ascending=False).index]


def _table(shares: pd.DataFrame) -> Iterator[str]:
    def cell(share: float, largest: float) -> str:
        if np.isnan(share):
            return "–"
        words = f"below {md.percent(_NEGLIGIBLE)}" if share < _NEGLIGIBLE else md.small_percent(min(share, 1))
        return md.bold_if(share == largest > 0, words)

    yield "## Which inputs matter"
    yield (
        "The share of each output's variance that an input takes part in (its total Sobol' index), by the model, "
        "within the data's envelope. Inputs that act together can add up to over 100 %, and inputs that the table "
        "varies together to less."
    )
    shown, largest = shares.head(_MOST_LISTED_INPUTS), shares.max()
    rows = [[md.text(name), *map(cell, row, largest)] for name, row in shown.iterrows()]
    yield md.table(["Input", *map(md.text, shares)], rows)
    if len(others := shares.iloc[_MOST_LISTED_INPUTS:].dropna()):
        most = md.small_percent(others.to_numpy().max())
        yield f"None of the {md.counted(len(others), 'other input')} has a share above {most}."
    if tied := list(shares.index[shares.isna().all(axis=1)]):
        yield f"The table never varies {md.names(tied, _MOST_LISTED_INPUTS)} alone, so it cannot tell that share."


def _curves(report: Report, model: Surrogate, shares: pd.DataFrame) -> Iterator[str]:
    table, outputs = report.table, report.table.outputs[:_MOST_DRAWN_OUTPUTS]
    frame = table.frame.iloc[:: -(-len(table.frame) // 200_000)]
    movable = [name for name in shares.dropna().index if name not in table.categories and frame[name].nunique() > 1]
    if not movable:
        return
    across = min(2, len(movable))
    figure, panels = drawing.panels(len(outputs) * across, across=across, size=(4.5, 2.2), sharey="row")
    views: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for row, output in enumerate(outputs):
        # Each of an output's two main inputs is drawn along an axis, with the other as the colour.
        main = list(shares.loc[movable, output].nlargest(across).index)
        for column, view in enumerate(zip(main, reversed(main), strict=True)):
            views[view][output] = panels[row * across + column]
    for (along, coloured), by_output in views.items():
        _draw_view(model, frame, along, coloured, by_output)
    caption = "Lines are the model, and bands its 90 % intervals, as far as the data's envelope reaches. "
    if len(table.inputs) > 1:
        caption += "Each line holds the other inputs as they are in the large dots; the small dots are the other rows."
    else:
        caption += "Dots are the table's rows."
    yield report.figure(figure, "model", caption)


def _draw_view(model: Surrogate, frame: pd.DataFrame, along: str, coloured: str, panels: dict[str, Any]) -> None:
    scale = (LogNorm if sweeps.is_logarithmic(frame[coloured]) else Normalize)(*frame[coloured].agg(["min", "max"]))
    colours = ScalarMappable(scale, drawing.SHADES)
    dots, plain = frame.iloc[drawing.thinned(len(frame))], along == coloured
    for output, axes in panels.items():
        shades = drawing.NEUTRAL_COLOUR if plain else colours.to_rgba(dots[coloured].to_numpy())
        size = 14 if len(dots) < 100 else 6 if len(dots) < 1000 else 3
        axes.scatter(dots[along], dots[output], size, color=shades, alpha=0.5, linewidths=0)
        sweeps.name_axes(axes, frame[along], frame[output])
        axes.set_ylim(axes.get_ylim())  # a wide band must not flatten the data
        if not plain:
            axes.figure.colorbar(colours, ax=axes, label=drawing.plain(coloured), pad=0.02)
    for quantile in [0.5] if plain else _CURVES_AT:
        at = sweeps.typical_row(frame[model.inputs], along, {} if plain else {coloured: quantile})
        sweep, on_line = sweeps.sweep(model, at, frame[along]), sweeps.rows_at(frame, at.drop(along))
        on_line = on_line.iloc[drawing.thinned(len(on_line))]
        colour = drawing.COLOURS[0] if plain else colours.to_rgba(at[coloured])
        for output, axes in panels.items():
            sweeps.draw(axes, sweep, output, colour)
            if len(model.inputs) > 1:
                sweeps.draw_rows(axes, on_line[along], on_line[output], colour)
