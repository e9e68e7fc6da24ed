"""A trained fit as one torch module, in physical units. Prediction, Jacobians and ONNX all follow from it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families.base import as_tensors
from trainables.scaling import Scaling
from trainables.settings import Settings
from trainables.task import Arrays, Outcome, Task
from trainables.transforms import STORED, Transforms

CHUNK_ENTRIES = 2**16  # rows times units, or times a kernel's centres: a chunk's activations stay in the cache
_JACOBIAN_ROWS = 200


class Model(nn.Module):
    """float64 [rows, features] to float64 [rows, outputs]. Networks compute in float32 unless `.double()` is called."""

    def __init__(self, settings: Settings, arrays: Arrays) -> None:
        super().__init__()
        self.transforms = Transforms(arrays)
        # In the layout of a saved file, so that saving a fit does not change its rounding.
        learned = {name: np.asarray(array, order="C") for name, array in arrays.items() if name not in STORED}
        self.core = _family(settings, self.transforms).module(as_tensors(learned))
        widest = max((size for values in [*self.buffers(), *self.parameters()] for size in values.shape), default=1)
        self.chunk_rows = getattr(self.core, "chunk_rows", min(max(CHUNK_ENTRIES // widest, 32), 2048))

    @property
    def inputs(self) -> Scaling:
        return self.transforms.inputs

    @property
    def outputs(self) -> Scaling:
        """The scaling of the outputs that are served."""
        return self.transforms.outputs

    def forward(self, x: Tensor) -> Tensor:
        return self.transforms.to_physical(self.core(self.inputs(x)))

    def _chunks(self, x: np.ndarray) -> Sequence[Tensor]:
        rows = torch.from_numpy(np.array(x, order="C")).to(self.inputs.span.device)
        return rows.split(self.chunk_rows) if len(x) > self.chunk_rows else [rows]

    @torch.inference_mode()
    def predict(self, x: np.ndarray) -> np.ndarray:
        # Filled in place: small results kept between large temporaries would fragment the heap.
        y = np.empty((len(x), self.transforms.output_count))
        for n, chunk in enumerate(self._chunks(x)):
            y[n * self.chunk_rows : (n + 1) * self.chunk_rows] = self(chunk).cpu().numpy()
        return y

    @torch.inference_mode()
    def predict_with_variance(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each [rows, outputs], if the settings say `has_variance`. An output that is not served has NaN for it."""
        means, variances = zip(*(self.core.with_variance(self.inputs(chunk)) for chunk in self._chunks(x)), strict=True)
        y, served = self.transforms.to_physical(torch.cat(means)).cpu().numpy(), self.transforms.served
        slope, variance = self.outputs.slope(y[:, served]), np.full_like(y, np.nan)
        variance[:, served] = torch.cat(variances).cpu().numpy() / np.where(slope > 0, slope, np.inf) ** 2
        return y, variance

    @torch.inference_mode(False)
    @torch.enable_grad()
    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """[rows, outputs, features]. Rows are independent, so one backward pass an output serves them all."""
        slopes = np.empty((len(x), self.transforms.output_count, x.shape[1]))
        for n, chunk in enumerate(self._chunks(x)):
            for output, total in enumerate(self(chunk.requires_grad_()).sum(0)):
                slope = torch.autograd.grad(total, chunk, retain_graph=True)[0]
                slopes[n * self.chunk_rows : (n + 1) * self.chunk_rows, output] = slope.cpu().numpy()
        return slopes


def make_outcome(task: Task, arrays: Arrays, parameters: int, figures: dict[str, float]) -> Outcome:
    """The outcome of a fit that has a module, which is built only once it is needed."""
    model = cache(lambda: Model(task.settings, arrays))
    if task.settings.savable and task.validation.gradients is not None:
        figures = figures | _jacobian_error(model(), task)
    return Outcome(lambda x: model().predict(x), arrays, parameters, figures=figures)


def _jacobian_error(model: Model, task: Task) -> dict[str, float]:
    """The RMS error of the validation rows' known slopes over their RMS size, in the mean over the served outputs.

    Each slope is taken over one standard deviation of its input, so that units do not matter.
    """
    rows, spread = task.validation[:: len(task.validation) // _JACOBIAN_ROWS + 1], task.train.x.std(0)
    assert rows.gradients is not None
    given, found = (slopes[:, model.transforms.served] * spread for slopes in (rows.gradients, model.jacobian(rows.x)))
    known = np.isfinite(given)
    with np.errstate(all="ignore"):  # the fit may have diverged
        size, error = (np.square(slopes).sum((0, 2), where=known) for slopes in (given, found - given))
    return {"val_jacobian_error": float(np.sqrt(error[size > 0] / size[size > 0]).mean())} if size.any() else {}


def fit_alone(task: Task) -> Outcome:
    """One fit of any family, on a core."""
    settings = task.settings
    if settings.packed:
        from trainables.pack import Pack  # it imports this module

        pack = Pack([task])
        pack.train()
        return pack.outcome(0)
    transforms = Transforms.learn(task)
    estimator = _family(settings, transforms)
    fitted = estimator.fit_task(transforms.scale_task(task))
    parameters = estimator.parameters(fitted.arrays) if fitted.parameters is None else fitted.parameters
    if (predict_scaled := fitted.predict) is None:
        return make_outcome(task, fitted.arrays | transforms.arrays, parameters, fitted.figures)

    def predict(x: np.ndarray) -> np.ndarray:
        return transforms.to_physical(torch.tensor(predict_scaled(transforms.inputs.scale(x)))).numpy()

    return Outcome(predict, {}, parameters, figures=fitted.figures)


def _family(settings: Settings, transforms: Transforms) -> Any:
    return settings.implementation()(settings, len(transforms.inputs.span), len(transforms.served))
