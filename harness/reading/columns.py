"""Finding a column by the name that a person would type."""

import re
import unicodedata
from collections.abc import Sequence

from trainables.errors import UserError, suggest

_LONG_UNITS = (
    "deg|degs|degree|degrees|rad|mm|cm|km|ft|inch|sec|ms|hz|khz|rpm|kg|lb|lbf|lbm|slug|kn|nm|pa|kpa|mpa|hpa|bar|atm|"
    "psi|psf|kt|kts|knots|mph|kw|hp|db|degc|degf|degr|pct|percent|counts|unitless"
)
_ONE_UNIT = rf"(?:{_LONG_UNITS}|°[cfr]?|[μµ]m|in|min|[mskngwjh%])(?:\^?-?[1-3²³])?"
UNIT = re.compile(rf"-|(?:1/)?{_ONE_UNIT}(?:[/*·. ]{_ONE_UNIT})*", re.IGNORECASE)

_BRACKETED = re.compile(r"(.+?)( ?)[(\[{](.*)[)\]}]")
_APPENDED = re.compile(rf"(.+?)(?:, ?(.+)|(?: in | ?/ ?|[ _](?!bar))({_LONG_UNITS}|°|m/s))")
_ROLE = re.compile(r" ?\((?:in|out)put\)$|, ?(?:in|out)put(?=\)$)")


def normalised(name: str) -> str:
    """`name` without what people do not notice: case, padding, quotes and the way a letter is encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).strip("\"' ")


def split_unit(name: str) -> tuple[str, str]:
    """The folded name and its unit. The brackets of `Cd(f)` and `rms[Rho]` are part of the name."""
    name = _ROLE.sub("", normalised(name))
    if (match := _BRACKETED.fullmatch(name)) and (match[2] or UNIT.fullmatch(match[3])):
        return match[1], match[3].strip()
    if (match := _APPENDED.fullmatch(name)) and UNIT.fullmatch(match[2] or match[3]):
        return match[1], match[2] or match[3]
    return name, ""


def matching_columns(name: str, available: Sequence[str]) -> list[str]:
    """The columns that `name` may mean, by the strictest comparison that finds any."""

    def same_but_for_unit(column: str) -> bool:
        (wanted, wanted_unit), (found, found_unit) = split_unit(name), split_unit(column)
        units_agree = wanted_unit == found_unit or not wanted_unit or not found_unit
        return units_agree and wanted.replace("_", " ") == found.replace("_", " ")

    if name in available:
        return [column for column in available if column == name]
    loose = [column for column in available if same_but_for_unit(column)]
    same_case = [column for column in loose if column.strip().startswith(name.strip())]
    return [column for column in loose if normalised(column) == normalised(name)] or same_case or loose


def find_column(name: str, available: Sequence[str]) -> str:
    """The one column that `name` means, whatever its case or padding, with or without its unit."""
    found = matching_columns(name, available)
    if len(found) > 1:
        raise UserError(f"{name!r} could be the column {' or '.join(map(repr, found))}. Give its exact name.")
    if found:
        return found[0]
    bare = {split_unit(column)[0]: column for column in available}
    advice = suggest(split_unit(name)[0], bare)
    if advice.startswith("Did"):
        advice = f"Did you mean {' or '.join(repr(bare[key]) for key in bare if repr(key) in advice)}? "
    else:
        advice = ""
    listed = ", ".join(map(repr, available[:40])) + (", ..." if len(available) > 40 else "")
    raise UserError(f"There is no column {name!r}. {advice}The columns are {listed}.")
