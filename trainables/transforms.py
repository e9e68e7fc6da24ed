"""The fitted steps between physical values and those that a family sees. Every family inherits them."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from trainables.scaling import Scaling
from trainables.task import Arrays, Rows, Task

STORED = ("input_scaling", "output_scaling", "served_outputs", "output_means")


class Transforms(nn.Module):
    """Scales the inputs, picks the outputs that a configuration serves, and scales those."""

    means: Tensor  # of all outputs: the prediction for those that are not served
    order: Tensor

    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        self.arrays = {name: arrays[name] for name in STORED if name in arrays}
        self.inputs, self.outputs = Scaling(arrays["input_scaling"]), Scaling(arrays["output_scaling"])
        self.partial = "served_outputs" in arrays
        self.served = arrays["served_outputs"] if self.partial else np.arange(len(self.outputs.span))
        self.output_count = len(arrays["output_means"] if self.partial else self.served)
        if self.partial:
            order = len(self.served) + np.arange(self.output_count)
            order[self.served] = np.arange(len(self.served))
            self.register_buffer("means", torch.tensor(arrays["output_means"]))
            self.register_buffer("order", torch.tensor(order))

    @classmethod
    def learn(cls, task: Task) -> "Transforms":
        settings, train = task.settings, task.train
        served = settings.served(train.outputs)
        arrays = {
            "input_scaling": Scaling.learn(train.x, settings.input_scale).stored,
            "output_scaling": Scaling.learn(train.y[:, served], settings.output_scale).stored,
        }
        if len(served) < len(train.outputs):
            arrays |= {"served_outputs": np.array(served), "output_means": train.y.mean(0)}
        return cls(arrays)

    def to_physical(self, scaled: Tensor) -> Tensor:
        """Every output in its own units, from a family's [rows, served outputs]."""
        y = self.outputs.invert(scaled)
        if not self.partial:
            return y
        return torch.cat([y, self.means.expand(y.shape[0], -1)], 1).index_select(1, self.order)

    def scale_rows(self, rows: Rows) -> Rows:
        rows = rows.with_outputs(self.served)
        gradients = rows.gradients
        if gradients is not None:
            # A constant input scales to 0, so a slope along it has no meaning: it becomes unknown.
            along = self.inputs.slope(rows.x)
            gradients = gradients * self.outputs.slope(rows.y)[:, :, None] / np.where(along > 0, along, np.nan)[:, None]
        return replace(rows, x=self.inputs.scale(rows.x), y=self.outputs.scale(rows.y), gradients=gradients)

    def scale_task(self, task: Task) -> Task:
        """The task as a family sees it. Cheap tables get the scaling of the trusted rows."""
        train, validation = self.scale_rows(task.train), self.scale_rows(task.validation)
        cheap = tuple(map(self.scale_rows, task.cheap)) if task.settings.uses_cheap_tables else ()
        extent = np.ptp(train.y, axis=0)
        return replace(task, train=train, validation=validation, span=np.where(extent > 0, extent, 1), cheap=cheap)
