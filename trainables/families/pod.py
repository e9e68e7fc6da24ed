"""Proper orthogonal decomposition (POD): a few modes, whose coefficients another family learns from the conditions."""

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator, Fitted
from trainables.families.field_settings import PODSettings
from trainables.families.point_values import PointValues, tabulate
from trainables.families.snapshots import Snapshots
from trainables.model import Model, fit_alone
from trainables.task import Arrays, Rows, Task

NEGLIGIBLE = 1e-7  # a mode this much weaker than the first is rounding
FILLING_PASSES = 5  # for each number of modes
TRACED_ROWS = 32  # exports trace a module on this many rows at most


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
        return {"basis": basis} | self.fit_coefficients(x, coefficients, seed)

    def fit_coefficients(self, x: np.ndarray, coefficients: np.ndarray, seed: int) -> Arrays:
        features, modes = ([str(n) for n in range(array.shape[1])] for array in (x, coefficients))
        rows = Rows(x, coefficients, np.zeros(coefficients.shape, bool), features, modes)
        outcome = fit_alone(Task(self.settings.inner, seed, rows, rows, np.ones(len(modes))))
        return {f"coefficients.{name}": array for name, array in outcome.arrays.items()}

    def coefficient_model(self, arrays: dict[str, Tensor]) -> Model:
        stored = _section(arrays, "coefficients.")
        return Model(self.settings.inner, {name: array.numpy() for name, array in stored.items()})

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return Outputs(self.coefficient_model(arrays), arrays["basis"])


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
        at_points = tabulate(_padded(snapshots.points), basis.T.reshape(len(snapshots.points), -1))
        arrays = self.fit_coefficients(_padded(snapshots.conditions), coefficients, task.seed)
        arrays |= {f"modes.{name}": array for name, array in at_points.items()}
        picks = np.eye(self.features)
        arrays["to_coordinates"] = _padded(picks[:, list(rows.coordinates)])
        arrays["to_conditions"] = _padded(np.delete(picks, rows.coordinates, 1))
        return Fitted(arrays, {"modes": coefficients.shape[1]}, parameters=basis.size + coefficients.size)

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return Field(self.coefficient_model(arrays), arrays, self.outputs)


class Field(nn.Module):
    chunk_rows = 8192
    to_coordinates: Tensor
    to_conditions: Tensor

    def __init__(self, coefficients: Model, arrays: dict[str, Tensor], outputs: int) -> None:
        super().__init__()
        self.coefficients, self.outputs = coefficients, outputs
        self.modes = PointValues(_section(arrays, "modes."))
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


def _section(arrays: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
