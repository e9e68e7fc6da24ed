"""The saved model: what it is made of, how good it is, and where it is least reliable."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.data.dataset import span_of
from harness.report import drawing
from harness.report import markdown as md
from harness.report.context import Report

_BINS, _MOST_PANELS, _MOST_POINTS = 8, 12, 4000
_NOTABLE = 1.25
_COLOUR = "#444444"


def finding(report: Report) -> Iterator[str]:
    if not (winner := report.summary["winner"]):
        yield "No model was saved: none that can be saved trained soundly with every seed."
        return
    members, seeds = winner["members"], report.summary["seeds"]
    names = [md.text(report.name(report.label_of(member["config"]))) for member in members]
    what = f"blends {md.listed(names)}" if len(members) > 1 else f"is {names[0]}"
    rivals = report.best_of_each(report.settings["model"])[:1]
    rivals += [
        own for own in report.best_of_each(report.settings["family"]) if own not in rivals and report.curves(own).empty
    ]
    errors = report.ranking.loc[rivals, "test_mse"].clip(1e-300)
    names = [
        "the best configuration's fits taken singly",
        *(f"the best {md.text(report.series[own])}" for own in rivals[1:]),
    ]
    margins = [
        f"{md.factor(winner['test_mse'] / error)}× that of {name}" for name, error in zip(names, errors, strict=True)
    ]
    weakest = _weakest(report)
    yield (
        f"**The saved model** {what}{f', averaged over {seeds} seeds' * (seeds > 1)}. Its test MSE is "
        f"{md.number(winner['test_mse'])}, {md.listed(margins)}. {weakest}"
    )


def _residuals(report: Report, kinds: tuple[str, ...]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Those rows of the table, with their predictions and true outputs."""
    own = report.study.predictions[report.study.predictions["kind"].isin(kinds)]
    rows = report.table.frame.iloc[own["row"]]
    predicted = own[[f"predicted:{name}" for name in report.table.outputs]].to_numpy()
    return rows, predicted, rows[report.table.outputs].to_numpy(float)


