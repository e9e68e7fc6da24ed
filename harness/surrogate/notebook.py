"""A model's short summary, as a notebook shows it."""

import html
from collections import Counter
from typing import TYPE_CHECKING

from harness.evaluation import wording

if TYPE_CHECKING:
    from harness.surrogate import Surrogate

_MOST_INPUTS = 12


def summary_html(model: "Surrogate") -> str:
    ranges = dict(zip(model.features, model.bounds, strict=True))
    inputs = [
        f"{name} ({len(model.categories[name])} values)"
        if name in model.categories
        else f"{name} ({' to '.join(map(wording.setting, ranges[name]))})"
        for name in model.inputs[:_MOST_INPUTS]
    ]
    if others := len(model.inputs) - len(inputs):
        inputs.append(f"and {others:,} more")
    fits = Counter(part.family for part in model.parts)
    lines = [
        f"Inputs: {', '.join(inputs)}",
        f"Fits: {', '.join(f'{count} {family}' for family, count in fits.items())}",
        "",
        *wording.headline_lines(model.expected),
    ]
    text = html.escape("\n".join(lines))
    return f'<b>Surrogate</b><pre style="white-space: pre-wrap">{text}</pre>'
