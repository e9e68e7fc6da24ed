"""The saved model: what it is made of, and how it did on the test rows."""

from collections.abc import Iterator

import numpy as np

from harness.evaluation import wording
from harness.report import markdown as md
from harness.report.context import Report


def section(report: Report) -> Iterator[str]:
    if report.winner:
        yield "## The saved model"
        yield from _members(report)
        yield from _on_test_rows(report)


def _members(report: Report) -> Iterator[str]:
    winner, seeds = report.winner, report.summary["seeds"]
    labels = [report.label_of(member["config"]) for member in winner["members"]]
    names = [md.text(report.name(label)) for label in labels]
    sentences = [f"It blends {md.listed(names)}." if len(names) > 1 else f"It is {names[0]}."]
    if winner["refitted"]:
        sentences.append("It was refitted on all rows, once the test figures below were recorded.")
    elif seeds > 1:
        sentences.append(f"It averages the fits of {seeds} seeds.")
    if winner["smooth"]:
        sentences.append("Its derivatives are continuous.")
    else:
        sentences.append("Its derivatives are not continuous; `winner.smooth=true` asks for that.")
    yield " ".join(sentences)
    if len(names) > 1:
        yield "Each output is a weighted sum of these, with weights from out-of-fold predictions alone:"
        outputs = report.table.outputs[: wording.MOST_OUTPUTS]
        rows = [
            [name, *(f"{member['weights'][output]:.2g}" for output in outputs), md.text(report.chosen(label))]
            for name, label, member in zip(names, labels, winner["members"], strict=True)
        ]
        yield md.table(["Member", *map(md.text, outputs), "Settings"], rows)
    if screened := winner["screened_out"]:
        left_out = md.listed(md.text(report.name(report.label_of(config))) for config in screened)
        yield f"Left out for predictions that stray where no held-out row can show it: {left_out}."
    if wild := winner.get("wild_fits"):
        yield f"Left out, as far from the other fits or from the table's rows: {'; '.join(map(md.text, wild))}."


def _on_test_rows(report: Report) -> Iterator[str]:
    winner, held_out = report.winner, report.held_out
    tested, true = report.study.predictions[held_out.test], held_out.true[held_out.test]
    low, high = (tested[[f"{end}:{name}" for name in report.table.outputs]].to_numpy() for end in ("low", "high"))
    widths, covered = (high - low).mean(0) / 2, ((low <= true) & (true <= high)).mean(0)
    rows = [
        [
            md.text(name),
            *(wording.physical(winner[f"test_{metric}:{name}"], 3) for metric in ("rmse", "mae")),
            *([f"±{wording.physical(width)}", md.percent(share)] if np.isfinite(width) else ["too few cases", "–"]),
        ]
        for name, width, share in zip(report.table.outputs[: wording.MOST_OUTPUTS], widths, covered, strict=False)
    ]
    count, cases = int(held_out.test.sum()), len(np.unique(held_out.cases[held_out.test]))
    of_cases = f" of {md.counted(cases, 'case')}" if cases < count else ""
    yield f"On the {md.counted(count, 'test row')}{of_cases} alone, in each output's own units:"
    interval = f"Mean {md.percent(winner['interval_level'])} interval"
    yield md.table(["Output", "RMSE", "Mean absolute error", interval, "Values inside it"], rows)
    if winner["tail_values"] and np.isfinite(widths).all():
        tail_values = md.counted(winner["tail_values"], "test value")
        yield f"Of the {tail_values} in the tail, {md.percent(winner['tail_coverage'])} are inside their intervals."
    scaled = [
        f"{md.metric_words(metric)} is {md.number(winner[metric])}"
        for metric in ("test_mse", "test_tail_mse", "test_max_error")
        if np.isfinite(winner[metric] or np.nan)
    ]
    if scaled:
        yield f"Scaled like the configurations' errors, its {md.listed(scaled)}."
