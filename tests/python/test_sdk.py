"""The Python SDK's schemas and decoding, without a host."""

import datetime
import enum
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from toolcell_sdk import ToolError, call, tool
from toolcell_sdk._registry import TOOLS


class Unit(enum.Enum):
    CELSIUS = "celsius"


class Extra(TypedDict):
    label: str
    pair: NotRequired[tuple[int, str]]


@dataclass
class Reading:
    unit: Unit
    day: datetime.date
    extras: list[Extra] = field(default_factory=list)


@tool
def shift(reading: Reading, days: Literal[1, 3] | None, by: Annotated[int, {"minimum": 0}] = 2):
    """Moves a reading
    to a later day.

    Args:
        reading: What to move.
        by (int): How far,
            in days.
    """
    assert reading.unit is Unit.CELSIUS and type(by) is int
    reading.day += datetime.timedelta(by)
    return reading


def test_the_schema_comes_from_hints_and_the_docstring():
    schema = TOOLS["shift"].input.schema
    assert TOOLS["shift"].description == "Moves a reading to a later day."
    assert schema["required"] == ["reading", "days"]
    by = {"type": "integer", "minimum": 0, "description": "How far, in days.", "default": 2}
    assert schema["properties"]["by"] == by
    assert schema["properties"]["days"]["anyOf"][0] == {"type": "integer", "enum": [1, 3]}
    reading = schema["properties"]["reading"]
    assert reading["required"] == ["unit", "day"]
    assert reading["properties"]["extras"]["items"]["required"] == ["label"]


def test_json_becomes_typed_values_and_back():
    reading = {"unit": "celsius", "day": "2026-12-31", "extras": [{"label": "", "pair": [1, "a"]}]}
    moved = call("shift", {"reading": reading, "days": None, "by": 1.0})
    assert moved == reading | {"day": "2027-01-01"}


def test_a_value_that_its_type_refuses_is_retryable():
    with pytest.raises(ToolError) as raised:
        call("shift", {"reading": {"unit": "celsius", "day": "soon"}, "days": 1})
    assert (raised.value.code, raised.value.retryable) == ("invalid_arguments", True)


def test_a_function_that_cannot_be_a_tool_is_refused_by_name():
    def silent(text: str): ...

    def untyped(text):
        """Has no hints."""

    def opaque(socket: complex):
        """Has a type that JSON lacks."""

    for function, fault in [(silent, "docstring"), (untyped, "type hint"), (opaque, "complex")]:
        with pytest.raises(TypeError, match=fault):
            tool(function)


def test_a_union_takes_the_member_that_fits():
    @tool
    def kind_of(day: Literal["today"] | datetime.date) -> str:
        """Names the type that it got."""
        return type(day).__name__

    assert [call("kind_of", {"day": day}) for day in ("today", "2026-01-01")] == ["str", "date"]
