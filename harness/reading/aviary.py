"""Aviary's tables mark each column: `Altitude (ft, input), Mach (input), CL (output)`."""

import re

_MARKED = re.compile(r"(.+?)\s*\((.*)\)")


def split_role(column: str) -> tuple[str, str | None]:
    """The name with its unit alone, and `input`, `output` or no role."""
    match = _MARKED.fullmatch(column)
    words = [word.strip() for word in match[2].split(",")] if match else []
    role = next((word.lower() for word in words if word.lower() in ("input", "output")), None)
    if not match or not role:
        return column, None
    unit = ", ".join(word for word in words if word.lower() != role)
    return f"{match[1]} ({unit})" if unit else match[1], role
