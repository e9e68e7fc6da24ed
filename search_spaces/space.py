"""One model's search space: which of its settings are fixed, chosen from a list or drawn from a range."""

import math
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, create_model, model_validator

from search_spaces.parsing import check
from search_spaces.study import StudySpec
from trainables.errors import UserError, suggest
from trainables.families import family
from trainables.schema import Schema
from trainables.settings import NetworkSettings, Settings

BUDGET_KEYS = ("epochs", "steps", "effort")
Choice = dict[str, Any]  # a value for each searched key that applies


class Range(Schema):
    low: float
    high: float
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs low below high, and low above 0 if it has log: true.")
        return self

    def rounded(self, value: float) -> float:
        """Three digits of the range are enough to tell values apart, and they make readable names."""
        if self.whole:
            return round(value)
        digits = 2 - math.floor(math.log10(min(value, self.high - self.low) if self.log else self.high - self.low))
        return min(max(round(value, digits), self.low), self.high)

    @property
    def middle(self) -> float:
        return self.rounded(math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2)


@dataclass(frozen=True)
class Space:
    name: str
    family: str
    options: dict[str, list[Any] | Range]  # each key comes after the one that decides whether it applies
    first: list[Choice] = field(default_factory=list)  # what a sampled search tries before it samples
    match: str | None = None  # the model whose parameter counts this one is sized to

    @property
    def schema(self) -> type[Settings]:
        return family(self.family)

    @property
    def searched(self) -> list[str]:
        return [key for key, option in self.options.items() if isinstance(option, Range) or len(option) > 1]

    def with_options(self, **options: list[Any]) -> "Space":
        return replace(self, options={**self.options, **options})

    def grid(self, chosen: Choice | None = None, start: int = 0) -> Iterator[Choice]:
        """Every distinct choice. A key that does not apply multiplies nothing."""
        chosen = chosen or {}
        if start == len(self.options):
            yield chosen
            return
        key, option = list(self.options.items())[start]
        if not self.schema.applies(key, chosen):
            yield from self.grid(chosen, start + 1)
            return
        if isinstance(option, Range) and not option.whole:
            raise UserError(f"models.{self.name}.{key} is a range. List its values, or set search.sampler=tpe.")
        for value in range(int(option.low), int(option.high) + 1) if isinstance(option, Range) else option:
            yield from self.grid(chosen | {key: value}, start + 1)

    def complete(self, given: Mapping[str, Any]) -> Choice:
        """`given`, with the first value or the range's middle for every key that it leaves open."""
        chosen: Choice = {}
        for key, option in self.options.items():
            if self.schema.applies(key, chosen):
                chosen[key] = given.get(key, option.middle if isinstance(option, Range) else option[0])
        return chosen

    def admits(self, key: str, value: Any) -> bool:
        option = self.options.get(key, [])
        return option.low <= value <= option.high if isinstance(option, Range) else value in option

    def settings(self, choice: Choice, train: Mapping[str, Any] | None = None) -> Settings:
        """The checked settings of a choice, under a condition's `train` keys."""
        values = layered(choice, train) if train and issubclass(self.schema, NetworkSettings) else choice
        return check(self.schema, values, f"models.{self.name}")

    def variety(self) -> list[Settings]:
        """Settings among which each listed value appears."""
        listed = [(key, value) for key, option in self.options.items() if isinstance(option, list) for value in option]
        return [
            self.settings(choice) for choice in [self.complete({key: value}) for key, value in listed] or self.first
        ]

    def label(self, choice: Choice) -> str:
        return " ".join([self.name, *(f"{key}={_shown(choice[key])}" for key in self.searched if key in choice)])


def _shown(value: Any) -> str:
    return (
        ",".join(map(_shown, value))
        if isinstance(value, list)
        else f"{value:.12g}"
        if isinstance(value, float)
        else str(value)
    )


