"""The Python SDK's schemas and decoding, without a host."""

import datetime
import enum
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Literal, NewType, NotRequired, Required, TypedDict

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


class Colour(enum.Enum):
    RED = "red"


def received(hint: Any, text: str) -> Any:
    """What a parameter of this type is given, for this JSON."""

    def echo(n: hint) -> Any:
        """Returns its argument."""
        return n

    tool(echo)
    return TOOLS.pop("echo").run(f'{{"n": {text}}}')


@pytest.mark.parametrize(
    ("hint", "text", "expected"),
    [
        (int, "89014103211118510720", 89014103211118510720),
        (int, "5.0", 5),
        (int, "1e23", 10**23),
        (int, "9007199254740993.0", 9007199254740993),
        (float, "0.1", 0.1),
        (float, "3.14159265358979323846", 3.141592653589793),
        (float, "7", 7.0),
        (float, "18446744073709551616", 2.0**64),
        (float, "5972000000000000000000000", 5.972e24),
        (float, "6.0221407599999999e23", 6.02214076e23),
        (Decimal, "0.1000000000000000000000000000001", Decimal("0.1" + "0" * 29 + "1")),
        (Decimal, '"1.10"', Decimal("1.10")),
        (Any, '[89014103211118510720, {"a": 0.1}]', [89014103211118510720, {"a": 0.1}]),
        (Literal[0.1], "0.1", 0.1),
        (Literal[Colour.RED], '"red"', Colour.RED),
        (NewType("Id", int), "89014103211118510720", 89014103211118510720),
        (int | float, "9007199254740993.0", 9007199254740993),
        (list[int] | list[float], "[1.5]", [1.5]),
        (list[int] | list[str], '["007"]', ["007"]),
        (list[str] | list[float], "[0.1]", [0.1]),
        (list[list[str]] | list[str], '["ab"]', ["ab"]),
    ],
)
def test_a_value_arrives_exactly(hint: Any, text: str, expected: Any) -> None:
    assert repr(received(hint, text)) == repr(expected)


@pytest.mark.parametrize(
    ("hint", "text", "reason"),
    [
        (float, "9007199254740993", "n: 9007199254740993 would be rounded"),
        (float | None, "89014103211118510721", "would be rounded"),
        (float, "12345678901234567.89", "would be rounded"),
        (float, "1e400", "out of a float's range"),
        (float, "1e-400", "out of a float's range"),
        (float, "9" * 400, "out of a float's range"),
        (Any, '{"a": [1e400]}', "out of a float's range"),
        (int, "1.0000000000000000000000000000001", "a whole number"),
        (int, "1e999999999", "a whole number"),
        (Decimal, '"NaN"', "not a finite number"),
        (Decimal, '"many"', "not a number"),
    ],
)
def test_a_number_that_would_change_is_refused(hint: Any, text: str, reason: str) -> None:
    with pytest.raises(ToolError, match=reason) as raised:
        received(hint, text)
    assert (raised.value.code, raised.value.retryable) == ("invalid_arguments", True)


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], Decimal("NaN"), b"bytes"])
def test_a_result_that_json_cannot_hold_is_refused(value: Any) -> None:
    @tool(name=repr(value))
    def give() -> Any:
        """Returns the value."""
        return value

    with pytest.raises(ToolError, match="invalid_output"):
        call(repr(value), {})


def test_keywords_are_kept_at_any_depth() -> None:
    count, name = Annotated[int, {"minimum": 0}], Annotated[str, {"maxLength": 3}]

    @tool
    def tally(rows: dict[name, list[tuple[count, set[count]]]] | None) -> list[count]:
        """Takes the first of each row."""
        return [first for first, _ in rows["a"]]

    counted = {"type": "integer", "minimum": 0}
    rows = TOOLS["tally"].input.schema["properties"]["rows"]["anyOf"][0]
    assert rows["propertyNames"] == {"type": "string", "maxLength": 3}
    many = {"type": "array", "items": counted}
    assert rows["additionalProperties"]["items"]["prefixItems"] == [counted, many]
    assert TOOLS["tally"].output_schema == many
    assert call("tally", {"rows": {"a": [[1, [2]]]}}) == [1]


def test_a_marker_is_found_under_keywords_and_in_a_string() -> None:
    class Page(TypedDict):
        size: "Annotated[NotRequired[int], {'minimum': 1}]"

    class Search(Page, total=False):
        words: "Required[str]"

    @tool
    def look_up(search: Search) -> None:
        """Does nothing."""

    search = TOOLS["look_up"].input.schema["properties"]["search"]
    assert search["required"] == ["words"]
    assert search["properties"]["size"] == {"type": "integer", "minimum": 1}


def test_a_computed_field_is_returned_and_not_asked_for() -> None:
    @dataclass
    class Square:
        side: int
        area: int = field(init=False)

        def __post_init__(self) -> None:
            self.area = self.side**2

    @tool
    def measure(square: Square) -> Square:
        """Returns the square."""
        return square

    assert TOOLS["measure"].input.schema["properties"]["square"]["required"] == ["side"]
    assert TOOLS["measure"].output_schema["required"] == ["side", "area"]
    assert call("measure", {"square": {"side": 3}}) == {"side": 3, "area": 9}
