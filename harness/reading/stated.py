"""Values that a file states once for many rows: `Re = 0.300 e 6`, `M=0.15`, `magUInf : 30`."""

import re

import numpy as np
import pandas as pd

from harness.reading.block import Block, StatedValues
from harness.reading.columns import UNIT, matching_columns, split_unit

_SPELLINGS = {
    "Re": r"re(?:_?(?:c|l|inf))?|rey|reynolds(?:[ _]?(?:number|no\.?))?",
    "Mach": r"ma?(?:_?inf|∞)?|mach(?:[ _]?(?:number|no\.?|inf))?",
    "alpha": r"alpha|alfa|α|aoa|angle[ _]of[ _]attack",
    "beta": r"beta|β|aos|sideslip(?:[ _]angle)?",
    "Ncrit": r"n_?crit",
}
FLOW_VARIABLES = list(_SPELLINGS)

_NAME = (
    r"(?:angle of attack|sideslip angle|(?:mach|reynolds) (?:number|no\.?)|[^\W\d][\w/∞]*)"
    r"(?: ?[(\[][^()\[\]]{1,12}[)\]])?"
)
_VALUE = (
    r"(?P<digits>[+\-−]?(?:[1-9]\d{0,2}(?:[, ]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:,\d+|\.\d*)?|\.\d+))"
    r"(?:(?: ?[ed] ?| ?[x×*] ?10(?:\^|\*\*))(?P<power>[+-]?\d{1,3}))?"
    r"(?: ?(?P<scale>million|mill?\b|mio\b|thousand|(?-i:[kKM])\b(?!\s*[=:/])))?"
    r"(?!,\s*[-+]?\.?\d+[\d.]*\s*(?:,|$)|\s+to\s+-?\d|\s+[x×*]\s*10)"  # a list or a range is no one value
    rf"(?=(?:{UNIT.pattern})?(?<!-)\.?(?:$|[\s;)\]\"']|,(?!\d)))"
)
_STATED = re.compile(rf"(?<![\w/])(?P<name>{_NAME})\s*[=:][\s,;]*{_VALUE}", re.IGNORECASE)
_BARE = re.compile(
    rf"\b(?P<name>re|reynolds(?: number)?|mach(?: number)?|alpha|aoa|beta|ncrit)[\s,;]*{_VALUE}", re.IGNORECASE
)


def stated_values(text: str) -> StatedValues:
    """Each `name = number` of a line. Flow variables take their usual names, and need no equals sign."""
    text = text[:2000]
    values: StatedValues = {}
    for match in [*_BARE.finditer(text), *_STATED.finditer(text)]:
        following = text[match.end() :].split()[:1]
        name = _usual_name(match["name"], following[0].strip(",;") if following else "")
        values[name] = _value(match, name)
    return values


def _usual_name(name: str, following: str) -> str:
    bare, unit = split_unit(name)
    if bare in ("m", "ma") and (name == "m" or unit or UNIT.fullmatch(following)):
        return name  # a mass or a moment
    usual = next((usual for usual, spelling in _SPELLINGS.items() if re.fullmatch(spelling, bare)), None)
    if usual and following.lower().startswith("rad"):
        return f"{usual} (rad)"
    return usual if usual and (unit in ("", "-", "°") or unit.startswith("deg")) else name


def _value(match: re.Match[str], name: str) -> float:
    digits = match["digits"].replace("−", "-").replace(" ", "")
    scaled = match["power"] or match["scale"]
    grouped = digits.count(",") + digits.count(".") > 1 or (
        name == "Re" and not scaled and re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits)
    )
    scale = {"m": 6, "k": 3, "t": 3, "": 0}[(match["scale"] or "")[:1].lower()]
    scale *= match["scale"] != "K" or name == "Re"  # kelvin
    return float(f"{digits.replace(',', '' if grouped else '.')}e{int(match['power'] or 0) + scale}")


def apply_remarks(block: Block, remarks: list[tuple[int, str]]) -> None:
    """Give each row the values last stated above it. A sweep in one file states them again before each run."""
    stated: dict[str, dict[int, float | str]] = {}
    for line, text in sorted(remarks):
        if len(block.lines) and line < block.lines[-1]:
            for name, value in stated_values(text).items():
                stated.setdefault(name, {})[line] = value
    for name, by_line in stated.items():
        if has_column(block.frame, name):
            continue
        if max(by_line) > block.lines[0]:
            block.frame[name] = np.array([np.nan, *by_line.values()])[np.searchsorted(list(by_line), block.lines)]
        elif len(set(by_line.values())) == 1:  # two values above one table describe something else
            (block.stated if name in FLOW_VARIABLES else block.settings)[name] = by_line[max(by_line)]


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return bool(matching_columns(name, list(frame.columns)))
