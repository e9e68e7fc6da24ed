"""Study files and `key=value` words as nested dictionaries, and their checking against a schema.

Values stay text until a schema says what they are, so a column called `no` or `010` keeps its name and `1e-3` is a
number wherever one is expected.
"""

import re
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from trainables.errors import UserError, suggest

Model = TypeVar("Model", bound=BaseModel)
_YAML_ADVICE = "Indent with spaces, not tabs or no-break spaces, and quote unusual text."


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice; keep one", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def parse_yaml(content: bytes, origin: str) -> dict[str, Any]:
    try:
        parsed = yaml.load(content, _TextLoader)
        _check_size(parsed, origin)
    except yaml.reader.ReaderError as error:
        raise UserError(f"{origin} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: {error.problem}. {_YAML_ADVICE}") from None
    except RecursionError:
        raise UserError(f"{origin} is nested too deeply to be a study.") from None
    if not isinstance(parsed, dict):
        raise UserError(f"{origin} must hold `key: value` lines, such as `seeds: 5`.")
    return parsed


def _check_size(parsed: Any, origin: str, limit: int = 100_000) -> None:
    """Aliases let a tiny file stand for an enormous one."""
    waiting = [parsed]
    for _ in range(limit):
        if not waiting:
            return
        value = waiting.pop()
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    raise UserError(f"{origin} holds more than {limit:,} values. Use fewer aliases.")


def parse_words(words: Iterable[str]) -> dict[str, Any]:
    """`["a.b=1", "c=[x,y]"]` gives `{"a.b": "1", "c": ["x", "y"]}`."""
    parsed = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or not key or key.startswith("-"):
            raise UserError(f"Expected key=value, got {word!r}. Quote a value that holds spaces or brackets.")
        parsed[key] = _parse_value(value)
    return parsed


def _parse_value(text: str) -> Any:
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None if text == "null" else text
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError:  # names such as rms[Rho] or |U| are no YAML
        return [item.strip() for item in text[1:-1].split(",")] if text[0] == "[" else text


def override(base: Mapping[str, Any], dotted: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `base` with each dotted key set, or removed if its value is None."""
    result = dict(base)
    for key, value in dotted.items():
        head, dot, rest = key.partition(".")
        below = result.get(head)
        result[head] = override(below if isinstance(below, Mapping) else {}, {rest: value}) if dot else value
        if result[head] is None:
            del result[head]
    return result


def check(schema: type[Model], values: Mapping[str, Any], where: str = "") -> Model:
    """`values` as a `schema`, or an error that names each wrong key, under the prefix `where`, and its fix."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            path = [str(part) for part in problem["loc"]]
            key = ".".join([where, *path] if where else path)
            if problem["type"] == "extra_forbidden":
                problems[key] = f"Unknown key {key!r}. {suggest(path[-1], _keys_at(schema, path[:-1]))}"
            elif problem["type"] == "missing":
                problems[key] = f"{key} is needed. Add {key}=..."
            elif problem["type"] == "literal_error":
                known = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
                problems[key] = f"{key} cannot be {problem['input']!r}. {suggest(str(problem['input']), known)}"
            elif problem["type"] == "value_error":
                problems[key] = f"{key}: {problem['ctx']['error']}".removeprefix(": ")
            else:
                message = "Input should be a group of keys" if problem["type"] == "model_type" else problem["msg"]
                problems[key] = f"{key}: {message}, got {problem['input']!r}."
        raise UserError("\n".join(problems.values())) from None


def _keys_at(annotation: Any, path: list[str]) -> list[str]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return [key for argument in arguments for key in _keys_at(argument, path)]
    if origin in (dict, list):
        return _keys_at(arguments[-1], path[1:])
    fields = getattr(annotation, "model_fields", {})
    return _keys_at(fields[path[0]].annotation, path[1:]) if path and path[0] in fields else list(fields)
