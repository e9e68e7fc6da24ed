"""How long each command takes, imports included."""

import tempfile

from benchmarks.common import Row, row, timed
from harness.data.burgers import burgers_frame


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as out:
        burgers_frame().to_csv(f"{out}/rows.csv", index=False)
        seconds = {
            "--help": timed("harness.run", "--help"),
            "the list of studies": timed("harness.run"),
            "a mistyped key": timed("harness.run", "study=smoke", "seed=3", status=2),
            "dry_run of burgers_k_sweep": timed("harness.run", "study=burgers_k_sweep", "dry_run=true"),
            "smoke": timed("harness.run", "study=smoke", f"out={out}"),
            "smoke again, with nothing to train": timed("harness.run", "study=smoke", f"out={out}"),
            "report of smoke": timed("harness.report", "study=smoke", f"out={out}"),
            "describe, 13,824 rows": timed("harness.describe", f"data={out}/rows.csv"),
            "predict, 13,824 rows": timed(
                "harness.predict", f"model={out}/smoke/model", f"data={out}/rows.csv", f"to={out}/p.csv"
            ),
        }
    return [row(case, "time", value, "s") for case, value in seconds.items()]
