"""Tecplot ASCII: ordered and finite-element zones, packed by point or by block."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.reading.block import Block, distinct_names
from harness.reading.delimited import is_comment
from harness.reading.grid import block_of
from harness.reading.limits import MAX_COLUMNS, MAX_IMPLIED_CELLS, check_limit
from harness.reading.lines import Lines, matches
from harness.reading.rows import read_rows
from harness.reading.stated import apply_remarks, stated_values
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_VARIABLES = r"(?i)^[\s#]*variables\s*="
_ZONE = r"(?i)^\s*zone\b"
_DRAWING = r"(?i)^\s*(text|geometry|customlabels)\b"
_VALUES = r"(?i)^\s*([-+.0-9*]|nan\b|inf)"
_CORNERS = {"LINESEG": 2, "TRIANGLE": 3, "QUADRILATERAL": 4, "TETRAHEDRON": 4, "BRICK": 8}
_SETTING = re.compile(r"""(\w+)\s*=\s*("(?:\\.|[^"\\])*"|'[^']*'|\([^)]*\)|[^\s,]+)""")


def recognises(head: Lines) -> bool:
    named = head.match(_VARIABLES) & (~is_comment(head) | head.match(r'=\s*"'))
    return bool(named.any() or head.match(_ZONE + r".*\b[ti]\s*=").any())


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    comment, named = is_comment(lines), lines.match(_VARIABLES)
    if not (named & ~comment).any():  # files meant for gnuplot too keep their only names in a comment
        comment &= ~named
    remarks, lines = list(lines[comment & ~lines.match(r"(?i)^[\s#]*zone\b")]), lines[~comment]
    names: list[str] = []
    blocks: list[Block] = []
    shared, since = [], 0
    for record in lines.cut_before(lines.match(_VARIABLES) | lines.match(_ZONE) | lines.match(_DRAWING)):
        if not len(record) or record[:1].match(_DRAWING)[0]:
            continue
        values = record.match(_VALUES)
        if record[:1].match(_ZONE)[0]:  # a first row that starts with a stray word is still a row
            values[1:] |= record[1:].match(r'^[^="]*\s[-+.]*[0-9][^="]*$')
        start = int(np.append(values, True).argmax())
        heading, body = " ".join(text for _, text in record[:start]), record[start:]
        if record[:1].match(_VARIABLES)[0]:
            names = _variables(heading)
            check_limit(str(lines.path), len(names), MAX_COLUMNS, "columns")
        is_zone = record[:1].match(_ZONE)[0]
        if not is_zone and not blocks:
            shared += [(line, re.sub(r'=\s*"', "=", text)) for line, text in record[:start]]
        if is_zone or len(body):
            block = _read_zone(heading if is_zone else "", body, names, f"{lines.place} {record.numbers[0]}", options)
            if not blocks:
                shared += [remark for remark in remarks if remark[0] < record.numbers[0]]
            in_zone = [remark for remark in remarks if since < remark[0] < record.numbers[-1]]
            titled, block.stated = block.stated, {}
            for stated in (shared, in_zone):
                apply_remarks(block, stated)
            block.stated |= titled
            blocks.append(block)
            since = record.numbers[-1]
    return blocks


def _variables(heading: str) -> list[str]:
    listed = re.split(r"(?i)\b(?:datasetauxdata|varauxdata|filetype\s*=|title\s*=)", heading.partition("=")[2])[0]
    names = re.findall(r"\"([^\"]*)\"|'([^']*)'|([^\s,\\]+)", listed)
    return distinct_names(["".join(name) for name in names])


