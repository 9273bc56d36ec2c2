"""`gather`, which takes started calls, coroutines, and results that are there already."""

import asyncio
import inspect
from collections.abc import Awaitable, Generator, Iterator, ValuesView
from typing import Any

from functions import Started
from toolcell_sdk import ToolError

_asyncio_gather = asyncio.gather


class _Gathering:
    """Waits for all of the calls, so that none is cut short by another's failure."""

    def __init__(self, calls: tuple[Any, ...], return_exceptions: bool = False) -> None:
        self._keys = list(calls[0]) if len(calls) == 1 and isinstance(calls[0], dict) else None
        self._return_exceptions = return_exceptions
        self.items = _spread(calls)

    def needs_a_loop(self) -> bool:
        return any(inspect.isawaitable(i) and not isinstance(i, Started) for i in self.items)

    def result(self) -> Any:
        if not self.needs_a_loop():
            return self._gathered([_outcome(item) for item in self.items])
        if _is_in_a_task():
            raise RuntimeError("here, gather() needs an `await`, since it is given coroutines")
        return asyncio.run(self.wait())

    async def wait(self) -> Any:
        results = await _asyncio_gather(*map(awaitable, self.items), return_exceptions=True)
        return self._gathered(results)

    def __await__(self) -> Generator[Any, None, Any]:
        return self.wait().__await__()

    def _gathered(self, results: list[Any]) -> Any:
        for result in results:
            if isinstance(result, BaseException) and not self._return_exceptions:
                raise result
        return results if self._keys is None else dict(zip(self._keys, results, strict=True))


def gather(*calls: Any, return_exceptions: bool = False) -> Any:
    return _Gathering(calls, return_exceptions).result()


def _gather_later(*calls: Any, return_exceptions: bool = False) -> Any:
    gathering = _Gathering(calls, return_exceptions)
    return gathering.wait() if gathering.needs_a_loop() else Started("gather", gathering)


def asyncio_gather(*calls: Any, return_exceptions: bool = False) -> Any:
    """A model writes `asyncio.gather` as it would `gather`. A lone result still comes in a list."""
    if len(calls) == 1 and not isinstance(calls[0], Iterator | ValuesView):
        calls = calls if any(map(inspect.isawaitable, _spread(calls))) else ([calls[0]],)
    if not _is_in_a_task():
        return gather(*calls, return_exceptions=return_exceptions)
    if len(calls) == 1 and isinstance(calls[0], dict):
        return _gather_later(*calls, return_exceptions=return_exceptions)
    return _asyncio_gather(*map(awaitable, _spread(calls)), return_exceptions=return_exceptions)


def gathering_later(function: Any) -> Any:
    """What to call in place of `function` where the script will wait for the results later."""
    return _gather_later if function is gather else function


def given_one_by_one(function: Any) -> Any:
    """For `gather(*results)`, where a list is one result even if it is the only one."""
    if function not in (gather, _gather_later):
        return function
    return lambda *calls, **options: function(list(calls), **options)


def awaitable(value: Any) -> Awaitable[Any]:
    """A call that has run already can be awaited too."""
    return value if inspect.isawaitable(value) else _ready(value)


async def _ready(value: Any) -> Any:
    return value


def _outcome(item: Any) -> Any:
    try:
        return item.result() if isinstance(item, Started) else item
    except ToolError as error:
        return error


def _spread(calls: tuple[Any, ...]) -> list[Any]:
    """The calls may come one by one, or in one list, generator or dict."""
    match calls:
        case [dict() as by_key]:
            return list(by_key.values())
        case [list() | tuple() | set() | Iterator() | ValuesView() as items]:
            return list(items)
    return list(calls)


def _is_in_a_task() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
