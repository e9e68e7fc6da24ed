"""Proper orthogonal decomposition (POD): a few modes, whose coefficients another family learns from the conditions."""

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator, Fitted
from trainables.families.field_settings import PODSettings
from trainables.families.inner import fit_inner, inner_model
from trainables.families.point_values import TRACED_ROWS, PointValues
from trainables.families.snapshots import Snapshots
from trainables.model import Model
from trainables.task import Arrays, Task

NEGLIGIBLE = 1e-7  # a mode this much weaker than the first is rounding
FILLING_PASSES = 5  # for each number of modes


def decompose(snapshots: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients [snapshots, modes], and the mean followed by the modes, [1 + modes, values]."""
    mean = snapshots.mean(0)
    left, strengths, modes = np.linalg.svd(snapshots - mean, full_matrices=False)
    count = int(np.clip((strengths > NEGLIGIBLE * strengths[0]).sum(), 1, most))
    return (left * strengths)[:, :count], np.vstack([mean, modes[:count]])


def filled(snapshots: np.ndarray, most: int) -> np.ndarray:
    """Missing values, such as those of a failed pressure tap, estimated from more and more modes (gappy POD)."""
    missing = np.isnan(snapshots)
    if not missing.any():
        return snapshots
    snapshots = np.where(missing, np.nanmean(snapshots, 0), snapshots)
    for count in np.arange(1, min(most, len(snapshots) // 3) + 1).repeat(FILLING_PASSES):
        coefficients, basis = decompose(snapshots, int(count))
        snapshots = np.where(missing, basis[0] + coefficients @ basis[1:], snapshots)
    return snapshots


class POD(Estimator[PODSettings]):
    """Each row is a snapshot, and its outputs are the values."""

    @threadpool_limits.wrap(limits=1)
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        coefficients, basis = decompose(y, self.settings.modes)
        return {"basis": basis} | fit_inner(self.settings.inner, x, coefficients, seed)

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return Outputs(inner_model(self.settings.inner, arrays), arrays["basis"])


class Outputs(nn.Module):
    basis: Tensor

    def __init__(self, coefficients: Model, basis: Tensor) -> None:
        super().__init__()
        self.coefficients = coefficients
        self.register_buffer("basis", basis)

    def forward(self, x: Tensor) -> Tensor:
        return self.basis[0] + self.coefficients(x) @ self.basis[1:]


class FieldPOD(POD):
    """The rows with equal conditions are a snapshot."""

    @threadpool_limits.wrap(limits=1)
    def fit_task(self, task: Task[PODSettings]) -> Fitted:
        rows, most = task.train, self.settings.modes
        snapshots = Snapshots.of(rows)
        matrix = snapshots.matrix(rows.y)
        coefficients, basis = decompose(filled(matrix.reshape(len(matrix), -1), most), most)
        arrays = fit_inner(self.settings.inner, _padded(snapshots.conditions), coefficients, task.seed)
        arrays |= {"points": _padded(snapshots.points), "basis": basis.T.reshape(len(snapshots.points), -1)}
        picks = np.eye(self.features)
        arrays["to_coordinates"] = _padded(picks[:, list(rows.coordinates)])
        arrays["to_conditions"] = _padded(np.delete(picks, rows.coordinates, 1))
        return Fitted(arrays, {"modes": coefficients.shape[1]}, parameters=basis.size + coefficients.size)

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return Field(inner_model(self.settings.inner, arrays), arrays, self.outputs)


class Field(nn.Module):
    chunk_rows = 8192
    to_coordinates: Tensor
    to_conditions: Tensor

    def __init__(self, coefficients: Model, arrays: dict[str, Tensor], outputs: int) -> None:
        super().__init__()
        self.coefficients, self.outputs = coefficients, outputs
        self.modes = PointValues(arrays["points"].numpy(), arrays["basis"].numpy())
        for name in ("to_coordinates", "to_conditions"):
            self.register_buffer(name, arrays[name])

    def forward(self, x: Tensor) -> Tensor:
        basis = self.modes(x @ self.to_coordinates).unflatten(1, (self.outputs, -1))
        return basis[:, :, 0] + (basis[:, :, 1:] * self._coefficients(x @ self.to_conditions)[:, None]).sum(2)

    def _coefficients(self, conditions: Tensor) -> Tensor:
        if conditions.requires_grad or len(conditions) <= TRACED_ROWS:
            return self.coefficients(conditions)
        changes = torch.cat([conditions.new_ones(1, dtype=torch.bool), conditions.diff(dim=0).any(1)])
        return self.coefficients(conditions[changes])[changes.cumsum(0) - 1]  # once for each run of one case's rows


def _padded(columns: np.ndarray) -> np.ndarray:
    """A column of zeros in place of none: a table may hold a single field, or a single point."""
    return columns if columns.shape[1] else np.zeros((len(columns), 1))
