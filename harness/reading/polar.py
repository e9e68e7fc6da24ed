"""Polars saved by XFOIL and XFLR5."""

import re
from collections import Counter

from harness.reading.block import Block, distinct_names
from harness.reading.delimited import is_comment
from harness.reading.dialect import split
from harness.reading.fixed_width import part_touching
from harness.reading.lines import Lines
from harness.reading.rows import read_rows
from harness.reading.stated import apply_remarks
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_TITLE = r"^\s*Calculated polar for:"
_NAMES = r"(?i)^\s*alpha[\s,]"
_BANNER = r"(?i)^\s*(xfoil|xflr5|flow5)\b"


def recognises(head: Lines) -> bool:
    return bool(head.match(_TITLE).any() and head.match(_NAMES).any())


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    lines = lines[~lines.match(_BANNER + r"|^[\s-]+$") & ~is_comment(lines)]
    return [_read_polar(polar, options) for polar in lines.cut_before(lines.match(_TITLE))[1:]]


def _read_polar(lines: Lines, options: ReadOptions) -> Block:
    if not lines.match(_NAMES).any():
        raise UserError(f"{lines.place} {lines.numbers[0]} starts a polar that has no table. Save the polar again.")
    at = int(lines.match(_NAMES).argmax())
    preamble, heading, body = list(lines[:at]), lines.text[at].as_py(), lines[at + 1 :]
    separator = "," if "," in heading else " "
    if separator == " ":
        body = part_touching(body)
    names = [name.replace("\0", " ") for name in split(re.sub(r"\b(Top|Bot) ", "\\1\0", heading), separator)]
    widths = Counter(len(split(text, separator)) for _, text in body[:50])
    surplus = widths.most_common(1)[0][0] - len(names) if widths else 0
    if surplus > 0:  # XFLR5 writes two values that it does not name, before its last
        at = len(names) - (names[-1] == "XCp")
        names[at:at] = [""] * surplus
    block = read_rows(body, distinct_names(names), separator, options)
    apply_remarks(block, preamble)
    _add_setup(block, "\n".join(text for _, text in preamble))
    return block


def _add_setup(block: Block, preamble: str) -> None:
    block.settings.pop("xtrf", None)
    block.settings["airfoil"] = preamble.partition("\n")[0].partition(":")[2].strip()
    if trips := re.search(r"xtrf\s*=\s*(\d*\.\d+)\s*\(top\)\s*(\d*\.\d+)", preamble):
        block.settings |= {"xtrf_top": float(trips[1]), "xtrf_bottom": float(trips[2])}
    if ncrit := re.search(r"Ncrit\s*=\s*(\d+\.\d+)[ \t]*(\d+\.\d+)?", preamble):  # XFOIL 6.99 gives one a side
        differs = ncrit[2] and ncrit[2] != ncrit[1]
        (block.stated if differs else block.fallbacks)["Ncrit_bottom"] = float(ncrit[2] or ncrit[1])
    # Polars of type 2 and 3 hold Re·√CL or Re·CL fixed, yet print that product as "Re".
    for name, word in (("Re", "Reynolds"), ("Mach", "Mach")):
        if (law := re.search(rf"{word} number ~ 1/(sqrt)?", preamble)) and name in block.stated:
            block.stated[f"{name}_{law[1] or ''}CL"] = block.stated.pop(name)
