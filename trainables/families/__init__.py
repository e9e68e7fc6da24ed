"""The model families by name. A family is a schema, registered here or by an entry point, and a file of code."""

from functools import cache
from importlib.metadata import entry_points

from trainables.errors import UserError, suggest
from trainables.families import classical_settings, field_settings, network_settings
from trainables.settings import Settings

ENTRY_POINTS = "harness.families"
BUILT_IN: dict[str, type[Settings]] = network_settings.FAMILIES | classical_settings.FAMILIES | field_settings.FAMILIES


@cache
def family(name: str) -> type[Settings]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        raise UserError(
            f"Unknown model family {name!r}. {suggest(name, [*BUILT_IN, *installed.names])} "
            "A family of your own needs its package installed, on a cluster's workers too."
        )
    return installed[name].load()
