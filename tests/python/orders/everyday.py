"""Things that Python code takes for granted."""

import asyncio
import json
import random
import urllib.error
import urllib.request
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx
import requests
from pydantic import BaseModel, Field
from toolcell_sdk import tool

GREETING = (Path(__file__).parent / "greeting.txt").read_text().strip()
print("loading")


@tool
def send(client: Literal["httpx", "requests", "urllib"], url: str, timeout: float = 60) -> str:
    """Posts JSON, and says what came back or what the client raised."""
    body = {"text": "西"}
    try:
        if client == "urllib":
            request = urllib.request.Request(url, json.dumps(body).encode(), {"X-Word": "w"})
            with urllib.request.urlopen(request, timeout=timeout) as reply:
                return f"{reply.status} {reply.read().decode()}"
        post = httpx.post if client == "httpx" else requests.post
        response = post(url, json=body, headers={"X-Word": "w"}, timeout=timeout)
        return f"{response.status_code} {response.text}"
    except (httpx.HTTPError, OSError) as error:
        return type(error).__name__


@tool
async def race(url: str) -> list[str]:
    """Gives up on a request, while other tasks go on."""
    done = []

    async def nap(name: str, seconds: float) -> None:
        await asyncio.sleep(seconds)
        done.append(await asyncio.to_thread(str.upper, name))

    async with httpx.AsyncClient(timeout=None) as client, asyncio.TaskGroup() as group:
        request = group.create_task(client.get(url))
        await asyncio.gather(nap("late", 0.3), nap("early", 0))
        request.cancel()
    return done


@tool
def import_all() -> list[str]:
    """Imports each module of the standard library, and returns those that are missing."""
    import importlib
    import sys

    missing = []
    for name in sorted(sys.stdlib_module_names - {"antigravity", "this"}):
        try:
            if not name.startswith("_"):
                importlib.import_module(name)
        except ImportError:
            missing.append(name)
    return missing


@tool
def lazy() -> list[str]:
    """Imports a module of the project, one of a dependency, and a codec; and reads package data."""
    import importlib.metadata
    import importlib.resources
    from os import getuid  # noqa: F401

    from helpers.words import shout
    from jinja2.sandbox import SandboxedEnvironment

    certificates = importlib.resources.files("certifi").joinpath("cacert.pem").read_text()
    return [
        SandboxedEnvironment().from_string("{{ word }}!").render(word=shout(GREETING)),
        "é".encode("mac_roman").hex(),
        str("BEGIN CERTIFICATE" in certificates),
        importlib.metadata.version("httpx"),
    ]


@tool
def local_time(zone: Annotated[str, Field(min_length=3)], month: int = Field(7, le=12)) -> str:
    """Gives noon UTC in a time zone."""
    from datetime import UTC, datetime
    from zoneinfo import ZoneInfo

    return datetime(2026, month, 1, 12, tzinfo=UTC).astimezone(ZoneInfo(zone)).isoformat()


@tool
def scratch() -> list[str]:
    """Uses temporary files, and lists what was in /tmp before."""
    import os
    import tempfile

    before = os.listdir(tempfile.gettempdir())
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile(dir=folder) as file:
        file.write(b"x")
        Path(folder, "inner").mkdir()
    Path(tempfile.mkdtemp(), "left").write_text("behind")
    return [*before, str(random.random())]


class Tree(BaseModel):
    name: str
    sizes: list[int | None] = []
    children: list["Tree"] = []


class Reading(BaseModel):
    at: tuple[float, float]
    exact: Decimal
    extra: dict[str, Any]
    key: str = Field(exclude=True)


@tool
def double(
    reading: Reading,
    tags: list[str] = Field(default_factory=list, max_length=1),  # noqa: B008
) -> Reading:
    """Doubles the extra numbers."""
    return reading.copy(update={"extra": {key: 2.0 * n for key, n in reading.extra.items()}})


Tree.update_forward_refs()


@tool
def mirror(trees: list[Tree]) -> Tree:
    """Puts trees under one root."""
    return Tree(name="root", children=trees[::-1])


@tool
def stumble(text: str) -> None:
    """Fails, with a cause from the standard library."""
    try:
        json.loads(text)
    except ValueError as error:
        raise LookupError("no settings") from error


@tool
def peek() -> str:
    """Reads a file of the project."""
    return (Path(__file__).parent / "greeting.txt").read_text()