def _error_by_input(report: Report) -> dict[str, pd.DataFrame]:
    """For each input, the held-out rows' RMS error in bins of it, over their overall RMS error."""
    rows, predicted, y = _residuals(report, ("test", "validation"))
    squared = (((predicted - y) / span_of(report.table.y)) ** 2).mean(1)
    found = {}
    for name in report.table.inputs if squared.any() else []:
        values = rows[name].reset_index(drop=True)
        few = name in report.table.categories or values.nunique() <= _BINS
        bins = (
            values
            if few
            else np.floor(values.rank(method="min").sub(1) * min(_BINS, len(values) // 8 + 2) / len(values))
        )
        grouped = pd.DataFrame({"value": values, "squared": squared}).groupby(bins.to_numpy())
        table = grouped.agg(low=("value", "min"), high=("value", "max"), error=("squared", "mean"))
        if len(table) > 1:
            found[name] = table.assign(error=(table["error"] / squared.mean()) ** 0.5)
    return dict(sorted(found.items(), key=lambda item: -item[1]["error"].max()))


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{round(value, 14):.{digits}g}') + 0:,g}"


def _range(row: pd.Series) -> str:
    if isinstance(row["low"], str):
        return row["low"]
    for digits in range(3, 7):
        low, high = _rounded(row["low"], digits), _rounded(row["high"], digits)
        if low != high:
            return f"{low} to {high}"
    return _rounded(row["low"], 4)


def _weakest(report: Report) -> str:
    by_input = _error_by_input(report)
    places = [
        f"{md.text(name)} is {md.text(_range(worst))} ({worst['error']:.1f}× its overall RMS error)"
        for name, bins in list(by_input.items())[:2]
        if (worst := bins.loc[bins["error"].idxmax()])["error"] >= _NOTABLE
    ]
    if places:
        return f"It is least reliable where {', and where '.join(places)}."
    return f"No stretch of any input has {_NOTABLE}× its overall RMS error." if by_input else ""


def section(report: Report) -> Iterator[str]:
    if not (winner := report.summary["winner"]):
        return
    outputs = report.table.outputs
    yield "## The saved model"
    if screened := winner["screened_out"]:
        yield (
            f"Left out, for swinging between the lines of the table's grid, where no held-out row can show it: "
            f"{'; '.join(map(md.text, screened))}."
        )
    if len(winner["members"]) > 1:
        yield "Each output is a weighted sum of these, with weights from out-of-fold predictions alone:"
        rows = [
            [md.text(report.name(label)), *(f"{w:.2g}" for w in own["weights"].values()), md.text(report.chosen(label))]
            for own in winner["members"]
            for label in [report.label_of(own["config"])]
        ]
        yield md.table(["Member", *map(md.text, outputs), "Settings"], rows)
    tail = f", and {md.percent(winner['tail_coverage'])} of the {winner['tail_values']} in the tail" * bool(
        winner["tail_values"]
    )
    cautious = winner["coverage"] > winner["interval_level"] + 0.03 and report.summary["seeds"] > 1
    caution = " They are calibrated on single fits, so for a mean of several they are cautious." * cautious
    slopes = "continuous" if winner["smooth"] else "not continuous; `winner.smooth=true` asks for that"
    yield (
        f"On the test rows its MSE is {md.number(winner['test_mse'])}, its tail MSE "
        f"{md.number(winner['test_tail_mse'])} and its worst error {md.number(winner['test_max_error'])}. Its "
        f"{md.percent(winner['interval_level'])} intervals hold {md.percent(winner['coverage'])} of the test "
        f"values{tail}.{caution} Its derivatives are {slopes}."
        + " These figures were recorded before it was refitted on all rows."
        * winner["refitted"]
    )
    test = report.study.predictions.query("kind == 'test'")
    rows = [
        [
            md.text(name),
            *(f"{winner[f'test_{metric}:{name}']:.3g}" for metric in ("rmse", "mae")),
            f"±{half:.3g}" if np.isfinite(half) else "too few rows to say",
        ]
        for name in outputs
        for half in [(test[f"high:{name}"] - test[f"low:{name}"]).to_numpy().mean() / 2]
    ]
    yield md.table(["Output, in its own units", "Test RMSE", "Test MAE", "Mean interval"], rows)
    yield _errors_figure(report)
    if by_input := dict(list(_error_by_input(report).items())[:_MOST_PANELS]):
        yield _reliability_figure(report, by_input)


def _errors_figure(report: Report) -> str:
    outputs, (_, predicted, y) = report.table.outputs[:_MOST_PANELS], _residuals(report, ("test",))
    every = -(-len(y) // _MOST_POINTS)
    figure, axes = drawing.panels(len(outputs), across=2 if len(outputs) == 4 else 3, size=(4, 2.6))
    for own, name, guess, true in zip(axes, outputs, predicted[::every].T, y[::every].T, strict=False):
        own.plot(true, guess - true, ".", color=_COLOUR, alpha=0.6, markersize=3)
        own.set(xlabel=drawing.plain(f"true {name}"), ylabel="predicted − true")
    return report.figure(figure, "winner_errors", "The saved model's error on the test rows, in physical units.")


def _reliability_figure(report: Report, by_input: dict[str, pd.DataFrame]) -> str:
    figure, axes = drawing.panels(len(by_input), sharey=True)
    for own, (name, bins) in zip(axes, by_input.items(), strict=True):
        bins = bins.nlargest(16, "error").sort_index()
        own.bar(range(len(bins)), bins["error"], color=_COLOUR)
        own.axhline(1, color="grey", linestyle=":")
        names = [drawing.plain(_range(row)) for _, row in bins.iterrows()]
        own.set_xticks(range(len(bins)), names, rotation=45, ha="right", fontsize=7.5)
        own.set(xlabel=drawing.plain(name), ylabel="RMS error / overall")
    caption = "Where the model is least reliable: its error on test and out-of-fold rows, along each input."
    return report.figure(figure, "winner_reliability", caption)
