"""Numbers that are no results: the markers of failed runs, values that blew up, and round-off."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.data.cells import Column

_NINES = re.compile(r"-?(9{2,}(\.9+|\.25)?|9\.9+e\+\d+)")
_OVERFLOW = 1e30  # solvers write such numbers for "no value"
_FEWEST_VALUES = 5  # fewer show no range that a value could be far from
_MARKER = "looks like the marker of a failed run"
_BLOWN_UP = "is so far beyond the other values that its run seems to have blown up"


def with_suspects(inputs: Sequence[Column], outputs: Sequence[Column], rows: np.ndarray) -> list[Column]:
    """The inputs and then the outputs, with such cells bad. Only the marked rows are looked at."""
    settings = [_usable(column, rows) for column in inputs if column.is_numeric]
    judged = [
        _marked(column, _usual_markers(_usable(column, rows)), _MARKER) if column.is_numeric else column
        for column in inputs
    ]
    first = _usable(outputs[0], rows)
    in_every_output = np.logical_and.reduce([_usable(column, rows) == first for column in outputs])
    filler = in_every_output & (first == np.round(first)) & (len(outputs) > 1)
    for column in outputs:
        column = _marked(column, _usual_markers(_usable(column, rows)), _MARKER)
        for search, why in ((_plain_markers, _MARKER), (_blown_up, _BLOWN_UP)):
            suspect = search(_usable(column, rows), filler)
            if suspect.any() and not _set_apart_by_an_input(suspect, settings):
                column = _marked(column, suspect, why)
        judged.append(column)
    return judged


def constant_value(values: np.ndarray, scale: float) -> float | None:
    """The one value that a column holds but for round-off, if so. `scale` is the size of the columns beside it."""
    low, high = values.min(), values.max()
    size = max(-low, high)
    if low <= 0 <= high and size < min(1e-12, 1e-9 * scale):
        return 0.0
    in_single_precision = high - low <= 1.2e-7 * size and len(np.unique(values)) <= 3
    return float(f"{np.median(values):.13g}") if high - low <= 1e-13 * size or in_single_precision else None


def _usable(column: Column, rows: np.ndarray) -> np.ndarray:
    return np.where(rows & ~column.bad, column.values, np.nan)


def _marked(column: Column, suspect: np.ndarray, why: str) -> Column:
    if not suspect.any():
        return column
    return replace(column, bad=column.bad | suspect, suspicions=(*column.suspicions, (suspect, why)))


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


def _usual_markers(values: np.ndarray) -> np.ndarray:
    """Such as -9999 and 1e30, where the other values are nowhere near."""
    distinct = _distinct(values)
    ends = {*distinct[:3], *distinct[-3:]}
    markers = [value for value in ends if _NINES.fullmatch(f"{value:.7g}")] + list(distinct[abs(distinct) >= _OVERFLOW])
    others = distinct[~np.isin(distinct, markers)]
    if not markers or len(others) < 2:
        return np.zeros(len(values), bool)
    far = [value for value in markers if _gap(value, others) > np.ptp(others) * (1 if value < 0 else 3)]
    if abs(others).max() > 1e-6 * _OVERFLOW:
        far = [value for value in far if abs(value) > 1e6 * abs(others).max()]
    return np.isin(values, far + [value for value in markers if value <= -999 and others[0] >= 0])


def _plain_markers(values: np.ndarray, filler: np.ndarray) -> np.ndarray:
    """A 0, a -1 or one whole number in every output, where the other values could not lead to it."""
    suspect = np.zeros(len(values), bool)
    for marker in {0.0, -1.0, *_distinct(values[filler])[:5]}:
        here = values == marker
        if not here.any() or len(others := _distinct(values[~here])) < _FEWEST_VALUES or here.mean() > 0.5:
            continue
        gap, lower_quarter = _gap(marker, others), np.quantile(others, 0.25) - others[0]
        only_negative = marker == -1 and others[0] >= 0 and (others != others.round()).any()
        if gap > 2 * np.ptp(others) or only_negative:
            suspect |= here
        elif gap > np.ptp(others) / 2 or (marker < others[0] and gap > 2 * lower_quarter and here.sum() > 1):
            suspect |= here & filler
    return suspect


def _blown_up(values: np.ndarray, _: np.ndarray) -> np.ndarray:
    """Values past a leap of orders of magnitude. The heavier the tail before it, the greater the leap must be."""
    distinct = _distinct(values)
    if len(distinct) <= _FEWEST_VALUES:
        return np.zeros(len(values), bool)
    centre = np.median(distinct)
    distances = np.sort(abs(distinct - centre))
    upper = np.log10(distances[max(_FEWEST_VALUES, int(0.7 * len(distinct))) - 1 :])
    heaviness = upper[:-1] - np.log10(np.median(distances))
    least = 2.0 if len(distinct) >= 30 else 3.0
    if distinct[0] >= 0 or distinct[-1] <= 0:  # among values that span decades, a few more are no leap
        low, high = np.quantile(np.log10(abs(distinct[distinct != 0])), [0.1, 0.6])
        least = max(least, 3 * (high - low))
    # A coefficient that is noise about 0 in most rows leaps as far, but only to an ordinary size.
    leaps = (np.diff(upper) > np.maximum(least, 3 * heaviness)) & (upper[:-1] > -9) & (upper[1:] > 1)
    if not leaps.any():
        return np.zeros(len(values), bool)
    return abs(values - centre) > 10 ** (upper[leaps.argmax()] + 1)


def _gap(value: float, others: np.ndarray) -> float:
    """How far a value lies outside the range of sorted others."""
    return float(max(others[0] - value, value - others[-1], 0))


def _set_apart_by_an_input(suspect: np.ndarray, inputs: list[np.ndarray]) -> bool:
    """Whether an input is 0 in just these rows, or in all but these: a rotor at rest, the few runs with sideslip."""
    return any(((values == 0) == suspect).all() or ((values != 0) == suspect).all() for values in inputs)
