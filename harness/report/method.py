"""How the results were made, and how to read them."""

from collections.abc import Iterator

import numpy as np

from harness.report import markdown as md
from harness.report.context import Report
from harness.report.fits import ENOUGH_TEST_CASES

_MOST_NAMES = 12


def section(report: Report) -> Iterator[str]:
    table, summary, split = report.table, report.summary, report.dataset.split
    lines = [
        f"**Data.** {len(table.frame):,} rows: {md.names(table.inputs, _MOST_NAMES)} → "
        f"{md.names(table.outputs, _MOST_NAMES)}. Hash `{summary['data_hash']}`.",
        *map(md.text, summary["notes"]),
        f"**Cases.** {_cases(report)} The test set holds {md.text(split.description)}. It has "
        f"{md.counted(int(split.test.sum()), 'row')}, and steers no choice. Each of "
        f"{md.counted(summary['seeds'], 'seed')} validates on one of {split.folds} folds of the other cases, and "
        "trains on the rest.",
        "**Scaled errors** (MSE, MAE and worst error) are on outputs scaled to 0..1 by the non-test rows' range, and "
        "averaged over outputs. An RMSE is in its output's own units.",
        _tails(report),
        "**Brackets** are 95 % intervals. They count the noise of the held-out cases, of the seeds and of the "
        "training sample. A ratio pairs the same seeds on the same cases. Where fewer than "
        f"{ENOUGH_TEST_CASES} test cases fall under an error, a ratio also counts the out-of-fold cases, if they are "
        "of the same kind, and so differs from the ratio of the test errors. A verdict (better, worse or not shown) "
        "allows for the number of comparisons beside it, so an interval can exclude 1 and the difference still be not "
        "shown.",
        _machine(report),
    ]
    yield from ["## Method", md.bullets(lines)]
    if summary["command"]:
        yield "To remake this report (`spec.yaml` has every setting, and `results.parquet` every fit):"
        yield md.code_block(summary["command"])


def _cases(report: Report) -> str:
    split = report.dataset.split
    count, tested = len(np.unique(split.cases)), len(np.unique(split.cases[split.test]))
    if count == len(split.cases):
        return "Each row is a case of its own."
    return (
        f"The rows make {count:,} independent cases ({md.text(split.noun)}), {tested:,} of them for testing. A case "
        "is held out whole."
    )


def _tails(report: Report) -> str:
    rows, tails = report.dataset.rows, []
    for name, y, tail in zip(report.table.outputs[:_MOST_NAMES], rows.y.T, rows.tail.T, strict=False):
        if tail.any() and not tail.all():
            low, high, rare = y[~tail].min(), y[~tail].max(), y[tail]
            sides = {
                f"below {low:.4g}": rare < low,
                f"above {high:.4g}": rare > high,
                "in sparse stretches inside its range": (rare > low) & (rare < high),
            }
            where = md.listed(words for words, found in sides.items() if found.any())
            tested = md.counted(int(tail[report.dataset.split.test].sum()), "test row")
            tails.append(f"{md.text(name)} {where} ({tested})")
    rule = "**An output's tail** is where its values are least dense (5 % of the non-test rows)"
    if report.spec.tail:
        rule += ", or past the threshold given"
    return f"{rule}: {'; '.join(tails)}." if tails else f"{rule}."


def _machine(report: Report) -> str:
    training = report.summary["last_training"]
    sentences = [training["hardware"]]
    if "workers" in training:
        trained, workers = md.counted(training["fits_trained"], "fit"), md.counted(training["workers"], "worker")
        sentences.append(f"The last run trained {trained} in {training['seconds']:.0f} s on {workers}")
    if training.get("device"):
        sentences.append(f"Devices: {training['device']}")
    versions = report.summary["versions"]
    sentences.append(", ".join(f"{name} {version}" for name, version in versions.items()))
    return "**Machine.** " + " ".join(f"{md.text(sentence).rstrip('.')}." for sentence in sentences)
