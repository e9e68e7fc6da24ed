"""The settings of the families that are fitted in one go."""

from trainables.settings import Settings

FAMILIES: dict[str, type[Settings]] = {}
