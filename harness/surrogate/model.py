"""A study's winner, as its users meet it."""

import os
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.data.splits import Split
from harness.data.table import Table
from harness.evaluation.headline import Headline, headline
from harness.evaluation.intervals import Calibration, HeldOut, widened, with_own_spread
from harness.surrogate import exports, suggestions
from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain
from harness.surrogate.ensemble import Ensemble, Part
from harness.surrogate.expected_error import tried_at_probes
from harness.surrogate.field import Field, on_whole_fields, suggest_cases
from harness.surrogate.folder import Contents, StoredPart, damaged, read_folder, section_of, write_folder
from harness.surrogate.format1 import Format1Calibration
from harness.surrogate.grid_lines import off_polynomials
from harness.surrogate.notebook import summary_html
from harness.surrogate.predictor import Predictor
from trainables.decades import spans_decades
from trainables.errors import UserError
from trainables.families import family

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        calibration: Calibration | Format1Calibration,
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
    def create(
        cls,
        parts: Sequence[Part],
        table: Table,
        trained_rows: np.ndarray,
        held_out: HeldOut,
        split: Split | None = None,
        expected: Headline | None = None,
    ) -> "Surrogate":
        """Without a `split`, the cases are the table's groups or rows. Without `expected`, `held_out` gives it."""
        if not len(held_out.rows) or not np.isfinite(held_out.predicted).all():
            raise ValueError("Intervals need at least one held-out row, and a finite prediction for each.")
        x, y, rows = table.x, table.y, held_out.rows
        cases = (
            split.cases if split else pd.factorize(table.frame[table.group] if table.group else table.frame.index)[0]
        )
        domain = Domain.learn(x[trained_rows], cases[trained_rows])
        least = np.array([_least_of_decades(column) for column in y[trained_rows].T])
        calibration = Calibration.calibrate(held_out, domain.unit(x[rows]), y[rows], cases[rows], least)
        columns = Columns(table.inputs, table.outputs, table.categories)
        stated = expected or headline(held_out.predicted - y[rows], cases[rows], table.outputs, "cases")
        parts = [part for part in parts if np.any(part.weights)]
        model = cls(parts, columns, domain, calibration, stated, Field.of(table))
        if expected and split:
            weight = float(calibration.variance_weight)
            model.expected = tried_at_probes(expected, model.module, domain, columns, split, weight)
        return model

    def __repr__(self) -> str:
        return f"Surrogate(inputs={self.inputs}, outputs={self.outputs}, parts={[part.family for part in self.parts]})"

    def _repr_html_(self) -> str:
        return summary_html(self)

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
        """Bounds that hold this share of the true values, for cases like the held-out ones."""
        x, form = self._columns.read(rows)
        _, low, high = self.with_bounds(x, level)
        return self._columns.answer(low, form), self._columns.answer(high, form)

    @on_whole_fields
    def uncertainty(self, rows: Any, level: float = 0.9) -> Any:
        """Half the interval's width."""
        x, form = self._columns.read(rows)
        return self._columns.answer(self._half_width(x, level), form)

    def _half_width(self, x: np.ndarray, level: float) -> np.ndarray:
        _, low, high = self.with_bounds(x, level)
        return (high - low) / 2

    def with_bounds(self, x: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prediction, and its lower and upper bounds, in one pass over an array [rows, features]."""
        if not 0 < level < 1:
            raise UserError(f"An interval's level lies between 0 and 1, as in 0.9. Got {level}.")
        calibration, domain = self._calibration, self._domain
        weight = float(calibration.variance_weight)
        y, disagreement, among_parts, own = self.module.predict_with_spreads(x, own=weight > 0)
        signs = off_polynomials(self.module.predict, domain, x, y)
        betrayed = np.hypot(among_parts, signs.error(calibration.stray_factor, calibration.roughness_factor))
        half = calibration.half_width(domain.unit(x), y, disagreement, level)
        half = widened(half, betrayed, domain.beyond(x), domain.past_ranges(x), calibration.span, level)
        return y, *calibration.bounds(y, with_own_spread(half, own, weight, level))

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
            return self._half_width(x, min(0.9, self.highest_level))

        def best_of(rows: Any) -> pd.DataFrame:
            known = self._domain, self._columns, self._calibration.points
            return suggestions.suggest(self.module.predict, half_width, *known, count, rows, seed)

        return suggest_cases(self.field, best_of, among)

    def plot(self, x: str | None = None, y: str | None = None, **options: Any) -> "Figure":
        """Curves along the input `x`, a map over `x` and `y`, or a field along its coordinates.

        Hold other inputs by name, as in `Mach=0.7`, or `Mach=[0.5, 0.7]` for a curve each; `at` takes the same as a
        dict. `outputs` picks some outputs, `data` is a frame to draw as dots, and `to` names a file to write.
        """
        from harness.figures.model import plot  # Matplotlib is slow to import

        return plot(self, self._columns.decode(self._domain.anchors), x, y, **options)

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
        for name, record in {"domain": self._domain, "calibration": self._calibration}.items():
            sections[name] = {field.name: getattr(record, field.name) for field in fields(record)}  # type: ignore[arg-type]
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


def _least_of_decades(column: np.ndarray) -> float:
    """The value nearest to 0, if the column spans decades and 0 is not among its values; otherwise 0."""
    return float(column[abs(column).argmin()]) if spans_decades(column) else 0.0


def load(folder: str | os.PathLike[str]) -> Surrogate:
    """The model that a study left in `folder`, such as `runs/table/model`."""
    path = Path(folder).expanduser()
    contents, arrays = read_folder(path)

    section = partial(section_of, arrays)

    parts = [
        Part(part.family, part.settings, section(f"part{number}"), np.array(part.weights))
        for number, part in enumerate(contents.parts)
    ]
    for part in parts:
        family(part.family)  # a family that is not installed is no damage, and has its own advice
    columns = Columns(contents.inputs, contents.outputs, contents.categories)
    try:
        domain, stored = Domain(**section("domain")), section("calibration")
        calibration = Calibration(**stored) if "powers" in stored else Format1Calibration(**stored)
        rows = np.arange(len(calibration.errors))
        expected = contents.expected or headline(calibration.errors, rows, columns.outputs, "rows")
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
