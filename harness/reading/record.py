"""A file that holds one result as names and values, which is one row: SU2's forces, AVL's totals, a list of reports."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.reading.block import Block, distinct_names
from harness.reading.columns import UNIT
from harness.reading.delimited import RULE, is_comment
from harness.reading.header import HEAD_ROWS
from harness.reading.limits import MAX_COLUMNS, check_limit, check_size
from harness.reading.lines import Lines
from harness.reading.numbers import PLAIN, is_number
from harness.reading.stated import FLOW_VARIABLES, VALUE, usual_name, value_of

_SIGN = r"(?:=|(?<!\b\d)(?<!\b\d\d):)"  # not the colon of 12:30
_ASSIGNED = re.compile(rf"{_SIGN}\s*(?:{VALUE}|[-+]?(?:nan|inf(?:inity)?)\b|\*+)", re.IGNORECASE)
_PART = re.compile(r"\s*(?:surface|zone|part|patch|boundary|marker|component)(?: name)?\s*:\s*(\S.*)", re.IGNORECASE)
_ROLES = {
    "name": "(report |monitor |parameter )?name|report|parameter|quantity|variable|key",
    "value": "values?",
    "unit": "units?",
}


def recognises(lines: Lines) -> bool:
    """Whether `name = value` is how the file gives its numbers, to the end, with no row among them."""
    if not any(_ASSIGNED.search(text[:2000]) for _, text in lines[-5:]):
        return False
    content = _content(lines)
    if not any(_ASSIGNED.search(text[:2000]) for _, text in content[-1:]):
        return False
    texts = [text[:2000] for _, text in content[:HEAD_ROWS] if re.search(r"[\d=]", text)]
    counts = [len(_ASSIGNED.findall(text)) for text in texts]
    return sum(counts) > 1 and 2 * sum(map(bool, counts)) > len(texts) and not any(map(_is_row, texts))


def read(lines: Lines) -> list[Block]:
    """A further row begins where the first name comes again, as when a solver appends to its file."""
    rows: list[dict[tuple[str, int], float]] = []
    starts, first, part = [], None, ""
    for line, text in _content(lines):
        if heading := _PART.fullmatch(text):
            part = heading[1].strip()
            continue
        for label, name, value in _statements(text[:2000]):
            if first is None or (label == first and not part):
                first, part = label, ""
                rows.append({})
                starts.append(line)
            name, twin = f"{part} {name}".strip(), 0
            while rows[-1].get((name, twin), value) != value and not math.isnan(value):
                twin += 1
            rows[-1].setdefault((name, twin), value)
            check_limit(str(lines.path), len(rows[-1]), MAX_COLUMNS, "names or more")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    check_size(str(lines.path), len(rows), len(keys))
    values = [[row.get(key, math.nan) for key in keys] for row in rows]
    frame = pd.DataFrame(np.array(values), columns=distinct_names([name for name, _ in keys]))
    return [Block(frame, np.array(starts), lines.place)]


def from_names_and_values(block: Block) -> Block | None:
    """A table whose rows are names with their values, and perhaps their units, turned on its side."""
    frame = block.frame
    by_role = {role: name for name in frame for role, words in _ROLES.items() if re.fullmatch(words, name.lower())}
    if list(frame) == ["col1", "col2"] and frame["col1"].dtype.kind == "O":
        labels = map(str, frame["col1"][:MAX_COLUMNS])
        if any(usual_name(label) in FLOW_VARIABLES or re.fullmatch("(?i)c[ldm]", label) for label in labels):
            by_role = {"name": "col1", "value": "col2"}
    if not ({"name", "value"} <= set(by_role) and 0 < len(frame) <= MAX_COLUMNS):
        return None
    names, values = frame[by_role["name"]], frame[by_role["value"]]
    other_numbers = frame.drop(columns=by_role["value"]).select_dtypes("number").notna().any(axis=None)
    if other_numbers or names.isna().any() or not names.is_unique:
        return None
    units = frame[by_role["unit"]].fillna("-") if "unit" in by_role else ["-"] * len(frame)
    names = [name if unit == "-" else f"{name} ({unit})" for name, unit in zip(names, units, strict=True)]
    row = [float(value) if re.fullmatch(PLAIN, str(value)) else value for value in values]
    return replace(block, frame=pd.DataFrame([row], columns=distinct_names(names)), lines=block.lines[:1])


def _is_row(text: str) -> bool:
    rest = _ASSIGNED.sub("", text).strip()
    numbers = [is_number(word) for word in re.split(r"[\s,;|]+", rest)]
    return numbers[0] or 2 * sum(numbers) >= len(numbers) or bool(re.search(r"[,;\t] *[-+]?\d[\d.]*$", rest))


def _content(lines: Lines) -> Lines:
    return lines[~lines.match(RULE) & ~is_comment(lines)]


def _statements(text: str) -> Iterator[tuple[str, str, float]]:
    """Each value of a line, with the words before it and the column's name."""
    text = re.sub(r"\s*\(\s*\S+%\)", "", text)  # SU2 gives each force's share of the total
    subject, end = "", 0
    for match in _ASSIGNED.finditer(text):
        before = text[end : match.start()].rstrip()
        label = re.split(r"\||\s{2,}|\t|[,;] ?|(?<!Ref)\. (?=[A-Z])", before)[-1].strip().removeprefix("and ")
        unit, _, rest = label.partition(" ")
        if end and rest and before.strip() == label and UNIT.fullmatch(unit):  # that of the value before
            label = rest
        name = _name(label, "".join(text[match.end() :].split()[:1]))
        if subject and "|" in before:  # Total CL: 0.3 | Pressure: 0.29 | Friction: 0.01
            name = f"{subject} {name}"
        subject, end = subject or name, match.end()
        if re.search(r"[^\W\d]", label):
            yield label, name, value_of(match, name) if match["digits"] else math.nan


def _name(label: str, following: str) -> str:
    label = re.sub(r"^Total (?=C[A-Z])", "", label)
    spellings = [label, label.removesuffix(" (non-dim)"), *re.findall(r"\((\w{3,})\)$", label)]
    usual = (usual_name(spelling, following.strip(",;.")) for spelling in spellings)
    return next((name for name in usual if name.removesuffix(" (rad)") in FLOW_VARIABLES), label)
