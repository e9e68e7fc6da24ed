"""Values that a file states once for many rows: `Re = 0.300 e 6`, `M=0.15`, `magUInf : 30`."""

import re

import numpy as np
import pandas as pd

from harness.reading.block import Block, StatedValues
from harness.reading.columns import UNIT, matching_columns, split_unit
from harness.reading.limits import check_size
from harness.reading.lines import Line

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
VALUE = (
    r"(?P<digits>[+\-−]?(?:[1-9]\d{0,2}(?:[, ]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:,\d+|\.\d*)?|\.\d+))"
    r"(?:(?: ?[ed] ?| ?[x×*] ?10(?:\^|\*\*))(?P<power>[+-]?\d{1,3}))?"
    r"(?: ?(?P<scale>million|mill?\b|mio\b|thousand|(?-i:[kKM])\b(?!\s*[=:/])))?"
    r"(?!,\s*[-+]?\.?\d+[\d.]*\s*(?:,|$)|\s+to\s+-?\d|\s+[x×*]\s*10)"  # a list or a range is no one value
    rf"(?=(?:{UNIT.pattern})?(?<!-)\.?(?:$|[\s;)\]\"']|,(?!\d)))"
)
_STATED = re.compile(rf"(?<![\w/])(?P<name>{_NAME})\s*[=:][\s,;]*{VALUE}", re.IGNORECASE)
_BARE = re.compile(
    r"\b(?P<name>re|reynolds(?: number)?|mach(?: number)?|alpha|aoa|beta|ncrit)"
    rf"(?!\d(?![.,]?\d|°|[a-z]))[\s,;]*{VALUE}",  # alpha0 and beta1 are keywords
    re.IGNORECASE,
)
_WHOLE = re.compile(rf"(?P<name>re|mach|alpha|aoa|beta){VALUE}", re.IGNORECASE)  # a zone's title: alpha4
_ALIGNED = re.compile(rf"\s*(?P<name>[^\W\d]\w*?)_*\s\s+{VALUE}(?: +[^\W\d]\S*)?\s*", re.IGNORECASE)
_PAIR = re.compile(r"\b[^\W\d]\w*,\w+\s*=\s*[-+.\d]+ +[-+.\d]+")  # Xflap,Yflap = 0.7 0.1


def stated_values(text: str) -> StatedValues:
    """Each `name = number` of a line. Flow variables take their usual names, and need no equals sign."""
    text = _PAIR.sub("", text[:2000])
    values: StatedValues = {}
    whole_lines = filter(None, [_WHOLE.fullmatch(text), _ALIGNED.fullmatch(text)])
    for match in [*whole_lines, *_BARE.finditer(text), *_STATED.finditer(text)]:
        following = text[max(match.end(part) for part in ("digits", "power", "scale")) :].split()[:1]
        name = usual_name(match["name"], following[0].strip(",;") if following else "")
        values[name] = value_of(match, name)
    return values


def usual_name(name: str, following: str = "") -> str:
    bare, unit = split_unit(name)
    if bare in ("m", "ma") and (name == "m" or unit or UNIT.fullmatch(following)):
        return name  # a mass or a moment
    usual = next((usual for usual, spelling in _SPELLINGS.items() if re.fullmatch(spelling, bare)), None)
    if usual and following.lower().startswith("rad"):
        return f"{usual} (rad)"
    return usual if usual and (unit in ("", "-", "°") or unit.startswith("deg")) else name


def value_of(match: re.Match[str], name: str) -> float:
    digits = match["digits"].replace("−", "-").replace(" ", "")
    scaled = match["power"] or match["scale"]
    grouped = digits.count(",") + digits.count(".") > 1 or (
        name == "Re" and not scaled and re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits)
    )
    scale = {"m": 6, "k": 3, "t": 3, "": 0}[(match["scale"] or "")[:1].lower()]
    if match["scale"] == "K" and name != "Re":  # kelvin
        scale = 0
    return float(f"{digits.replace(',', '' if grouped else '.')}e{int(match['power'] or 0) + scale}")


def apply_remarks(block: Block, remarks: list[Line]) -> None:
    """Give each row the values last stated above it. A file of many runs states them again before each."""
    stated: dict[str, dict[int, list[float | str]]] = {}  # by name, and by the first row below
    for line, text in sorted(remarks):
        if len(block.lines) and line < block.lines[-1]:
            for name, value in stated_values(text).items():
                stated.setdefault(name, {}).setdefault(int(np.searchsorted(block.lines, line)), []).append(value)
    for name, by_row in stated.items():
        twofold = sum(len(set(values)) > 1 for values in by_row.values())  # such values describe something else
        if 2 * twofold > len(by_row) or has_column(block.frame, name):
            continue
        values = [values[-1] for values in by_row.values()]
        if 0 in by_row and len(set(values)) == 1:
            state(block, name, values[0])
            continue
        check_size(block.place.rpartition(", ")[0], len(block.lines), block.frame.shape[1] + 1)
        latest = np.searchsorted(list(by_row), np.arange(len(block.lines)), side="right")
        block.frame[name] = np.array([np.nan, *values])[latest]
        if 0 in by_row:
            block.restated.append(name)


def state(block: Block, name: str, value: float | str) -> None:
    (block.stated if name in FLOW_VARIABLES else block.settings)[name] = value


def has_column(frame: pd.DataFrame, name: str) -> bool:
    columns = list(frame.columns)
    other_spelling = name == "alpha" and any(usual_name(column) == name for column in columns)  # such as AoA
    return other_spelling or bool(matching_columns(name, columns))
