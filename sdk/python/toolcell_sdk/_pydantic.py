"""pydantic 1 models as arguments and results. Version 2 needs native code.

A plugin need not have pydantic, so it is looked for only among what has been imported.
"""

import inspect
import json
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

Schema = dict[str, Any]

# Where a model's schema holds its definitions, until they are moved to the root.
_PENDING = "$pydanticDefinitions"
_KEYWORDS = {
    "description": "description",
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
    "min_length": "minLength",
    "max_length": "maxLength",
    "regex": "pattern",
    "min_items": "minItems",
    "max_items": "maxItems",
}


def _pydantic() -> Any:
    return sys.modules.get("pydantic")


def is_model(value: Any) -> bool:
    return bool(_pydantic()) and isinstance(value, _pydantic().BaseModel)


def is_field(value: Any) -> bool:
    return bool(_pydantic()) and isinstance(value, _pydantic().fields.FieldInfo)


def is_own_type(hint: Any) -> bool:
    """A model, or a type such as `HttpUrl` or `conint(ge=1)`."""
    return bool(_pydantic()) and isinstance(hint, type) and hasattr(hint, "__get_validators__")


def keywords_of(field: Any, schema: Schema) -> Schema:
    """What a `Field` adds to this schema. Anything else adds nothing."""
    if not is_field(field):
        return {}
    said = {keyword: getattr(field, name) for name, keyword in _KEYWORDS.items()}
    keywords = {keyword: value for keyword, value in said.items() if value is not None}
    # As pydantic 2 takes them.
    if "array" in (form.get("type") for form in schema.get("anyOf", [schema])):
        keywords = {name.replace("Length", "Items"): value for name, value in keywords.items()}
    if "pattern" in field.extra:
        keywords["pattern"] = field.extra["pattern"]
    return keywords


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The defaults that parameters have by way of a `Field`."""
    defaults: dict[str, Any] = {}
    if not _pydantic():
        return defaults
    for name, parameter in inspect.signature(function).parameters.items():
        field = parameter.default
        if is_field(field) and field.default_factory:
            defaults[name] = field.default_factory()
        elif is_field(field) and field.default not in (..., _pydantic().fields.Undefined):
            defaults[name] = field.default
    return defaults


def _holder(hint: Any) -> Any:
    """A model whose one field has this type."""
    return _pydantic().create_model("Arguments", value=(hint, ...))


def _corrected(schema: Schema, field: Any, is_output: bool) -> Schema:
    """pydantic 1 writes an older JSON Schema, which leaves out `None`."""
    schema = dict(schema)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
    # Clients hold a result to its format, which is stricter than pydantic's types.
    if is_output:
        schema.pop("format", None)
    others = []
    is_decimal = isinstance(field.type_, type) and issubclass(field.type_, Decimal)
    if is_decimal and schema.get("type") == "number":
        others.append({"type": "string"})
    if field.allow_none and schema:
        others.append({"type": "null"})
    return {"anyOf": [schema, *others]} if others else schema


def schema_of(hint: Any, is_output: bool) -> Schema:
    module = _pydantic().schema
    of_field, of_model = module.field_type_schema, module.model_type_schema

    def of_field_corrected(field: Any, **options: Any) -> tuple[Any, ...]:
        schema, *rest = of_field(field, **options)
        return _corrected(schema, field, is_output), *rest

    def of_model_corrected(model: Any, **options: Any) -> tuple[Any, ...]:
        schema, *rest = of_model(model, **options)
        for field in model.__fields__.values():
            if is_output and field.field_info.exclude is True and field.required:
                schema["required"].remove(field.alias)
        return schema, *rest

    # It has no hook that reaches nested types.
    module.field_type_schema, module.model_type_schema = of_field_corrected, of_model_corrected
    try:
        whole = module.model_schema(_holder(hint), ref_template="#/$defs/{model}")
    finally:
        module.field_type_schema, module.model_type_schema = of_field, of_model
    schema = {key: value for key, value in whole["properties"]["value"].items() if key != "title"}
    definitions = whole.get("definitions", {})
    # In place, a model is easier to read, and is an object at a result's root.
    if reference := schema.get("$ref"):
        name = reference.removeprefix("#/$defs/")
        holds_itself = json.dumps(reference) in json.dumps(definitions, default=str)
        schema = definitions[name] if holds_itself else definitions.pop(name)
    return schema | {_PENDING: definitions}


def with_definitions(root: Schema) -> Schema:
    """The schema with its models' definitions at its root, where their references point."""
    definitions: Schema = {}

    def gather(value: Any) -> Any:
        if isinstance(value, list):
            return [gather(item) for item in value]
        if not isinstance(value, dict):
            return value
        for name, definition in value.get(_PENDING, {}).items():
            if definitions.setdefault(name, definition) != definition:
                raise TypeError(f"two different models are called `{name}`; rename one")
        return {key: gather(item) for key, item in value.items() if key != _PENDING}

    schema: Schema = gather(root)
    return schema | ({"$defs": definitions} if definitions else {})


def parser(hint: Any) -> Callable[[Any], Any]:
    holder = _holder(hint)

    def parse(value: Any) -> Any:
        try:
            return holder(value=_with_floats(value)).value
        except _pydantic().ValidationError as error:
            faults = [(".".join(map(str, each["loc"][1:])), each["msg"]) for each in error.errors()]
            said = [f"{place}: {fault}" if place else fault for place, fault in faults]
            raise ValueError("; ".join(said)) from None

    return parse


class _LongFloat(float):
    """The nearest float, from whose text a `Decimal` field still gets every digit."""

    written: str

    def __str__(self) -> str:
        return self.written


def _with_floats(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if not isinstance(value, Decimal):
        return value
    nearest = _LongFloat(value)
    if math.isinf(nearest) or (value and not nearest):
        raise ValueError(f"{value} is out of a float's range")
    nearest.written = str(value)
    return float(nearest) if Decimal(repr(nearest)) == value else nearest


def to_plain(model: Any) -> Any:
    def encode(value: Any) -> Any:
        return str(value) if isinstance(value, Decimal) else model.__json_encoder__(value)

    return json.loads(model.json(by_alias=True, encoder=encode))
