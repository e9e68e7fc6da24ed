"""Whether a kernel computes what a pack's definition does. A kernel lists what it implements, and declines the rest."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trainables
from trainables.families.base import Batch, Network
from trainables.layers import ACTIVATIONS, Net
from trainables.optimisers import OPTIMISERS

_SOURCE = Path(trainables.__file__).parent
# The pack turns these into the rows, batch orders and learning rates that every route is given.
_HANDLED_BY_THE_PACK = frozenset(
    {"input_scale", "output_scale", "outputs", "periodic", "balance", "keep"}
    | {"epochs", "steps", "effort", "lr", "schedule", "width", "depth"}
    | {"kmeans_on", "partition_dim", "edges", "intervals", "overlap", "displacement"}
    | {"sampling", "mirror"}
)


@dataclass(frozen=True)
class Coverage:
    families: Collection[type]
    any_value_of: Collection[str]
    some_values_of: Mapping[str, Collection[Any]]

    def includes(self, network: Network) -> bool:
        settings = network.settings.in_effect()
        return (
            type(network) in self.families  # and no subclass, which may have other losses
            and all(self.implements(key, value) for key, value in settings.items())
            and all(map(_is_as_shipped, _definitions(network)))
        )

    def implements(self, key: str, value: Any) -> bool:
        return key in _HANDLED_BY_THE_PACK or key in self.any_value_of or value in self.some_values_of.get(key, [])


def _definitions(network: Network) -> list[Any]:
    """The functions that a kernel stands in for."""
    settings, optimiser = network.settings, OPTIMISERS[network.settings.optimizer]
    losses = [network.losses, getattr(network, "gates", network.losses), Batch.squared_error]
    layers = [settings.stacks, Net.__call__, ACTIVATIONS[settings.activation]]
    return [*losses, *layers, optimiser.update, optimiser.direction]


def _is_as_shipped(function: Any) -> bool:
    """False for a patch or an override. An edit to the source itself is caught by the kernels' parity tests."""
    code = getattr(function, "__code__", None)
    return code is not None and Path(code.co_filename).is_relative_to(_SOURCE)
