"""How much is read at most. Each limit is checked before the work that it bounds."""

from trainables.errors import UserError

MAX_BYTES = 1_000_000_000  # of all of a source's files together
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000  # unpacked; workbooks read far more slowly than text
MAX_LINES = 20_000_000
MAX_LINE_BYTES = 1_000_000
MAX_BROKEN_LINES = 100_000
MAX_CELLS = 200_000_000  # in formats that can describe more than they hold
MAX_IMPLIED_CELLS = 20_000_000  # those that are filled in one by one, as in a workbook or after a short line
MAX_COLUMNS = 5_000
MAX_FILES = 50_000


def check_limit(what: str, amount: int, limit: int, unit: str, fix: str = "Keep only what the study needs.") -> None:
    if amount > limit:
        raise UserError(f"{what} holds {amount:,} {unit}, and the limit is {limit:,}. {fix}")


def check_size(what: str, rows: int, columns: int) -> None:
    check_limit(what, columns, MAX_COLUMNS, "columns")
    check_limit(what, rows * columns, MAX_CELLS, "cells")
