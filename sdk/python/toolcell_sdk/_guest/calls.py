"""The outcomes of calls to other tools. The host gives them in the order in which they end."""

import asyncio
import math
from typing import Any

from wit_world.imports import calls as host

_MAX_MILLISECONDS = 2**32 - 1

# By the call's id, until they are taken.
outcomes: dict[int, Any] = {}
# What the event loop's tasks wait on, by the call's id.
waiters: dict[int, list[asyncio.Future[None]]] = {}

__all__ = ["host", "outcomes", "receive", "waiters"]


def receive(timeout: float | None) -> None:
    """Waits for the next call to end, for at most so many seconds."""
    milliseconds = None if timeout is None else math.ceil(min(timeout * 1e3, _MAX_MILLISECONDS))
    ended = host.wait(milliseconds)
    if ended is None:
        return
    outcomes[ended.call] = ended.outcome
    for waiter in waiters.pop(ended.call, ()):
        if not waiter.done():
            waiter.set_result(None)
