"""Tools as a script's functions."""

import types
from collections.abc import Coroutine, Generator, Iterator, Mapping
from typing import Any, Protocol

from toolcell_sdk import ToolError, tools

# The started calls whose outcome the script has not had, in their order.
unseen: dict["Started", None] = {}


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


class Call(Protocol):
    def result(self) -> Any: ...

    def __await__(self) -> Generator[Any, None, Any]: ...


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

    def __init__(self, name: str, call: Call) -> None:
        self.name, self.call = name, call
        self._steps = self.__await__()
        unseen[self] = None

    def result(self) -> Any:
        unseen.pop(self, None)
        return self.call.result()

    def __await__(self) -> Generator[Any, None, Any]:
        try:
            return (yield from self.call.__await__())
        finally:
            unseen.pop(self, None)

    def send(self, value: None) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        return self._steps.throw(*error)

    def close(self) -> None:
        self._steps.close()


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


def starting_a_tool(function: Any) -> Any:
    """As `starting`, but any other function keeps raising its errors."""
    return function.start if isinstance(function, Function) else function


def report_unseen_failures() -> None:
    for started in list(unseen):
        try:
            started.result()
        except ToolError as error:
            print(f"A call to {started.name} failed, and nothing waited for it: {error}")
