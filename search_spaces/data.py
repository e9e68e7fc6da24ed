"""The `data:` block of a study: where the table is and what its columns are for."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from trainables.schema import Schema

BUILT_IN = {
    "burgers": (["t", "x", "v"], ["u"]),
    "cylinder": (["x", "y", "Ma"], ["P", "Cp", "Fx", "Fy"]),
}


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(_as_list)]


class DataSpec(Schema):
    source: str
    inputs: Names = []
    outputs: Names = []
    group: str | None = None
