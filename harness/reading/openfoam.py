"""OpenFOAM's postProcessing files with vectors in brackets, or probes. The others are plain aligned columns."""

import re

from harness.reading.block import Block, distinct_names
from harness.reading.delimited import is_comment, read_rows
from harness.reading.lines import Lines
from harness.reading.stated import apply_remarks
from search_spaces.data import ReadOptions

_TIME = r"^#\s*Time\b"
_PROBE = r"^#\s*Probe\s+[0-9]+\s+\("
_COMPONENTS = {1: [""], 3: ["x", "y", "z"], 6: ["xx", "xy", "xz", "yy", "yz", "zz"]}
_COMPONENTS[9] = [row + column for row in "xyz" for column in "xyz"]


def recognises(head: Lines) -> bool:
    return bool(head.match(_PROBE).any() or (head.match(_TIME).any() and head.match(r"^\s*[0-9][^#]*\s\(").any()))


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    comment = is_comment(lines)
    comments, body = lines[comment], lines[~comment]
    values = re.findall(r"\([^()]*\)|[^\s()]+", body.text[0].as_py()) if len(body) else []
    sizes = [len(value.strip("()").split()) for value in values]
    if probes := [text.split("Probe")[1].split()[0] for _, text in comments[comments.match(_PROBE)]]:
        names = ["Time", *(f"probe{probe}" for probe in dict.fromkeys(probes))]
    else:
        names = _names(comments[comments.match(_TIME)].text[0].as_py().lstrip("# "))
    if len(names) == len(sizes):
        parts = [_COMPONENTS.get(size) or list(map(str, range(size))) for size in sizes]
        names = [f"{name}_{part}" if part else name for name, ends in zip(names, parts, strict=True) for part in ends]
    elif len(names) != sum(sizes):
        names = ["Time"] + [""] * (sum(sizes) - 1)
    block = read_rows(body.replace("[()]", " "), distinct_names(names), " ", options)
    apply_remarks(block, list(comments))
    return [block]


def _names(heading: str) -> list[str]:
    """`forces(pressure viscous)` names two values, and `min(p)` one."""
    names = []
    for match in re.finditer(r"(\w*)\(([^()]*[\s,][^()]*)\)|\S+", heading):
        inside = re.split(r"[\s,]+", match[2].strip()) if match[2] else []
        names += [f"{match[1]}_{name}" if match[1] else name for name in inside] or [match[0]]
    return names
