"""The report's sections, in order. Each is a generator of Markdown blocks, and yields none if it has nothing to say."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib

from harness.report import drawing, equal_size, leaderboard, quality, searching, winner
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.paper import claims as paper_claims
from harness.report.paper import figures as paper_figures
from harness.study.evidence import Evidence
from harness.study.plan import Plan


def write_report(evidence: Evidence, to: Path) -> None:
    (to / "figures").mkdir()
    study = evidence.study
    report = Report(study, Plan(study.spec, evidence.table), evidence.store, to)
    findings = [paper_claims.finding, quality.finding, leaderboard.finding, equal_size.finding]
    findings.insert(0 if study.spec.winner.members > 1 else len(findings), winner.finding)
    sections = [
        *(paper_claims.section, quality.section, leaderboard.section, equal_size.section, searching.section),
        *(paper_figures.section, leaderboard.loss_curves, winner.section),
    ]
    blocks = [f"# {md.text(study.spec.name)}", md.text(study.spec.description), "## Finding"]
    # Matplotlib warns of glyphs that its font lacks and of axes with no positive value; the figure is still right.
    with matplotlib.rc_context(drawing.STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        if report.ranking.empty:
            blocks.append("No fit trained soundly, so there is nothing to compare.")
        else:
            blocks += [block for part in findings for block in part(report)]
        blocks += leaderboard.casualties(report)
        if not report.ranking.empty:
            blocks += [block for part in sections for block in part(report)]
        blocks += _method(report)
    (to / "report.md").write_text("\n\n".join(filter(None, blocks)) + "\n", "utf-8")


def _method(report: Report) -> Iterator[str]:
    table, summary, dataset = report.table, report.summary, report.plan.datasets[report.plan.reference]
    tails = []
    for name, y, tail in zip(table.outputs, dataset.rows.y.T, dataset.rows.tail.T, strict=True):
        if tail.any() and not tail.all():
            low, high, where = y[~tail].min(), y[~tail].max(), y[tail]
            sides = [f"below {low:.4g}"] * bool((where < low).any()) + [f"above {high:.4g}"] * bool(
                (where > high).any()
            )
            sides += ["in sparse stretches inside its range"] * bool(((where > low) & (where < high)).any())
            tails.append(
                f"{md.text(name)} {md.listed(sides)} ({md.counted(int(tail[dataset.split.test].sum()), 'test row')})"
            )
    rule = "where its values are least dense (5 % of the non-test rows)" + ", or past the threshold given" * bool(
        report.spec.tail
    )
    training = summary["last_training"]
    took = ""
    if "workers" in training:
        trained, workers = md.counted(training["fits_trained"], "fit"), md.counted(training["workers"], "worker")
        took = f" The last run trained {trained} in {training['seconds']:.0f} s on {workers}."
    lines = [
        f"**Data.** {len(table.frame):,} rows: {md.listed(map(md.text, table.inputs))} → "
        f"{md.listed(map(md.text, table.outputs))}. Hash `{summary['data_hash']}`.",
        *map(md.text, summary["notes"]),
        f"**Split.** The {dataset.split.test.sum():,} test rows are {md.text(dataset.split.description)}, and steer no "
        f"choice. Each of {md.counted(summary['seeds'], 'seed')} validates on one of {dataset.split.folds} folds of "
        "the other rows, and trains on the rest.",
        "**Errors** are on outputs scaled to 0..1 by the training rows' range, and averaged over outputs.",
        f"**An output's tail** is {rule}" + (f": {'; '.join(tails)}." if tails else "."),
        "**Intervals** in brackets are 95 % Student intervals of the geometric mean over seeds. They show how training "
        "varies, not how another draw of test rows would. A ratio pairs the same seeds. Its verdict (better, worse or "
        "not shown) allows for the number of comparisons beside it by Holm's method, so an interval can exclude 1 and "
        "the difference still be not shown.",
        f"**Machine.** {md.text(training['hardware'])}.{took} "
        f"{', '.join(f'{name} {md.text(version)}' for name, version in summary['versions'].items())}.",
    ]
    yield from ["## Method", "\n".join(f"- {line}" for line in lines)]
    yield "To remake this report (`spec.yaml` has every setting, and `results.parquet` every fit):"
    yield md.code_block(summary["command"])
