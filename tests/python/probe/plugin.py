"""Uses each part of the SDK, as the Rust probe does."""

import random
import time
import uuid

import inflection
from toolcell_sdk import Blob, ToolError, http, setting, tool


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
