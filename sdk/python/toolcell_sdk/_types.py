"""Type hints as JSON Schema, and JSON as values of those types."""

import dataclasses
import datetime
import enum
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Required, Union

Schema = dict[str, Any]

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_DATES = {datetime.date: "date", datetime.datetime: "date-time", datetime.time: "time"}


class Shape(NamedTuple):
    schema: Schema
    decode: Callable[[Any], Any] = lambda value: value


def shape_of(hint: Any, inside: tuple[Any, ...] = ()) -> Shape:
    """`inside` holds the classes that lead here, so that one that holds itself is noticed."""
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        return _annotated(shape_of(parts[0], inside), parts[1:])
    if origin in (Required, NotRequired):
        return shape_of(parts[0], inside)
    if type(hint).__name__ == "TypeAliasType":
        return shape_of(hint.__value__, inside)
    if hint in (Any, object):
        return Shape({})
    if hint in (int, float):
        # JSON Schema counts 3.0 as an integer.
        return Shape({"type": _PLAIN[hint]}, hint)
    if hint in _PLAIN:
        return Shape({"type": _PLAIN[hint]})
    if hint in _DATES:
        return Shape({"type": "string", "format": _DATES[hint]}, hint.fromisoformat)
    if origin is Literal:
        # `index` refuses any other value, which tells the members of a union apart.
        return Shape(_choice(parts), lambda value: parts[parts.index(value)])
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return Shape(_choice([member.value for member in hint]), hint)
    if origin in (Union, types.UnionType):
        return _union([shape_of(part, inside) for part in parts])
    if origin is tuple and parts and parts[-1] is not ...:
        return _tuple([shape_of(part, inside) for part in parts])
    if origin in (list, tuple, set, frozenset, Sequence):
        item = shape_of(parts[0] if parts else Any, inside)
        make = list if origin is Sequence else origin
        return Shape({"type": "array", "items": item.schema}, lambda v: make(map(item.decode, v)))
    if origin in (dict, Mapping) and parts[:1] in ((), (str,)):
        item = shape_of(parts[1] if parts else Any, inside)
        schema = {"type": "object", "additionalProperties": item.schema or True}
        return Shape(schema, lambda value: {key: item.decode(v) for key, v in value.items()})
    if (dataclasses.is_dataclass(hint) or typing.is_typeddict(hint)) and hint not in inside:
        return _class(hint, (*inside, hint))
    raise TypeError(f"the type {hint!r} has no JSON form, or holds itself")


def record(fields: dict[str, Shape], required: list[str]) -> Shape:
    """An object with these keys and no other."""
    schema = {
        "type": "object",
        "properties": {name: field.schema for name, field in fields.items()},
        "required": required,
        "additionalProperties": False,
    }
    return Shape(schema, lambda value: {key: fields[key].decode(v) for key, v in value.items()})


def encode(value: Any) -> Any:
    """For `json.dumps`, which asks about what it does not know."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _annotated(shape: Shape, notes: Sequence[Any]) -> Shape:
    """A string is a description, and a dict holds schema keywords."""
    schema = dict(shape.schema)
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, dict):
            schema.update(note)
    return Shape(schema, shape.decode)


def _choice(values: Sequence[Any]) -> Schema:
    kinds = {_PLAIN[type(value)] for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": list(values)}


def _union(forms: list[Shape]) -> Shape:
    def decode(value: Any) -> Any:
        kind = {list: "array", dict: "object", **_PLAIN}[type(value)]
        near = {"integer": "number", "number": "integer"}.get(kind, kind)
        for wanted in (kind, near):
            for form in (form for form in forms if form.schema.get("type", kind) == wanted):
                try:
                    return form.decode(value)
                except (KeyError, TypeError, ValueError):
                    continue
        raise ValueError(f"{value!r} fits none of its types")

    return Shape({"anyOf": [form.schema for form in forms]}, decode)


def _tuple(items: list[Shape]) -> Shape:
    size = {"minItems": len(items), "maxItems": len(items)}
    schema = {"type": "array", "prefixItems": [item.schema for item in items], **size}
    return Shape(schema, lambda vs: tuple(i.decode(v) for i, v in zip(items, vs, strict=True)))


def _class(cls: Any, inside: tuple[Any, ...]) -> Shape:
    hints = typing.get_type_hints(cls, include_extras=True)
    if typing.is_typeddict(cls):
        names = list(hints)
        optional = [name for name in names if typing.get_origin(hints[name]) is NotRequired]
        required = [n for n in names if n in cls.__required_keys__ and n not in optional]
    else:
        fields, unset = dataclasses.fields(cls), dataclasses.MISSING
        names = [field.name for field in fields]
        required = [f.name for f in fields if f.default is unset and f.default_factory is unset]
    shape = record({name: shape_of(hints[name], inside) for name in names}, required)
    return Shape(shape.schema, lambda value: cls(**shape.decode(value)))
