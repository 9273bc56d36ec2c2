"""Tools as a script's functions."""

import asyncio
import contextlib
import inspect
import types
from collections.abc import Awaitable, Coroutine, Generator, Iterator, Mapping, ValuesView
from typing import Any

from toolcell_sdk import ToolError, tools

_asyncio_gather = asyncio.gather
_asyncio_run = asyncio.run
# The started calls whose outcome the script has not had, in their order.
_unseen: dict["Started", None] = {}


class Tools(types.ModuleType):
    """`tools.name`, or `tools["a-name"]`. Only the host knows whether there is such a tool."""

    ToolError = ToolError

    def __getattr__(self, name: str) -> "Function":
        if name.startswith("__"):
            raise AttributeError(name)
        return Function(name)

    def __getitem__(self, name: str) -> "Function":
        return Function(name)

    def __dir__(self) -> list[str]:
        return [tool.name for tool in tools.available()]

    def __iter__(self) -> Iterator[str]:
        return iter(dir(self))


class Function:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, /, *mappings: Any, **named: Any) -> Any:
        return tools.call(self.__name__, self._arguments(mappings, named))

    def start(self, /, *mappings: Any, **named: Any) -> "Started":
        return Started(self.__name__, tools.start(self.__name__, self._arguments(mappings, named)))

    def _arguments(self, mappings: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        if not mappings:
            return named
        if len(mappings) > 1 or not isinstance(mappings[0], Mapping):
            raise TypeError(f"pass the arguments of `{self.__name__}` by name")
        return {**mappings[0], **named}


class _Failed:
    """Stands for a call that has failed already."""

    def __init__(self, error: ToolError) -> None:
        self._error = error

    def result(self) -> Any:
        raise self._error

    def __await__(self) -> Generator[Any, None, Any]:
        yield from ()
        raise self._error


class Started(Coroutine[Any, Any, Any]):
    """A running call. It is a coroutine, since `asyncio.create_task` takes nothing else."""

    def __init__(self, name: str, call: tools.Call | _Failed) -> None:
        self.name, self.call = name, call
        self._steps = self.__await__()
        _unseen[self] = None

    def result(self) -> Any:
        _unseen.pop(self, None)
        return self.call.result()

    def __await__(self) -> Generator[Any, None, Any]:
        try:
            return (yield from self.call.__await__())
        finally:
            _unseen.pop(self, None)

    def send(self, value: None) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        return self._steps.throw(*error)

    def close(self) -> None:
        self._steps.close()


def gather(*calls: Any, return_exceptions: bool = False) -> Any:
    """Waits for all of the calls, so that none is cut short by another's failure."""
    items = _spread(calls)
    if any(inspect.isawaitable(item) and not isinstance(item, Started) for item in items):
        if _is_in_a_task():
            raise RuntimeError("here, gather() needs an `await`, since it is given coroutines")
        results = asyncio.run(_gather_later(items, return_exceptions=True))
    else:
        results = [_outcome(item) for item in items]
    return _gathered(calls, results, return_exceptions)


async def _gather_later(*calls: Any, return_exceptions: bool = False) -> Any:
    results = await _asyncio_gather(*map(awaitable, _spread(calls)), return_exceptions=True)
    return _gathered(calls, results, return_exceptions)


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


def _gathered(calls: tuple[Any, ...], results: list[Any], return_exceptions: bool) -> Any:
    for result in results:
        if isinstance(result, BaseException) and not return_exceptions:
            raise result
    match calls:
        case [dict() as by_key]:
            return dict(zip(by_key, results, strict=True))
    return results


def _is_in_a_task() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def read_result(id: str) -> str:
    """The whole text of a result that was cut."""
    return str(tools.call("toolcell__read_result", {"id": id, "offset": 0}))


def starting(function: Any) -> Any:
    """What to call in place of `function` where the script will wait for the result later."""
    if isinstance(function, Function):
        return function.start

    # It may be the script's own, and call a tool inside. The error belongs where the wait is.
    def keeping_its_error(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except ToolError as error:
            return Started(getattr(function, "__name__", "a function"), _Failed(error))

    return keeping_its_error


def gathering_later(function: Any) -> Any:
    return _gather_later if function is gather else function


def given_one_by_one(function: Any) -> Any:
    """For `gather(*results)`, where a list is one result even if it is the only one."""
    if function not in (gather, _gather_later, _gather_anything):
        return function
    return lambda *calls, **options: function(list(calls), **options)


def awaitable(value: Any) -> Awaitable[Any]:
    """A call that has run already can be awaited too."""
    return value if inspect.isawaitable(value) else _ready(value)


async def _ready(value: Any) -> Any:
    return value


def report_unseen_failures() -> None:
    for started in list(_unseen):
        try:
            started.result()
        except ToolError as error:
            print(f"A call to {started.name} failed, and nothing waited for it: {error}")


def _gather_anything(*calls: Any, **options: Any) -> Any:
    """For `asyncio.gather`, which a model writes as it would `gather`."""
    if not _is_in_a_task():
        return gather(*calls, **options)
    if len(calls) == 1 and isinstance(calls[0], dict):
        return _gather_later(*calls, **options)
    return _asyncio_gather(*map(awaitable, _spread(calls)), **options)


def _run_to_the_end(main: Any, **options: Any) -> Any:
    """The end of `asyncio.run` cancels every task, and so each call that lacks its `await`."""

    async def main_and_its_calls() -> Any:
        result = await awaitable(main)
        unseen = dict(_unseen)
        for started in unseen:
            with contextlib.suppress(ToolError):
                started.call.result()
        return result, unseen

    result, unseen = _asyncio_run(main_and_its_calls(), **options)
    _unseen.update(unseen)
    return result


vars(asyncio).update(gather=_gather_anything, run=_run_to_the_end)
