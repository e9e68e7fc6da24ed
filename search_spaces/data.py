"""The `data:` block of a study: where the table is, how to read it and what its columns are for."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt

from trainables.schema import Schema


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(_as_list)]


class ReadOptions(Schema):
    """What a file cannot say for itself. None is needed for an ordinary file."""

    drop_bad_rows: bool = False
    last_row: bool = False  # of each file or zone: a solver's history ends in its converged values
    paired_with: str | None = None  # a second source, whose rows continue those of the first
    names: Names = Field(default=[])  # for the columns of the file, in order
    sheet: str | None = None  # `*` reads every sheet
    header: NonNegativeInt | None = None  # the line that holds the names; 0 if none does
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None


class DataSpec(ReadOptions):
    source: str
    inputs: Names = Field(default=[])
    outputs: Names = Field(default=[])
    group: str | None = None
    categorical: Names = Field(default=[])  # inputs whose numbers are labels
    keep_extremes: bool = False  # trust numbers that look like the markers of failed runs, or like blown-up values
    coordinates: Names = Field(default=[])  # the inputs that locate a point in a field; the others define the case
    gradients: str | None = None  # the pattern of the derivative columns' names, such as d{output}_d{input}
    cheap: Names = Field(default=[])  # sources of lower fidelity, cheapest first; with `fidelity`, their labels
    fidelity: str | None = None  # a column that labels each row's fidelity, where one table holds them all
