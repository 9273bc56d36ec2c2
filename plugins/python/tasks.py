"""Makes asyncio take the result of a call that has run already, wherever it takes a coroutine."""

import asyncio
import contextlib
from typing import Any

from functions import unseen
from gathering import asyncio_gather, awaitable
from toolcell_sdk import ToolError

_asyncio_run = asyncio.run
_asyncio_as_completed = asyncio.as_completed


def patch_asyncio() -> None:
    vars(asyncio).update(gather=asyncio_gather, run=_run_to_the_end, as_completed=_as_completed)
    for name in ("create_task", "ensure_future", "shield", "wait_for"):
        _take_results(asyncio, name, position=0)
    _take_results(asyncio.TaskGroup, "create_task", position=1)
    _take_results(asyncio.BaseEventLoop, "run_until_complete", position=1)


def _take_results(owner: object, name: str, position: int) -> None:
    original = getattr(owner, name)

    def patched(*arguments: Any, **named: Any) -> Any:
        changed = (awaitable(each) if n == position else each for n, each in enumerate(arguments))
        return original(*changed, **named)

    setattr(owner, name, patched)


def _as_completed(calls: Any, **options: Any) -> Any:
    return _asyncio_as_completed([awaitable(call) for call in calls], **options)


def _run_to_the_end(main: Any, **options: Any) -> Any:
    """The end of `asyncio.run` cancels every task, and so each call that lacks its `await`."""

    async def main_and_its_calls() -> Any:
        result = await awaitable(main)
        not_awaited = dict(unseen)
        for started in not_awaited:
            with contextlib.suppress(ToolError):
                started.call.result()
        return result, not_awaited

    result, not_awaited = _asyncio_run(main_and_its_calls(), **options)
    unseen.update(not_awaited)
    return result