def layered(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """`above` over `below`. Any way of giving the training budget replaces the others."""
    replaced = BUDGET_KEYS if any(key in above for key in BUDGET_KEYS) else ()
    return {**{key: value for key, value in below.items() if key not in replaced}, **above}


def spaces(spec: StudySpec) -> list[Space]:
    """Each model's space, with every value checked."""
    _options(NetworkSettings, spec.train, "train")
    for name, condition in spec.conditions.items():
        check(NetworkSettings, condition.train, f"conditions.{name}.train")
    found = [_space(name, dict(block), spec) for name, block in spec.models.items()]
    for space in found:
        space.settings(space.complete({}))
    return found


def _space(name: str, block: dict[str, Any], spec: StudySpec) -> Space:
    where = f"models.{name}"
    kind, match, first = block.pop("family", None), block.pop("match", None), block.pop("first", None) or []
    if not isinstance(kind, str):
        others = [model for model in spec.models if model != name]
        raise UserError(
            f"{where} needs one family, such as family=fcn. Or is its name mistyped? {suggest(name, others)}"
        )
    schema = family(kind)
    trained = issubclass(schema, NetworkSettings)
    if match is not None and not (trained and match in [model for model in spec.models if model != name]):
        raise UserError(f"{where}.match sizes one network to another. {suggest(str(match), spec.models)}")
    if not isinstance(first, list) or not all(isinstance(entry, dict) for entry in first):
        raise UserError(f"{where}.first must be a list of settings, such as [{{lr: 0.01}}].")
    options = layered(_options(schema, spec.train, "train") if trained else {}, _options(schema, block, where))

    def depth(key: str) -> int:
        return 1 + depth(schema.applies_when[key][0]) if key in schema.applies_when else 0

    space = Space(name, kind, dict(sorted(options.items(), key=lambda item: depth(item[0]))), match=match)
    starts = [{key: _value(schema, key, value, f"{where}.first") for key, value in entry.items()} for entry in first]
    # An override may have narrowed the space, and then it wins.
    starts = [{key: value for key, value in start.items() if space.admits(key, value)} for start in starts]
    return replace(space, first=[space.complete(start) for start in starts or [{}]])


def _options(schema: type[Settings], block: Mapping[str, Any], where: str) -> dict[str, list[Any] | Range]:
    if block.get("epochs") and block.get("steps"):
        raise UserError(f"{where} sets both epochs and steps. Keep one.")
    options: dict[str, list[Any] | Range] = {}
    for key, given in block.items():
        if isinstance(given, dict):
            span = check(Range, given, f"{where}.{key}")
            ends = [_value(schema, key, end, where) for end in (span.low, span.high)]
            if not isinstance(ends[0], int | float):
                raise UserError(f"{where}.{key} is no number, so it has no range. List its values.")
            options[key] = span.model_copy(update={"whole": isinstance(ends[0], int)})
            continue
        single = not isinstance(given, list | tuple) or (
            _holds_list(schema, key) and not any(isinstance(v, list) for v in given)
        )
        values = [_value(schema, key, value, where) for value in ([given] if single else given)]
        if not values:
            raise UserError(f"{where}.{key} is an empty list. Give at least one value.")
        options[key] = list({repr(value): value for value in values}.values())
    return options


def _holds_list(schema: type[Settings], key: str) -> bool:
    annotation = schema.model_fields[key].annotation if key in schema.model_fields else None
    return any(typing.get_origin(kind) in (tuple, list) for kind in (annotation, *typing.get_args(annotation)))


def _value(schema: type[Settings], key: str, value: Any, where: str) -> Any:
    """One value, checked and typed by its own field alone."""
    if key not in schema.model_fields:
        known = [*schema.model_fields, *(["family", "match", "first"] if where.startswith("models") else [])]
        raise UserError(f"Unknown key '{where}.{key}'. {suggest(str(key), known)}")
    return check(_single_field(schema, key), {key: value}, where).model_dump(mode="json")[key]


@cache
def _single_field(schema: type[Settings], key: str) -> type[BaseModel]:
    info = schema.model_fields[key]
    fields: dict[str, Any] = {key: (Annotated[info.annotation, *info.metadata, None], ...)}
    return create_model(key, __config__=ConfigDict(**Schema.model_config), **fields)
