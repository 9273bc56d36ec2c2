"""Calls to other tools, which the policy's `[calls]` must allow."""

import asyncio
import json
import sys
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import ToolError
from ._registry import Blob
from ._types import to_json

if sys.platform == "wasi":
    from componentize_py_types import Err

    from ._guest import calls

__all__ = ["Call", "Tool", "available", "call", "start"]


@dataclass(frozen=True)
class Tool:
    """A tool that can be called."""

    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None


class Call:
    """A call that has been started. It runs to its end even if nothing waits for it.

    `await` gives what `result` does, and lets other tasks run meanwhile.
    """

    def __init__(self, number: int) -> None:
        self._id = number
        self._outcome: Any = None

    def result(self) -> Any:
        """Waits, and returns parsed JSON, a `str` or a `Blob`, or else raises `ToolError`.

        Of several pieces it returns the one that is JSON, or else a list of all.
        """
        pieces = self._wait()
        only_json = [piece for piece in pieces if isinstance(piece, calls.host.Content_Json)]
        values = [_value(piece) for piece in (only_json if len(only_json) == 1 else pieces)]
        return values[0] if len(values) == 1 else values

    def pieces(self) -> list[Any]:
        """As `result`, but always a list of every piece."""
        return [_value(piece) for piece in self._wait()]

    def cancel(self) -> None:
        """Asks the tool to stop. Cancelling a task that awaits the call does so too."""
        calls.host.cancel(self._id)

    def __await__(self) -> Generator[Any, None, Any]:
        if not self._has_ended():
            waiter = asyncio.get_running_loop().create_future()
            calls.waiters.setdefault(self._id, []).append(waiter)
            try:
                yield from waiter
            except asyncio.CancelledError:
                self.cancel()
                raise
        return self.result()

    def _has_ended(self) -> bool:
        if self._outcome is None:
            self._outcome = calls.outcomes.pop(self._id, None)
        return self._outcome is not None

    def _wait(self) -> Any:
        while not self._has_ended():
            calls.receive(None)
        if isinstance(self._outcome, Err):
            raise _error(self._outcome)
        return self._outcome.value


def available() -> list[Tool]:
    """The tools that this call may call."""
    if sys.platform != "wasi":
        return []
    tools = []
    for tool in calls.host.list_tools():
        output = json.loads(tool.output_schema or "null")
        tools.append(Tool(tool.name, tool.description, json.loads(tool.input_schema), output))
    return tools


def call(name: str, arguments: Mapping[str, Any] | None = None) -> Any:
    """Calls a tool, and returns what `Call.result` does."""
    return start(name, arguments).result()


def start(name: str, arguments: Mapping[str, Any] | None = None) -> Call:
    """Starts a call, and returns at once. Calls that are started together run together."""
    if sys.platform != "wasi":
        raise ToolError("unreachable", "other tools can be called only in a built plugin")
    try:
        return Call(calls.host.start(name, to_json(arguments or {})))
    except Err as refusal:
        raise _error(refusal) from None


def _value(piece: Any) -> Any:
    if isinstance(piece, calls.host.Content_Json):
        return json.loads(piece.value)
    if isinstance(piece, calls.host.Content_Blob):
        return Blob(piece.value.media_type, piece.value.bytes)
    return piece.value


def _error(failure: Any) -> ToolError:
    error = failure.value
    return ToolError(error.error_code, error.message, retryable=error.retryable)
