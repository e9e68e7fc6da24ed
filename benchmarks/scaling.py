"""Whether a fit costs more in a large study. The fits are tiny, so that all else shows."""

import tempfile

from benchmarks.common import Row, row, timed


def measure() -> list[Row]:
    found = []
    for configurations in (20, 200):
        rates = [round(1e-3 + 1e-5 * number, 5) for number in range(configurations)]
        model = f"models={{FCN: {{family: fcn, widths: 2*16, steps: 500, lr: {rates}}}}}"
        with tempfile.TemporaryDirectory() as out:
            seconds = timed("harness.run", "study=smoke", "seeds=10", model, f"out={out}")
        case = f"{10 * configurations:,} fits"
        found += [
            row(case, "command to report", seconds, "s"),
            row(case, "a fit", 100 * seconds / configurations, "ms"),
        ]
    return found
