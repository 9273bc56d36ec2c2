"""Type hints as JSON Schema, and values of those types to and from JSON."""

import dataclasses
import datetime
import enum
import json
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Required, Union
from uuid import UUID

from . import _pydantic

Schema = dict[str, Any]

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_KINDS = {list: "array", dict: "object", Decimal: "number", **_PLAIN}
# So that `1e999999999` is refused, and not written out.
_MAX_EXPONENT = 4300
# A float holds every smaller integer.
_FLOAT_INTEGERS = 2**53


class _Text(NamedTuple):
    """A type that is written as a string."""

    format: str
    description: str
    parse: Callable[[str], Any]


_TEXTS: dict[type, _Text] = {
    datetime.date: _Text("date", "An ISO 8601 date.", datetime.date.fromisoformat),
    datetime.time: _Text("time", "An ISO 8601 time.", datetime.time.fromisoformat),
    datetime.datetime: _Text(
        "date-time", "An ISO 8601 date and time.", datetime.datetime.fromisoformat
    ),
    UUID: _Text("uuid", "A UUID.", UUID),
}


class Shape(NamedTuple):
    schema: Schema
    decode: Callable[[Any], Any]


class Context(NamedTuple):
    is_output: bool = False
    # The classes that lead here, so that one that holds itself is noticed.
    classes: tuple[Any, ...] = ()


def shape_of(hint: Any, context: Context) -> Shape:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        return _annotated(shape_of(parts[0], context), parts[1:])
    if origin in (Required, NotRequired):
        return shape_of(parts[0], context)
    if type(hint).__name__ == "TypeAliasType":
        return shape_of(hint.__value__, context)
    if isinstance(hint, typing.NewType):
        return shape_of(hint.__supertype__, context)
    if hint in (Any, object):
        return Shape({}, _untyped)
    if hint is int:
        return Shape({"type": "integer"}, _integer)
    if hint is float:
        return Shape({"type": "number"}, _float)
    if hint is Decimal:
        return Shape({"anyOf": [{"type": "number"}, {"type": "string"}]}, _decimal)
    # A whole hint cannot be looked up, since one that holds a dict of keywords has no hash.
    if origin in _PLAIN:
        return Shape({"type": _PLAIN[origin]}, lambda value: _expect(origin, value))
    if origin in _TEXTS:
        return _text(_TEXTS[origin], context)
    if origin is Literal:
        values = [part.value if isinstance(part, enum.Enum) else part for part in parts]
        # `index` refuses any other value, which tells the members of a union apart.
        return Shape(_choice(values), lambda value: parts[values.index(_untyped(value))])
    if isinstance(hint, type) and issubclass(hint, enum.Flag):
        # A combination of members is a value too.
        return Shape({"type": "integer"}, lambda value: hint(_integer(value)))
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return Shape(_choice([member.value for member in hint]), lambda v: hint(_untyped(v)))
    if origin in (Union, types.UnionType):
        return _union([shape_of(part, context) for part in parts])
    if origin is tuple and parts and parts[-1] is not ...:
        return _tuple([shape_of(part, context) for part in parts])
    if origin in (list, tuple, set, frozenset, Sequence):
        item = shape_of(parts[0] if parts else Any, context)
        return _array(list if origin is Sequence else origin, item)
    if origin in (dict, Mapping) and (not parts or _bare(parts[0]) is str):
        key, item = (shape_of(part, context) for part in parts or (str, Any))
        return _mapping(key, item)
    if _pydantic.is_own_type(hint):
        return Shape(_pydantic.schema_of(hint, context.is_output), _pydantic.parser(hint))
    is_class = dataclasses.is_dataclass(hint) or typing.is_typeddict(hint)
    if is_class and hint not in context.classes:
        return _class(hint, context._replace(classes=(*context.classes, hint)))
    raise TypeError(f"the type {hint!r} has no JSON form, or holds itself")


def record(fields: dict[str, Shape], required: list[str]) -> Shape:
    """An object with these keys and no other."""
    schema = {
        "type": "object",
        "properties": {name: field.schema for name, field in fields.items()},
        "required": required,
        "additionalProperties": False,
    }

    def decode(value: Any) -> dict[str, Any]:
        decoded = {}
        for name, member in _expect(Mapping, value).items():
            try:
                decoded[name] = fields[name].decode(member)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name}: {error}") from error
        return decoded

    return Shape(schema, decode)


def to_json(value: Any, separators: tuple[str, str] = (",", ":")) -> str:
    return json.dumps(
        value, default=_encode, ensure_ascii=False, allow_nan=False, separators=separators
    )


def _encode(value: Any) -> Any:
    """For `json.dumps`, which asks about what it does not know."""
    if _pydantic.is_model(value):
        return _pydantic.to_plain(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, UUID) or (isinstance(value, Decimal) and value.is_finite()):
        return str(value)
    is_bytes = isinstance(value, bytes | bytearray | memoryview)
    if isinstance(value, set | frozenset | Sequence) and not is_bytes:
        return list(value)
    raise TypeError(f"this {type(value).__name__} has no JSON form")


def _bare(hint: Any) -> Any:
    return typing.get_args(hint)[0] if typing.get_origin(hint) is Annotated else hint


def _expect(kind: Any, value: Any) -> Any:
    """The schema has passed for some member of a union, but perhaps not for this one."""
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} does not fit here")
    return value


