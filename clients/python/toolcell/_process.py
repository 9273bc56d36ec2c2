"""The `toolcell` process, and the lines of JSON that go to it and come from it."""

import collections
import contextlib
import itertools
import json
import logging
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, cast

from ._types import toolbox_error

Message = dict[str, Any]
#: It is called on the reader's thread, with `None` once the process has ended.
Listener = Callable[[Message | None], object]

BINARY = Path(__file__).parent / "bin" / "toolcell"
SECONDS_TO_END = 5
LINES_KEPT = 10

logger = logging.getLogger("toolcell")


class Process:
    """Its threads hold no toolbox, so one that is dropped can be collected."""

    def __init__(self, flags: Sequence[str], env: Mapping[str, str]) -> None:
        try:
            self._child = subprocess.Popen(
                [BINARY, "__bridge", "--caller=python", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **env, "NO_COLOR": "1"},
                # Ctrl-C is for the program, which may well go on.
                start_new_session=True,
            )
        except OSError as error:
            raise toolbox_error(f"cannot start `{BINARY}`: {error}") from error
        self._unsent: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._parent = os.getpid()
        self._ids = itertools.count(1)
        self._listeners: dict[int, Listener] = {}
        self._last_lines: collections.deque[str] = collections.deque(maxlen=LINES_KEPT)
        self._is_closed = False
        self._has_ended = False
        self._warnings = threading.Thread(target=self._read_warnings, daemon=True)
        self._warnings.start()
        threading.Thread(target=self._write_requests, daemon=True).start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def request(self, kind: str, fields: Message, listener: Listener) -> int:
        """Sends a request, and returns the id to `forget` it by."""
        if os.getpid() != self._parent:
            raise toolbox_error("the toolbox was opened before a fork; open one in this process")
        id = next(self._ids)
        self._listeners[id] = listener
        if self._has_ended or self._is_closed:
            listener(None)
        else:
            self.send(kind, {"id": id, **fields})
        return id

    def forget(self, id: int) -> None:
        """Cancels the request, unless it has had its reply."""
        if self._listeners.pop(id, None) is not None:
            self.send("cancel", {"id": id})

    def send(self, kind: str, fields: Message) -> None:
        self._unsent.put(json.dumps({kind: fields}).encode() + b"\n")

    def why_it_ended(self) -> str:
        if self._is_closed:
            return "the toolbox is closed"
        status = self._child.returncode
        return "\n".join([f"toolcell ended with status {status}", *self._last_lines])

    def close(self) -> None:
        if os.getpid() != self._parent:
            return
        self._is_closed = True
        # A forked child may hold its input open, so closing that would not be enough.
        self._child.terminate()
        try:
            self._child.wait(SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _write_requests(self) -> None:
        """On its own thread, where Ctrl-C cannot leave half a line and no event loop waits."""
        # If the process has gone, the reader tells each listener.
        with contextlib.suppress(OSError), cast(IO[bytes], self._child.stdin) as requests:
            while line := self._unsent.get():
                requests.write(line)
                requests.flush()

    def _read_replies(self) -> None:
        try:
            with cast(IO[bytes], self._child.stdout) as output:
                for line in output:
                    # A process that is stopped may leave half a line.
                    if line.endswith(b"\n"):
                        self._hand_over(json.loads(line))
        finally:
            self._unsent.put(None)
            self._child.wait()
            self._warnings.join(1)
            self._has_ended = True
            for listener in list(self._listeners.values()):
                listener(None)

    def _hand_over(self, message: Message) -> None:
        if "question" in message:
            listener = self._listeners.get(message["id"])
        else:
            listener = self._listeners.pop(message["id"], None)
        if listener is not None:
            listener(message)

    def _read_warnings(self) -> None:
        with cast(IO[bytes], self._child.stderr) as warnings:
            for line in warnings:
                text = line.decode(errors="replace").rstrip()
                self._last_lines.append(text)
                logger.warning("%s", text)
