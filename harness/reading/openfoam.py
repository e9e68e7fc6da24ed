"""OpenFOAM's postProcessing files with vectors in brackets, or probes. The others are plain aligned columns."""

import re

from harness.reading.block import Block, components, distinct_names
from harness.reading.delimited import is_comment
from harness.reading.lines import Lines
from harness.reading.rows import read_rows
from harness.reading.stated import apply_remarks
from search_spaces.data import ReadOptions

_TIME = r"^#\s*Time\b"
_PROBE = r"^#\s*Probe\s+[0-9]+\s+\("
_SYMMETRIC = ["xx", "xy", "xz", "yy", "yz", "zz"]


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
        names = [part for name, size in zip(names, sizes, strict=True) for part in components(name, size, _SYMMETRIC)]
    elif len(names) != sum(sizes):
        names = ["Time"] + [""] * (sum(sizes) - 1)
    block = read_rows(body.replace("[()]", " "), distinct_names(names), " ", options)
    if probes:
        _blank_lost_probes(block)
    apply_remarks(block, list(comments))
    return [block]


def _blank_lost_probes(block: Block) -> None:
    """A probe outside the mesh reports the most negative number that OpenFOAM knows, in double or single precision."""
    lost = block.frame.select_dtypes("number") <= -1e37
    for name in lost.columns[lost.any()]:
        block.frame[name] = block.frame[name].mask(lost[name])
        block.notes.append(f"{block.place} {block.lines[lost[name].argmax()]}: {name} lies outside the mesh.")


def _names(heading: str) -> list[str]:
    """`forces(pressure viscous)` names two values, and `min(p)` one."""
    names = []
    for match in re.finditer(r"(\w*)\(([^()]*[\s,][^()]*)\)|\S+", heading):
        inside = re.split(r"[\s,]+", match[2].strip()) if match[2] else []
        names += [f"{match[1]}_{name}" if match[1] else name for name in inside] or [match[0]]
    return names
