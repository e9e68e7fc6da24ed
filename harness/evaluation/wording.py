"""The headline and other figures in words, for the report, the terminal and a notebook."""

import math
from typing import Any

from harness.evaluation.headline import Headline, OutputError

MOST_OUTPUTS = 12


def physical(value: float, digits: int = 2) -> str:
    """A figure in an output's own units."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded and not 1e-4 <= abs(rounded) < 1e6:
        return f"{rounded:.{digits - 1}e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
    return f"{rounded:,.0f}" if abs(rounded) >= 10 ** (digits - 1) or not rounded else f"{rounded:#.{digits}g}"


def setting(value: Any, digits: int = 4) -> str:
    """An input's value."""
    return value if isinstance(value, str) else f"{float(f'{value:.{digits}g}') + 0:.12g}"


def error_range(error: OutputError) -> str:
    return f"{physical(error.low)} to {physical(error.high)}"


def basis(expected: Headline) -> str:
    return f"RMSE in each output's own units, on {expected.basis}"


def headline_lines(expected: Headline | dict[str, Any]) -> list[str]:
    """Plain text, from a model's `expected` or the summary's: what the errors are on, then a line for each output."""
    expected = Headline.model_validate(expected)
    shown = dict(list(expected.outputs.items())[:MOST_OUTPUTS])
    lines, width = [f"{basis(expected)}:"], max(map(len, shown))
    for name, error in shown.items():
        line = f"  {name:<{width}}  {physical(error.rmse)}  ({100 * expected.level:g} % range {error_range(error)})"
        if error.on_lines is not None:
            line += f" between the grid's lines, and {physical(error.on_lines)} at a held-out node"
        elif error.between_lines is not None:
            line += f" on the grid's lines, and about {physical(error.between_lines)} between them"
        lines.append(line)
    if others := len(expected.outputs) - len(shown):
        lines.append(f"  and {others:,} more, in model.expected_rmse")
    return lines
