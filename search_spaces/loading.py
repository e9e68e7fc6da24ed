"""Finding a study, shipped or the user's own, and applying overrides to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from search_spaces.parsing import check, override, parse_yaml
from search_spaces.space import BUDGET_KEYS, spaces
from search_spaces.study import StudySpec
from trainables.errors import UserError, suggest

_MAX_BYTES = 1_000_000


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def read_study(study: str) -> dict[str, Any]:
    path = shipped().get(study, Path(study).expanduser())
    if not path.is_file():
        if path.suffix in (".yaml", ".yml"):
            raise UserError(f"There is no study file {study!r}. Check its path.")
        raise UserError(f"Unknown study {study!r}. {suggest(study, shipped())}")
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{study} is over 1 MB, so it is no study file. A table goes in data.source=.")
    return {"name": path.stem} | parse_yaml(path.read_bytes(), study)


def load_study(study: str, overrides: Mapping[str, Any]) -> StudySpec:
    """The checked study. `overrides` has dotted keys, and None removes a key."""
    replaced: dict[str, Any] = {}
    for key in overrides:
        block, _, last = key.rpartition(".")
        if last in BUDGET_KEYS and block:
            replaced |= {f"{block}.{other}": None for other in BUDGET_KEYS}
    values = override(override(read_study(study), replaced), overrides)
    spec = check(StudySpec, {"data": {}} | {key: value for key, value in values.items() if value is not None})
    spaces(spec)
    return spec
