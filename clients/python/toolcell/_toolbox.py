"""A folder of plugins, for blocking and for async code."""

import asyncio
from typing import Any, TypeVar, get_args

from ._client import Arguments, Client, call_fields
from ._process import Message
from ._types import Format, Output, read_output

Self = TypeVar("Self", bound=Client)


class Toolbox(Client):
    """One conversation's use of a folder of plugins. Threads may share it.

    Its process ends when it is closed or dropped.
    """

    def _after_start(self) -> None:
        try:
            self._request("wait", {})
        except BaseException:
            self.close()
            raise

    def tools(self, format: Format = "openai") -> list[Any]:
        """The value for a request's `tools` field."""
        return list(self._request("tools", _format_fields(format)))

    def call(self, tool: str, arguments: Arguments = None) -> Output:
        """Runs one call, and returns all of its output. A failure raises `ToolError`."""
        return read_output(self._request("call", call_fields(tool, arguments, for_model=False)))

    def call_for_model(self, tool: str, arguments: Arguments = None) -> str:
        """Runs one call, and returns the text for the model: a page, or the error object."""
        return str(self._request("call", call_fields(tool, arguments, for_model=True)))

    def close(self) -> None:
        """Cancels the calls that are running, and ends the process."""
        self._close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncToolbox(Client):
    """`Toolbox` for asyncio. Cancelling a task cancels its call.

    The plugins load in the background: `async with`, or else the first request, waits for them.
    """

    async def tools(self, format: Format = "openai") -> list[Any]:
        """The value for a request's `tools` field."""
        return list(await self._request_async("tools", _format_fields(format)))

    async def call(self, tool: str, arguments: Arguments = None) -> Output:
        """Runs one call, and returns all of its output. A failure raises `ToolError`."""
        fields = call_fields(tool, arguments, for_model=False)
        return read_output(await self._request_async("call", fields))

    async def call_for_model(self, tool: str, arguments: Arguments = None) -> str:
        """Runs one call, and returns the text for the model: a page, or the error object."""
        return str(await self._request_async("call", call_fields(tool, arguments, for_model=True)))

    async def close(self) -> None:
        """Cancels the calls that are running, and ends the process."""
        await asyncio.to_thread(self._close)

    async def __aenter__(self: Self) -> Self:
        try:
            await self._request_async("wait", {})
        except BaseException:
            self._close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _format_fields(format: Format) -> Message:
    if format not in get_args(Format):
        raise ValueError(f"the format {format!r} is not one of {', '.join(get_args(Format))}")
    return {"format": format}
