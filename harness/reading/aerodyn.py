"""AeroDyn's airfoil files, where each value stands before its name and Re counts in millions."""

import re
from decimal import Decimal

import numpy as np

from harness.reading import delimited
from harness.reading.block import Block
from harness.reading.lines import Lines
from harness.reading.numbers import PLAIN
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_TABLES = r"NumTabs|Number of (?:airfoil )?tables"
_ROW = r"^\s*[-+.0-9][^\s,]*(?:[\s,]+[^\s,]+)?[\s,]+(?i:[-+.0-9*]|nan)"
_WORDS = r"^[^!]*\s(?:\pL\S*\s+(?:[-!]\s|[^-+.0-9\sNn])|(?i:number|no)\s)"


def recognises(head: Lines) -> bool:
    return bool(head.match(rf"(?i)^\s*[0-9]+\s+(?:{_TABLES}|NumAlf)\b").any())


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    comment = delimited.is_comment(lines)
    row = lines.match(_ROW + r"|^[-+0-9.eE\s]+$") & ~lines.match(_WORDS)
    keyword = ~row & ~comment
    blocks: list[Block] = []
    heading: list[str] = []
    tables = None
    for part in lines.cut_before(keyword)[1:]:
        heading.append(part.text[0].as_py())
        if blocks and re.match(rf"\s*(?:{PLAIN}\s+){{3}}", heading[-1]):
            raise UserError(f"{lines.place} {part.numbers[0]} has words after a row's numbers. Put a ! before them.")
        tables = tables or _value(heading[-1:], _TABLES)
        rows = part[1:][~delimited.is_comment(part[1:])]
        declared = _value(heading[-1:], "NumAlf")
        if declared is not None and declared != len(rows):
            raise UserError(
                f"{lines.place} {part.numbers[0]} declares {declared} rows, but {len(rows)} follow. "
                "Correct NumAlf, or the line at which they stop."
            )
        if declared or np.any(rows.match(r"^[^!]*\S\s+[^!\s]+\s+[^!\s]")):  # two columns are the outline
            (block,) = delimited.read(part[1:], options.model_copy(update={"separator": "space"}))
            block.zone = f"table {len(blocks) + 1}"
            if reynolds := _value(heading, "Re|Reynolds numbers? in millions"):
                block.stated["Re"] = float(reynolds * 1_000_000)
            if (control := _value(heading, "Ctrl|UserProp|Control setting")) is not None:
                block.settings["Ctrl"] = float(control)
            blocks.append(block)
            heading = []
    side_by_side = len(blocks) == 1 and not lines.match(r"\sNumAlf\b").any()  # as in AeroDyn 14
    if tables and len(blocks) != tables and not side_by_side:
        raise UserError(f"{lines.path} declares {tables} tables, but has {len(blocks)}. Correct that number.")
    return blocks


def _value(heading: list[str], name: str) -> Decimal | None:
    found = re.search(rf"(?im)^\s*({PLAIN})[ \t]+(?:{name})\b", "\n".join(heading))
    return Decimal(found[1]) if found and abs(Decimal(found[1]).adjusted()) < 100 else None
