"""The error that users can fix, and help in wording it."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Bad input. The message names the cause and the fix; commands print it without a traceback and exit 2."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a mistyped one, or all of them if none is near."""
    by_folded = {option.casefold(): option for option in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.55)
    if near:
        return f"Did you mean {' or '.join(repr(by_folded[option]) for option in near)}?"
    return f"Choose from: {', '.join(by_folded.values())}."
