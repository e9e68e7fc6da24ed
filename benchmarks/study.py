"""burgers_k_sweep from command to report, against the stock script on the same fits."""

import tempfile
from pathlib import Path

from benchmarks.common import Row, last_training, row, timed


def measure(stock_seeds: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as out:
        ours = timed("harness.run", "study=burgers_k_sweep", f"out={out}")
        busy = last_training(Path(out, "burgers_k_sweep"))["busy"]
        stock = timed("benchmarks.stock_study", out, stock_seeds)
        # Only the time inside its fits is extrapolated, so the stock script pays no overhead for the other seeds.
        stock += float(Path(out, "training seconds").read_text()) * (5 / stock_seeds - 1)
    return [
        row("burgers_k_sweep", "product", ours, "s"),
        row("burgers_k_sweep", f"stock script ({stock_seeds} of 5 seeds timed)", stock, "s"),
        row("burgers_k_sweep", "speed-up", stock / ours, "×"),
        row("burgers_k_sweep", "workers not training", 100 * (1 - busy), "%"),
    ]
