"""Text, numbers and tables as Markdown."""

import math
import re
from collections.abc import Iterable, Sequence

from harness.evaluation.comparisons import Estimate

METRIC_WORDS = {
    "mse": "MSE",
    "mae": "MAE",
    "max_error": "worst error",
    "tail_mse": "tail MSE",
    "tail_mae": "tail MAE",
    "tail_bias": "tail bias",
    "bulk_mse": "MSE outside the tail",
    "band5_mse": "MSE in the top 5 %",
    "marked_mse": "MSE where u > 3.5",
}
_ROW_WORDS = {"val": "validation", "test": "test", "fresh": "off-grid"}


def text(given: object) -> str:
    """Users' text, which must not turn into markup. An underscore inside a word is none."""
    escaped = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(given).split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def metric_words(metric: str) -> str:
    rows, _, name = metric.partition("_")
    return f"{_ROW_WORDS[rows]} {METRIC_WORDS.get(name, name)}"


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:.2e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def factor(value: float) -> str:
    if not 1e-3 <= value < 1e5:
        return number(value)
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}" if value >= 0.995 else f"{value:#.2g}"


def with_interval(found: Estimate) -> str:
    return number(found.value) + (f" [{number(found.low)}, {number(found.high)}]" if found.count > 1 else "")


def as_ratio(found: Estimate) -> str:
    if not found.count:
        return "–"
    return f"{factor(found.value)}×" + (f" [{factor(found.low)}, {factor(found.high)}]" if found.count > 1 else "")


def judged(found: Estimate) -> str:
    return f"{as_ratio(found)}, {found.verdict}" if found.count else "–"


def percent(share: float | None) -> str:
    return "–" if share is None or not math.isfinite(share) else f"{100 * share:.1f} %".replace(".0 ", " ")


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells are Markdown already."""
    lines = [[capital(cell) if cell.startswith(("test", "validation", "off-")) else cell for cell in header]]
    lines += [["---"] * len(header), *([str(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code_block(code: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}\n{code}\n{fence}"
