"""For a table that has grown: what each earlier model promised, and how it did on the rows that came after it."""

from collections.abc import Iterator

import numpy as np

from harness.evaluation import wording
from harness.report import markdown as md
from harness.report.context import Report


def section(report: Report) -> Iterator[str]:
    if not (rounds := report.summary.get("previous")):
        return
    outputs = list(rounds[-1]["rmse"])[: wording.MOST_OUTPUTS]
    rows = []
    for earlier in rounds:
        cells = [f"{earlier['rows']:,}", f"{earlier['new_rows']:,}"]
        for name in outputs:
            real, stated = (np.float64((earlier[key] or {}).get(name)) for key in ("rmse", "expected"))
            cells.append(wording.physical(real) + ("" if np.isnan(stated) else f" (stated {wording.physical(stated)})"))
        rows.append(cells)
    yield "### Earlier models on the rows added since"
    yield (
        "Each earlier model's RMSE on rows that did not exist when it was made. Rows that were run because the model "
        "was unsure of them have larger errors than it states for a typical case."
    )
    yield md.table(["Rows that it knew", "Rows added", *map(md.text, outputs)], rows)
