"""Where the saved model is least reliable."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.evaluation import wording
from harness.evaluation.weak_spots import WeakSpot, rmse_by_stretch, weak_spots
from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report

_STRETCHES, _MOST_LABELS, _MOST_ROWS = 8, 16, 200_000
_MOST_PANELS, _MOST_SPOTS = 6, 2
_WEAK_COLOUR = "#b2182b"


@dataclass(frozen=True)
class _Stretches:
    """One input, cut into stretches that have about equally many held-out rows."""

    input: str
    of_row: np.ndarray
    names: list[str]


def stretch_words(low: float, high: float) -> str:
    for digits in range(3, 7):
        if (ends := [wording.setting(low, digits), wording.setting(high, digits)])[0] != ends[1]:
            return " to ".join(ends)
    return wording.setting(low)


def _cut(values: pd.Series, labelled: bool) -> _Stretches:
    if labelled:
        common = values.value_counts().index[:_MOST_LABELS]
        of_row, labels = pd.factorize(values.astype(object).where(values.isin(common), "any other"), sort=True)
        return _Stretches(str(values.name), of_row, list(labels))
    count = min(_STRETCHES, len(values) // 8 + 2)
    places = values if values.nunique() <= _STRETCHES else (values.rank(method="min") - 1) * count // len(values)
    of_row = pd.factorize(places, sort=True)[0]
    ends = values.groupby(of_row).agg(["min", "max"]).to_numpy()
    ends = np.where(abs(ends) < 1e-13 * abs(ends).max(), 0, ends)  # as sin(pi) is
    return _Stretches(str(values.name), of_row, [stretch_words(low, high) for low, high in ends])


def _find(report: Report) -> tuple[np.ndarray, list[_Stretches], list[WeakSpot]]:
    held_out, table = report.held_out, report.table
    kept = np.arange(len(held_out.rows))
    if len(kept) > _MOST_ROWS:
        kept = np.random.default_rng(0).choice(kept, _MOST_ROWS, replace=False)
    frame, errors = table.frame.iloc[held_out.rows[kept]], held_out.errors[kept, : wording.MOST_OUTPUTS]
    cuts = [_cut(frame[name], name in table.categories) for name in table.inputs]
    cuts = [cut for cut in cuts if len(cut.names) > 1]
    return errors, cuts, weak_spots(errors, [cut.of_row for cut in cuts], held_out.cases[kept])


def section(report: Report) -> Iterator[str]:
    if not report.winner:
        return
    errors, cuts, spots = _find(report)
    lines = [
        f"{md.text(output)} is least reliable where {md.text(cuts[spot.input].input)} is "
        f"{md.text(cuts[spot.input].names[spot.stretch])}: {spot.excess:.1f}× its overall RMSE."
        for number, output in enumerate(report.table.outputs)
        for spot in [spot for spot in spots if spot.output == number][: _MOST_SPOTS if report.shows_model else 1]
    ]
    if not report.shows_model:
        yield " ".join(lines)
        return
    yield "## Where it is weak"
    cases = md.counted(len(np.unique(report.held_out.cases)), "held-out case")
    yield md.bullets(lines) or f"The {cases} show no stretch of any input with a larger error than chance would give."
    yield _against_truth(report)
    if spots:
        yield _along_inputs(report, errors, cuts, spots[:_MOST_PANELS])


def _against_truth(report: Report) -> str:
    held_out, outputs = report.held_out, report.table.outputs[: wording.MOST_OUTPUTS]
    figure, panels = drawing.panels(len(outputs), across=2 if len(outputs) == 4 else 3, size=(3.6, 2.3))
    for axes, name, true, errors in zip(panels, outputs, held_out.true.T, held_out.errors.T, strict=False):
        shown = np.union1d(drawing.thinned(len(true)), np.abs(errors).argsort()[-100:])
        size = 8 if len(shown) < 100 else 3
        axes.plot(true[shown], errors[shown], ".", color=drawing.NEUTRAL_COLOUR, alpha=0.6, markersize=size)
        axes.set(xlabel=drawing.plain(f"true {name}"), ylabel="predicted − true")
        axes.locator_params(nbins=5)
    return report.figure(figure, "winner_errors", "The error on test and out-of-fold rows, in each output's units.")


def _along_inputs(report: Report, errors: np.ndarray, cuts: list[_Stretches], spots: list[WeakSpot]) -> str:
    figure, panels = drawing.panels(len(spots), across=2 if len(spots) == 4 else 3, size=(3.4, 2.4))
    for axes, spot in zip(panels, spots, strict=True):
        cut, places = cuts[spot.input], range(len(cuts[spot.input].names))
        colours = [_WEAK_COLOUR if place == spot.stretch else "#9a9a9a" for place in places]
        axes.bar(places, rmse_by_stretch(errors, cut.of_row)[:, spot.output], color=colours)
        axes.axhline(spot.rmse / spot.excess, color=drawing.NEUTRAL_COLOUR, linestyle=":")
        axes.set_xticks(places, map(drawing.plain, cut.names), rotation=45, ha="right", fontsize=7.5)
        axes.set(xlabel=drawing.plain(cut.input), ylabel=drawing.plain(f"RMSE of {report.table.outputs[spot.output]}"))
        axes.grid(False, axis="x")
    caption = "The same rows along the inputs that have a weak stretch, in red. The dotted line is the RMSE of all."
    return report.figure(figure, "winner_reliability", caption)