def _number(value: Any) -> Decimal:
    if type(value) not in (int, float, Decimal):
        raise TypeError(f"a {type(value).__name__} is not a number")
    return _decimal(value)


def _decimal(value: Any) -> Decimal:
    try:
        number = Decimal(value if type(value) is int else str(value))
    except ArithmeticError:
        raise ValueError(f"{value!r} is not a number") from None
    if not number.is_finite():
        raise ValueError(f"{value} is not a finite number")
    return number


def _integer(value: Any) -> int:
    """JSON Schema counts `3.0` and `1e22` as integers."""
    if type(value) is int:
        return value
    number = _number(value)
    if number.adjusted() > _MAX_EXPONENT or number != number.to_integral_value():
        raise ValueError(f"{number} does not fit; give a whole number, in digits")
    return int(number)


def _float(value: Any) -> float:
    """The nearest float, if that changes no digit before the point of a number written out."""
    number = _number(value)
    nearest = nearest_float(str(number))
    is_long = abs(nearest) >= _FLOAT_INTEGERS and "E" not in str(number)
    if is_long and number not in (Decimal(nearest), Decimal(repr(nearest))):
        raise ValueError(
            f"{number} would be rounded to {nearest!r}; write that if it is near enough,"
            " or pass it as a string if one is allowed"
        )
    return nearest


def nearest_float(text: str) -> float:
    """The nearest float, unless that is infinity or has lost every digit."""
    nearest = float(text)
    if math.isinf(nearest) or (nearest == 0 and Decimal(text) != 0):
        raise ValueError(f"{text} is out of a float's range")
    return nearest


def _untyped(value: Any) -> Any:
    """Numbers with a point or an exponent are parsed as `Decimal`, until their type is known."""
    if isinstance(value, list):
        return [_untyped(item) for item in value]
    if isinstance(value, dict):
        return {key: _untyped(item) for key, item in value.items()}
    return _float(value) if isinstance(value, Decimal) else value


def _text(kind: _Text, context: Context) -> Shape:
    # Clients hold a result to its format, which is stricter than the type: a `datetime` or `time`
    # may have no offset, and a `date` may be a `datetime`. To add an offset would be to guess.
    label = {"description": kind.description} if context.is_output else {"format": kind.format}
    return Shape({"type": "string", **label}, lambda value: kind.parse(_expect(str, value)))


def _array(make: Callable[[Any], Any], item: Shape) -> Shape:
    schema = {"type": "array", "items": item.schema}
    return Shape(schema, lambda values: make(map(item.decode, _expect(list | tuple, values))))


def _mapping(key: Shape, item: Shape) -> Shape:
    schema = {"type": "object", "additionalProperties": item.schema or True}
    if key.schema != {"type": "string"}:
        schema["propertyNames"] = key.schema

    def decode(value: Any) -> dict[Any, Any]:
        return {name: item.decode(v) for name, v in _expect(Mapping, value).items()}

    return Shape(schema, decode)


def _annotated(shape: Shape, notes: Sequence[Any]) -> Shape:
    """A string is a description, and a dict or pydantic's `Field` holds schema keywords."""
    schema = dict(shape.schema)
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, dict):
            schema.update(note)
        else:
            schema.update(_pydantic.keywords_of(note, schema))
    return Shape(schema, shape.decode)


def _choice(values: Sequence[Any]) -> Schema:
    kinds = {_PLAIN[type(value)] for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": list(values)}


def _union(forms: list[Shape]) -> Shape:
    def decode(value: Any) -> Any:
        kind, reason = _KINDS[type(value)], ""
        near = {"integer": "number", "number": "integer"}.get(kind, kind)
        for wanted in (kind, near):
            for form in (form for form in forms if form.schema.get("type", kind) == wanted):
                try:
                    return form.decode(value)
                except (KeyError, TypeError, ValueError) as error:
                    reason = reason or f": {error}"
        raise ValueError(f"it fits none of its types{reason}")

    return Shape({"anyOf": [form.schema for form in forms]}, decode)


def _tuple(items: list[Shape]) -> Shape:
    size = {"minItems": len(items), "maxItems": len(items)}
    schema = {"type": "array", "prefixItems": [item.schema for item in items], **size}

    def decode(values: Any) -> tuple[Any, ...]:
        pairs = zip(items, _expect(list | tuple, values), strict=True)
        return tuple(item.decode(value) for item, value in pairs)

    return Shape(schema, decode)


def _is_required(cls: Any, name: str, hint: Any) -> bool:
    """`__required_keys__` misses the markers in hints that are strings."""
    marker = typing.get_origin(_bare(hint))
    return marker is Required or (marker is not NotRequired and name in cls.__required_keys__)


def _class(cls: Any, context: Context) -> Shape:
    hints = typing.get_type_hints(cls, include_extras=True)
    if typing.is_typeddict(cls):
        names = list(hints)
        required = [name for name in names if _is_required(cls, name, hints[name])]
    else:
        fields = [field for field in dataclasses.fields(cls) if field.init or context.is_output]
        unset = dataclasses.MISSING
        names = [field.name for field in fields]
        required = [f.name for f in fields if f.default is unset and f.default_factory is unset]
    shape = record({name: shape_of(hints[name], context) for name in names}, required)
    return Shape(shape.schema, lambda value: cls(**shape.decode(value)))
