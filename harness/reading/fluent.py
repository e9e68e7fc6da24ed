"""Fluent's XY plots and report files."""

import re

from harness.reading.block import Block, distinct_names
from harness.reading.lines import Lines
from harness.reading.rows import read_rows
from harness.reading.stated import stated_values
from search_spaces.data import ReadOptions

_CURVE = r"^\s*\(\(xy/key/label"
_NAMES = r'^\s*\((labels\s+)?"[^"]*"'


def recognises(head: Lines) -> bool:
    return bool(head[:5].match(_NAMES + "|" + _CURVE).any())


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    lines = lines[~lines.match(r"^\s*\)\s*$")]
    named = lines[:5].match(_NAMES)
    at = int(named.argmax())
    names = distinct_names(re.findall(r'"([^"]*)"', lines.text[at].as_py()) if named.any() else ["", ""])
    before, *curves = lines.cut_before(lines.match(_CURVE))
    if not curves:
        return [read_rows(before[at + 1 :], names, " ", options)]
    blocks = []
    for curve in curves:
        block = read_rows(curve[1:], names, " ", options)
        block.zone = "".join(re.findall(r'"([^"]*)"', curve.text[0].as_py()))
        block.stated = stated_values(block.zone)
        blocks.append(block)
    return blocks
