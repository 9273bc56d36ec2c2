"""asyncio on WASI, which has neither the sockets nor the threads that the usual loop needs."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVarTuple

from wit_world.imports import monotonic_clock, poll

from . import calls

Arguments = TypeVarTuple("Arguments")

# The most that a timer takes.
_MAX_NANOSECONDS = 2**63
# Requests and calls to other tools cannot be waited for together, so they take turns this long.
_TURN_SECONDS = 0.005


def ready_among(pollables: Sequence[Any], timeout: float | None) -> list[int]:
    """Waits for one of them or for the timeout, and returns the positions of the ready ones."""
    if timeout is None:
        return list(poll.poll(pollables))
    with monotonic_clock.subscribe_duration(int(min(timeout * 1e9, _MAX_NANOSECONDS))) as timer:
        return [index for index in poll.poll([*pollables, timer]) if index < len(pollables)]


class Loop(asyncio.BaseEventLoop):
    """The base class leaves `_selector`, `_process_events` and `_write_to_self` to its heirs."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._waiting: dict[asyncio.Future[None], Any] = {}

    async def until_ready(self, pollable: Any) -> None:
        future = self.create_future()
        self._waiting[future] = pollable
        try:
            await future
        finally:
            del self._waiting[future]

    def select(self, timeout: float | None) -> list[asyncio.Future[None]]:
        futures = [future for future in self._waiting if not future.done()]
        if calls.waiters and not futures:
            calls.receive(timeout)
            return []
        if calls.waiters:
            ready = self._ready_among(futures, 0)
            calls.receive(0 if ready or timeout == 0 else _TURN_SECONDS)
            return ready
        if not futures and timeout is None:
            raise RuntimeError("the tool waits for something that can never happen")
        if not futures and timeout == 0:
            return []
        return self._ready_among(futures, timeout)

    def _ready_among(
        self, futures: list[asyncio.Future[None]], timeout: float | None
    ) -> list[asyncio.Future[None]]:
        return [futures[i] for i in ready_among([self._waiting[f] for f in futures], timeout)]

    def _process_events(self, ready: list[asyncio.Future[None]]) -> None:
        for future in ready:
            future.set_result(None)

    def _write_to_self(self) -> None:
        """No other thread can need to wake the loop."""

    def run_in_executor(
        self, executor: Any, func: Callable[[*Arguments], Any], *args: *Arguments
    ) -> asyncio.Future[Any]:
        """Runs it here and now, so that `asyncio.to_thread` works."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def install() -> None:
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = Loop
