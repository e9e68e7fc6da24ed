"""A source as a list of files, each with the values that a pattern takes from its path."""

import glob
import os
import re
from pathlib import Path

from harness.reading.limits import MAX_BYTES, MAX_FILES, check_limit
from harness.reading.numbers import is_number
from trainables.errors import UserError, suggest

_FLAGS = re.IGNORECASE if os.name == "nt" else re.NOFLAG
_WILDCARD = re.compile(r"(\{[^{}/]+\}|\*\*/|\*|\?|\[[^\]/]+\])")


def is_pattern(source: str) -> bool:
    return bool(_WILDCARD.search(source)) and not os.path.exists(os.path.expanduser(source))


def find_files(source: str) -> dict[Path, dict[str, str]]:
    """In natural order: run2 comes before run10."""
    found = _expand(source) if is_pattern(source) else {_one_file(source): {}}
    check_limit(source, len(found), MAX_FILES, "files")
    check_limit(source, sum(path.stat().st_size for path in found), MAX_BYTES, "bytes")
    return dict(sorted(found.items(), key=lambda item: _natural(item[0])))


def short_names(paths: list[Path]) -> list[str]:
    """Without the folders that all share, so that a table is the same wherever its files lie."""
    root = os.path.commonpath([os.path.abspath(path.parent) for path in paths])
    return [Path(os.path.relpath(path, root)).as_posix() for path in paths]


def _natural(path: Path) -> list[str | float]:
    return [float(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", str(path)))]


def _one_file(source: str) -> Path:
    path = Path(os.path.expanduser(source))
    if path.is_dir():
        raise UserError(f"{source!r} is a folder. Name a file, or many with a quoted glob: '{path / '*.csv'}'.")
    if not path.exists():
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        advice = suggest(path.name, beside)
        raise UserError(f"There is no file {source}. {advice if advice.startswith('Did') else 'Check the path.'}")
    if not path.is_file():
        raise UserError(f"{source} is a pipe or a device. Save the table to a file, and name that.")
    return path


def _expand(source: str) -> dict[Path, dict[str, str]]:
    parts = _WILDCARD.split(Path(os.path.expanduser(source)).as_posix())
    names = list(dict.fromkeys(part[1:-1] for part in parts[1::2] if part[0] == "{"))
    if listed := [name for name in names if "," in name]:
        raise UserError(f"In a path, {{{listed[0]}}} would name a column; it lists no choices. Use * or {{name}}.")
    pattern, expression = "", ""
    for i, part in enumerate(parts):
        if i % 2 == 0 or (part[0] == "[" and glob.glob(pattern + glob.escape(part) + "*", recursive=True)):
            pattern, expression = pattern + glob.escape(part), expression + re.escape(part)
        elif part[0] == "{":
            group = f"g{names.index(part[1:-1])}"
            pattern += "?*"
            expression += f"(?P={group})" if f"<{group}>" in expression else f"(?P<{group}>[^/]+?)"
        else:
            pattern, expression = pattern + part, expression + {"**/": "(?:.*/)?", "*": "[^/]*?"}.get(part, "[^/]")
    found = {}
    for path in map(Path, glob.iglob(pattern, recursive=True)):
        # `{foil}_{Re}` can split naca_0012_3e5 in two ways; the one that gives more numbers is meant.
        splits = [re.fullmatch(way, path.as_posix(), _FLAGS) for way in (expression, expression.replace("+?)", "+)"))]
        readings = [[re.sub(r"^(-?\d+)p(\d+)$", r"\1.\2", value) for value in way.groups()] for way in splits if way]
        if readings and path.is_file() and not path.name.startswith("~$"):  # Excel's lock on an open workbook
            found[path] = dict(zip(names, max(readings, key=lambda values: sum(map(is_number, values))), strict=True))
    if not found:
        raise UserError(f"No file matches {source}. Check the folder, and the text around each * or {{name}}.")
    return found
