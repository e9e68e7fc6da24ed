"""A study's winner, as its users meet it."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.table import Table
from harness.evaluation.headline import Headline, resampled_rmse
from harness.evaluation.intervals import Calibration, HeldOut
from harness.surrogate import exports, suggestions
from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain
from harness.surrogate.ensemble import Ensemble, Part
from harness.surrogate.field import Field, on_whole_fields, suggest_cases
from harness.surrogate.folder import Contents, StoredPart, damaged, read_folder, write_folder
from harness.surrogate.grid_lines import wander
from harness.surrogate.predictor import Predictor
from trainables.errors import UserError
from trainables.families import family
from trainables.task import Arrays


class Surrogate:
    """Every method takes `rows` in physical units, and answers in the same form.

    That is a DataFrame, dict or Series with the inputs by name, or an array [rows, inputs], or [inputs] for one row.
    A model of a field whose cases share their points also takes the conditions alone, and answers at every point.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        columns: Columns,
        domain: Domain,
        calibration: Calibration,
        expected: Headline,
        field: Field | None = None,
    ) -> None:
        self.expected, self.field = expected, field
        self.leaderboard: pd.DataFrame | None = None  # of the study that made it; a loaded model has none
        self.parts, self._columns, self._domain, self._calibration = list(parts), columns, domain, calibration
        self.inputs, self.outputs = list(columns.inputs), list(columns.outputs)
        self.features, self.categories = list(columns.features), dict(columns.categories)
        # In float32, an optimiser's finite differences would see rounding steps where the slope should be.
        self.module = Ensemble(parts).double()
        self._predictor = Predictor(self.module, domain)
        self.smooth = self.module.smooth
        self.highest_level = calibration.highest_level

    @classmethod
    def create(cls, parts: Sequence[Part], table: Table, trained_rows: np.ndarray, held_out: HeldOut) -> "Surrogate":
        if not len(held_out.rows) or not np.isfinite(held_out.predicted).all():
            raise ValueError("Intervals need at least one held-out row, and a finite prediction for each.")
        x, rows = table.x, held_out.rows
        domain = Domain.learn(x[trained_rows])
        groups = pd.factorize(table.frame[table.group])[0][rows] if table.group else rows
        calibration = Calibration.learn(domain.unit(x[rows]), held_out.predicted, table.y[rows], groups)
        columns = Columns(table.inputs, table.outputs, table.categories)
        expected = resampled_rmse(held_out.predicted - table.y[rows], groups, table.outputs, "cases")
        parts = [part for part in parts if np.any(part.weights)]
        return cls(parts, columns, domain, calibration, expected, Field.of(table))

    def __repr__(self) -> str:
        return f"Surrogate(inputs={self.inputs}, outputs={self.outputs}, parts={[part.family for part in self.parts]})"

    @property
    def expected_rmse(self) -> dict[str, float]:
        """Each output's RMSE on new cases, in its own units. `expected` has its range, and what it rests on."""
        return {name: error.rmse for name, error in self.expected.outputs.items()}

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """Each feature's range in the training rows, as `scipy.optimize` takes them."""
        return list(zip(self._domain.low.tolist(), self._domain.high.tolist(), strict=True))

    @on_whole_fields
    def predict(self, rows: Any) -> Any:
        x, form = self._columns.read(rows)
        return self._columns.answer(self._predictor(x), form)

    @on_whole_fields
    def interval(self, rows: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Bounds that hold this share of the true values, for rows like the held-out ones."""
        x, form = self._columns.read(rows)
        y, half = self._with_half_width(x, level)
        return self._columns.answer(y - half, form), self._columns.answer(y + half, form)

    @on_whole_fields
    def uncertainty(self, rows: Any, level: float = 0.9) -> Any:
        """Half the interval's width."""
        x, form = self._columns.read(rows)
        return self._columns.answer(self._with_half_width(x, level)[1], form)

    def _with_half_width(self, x: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        if not 0 < level < 1:
            raise UserError(f"An interval's level lies between 0 and 1, as in 0.9. Got {level}.")
        y, spread = self.module.predict_with_spread(x)
        spread = np.hypot(spread, wander(self.module.predict, self._domain, x, y))
        return y, self._calibration.half_width(self._domain.unit(x), y, spread, self._domain.beyond(x), level)

    @on_whole_fields
    def outside(self, rows: Any) -> np.ndarray:
        """bool [rows]: whether a row is past the training data's envelope, or in a hole within it."""
        return self._domain.beyond(self._columns.read(rows)[0]) > 0

    @on_whole_fields
    def jacobian(self, rows: Any) -> np.ndarray:
        """The derivatives [rows, outputs, features], or [outputs, features] for an array of one axis."""
        x, form = self._columns.read(rows)
        slopes = self.module.jacobian(x)
        return self._columns.answer(slopes, form) if isinstance(form, int) else slopes

    def suggest(self, count: int = 10, among: Any = None, seed: int = 0) -> pd.DataFrame:
        """The cases to simulate next, most needed first: new ones within the data, or the best of `among`."""

        def half_width(x: np.ndarray) -> np.ndarray:
            return self._with_half_width(x, min(0.9, self.highest_level))[1]

        def best_of(rows: Any) -> pd.DataFrame:
            known = self._domain, self._columns, self._calibration.points
            return suggestions.suggest(self.module.predict, half_width, *known, count, rows, seed)

        return suggest_cases(self.field, best_of, among)

    def export(self, path: str | os.PathLike[str], jacobian: bool = False) -> float:
        """Write one .c, .py or .onnx file. Returns its largest difference from this model, over an output's range."""
        return exports.export(self._predictor, self._columns, Path(path).expanduser(), jacobian)

    def to_onnx(self, path: str | os.PathLike[str], jacobian: bool = False) -> float:
        """As `export`, whatever the file's name ends in."""
        return exports.export(self._predictor, self._columns, Path(path).expanduser(), jacobian, ".onnx")

    @property
    def _probe(self) -> np.ndarray:
        """A few training rows. Their saved predictions show on loading whether this is still the same model."""
        return self._domain.anchors[:: -(-len(self._domain.anchors) // 16)]

    def save(self, folder: str | os.PathLike[str]) -> None:
        stored = [
            StoredPart(
                family=part.family,
                # With its defaults spelled out, so that a later version's defaults cannot change it.
                settings=family(part.family)(**part.settings).model_dump(mode="json"),
                weights=np.asarray(part.weights).tolist(),
            )
            for part in self.parts
        ]
        sections = {f"part{number}": part.arrays for number, part in enumerate(self.parts)}
        for name, own in {"domain": self._domain, "calibration": self._calibration}.items():
            sections[name] = {field.name: getattr(own, field.name) for field in fields(own)}  # type: ignore[arg-type]
        sections["field"] = self.field.arrays(self.inputs) if self.field else {}
        sections["graph"] = self._predictor.arrays
        sections["probe"] = {"predicted": self.module.predict(self._probe)}
        write_folder(
            Path(folder).expanduser(),
            Contents(
                inputs=self.inputs,
                outputs=self.outputs,
                categories=self.categories,
                parts=stored,
                expected=self.expected,
            ),
            {f"{section}/{name}": array for section, arrays in sections.items() for name, array in arrays.items()},
        )


def load(folder: str | os.PathLike[str]) -> Surrogate:
    """The model that a study left in `folder`, such as `runs/table/model`."""
    path = Path(folder).expanduser()
    contents, arrays = read_folder(path)

    def section(name: str) -> Arrays:
        return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}

    parts = [
        Part(part.family, part.settings, section(f"part{number}"), np.array(part.weights))
        for number, part in enumerate(contents.parts)
    ]
    for part in parts:
        family(part.family)  # a family that is not installed is no damage, and has its own advice
    columns = Columns(contents.inputs, contents.outputs, contents.categories)
    try:
        domain, calibration = Domain(**section("domain")), Calibration(**section("calibration"))
        rows = np.arange(len(calibration.errors))
        expected = contents.expected or resampled_rmse(calibration.errors, rows, columns.outputs, "rows")
        model = Surrogate(parts, columns, domain, calibration, expected, Field.restored(section("field"), columns))
        widths = {len(columns.outputs), calibration.errors.shape[1], *(len(part.weights) for part in parts)}
        then = section("probe")["predicted"]
        if widths != {then.shape[1]} or len(columns.features) != len(domain.low):
            raise ValueError("the numbers of columns differ")
        # Loose enough for another processor's rounding, which a Gaussian process magnifies.
        if not np.allclose(model.module.predict(model._probe), then, 1e-6, 1e-3 * np.ptp(then, axis=0)):
            raise ValueError("it no longer predicts what it did when saved")
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise damaged(path, f"its manifest does not fit its arrays ({error}).") from None
    return model
