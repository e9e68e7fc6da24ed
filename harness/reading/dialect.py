"""What separates the cells of a text table, and the splitting of single lines."""

import contextlib
import csv
import re
from collections import Counter

from harness.reading.lines import Lines
from harness.reading.numbers import is_number

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_PROSE = re.compile(r"=|^[^,;\t|]*[a-zA-Z] [a-zA-Z]+ [a-zA-Z][^,;\t|]*$")
_WORD = re.compile(r"\"[^\"]*\"|'[^']*'(?!\S)|\S+")
_IN_BRACKETS = r"\([^)]{0,100}\)|\[[^\]]{0,100}\]"
_WORD_WITH_UNIT = re.compile(rf"(?:\"[^\"]*\"|(?:{_IN_BRACKETS}|\S)+)(?:\s*(?:{_IN_BRACKETS}))?")


def find_separator(head: list[str]) -> str:
    """A space stands for any run of blanks, as solvers align their columns."""
    sample = [re.sub(r'"[^"]*"', "0", line[:4000].partition(" # ")[0]) for line in head if re.search(r"\d", line)][-24:]
    sample = [line for line in sample if not _PROSE.search(line)] or sample
    sniffer, votes = csv.Sniffer(), Counter[str]()
    sniffer.preferred = list("\t;,|")
    for start in range(0, len(sample), 3):  # a few lines at a time, so that a title or a cut line is outvoted
        for lines in (sample[start : start + 3], sample[start : start + 1]):
            with contextlib.suppress(csv.Error):
                votes[sniffer.sniff(re.sub("['\"]", "", "\n".join(lines)), "\t;,|").delimiter] += len(lines)

    def numbers(separator: str) -> int:
        return sum(is_number(cell) for line in sample for cell in split(line, separator))

    def widths(separator: str) -> int:
        return len({len(split(line, separator)) for line in sample if any(map(is_number, line.split()[:1]))})

    found = max([separator for separator, _ in votes.most_common()] + [","], key=numbers)
    if 2 * sum(found in line for line in sample) <= len(sample) and numbers(" ") >= numbers(found):
        return " "
    words = [line.split() for line in sample]
    if found == ",":
        decimal_marks = all(is_number(word) for line in words[-3:] for word in line if "," in word)
        parts_names = any(re.search(r"[^\d\s],\S|,[^\d\s]", line) for line in head)
        spaced = any(len(line.split()) > 1 or re.search(r"[^\W\deE]", line) for line in head)
        return " " if decimal_marks and spaced and not parts_names and not head[0].count(", ") else found
    only_numbers = 2 * sum(all(map(is_number, line)) for line in words) > len(words)
    tabs_only_align = only_numbers and (numbers(" ") > numbers(found) or widths(" ") < widths(found))
    return " " if found == "\t" and tabs_only_align else found


def has_spaced_labels(head: list[str], comments: list[str]) -> bool:
    """Whether wide gaps part the columns, and single spaces belong to labels such as `NACA 0012`."""
    rows = [cells for line in head if any(map(is_number, cells := _at_wide_gaps(line))) and cells[1:]]
    spaced = [cell for cells in rows for cell in cells if " " in cell]
    labels = all(cell[0].isalpha() and "=" not in cell for cell in spaced)
    if not (spaced and labels and 2 * len(rows) >= len(head) and len(set(map(len, rows))) == 1):
        return False
    names = [line.lstrip("#%!/ ") for line in (*comments, *head) if not any(map(is_number, line.split()))]
    words = {len(" ".join(cells).split()) for cells in rows}
    if len(words) > 1 or any(len(_at_wide_gaps(line)) == len(rows[0]) for line in names):
        return True
    # One padded column among others that single spaces part looks much the same.
    a_name_a_word = any(len(line.split()) in words for line in names)
    return not a_name_a_word and all(sum(map(is_number, cell.split())) < 2 for cell in spaced)


def _at_wide_gaps(line: str) -> list[str]:
    return re.split(r"\s{2,}", line.strip())


def without_remark(text: str, separator: str) -> str:
    """Without a comment at its end. A `#` may also belong to a name, as in `Run #` or `Probe #2`."""
    if separator == " ":
        return re.sub(r"(?<=[\d.])\s+[#!].*", "", text)
    return re.sub(rf'(?<=[)\]])\s+#\s[^"]*$|(?<=\w)\s+# +(?!of )[^\W\d][^"\{separator}]*$', "", text)


def without_remarks(lines: Lines, separator: str) -> Lines:
    """Without the comments that follow a row's last number."""
    if not lines.match(" #").any():
        return lines
    return lines.replace(rf'(\{separator}\s*[-+]?[0-9.][-+0-9.,eEdD]*) +#[^"]*$', r"\1")


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [word.strip("\"'") for word in _WORD.findall(line)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:  # a cell longer than any number or name
        return [cell.strip() for cell in line.split(separator)]


def header_readings(line: str, separator: str) -> list[list[str]]:
    """Names are typed more freely than values: `Top Xtr`, `alpha [deg]`, `Altitude (ft, input)`."""
    line = line[:100_000].strip()
    readings = [_WORD_WITH_UNIT.findall(line), re.split(r"\s*\t\s*|\s{2,}", line)]
    if separator in " \t":
        readings.append(line.split())
    if separator in line.replace(" ", "") or separator in " \t":
        outside_brackets = re.split(rf"[,{re.escape(separator.strip())}](?![^()\[\]]{{0,60}}[)\]])", line)
        readings = [outside_brackets] if separator.strip() else [*readings, outside_brackets]
    elif not line.count("  "):
        return []  # a title, whose words may be as many as the columns
    return [[cell.strip().strip("\"'") for cell in cells] for cells in readings]
