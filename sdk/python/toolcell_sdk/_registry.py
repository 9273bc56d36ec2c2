"""The tools that `@tool` has registered, and calls to them."""

import asyncio
import inspect
import json
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, TypeVar, overload

from . import _docstring, _pydantic
from ._errors import ToolError
from ._types import Context, Schema, Shape, record, shape_of, to_json

Effect = Literal["read-only", "writes", "destructive"]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Blob:
    """Bytes with a media type, such as an image."""

    media_type: str
    data: bytes


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    description: str
    input: Shape
    output_schema: Schema | None
    effect: Effect
    examples: Sequence[Mapping[str, Any]]
    meta: Mapping[str, Any] | None

    def run(self, arguments: str) -> Any:
        try:
            # The schema has passed by now, but a type can be stricter than its schema.
            decoded = self.input.decode(json.loads(arguments, parse_float=Decimal))
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            raise ToolError("invalid_arguments", str(error), retryable=True) from error
        result = self.function(**_pydantic.defaults_of(self.function) | decoded)
        return asyncio.run(result) if inspect.iscoroutine(result) else result


TOOLS: dict[str, Tool] = {}


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = ...,
    effect: Effect = ...,
    examples: Sequence[Mapping[str, Any]] = ...,
    meta: Mapping[str, Any] | None = ...,
) -> Callable[[Function], Function]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    effect: Effect = "writes",
    examples: Sequence[Mapping[str, Any]] = (),
    meta: Mapping[str, Any] | None = None,
) -> Any:
    """Makes a function a tool. Its docstring is the description, and its hints give the schemas.

    It may be async. It returns a `str` for text, a `Blob`, or anything else for JSON. `meta` is
    for the host, which ignores the keys that it does not know.
    """

    def register(function: Function) -> Function:
        own_name = name or function.__name__
        if own_name in TOOLS:
            raise ValueError(f"there are two tools called `{own_name}`")
        if effect not in typing.get_args(Effect):
            raise ValueError(f"`effect` must be one of {typing.get_args(Effect)}")
        if not function.__doc__:
            raise TypeError(f"give `{own_name}` a docstring: it tells the model what the tool does")
        description, notes = _docstring.parse(function.__doc__)
        hints = typing.get_type_hints(function, include_extras=True)
        returned = hints.get("return", str)
        output = None
        if returned not in (str, Blob, type(None)):
            output = _pydantic.with_definitions(shape_of(returned, Context(is_output=True)).schema)
        parameters = _parameters(function, hints, notes)
        TOOLS[own_name] = Tool(
            function, description, parameters, output or None, effect, examples, meta
        )
        return function

    return register(function) if function else register


def call(name: str, arguments: Mapping[str, Any]) -> Any:
    """Calls a tool with JSON values, and returns text, a `Blob` or JSON values. It is for tests."""
    value = TOOLS[name].run(to_json(arguments))
    return value if isinstance(value, Blob) else json.loads(result_json(value))


def result_json(value: Any) -> str:
    try:
        return to_json(value)
    except (TypeError, ValueError) as error:
        raise ToolError("invalid_output", f"the result cannot be sent: {error}") from error


def _parameters(
    function: Callable[..., Any], hints: dict[str, Any], notes: dict[str, str]
) -> Shape:
    fields, required, defaults = {}, [], _pydantic.defaults_of(function)
    for name, parameter in inspect.signature(function).parameters.items():
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if name not in hints or not is_named:
            raise TypeError(f"`{name}` of `{function.__name__}` needs a plain name and a type hint")
        fields[name] = shape_of(hints[name], Context())
        if name in notes:
            fields[name].schema["description"] = notes[name]
        fields[name].schema.update(_pydantic.keywords_of(parameter.default, fields[name].schema))
        default = defaults.get(name, parameter.default)
        if default is parameter.empty or _pydantic.is_field(default):
            required.append(name)
        elif default is not None and not getattr(parameter.default, "default_factory", None):
            fields[name].schema["default"] = default
    shape = record(fields, required)
    return Shape(_pydantic.with_definitions(shape.schema), shape.decode)
