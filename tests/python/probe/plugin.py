"""Uses each part of the SDK, as the Rust probe does."""

import asyncio
import datetime
import enum
import json
import random
import time
import uuid
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import inflection
from toolcell_sdk import Blob, ToolError, http, setting, tool, tools


@tool(examples=[{"method": "GET", "url": "https://a.test"}])
def send(method: str, url: str, text: str | None = None) -> str:
    """Sends a request, and returns the reply's text."""
    options = {"query": {"q": "西 &", "unset": None}, "headers": {"X-Word": setting("WORD", "")}}
    reply = http.request(method, url, json=text and {"text": text}, **options)
    return reply.raise_for_status().text


@tool(effect="read-only")
def gather(url: str) -> str:
    """Returns a page with readings of the clocks and random numbers."""
    page = http.get(url).text
    return f"{page} {time.time_ns()} {time.monotonic_ns()} {uuid.uuid4()} {random.random()}"


@tool(effect="read-only")
def greeting() -> list[str]:
    """Returns JSON that is not ASCII, by way of a dependency."""
    return [inflection.humanize("你好_id")]


@tool(effect="read-only")
def picture() -> Blob:
    """Returns bytes."""
    return Blob("image/png", bytes([1, 2, 3]))


@tool(effect="destructive")
def fail(on_purpose: bool) -> None:
    """Fails, on purpose or not."""
    if on_purpose:
        raise ToolError("out_of_stock", "没有", retryable=True)
    raise ValueError("a surprise")


@tool(effect="read-only")
def add(a: int, b: int) -> str:
    """Adds two integers."""
    return str(a + b)


@tool(effect="read-only")
def echo_integer(n: int) -> list[int]:
    """Returns an integer."""
    return [n]


@tool(effect="read-only")
def echo_float(n: float) -> list[float]:
    """Returns a float."""
    return [n]


@tool
def parse_float(text: str, url: str | None = None) -> list[float | None]:
    """Returns the number that a text spells, or posts it."""
    numbers = [None, float(text)]
    if url:
        http.post(url, json=numbers)
    return numbers


@tool(effect="read-only")
def get_json(url: str) -> Any:
    """Returns the JSON at an address."""
    return http.get(url).json()


@tool(effect="read-only")
def power(exponents: list[Annotated[int, {"minimum": 0}] | None]) -> str:
    """Raises ten to each power."""
    return " ".join(str(10**exponent) for exponent in exponents if exponent is not None)


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@dataclass
class Assortment:
    large: int
    tags: set[str]
    pair: tuple[int, str]
    counts: dict[str, int]
    nothing: float | None
    naive: datetime.datetime
    aware: datetime.datetime
    clock: datetime.time
    days: list[datetime.date]
    key: uuid.UUID
    price: Decimal
    access: Access


@tool(effect="read-only")
def assortment() -> Assortment:
    """Returns values that JSON has no type for."""
    naive = datetime.datetime(2026, 1, 2, 3, 4, 5)
    return Assortment(
        large=2**64 - 1,
        tags={"a"},
        pair=(1, "b"),
        counts={"c": 2},
        nothing=None,
        naive=naive,
        aware=datetime.datetime.now(datetime.UTC),
        clock=naive.time(),
        days=[naive.date(), datetime.datetime.now()],
        key=uuid.uuid4(),
        price=Decimal("0.10"),
        access=Access.READ | Access.WRITE,
    )


@tool(effect="read-only")
async def relay(names: list[str], arguments: str) -> list[Any]:
    """Calls these tools at once, each with the JSON in `arguments`."""
    return await asyncio.gather(*(tools.start(name, json.loads(arguments)) for name in names))


@tool(name="callable", effect="read-only")
def callable_tools() -> dict[str, Any]:
    """Names the tools that it may call, each with its required parameters."""
    return {each.name: each.input_schema.get("required") for each in tools.available()}
