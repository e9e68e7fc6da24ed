"""What every command shares: `key=value` words, help, and errors without tracebacks."""

import io
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from harness.imports import ignore_data_folders
from search_spaces.parsing import parse_words
from trainables.errors import UserError


def run_command(command: Callable[[dict[str, Any]], int | None], usage: str | None) -> NoReturn:
    """Call `command` with the parsed words, keyed by dotted name, and exit with the status that it returns."""
    ignore_data_folders()
    words = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may be past the terminal's encoding
    if {"-h", "--help", "help"} & set(words):
        print(usage)
        sys.exit(0)
    try:
        sys.exit(command(parse_words(words)))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error}. Check the path, its permissions and the free space on its disk.", file=sys.stderr)
        sys.exit(1)
