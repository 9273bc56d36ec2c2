"""What the blocking and the async toolbox share: the options, and a request from start to reply."""

import asyncio
import contextlib
import inspect
import json
import os
import queue
import signal
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any

from ._process import Message, Process
from ._types import Question, ToolError, read_question, toolbox_error

Path = str | os.PathLike[str]
#: A mapping, or JSON text as a model wrote it.
Arguments = Mapping[str, Any] | str | None
#: Only `True` is a yes. A text is a no, and the reason that the model gets.
Approver = Callable[[Question], bool | str | Awaitable[bool | str]]


class Client:
    def __init__(
        self,
        plugins: Path | None = None,
        *,
        approve: Approver | None = None,
        approve_leak: Approver | None = None,
        guard: bool = False,
        only: Iterable[str] | None = None,
        policies: Path | None = None,
        state: Path | None = None,
        log: Path | None = None,
        env: Mapping[str, str] | None = None,
        flags: Iterable[str] = (),
    ) -> None:
        """Starts the process.

        Args:
            plugins: The folder of plugins. By default the one that the `toolcell` command uses.
            approve: Answers questions about calls and changes. Without it, those are denied.
            approve_leak: Answers the guard's questions about leaks. Without it, those are denied.
            guard: Turns the guard on.
            only: The names of the tools to offer, or patterns such as `crm__*`. By default all.
            policies: The folder of policies. By default `policies`, beside the plugins.
            state: The folder of plugins' state. By default `state`, beside the plugins.
            log: A file, or a folder, for a log of the calls.
            env: Variables for the policies, on top of this process's.
            flags: Further flags, such as `--max-result=64KiB` or `--env-file=.env`.
        """
        paths = {"plugins": plugins, "policies": policies, "state": state, "log": log}
        words = [f"--{name}={os.fspath(path)}" for name, path in paths.items() if path is not None]
        if guard:
            words.append("--guard")
        if only is not None:
            names = _listed("only", only)
            if not names:
                raise ValueError("`only` is empty; pass None to offer every tool")
            words += [f"--tool={name}" for name in names]
        self._approve, self._approve_leak = approve, approve_leak
        # A question that has timed out may still be on the screen.
        self._asking = threading.RLock()
        self._process = Process(words + _listed("flags", flags), env or {})
        self._close = weakref.finalize(self, self._process.close)
        self._after_start()

    def _after_start(self) -> None:
        pass

    def _request(self, kind: str, fields: Message) -> Any:
        """An approver runs on the caller's thread."""
        messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        id = self._process.request(kind, fields, messages.put)
        try:
            while (message := messages.get()) and "question" in message:
                question = read_question(message["question"])
                answer = self._ask(question)
                if inspect.iscoroutine(answer):
                    answer.close()
                    raise TypeError("a blocking call cannot wait for an async approver")
                self._answer(message["number"], question, answer)
            return self._result(message)
        finally:
            self._process.forget(id)

    async def _request_async(self, kind: str, fields: Message) -> Any:
        loop = asyncio.get_running_loop()
        messages: asyncio.Queue[Message | None] = asyncio.Queue()

        def put(message: Message | None) -> None:
            # The loop may have been closed with this call still waiting.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(messages.put_nowait, message)

        id = self._process.request(kind, fields, put)
        try:
            message = await messages.get()
            while message and "question" in message:
                answering = loop.create_task(self._answer_async(message))
                following = loop.create_task(messages.get())
                try:
                    # The call may end, or the toolbox close, while the approver still waits.
                    await asyncio.wait([answering, following], return_when=asyncio.FIRST_COMPLETED)
                    if answering.done():
                        answering.result()
                    message = await following
                finally:
                    answering.cancel()
                    following.cancel()
            return self._result(message)
        finally:
            self._process.forget(id)

    async def _answer_async(self, message: Message) -> None:
        question = read_question(message["question"])
        with _interruptible():
            answer = self._ask(question)
        if inspect.isawaitable(answer):
            answer = await answer
        self._answer(message["number"], question, answer)

    def _approver_for(self, question: Question) -> Approver | None:
        return self._approve_leak if question.kind == "leak" else self._approve

    def _ask(self, question: Question) -> object:
        approver = self._approver_for(question)
        if approver is None:
            return None
        if inspect.iscoroutinefunction(approver):
            return approver(question)
        with self._asking:
            return approver(question)

    def _answer(self, number: int, question: Question, answer: object) -> None:
        reply: Message
        if self._approver_for(question) is None:
            reply = {}
        elif answer is True:
            reply = {"approve_leak" if question.kind == "leak" else "approve": True}
        else:
            reply = {"approve": False, "reason": answer if isinstance(answer, str) else None}
        self._process.send("answer", {"question": number, "answer": reply})

    def _result(self, reply: Message | None) -> Any:
        if reply is None:
            raise toolbox_error(self._process.why_it_ended())
        if "error" in reply:
            raise ToolError(**reply["error"])
        return reply["result"]


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio's handler of Ctrl-C needs the event loop, which a plain approver has stopped."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def call_fields(tool: str, arguments: Arguments, for_model: bool) -> Message:
    if isinstance(arguments, Mapping):
        arguments = json.dumps(dict(arguments))
    elif not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments)
    return {"tool": str(tool), "arguments": arguments, "for_model": for_model}


def _listed(option: str, words: Iterable[str]) -> list[str]:
    if isinstance(words, str):
        raise TypeError(f"`{option}` takes a list, such as [{words!r}]")
    return list(words)