def _read_zone(heading: str, body: Lines, names: list[str], where: str, options: ReadOptions) -> Block:
    stated = {key: value.strip("\"'").strip() for key, value in _SETTING.findall(heading)}
    keys = {key.upper(): value for key, value in stated.items()}
    if {"VARSHARELIST", "PASSIVEVARLIST", "D"} & set(keys) or "CELLCENTERED" in keys.get("VARLOCATION", "").upper():
        raise UserError(
            f"{where}: this zone has shared, passive or cell-centred variables, so its values do not form rows. "
            "Export it with every variable at the nodes, in point format and without sharing."
        )
    body = body.replace(",", " ") if body.match(",").any() else body
    names = names or distinct_names([""] * max(len(body.text[0].as_py().split()) if len(body) else 0, 1))
    nodes = keys.get("NODES") or keys.get("N")
    sizes = [nodes] if nodes else [keys[axis] for axis in "IJK" if axis in keys]
    if not all(size.isdecimal() for size in sizes):
        raise UserError(f"{where}: the zone's size must be a whole number, not {' by '.join(sizes)}. Correct it.")
    rows = math.prod(map(int, sizes)) if sizes else None
    by_block = "BLOCK" in (keys.get("DATAPACKING") or keys.get("F", "")).upper()
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(body.text))
    full_lines = np.count_nonzero(pc.list_value_length(words).to_numpy() == len(names))
    if by_block or nodes or 2 * full_lines < len(body) or body.match(r"[0-9]\*").any():
        block = _read_stream(words, body, names, rows, by_block, _mesh_size(keys) if nodes else 0, where, options)
    else:
        block = read_rows(body, names, " ", options)
        if rows is not None and rows != len(body):
            raise UserError(f"{where}: the zone declares {rows:,} points but has {len(body):,}. Correct its I, J or K.")
    block.zone = keys.get("T", "") if heading else None
    block.stated = stated_values(block.zone or "")
    for name in [*re.findall(r"(?i)auxdata\s+(?:\w+\.)*(\w+)", heading), "SOLUTIONTIME"]:
        block.settings |= stated_values(f"{name}={keys.get(name.upper())}")
    return block


def _mesh_size(keys: dict[str, str]) -> int | None:
    """How many values list the corners of a finite-element zone's cells, if its heading tells."""
    if "CONNECTIVITYSHAREZONE" in keys:
        return 0
    elements = keys.get("ELEMENTS") or keys.get("E", "")
    corners = _CORNERS.get((keys.get("ZONETYPE") or keys.get("ET", "")).upper().removeprefix("FE"))
    return int(elements) * corners if corners and elements.isdecimal() and "FACENEIGHBORMODE" not in keys else None


def _read_stream(
    words: pa.Array,
    body: Lines,
    names: list[str],
    rows: int | None,
    by_block: bool,
    mesh_size: int | None,
    where: str,
    options: ReadOptions,
) -> Block:
    """Values that run on from line to line. After those of a finite-element zone comes its mesh."""
    values, lines = words.flatten(), body.numbers[pc.list_parent_indices(words).to_numpy()]
    repeated = matches(values, r"^[0-9]{1,9}\*")  # 3*0.5 stands for three values
    if repeated.any():
        counts = np.ones(len(values), int)
        counts[repeated] = [int(value.partition("*")[0]) for value in values.filter(repeated).to_pylist()]
        check_limit(where, int(counts.sum()) - len(values), MAX_IMPLIED_CELLS, "repeated values")
        each = np.repeat(np.arange(len(values)), counts)
        values, lines = pc.replace_substring_regex(values, r"^[0-9]+\*", "").take(each), lines[each]
    count = (len(values) // len(names) if rows is None else rows) * len(names)
    mesh = values[count:]  # a file of the solution alone has none
    is_no_mesh = mesh_size not in (None, len(mesh)) or not matches(mesh, "^-?[0-9]+$").all()
    if count > len(values) or (len(mesh) and is_no_mesh):
        expected = "whole rows" if rows is None else f"{rows:,} points"
        and_mesh = "" if mesh_size == 0 else " and a mesh"
        raise UserError(
            f"{where}: the zone has {len(values):,} values, which do not make {expected} of {len(names)} variables"
            f"{and_mesh}. Check VARIABLES, and that the export finished."
        )
    order = np.arange(count).reshape(len(names), -1) if by_block else np.arange(count).reshape(-1, len(names)).T
    counted = rows is not None and mesh_size == len(mesh)
    if not counted and not by_block and (lines[order[0, 1:]] == lines[order[-1, :-1]]).any():
        raise UserError(f"{where}: the zone's lines do not have {len(names)} values each. Check VARIABLES.")
    return block_of(names, [values.take(column) for column in order], lines[order[0]], body.place, options)
