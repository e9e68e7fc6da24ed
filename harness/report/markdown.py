"""Text, numbers and tables as Markdown."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from harness.evaluation.wording import physical

if TYPE_CHECKING:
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
}
_ROW_WORDS = {"val": "validation", "test": "test", "fresh": "off-grid"}


def text(given: object) -> str:
    """Users' text, which must not turn into markup. An underscore inside a word is none."""
    escaped = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(given).split()))
    escaped = re.sub(r"^(\d*)([-+.)])(?=[ -]|$)", r"\1\\\2", escaped)  # at a line's start, a list or a rule
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def metric_words(metric: str) -> str:
    rows, _, name = metric.partition("_")
    kind, _, output = name.partition(":")
    return f"{_ROW_WORDS[rows]} " + (f"{kind.upper()} of {output}" if output else METRIC_WORDS.get(name, name))


def marked(words: str, metric: str) -> str:
    """A scaled error must say so, as it stands near errors in physical units."""
    return words if ":" in metric else f"scaled {words}"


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


def factors(values: Iterable[float]) -> str:
    """From the least to the greatest."""
    ordered = sorted(value for value in values if math.isfinite(value))
    return " to ".join(dict.fromkeys(f"{factor(value)}×" for value in ordered[:1] + ordered[-1:])) or "–"


def with_interval(found: "Estimate") -> str:
    return number(found.value) + ("" if math.isnan(found.low) else f" [{number(found.low)}, {number(found.high)}]")


def as_ratio(found: "Estimate") -> str:
    if math.isnan(found.value):
        return "–"
    bracket = "" if math.isnan(found.low) else f" [{factor(found.low)}, {factor(found.high)}]"
    return f"{factor(found.value)}×{bracket}"


def judged(found: "Estimate") -> str:
    return "–" if math.isnan(found.value) else f"{as_ratio(found)}, {found.verdict}"


def percent(share: float | None) -> str:
    return "–" if share is None or not math.isfinite(share) else f"{100 * share:.1f} %".replace(".0 ", " ")


def small_percent(share: float) -> str:
    """With two digits, however small it is."""
    return f"{physical(100 * share)} %" if math.isfinite(share) else "–"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def names(given: Sequence[str], most: int) -> str:
    """Users' names in a sentence."""
    shown = [text(name) for name in given[:most]]
    return listed([*shown, f"{len(given) - most:,} more"] if len(given) > most else shown)


def quoted(given: Iterable[str]) -> str:
    return listed(f"“{text(name)}”" for name in given)


def bold_if(stressed: bool, words: str) -> str:
    return f"**{words}**" if stressed else words


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells are Markdown already."""
    lines = [header, ["---"] * len(header), *([str(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def columns(cells: Mapping[str, Sequence[object]]) -> str:
    """A table, from its columns by their headings."""
    return table(list(cells), zip(*cells.values(), strict=True))


def code_block(code: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}\n{code}\n{fence}"
