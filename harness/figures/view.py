"""What a user asks to see of a model, checked: the inputs on the axes, the outputs, and where the rest are held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.figures import sweeps
from harness.reading.columns import find_column
from trainables.errors import UserError, suggest

if TYPE_CHECKING:
    from harness.surrogate import Surrogate

MOST_CURVES, MOST_PANELS, _USUAL_PANELS = 12, 24, 6


@dataclass(frozen=True)
class View:
    axes: list[pd.Series]  # one input for curves and two for a map, each as values that give its range
    outputs: list[str]
    held: list[pd.Series]  # for each curve, the inputs that stay fixed
    compared: str | None  # the input in which the curves differ
    whole_field: bool  # whether the axes are a field's coordinates


def make_view(
    model: "Surrogate", known: pd.DataFrame, x: Any, y: Any, outputs: str | Sequence[str] | None, at: Mapping[str, Any]
) -> View:
    """`known` holds the inputs of the model's training rows."""
    given = {(name := find_column(key, model.inputs)): _values(model, name, value) for key, value in at.items()}
    names = _axis_names(model, known, x, y, given)
    coordinates = model.field.coordinates if model.field else []
    whole_field = set(names) <= set(coordinates)
    if whole_field and (located := [name for name in given if name in coordinates]):
        raise UserError(f"A field is drawn at all its points, so {located[0]} takes no value. Give only conditions.")
    axes = [_range(name, given.pop(name)) if name in given else known[name] for name in names]

    several = [name for name, values in given.items() if len(values) > 1]
    if len(several) > 2 - len(axes):
        raise UserError(f"Give {several[-1]} one value. A map takes no list, and curves take a list for one input.")
    compared = several[0] if several else None
    held: list[pd.Series] = []
    for number in range(len(given[compared]) if compared else 1):
        chosen = {name: values[number if name == compared else 0] for name, values in given.items()}
        others = held[0] if held else sweeps.row_near(known, names[0], chosen)
        held.append(pd.Series({**others, **chosen}, dtype=object))
    moving = coordinates if whole_field else names
    return View(axes, _outputs(model, outputs), [row.drop(moving) for row in held], compared, whole_field)


def _values(model: "Surrogate", name: str, given: Any) -> list[Any]:
    values = np.ravel(np.array(given, object)).tolist()
    if not 1 <= len(values) <= MOST_CURVES:
        raise UserError(f"Give {name} 1 to {MOST_CURVES} values, not {len(values):,}.")
    if name in model.categories:
        labels, known = [str(value) for value in values], model.categories[name]
        if unknown := [label for label in labels if label not in known]:
            raise UserError(f"The model knows no {name} {unknown[0]!r}. {suggest(unknown[0], known)}")
        return labels
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").astype(float)
    if not np.isfinite(numbers).all():
        raise UserError(f"{name} takes a finite number, or a list of them, not {given!r}.")
    return numbers.tolist()


def _axis_names(model: "Surrogate", known: pd.DataFrame, x: Any, y: Any, given: Mapping[str, list[Any]]) -> list[str]:
    numeric = [name for name in model.inputs if name not in model.categories]
    coordinates = [name for name in numeric if model.field and name in model.field.coordinates]
    if x is None and y is None and coordinates:
        widest = (known[coordinates].max() - known[coordinates].min()).nlargest(2).index
        return [name for name in coordinates if name in widest] if len(coordinates) > 2 else coordinates[:1]
    if x is None:
        x = next((name for name in numeric if name not in (*given, y) and known[name].nunique() > 1), None)
    if x is None:
        raise UserError(f"No input is left to draw along. Set x= to a numeric one: {', '.join(numeric) or 'none is'}.")
    names = []
    for key, wanted in {"x": x, "y": y}.items():
        if wanted is None:
            continue
        try:
            names.append(find_column(str(wanted), numeric))
        except UserError as error:
            holding = f" To hold the input {key} at a value, write at.{key}=VALUE, or in Python at={{'{key}': VALUE}}."
            advice = holding if key in model.inputs else ""
            raise UserError(f"{key}= names the numeric input on that axis. {error}{advice}") from None
    if len(set(names)) < len(names):
        raise UserError(f"x and y are both {names[0]}. Name two inputs for a map, or leave y out.")
    return names


def _range(name: str, values: list[float]) -> pd.Series:
    if len(values) != 2 or values[0] == values[1]:
        raise UserError(f"{name} is on an axis, so it takes a range, as in {name}=[0,10], or no value.")
    return pd.Series(values, name=name)


def _outputs(model: "Surrogate", given: str | Sequence[str] | None) -> list[str]:
    if given is None:
        return model.outputs[:_USUAL_PANELS]
    names = [given] if isinstance(given, str) else list(given)
    if not 1 <= len(names) <= MOST_PANELS:
        raise UserError(f"Name 1 to {MOST_PANELS} outputs to draw, not {len(names):,}.")
    return [find_column(name, model.outputs) for name in names]
