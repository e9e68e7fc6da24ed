"""Cells of text as numbers, however they are spelled, and never by a guess between two readings."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.reading.lines import matches
from trainables.errors import UserError

PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = r"(?i)^(?:|[+-]?nan(?:\(ind\))?|n/?a|#n/a|null|none|-+|\?)$"
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 is about one or about a thousand
_NUMBER = rf"(?i)^(?:{PLAIN}|[+-]?inf(?:inity)?)$"
_ANY_SPELLING = re.compile(
    r"[+\-−–]?(?:(?:\d+|\d{1,3}(?:[,.'\s]\d{3})+)(?:[.,]\d*)?|[.,]\d+)(?<!,)(?:[ed][+\-−]?\d+|[+-]\d{3})?"
    r"|[+-]?(?:nan|inf|infinity)",
    re.IGNORECASE,
)
_FORTRAN = (
    r"^([+-]?[0-9]*\.[0-9]*)[dD]([0-9]+)$",
    r"^([+-]?[0-9.]+)[dD]([+-][0-9]+)$",
    r"^([+-]?[0-9]?\.[0-9]+)([+-][1-3][0-9]{2})$",  # an exponent of three digits displaces the letter: 1.0-100
)
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # before the decimals, and between thousands
_OTHER = {"point": "comma", "comma": "point"}


def is_number(cell: str) -> bool:
    return bool(_ANY_SPELLING.fullmatch(cell))


def is_value(cell: str) -> bool:
    """A number, or what a solver writes for one that is missing or too wide for its field."""
    return is_number(cell) or bool(re.match(MISSING + r"|^\*+$", cell))


def typed_frame(columns: dict[str, pa.Array], lines: np.ndarray, place: str, decimal: str | None) -> pd.DataFrame:
    """Numbers where every cell is a number or missing. Any other column stays text, with its numbers respelled."""
    typed = {name: _cast(cells) if decimal != "comma" else None for name, cells in columns.items()}
    rest = {name: _tidy(cells) for name, cells in columns.items() if typed[name] is None}
    marks = dict.fromkeys(rest, decimal or "point")
    if decimal is None and any(matches(cells, r"^[+-]?[0-9.' ]*,[0-9][0-9.,eE+-]*$").any() for cells in rest.values()):
        rest = columns | rest
        marks = _decimal_marks(rest, lines, place)
    for name, cells in rest.items():
        only_commas = marks[name] == "comma" and not _holds(cells, ".")
        numbers = _cast(pc.replace_substring(cells, ",", ".")) if only_commas else None
        typed[name] = _numbers_or_text(_respell(cells, marks[name])) if numbers is None else numbers
    return pd.DataFrame(typed, copy=False)


def _holds(cells: pa.Array, sign: str) -> bool:
    return bool(matches(cells, re.escape(sign)).any())


def plain_numbers(cells: pa.Array) -> np.ndarray:
    """Float64, with NaN for each cell that is no plainly spelled number."""
    numbers = pc.if_else(matches(cells, _NUMBER), pc.utf8_ltrim(cells, "+"), None)
    return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _cast(cells: pa.Array) -> np.ndarray | None:
    try:
        cells[:100].cast(pa.float64())  # a failing cast is slow, and a text column fails early
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    whole = r"^-?[0-9]{1,18}$"
    is_whole = matches(cells[:100], whole).all() and matches(cells, whole).all()
    return (cells.cast(pa.int64()) if is_whole else numbers).to_numpy(zero_copy_only=False, writable=True)


def _tidy(cells: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(cells)).as_py():
        return cells
    coded = cells.dictionary_encode()
    tidy = []
    for cell in coded.dictionary.to_pylist():
        plain = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
        tidy.append(
            plain if is_number(plain) and not re.search("[⁰-₉²³¹]", cell) else unicodedata.normalize("NFC", cell)
        )
    return pa.array(tidy, cells.type).take(coded.indices)


def _spelled_with(mark: str) -> str:
    point, group = _MARKS[mark]
    return rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+)(?:{point}[0-9]+)?(?:[eEdD][+-]?[0-9]+)?$"


def _decimal_marks(columns: dict[str, pa.Array], lines: np.ndarray, place: str) -> dict[str, str]:
    """Each column's mark, from its cells that read one way only, or else from those of the whole table."""
    votes, groups_thousands = {}, set()
    for name, cells in columns.items():
        if not _holds(cells, ".") and matches(cells[:100], r"^[+-]?[0-9]*,([0-9]{1,2}|[0-9]{4,})$").any():
            cells = cells[:100]  # they settle it
        fits = {mark: matches(cells, _spelled_with(mark)) for mark in _MARKS}
        proofs = {mark: fits[mark] & ~fits[_OTHER[mark]] for mark in _MARKS}
        votes[name] = {mark: int(proof.sum()) for mark, proof in proofs.items()}
        groups_thousands |= {mark for mark in _MARKS if matches(cells.filter(proofs[mark]), _MARKS[mark][1]).any()}
    overall = {mark: sum(vote[mark] for vote in votes.values()) for mark in _MARKS}
    marks = {}
    for name, cells in columns.items():
        vote = votes[name] if any(votes[name].values()) else overall
        mark = marks[name] = "comma" if vote["comma"] > vote["point"] else "point"
        doubtful = matches(cells, AMBIGUOUS.replace("[.,]", _MARKS[mark][1]))
        if doubtful.any() and mark not in groups_thousands:
            row = int(doubtful.argmax())
            raise UserError(
                f"{place} {lines[row]}, column {name!r}: {cells[row].as_py()!r} may have decimals or thousands. "
                "Say which mark comes before the decimals: data.decimal=point or data.decimal=comma."
            )
    return marks


def _respell(cells: pa.Array, mark: str) -> pa.Array:
    fits = matches(cells, _spelled_with(mark)) & matches(cells, "[,' ]" if mark == "point" else "[.,' ]")
    if fits.any():
        plain = cells
        for sign in (_MARKS[mark][1][-1], "'", " "):
            plain = pc.replace_substring(plain, sign, "")
        cells = pc.if_else(fits, pc.replace_substring(plain, ",", "."), cells)
    for fortran in _FORTRAN:
        if matches(cells, fortran).any():
            cells = pc.replace_substring_regex(cells, fortran, r"\1e\2")
    return cells


def _numbers_or_text(cells: pa.Array) -> np.ndarray | pd.Series:
    numeric = matches(cells, _NUMBER)
    if not numeric.any() and not matches(cells, "(?i)^(|nan)$").all():
        return _text(cells)
    if numeric.all() and (numbers := _cast(cells)) is not None:
        return numbers
    return plain_numbers(cells).copy() if (numeric | matches(cells, MISSING)).all() else _text(cells)


def _text(cells: pa.Array) -> pd.Series:
    return pc.if_else(pc.equal(cells, ""), None, cells).to_pandas()
