"""A plugin written on the first release's Python SDK. It never changes."""

import datetime
import enum
import random
import time
import uuid
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

import inflection
from toolcell_sdk import Blob, ToolError, call, http, setting, tool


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


class Size(enum.Enum):
    SMALL = "small"


class Extra(TypedDict):
    label: str
    pair: NotRequired[tuple[int, str]]


@dataclass
class Order:
    size: Size
    day: datetime.date
    extras: list[Extra] = field(default_factory=list)


@tool(name="postpone")
def later(order: Order, unit: Literal["days"], by: Annotated[int, {"minimum": 0}] = 2) -> Order:
    """Moves an order to a later day.

    Args:
        order: What to move.
        by: How far.
    """
    order.day += datetime.timedelta(**{unit: by})
    return order


@tool
def relay(url: str) -> str:
    """Posts a sum, and tells of the reply."""
    reply: http.Response = http.post(url, body=call("add", {"a": 2, "b": 3}))
    return f"{reply.status} {reply.headers['x-kind']} {len(reply.body)} {reply.json()['sum']}"
