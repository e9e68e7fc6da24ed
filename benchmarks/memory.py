"""The most memory that any worker holds while it trains on a million rows."""

import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from benchmarks.common import Row, row, smooth_table, timed


def measure() -> list[Row]:
    peaks = {"worker": 0, "driver": 0}
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor(1) as pool:
        frame = smooth_table(1_000_000, 8, 3)
        frame.to_parquet(f"{out}/rows.parquet")
        data = f"data={{source: {out}/rows.parquet, inputs: {list(frame)[:8]}, outputs: {list(frame)[8:]}}}"
        model = "models={MTL: {family: clusternet, epochs: 1}}"
        run = pool.submit(timed, "harness.run", "study=smoke", "seeds=8", data, model, f"out={out}")
        while wait([run], 0.1).not_done:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    role = "driver" if "harness.run" in process.cmdline() else "worker"
                    peaks[role] = max(peaks[role], process.memory_info().rss)
    case = "1,000,000 rows, 8→3, 8 ClusterNets for one epoch"
    return [*(row(case, role, peak / 1e9, "GB") for role, peak in peaks.items()), row(case, "time", run.result(), "s")]
