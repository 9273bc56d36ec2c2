"""One exchange over `wasi:http`, which every HTTP client in a plugin comes down to."""

import asyncio
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any, NamedTuple, cast

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams, types

from .loop import Loop, ready_among

Headers = list[tuple[str, bytes]]

_LARGEST_WRITE = 4096
# These are about the connection, which is the host's.
_HOSTS_OWN = (
    *("connection", "content-length", "expect", "host", "http2-settings", "keep-alive", "te"),
    *("proxy-authorization", "proxy-connection", "transfer-encoding", "upgrade"),
)


class Request(NamedTuple):
    method: str
    scheme: str
    authority: str
    path: str
    headers: Headers
    body: bytes

    def for_host(self) -> "Request":
        """Less the headers that a client which has its own connection would send."""
        kept = [(name, value) for name, value in self.headers if name.lower() not in _HOSTS_OWN]
        return self._replace(headers=kept)


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes


class InvalidRequest(ValueError):
    def __init__(self) -> None:
        super().__init__("the URL or a header cannot be sent over HTTP")


class Failure(ConnectionError):
    @property
    def never_sent(self) -> bool:
        return str(self) in ("DnsError", "ConnectionRefused", "TlsCertificateError")


def send(request: Request, timeout: float | None = None) -> Reply:
    """Raises `TimeoutError` if nothing comes for `timeout` seconds."""
    with closing(_exchange(request)) as steps:
        try:
            while ready_among([next(steps)], timeout):
                pass
        except StopIteration as end:
            return cast(Reply, end.value)
    raise TimeoutError("timed out")


async def send_async(request: Request, timeout: float | None) -> Reply:
    loop = cast(Loop, asyncio.get_running_loop())
    with closing(_exchange(request)) as steps:
        try:
            while True:
                pollable = next(steps)
                async with asyncio.timeout(timeout):
                    await loop.until_ready(pollable)
        except StopIteration as end:
            return cast(Reply, end.value)


def _exchange(request: Request) -> Generator[Any, None, Reply]:
    """Yields each pollable that it must wait for, so that it suits both ways of waiting."""
    prepared = _prepare(request)
    outgoing = prepared.body()
    try:
        pending = outgoing_handler.handle(prepared, None)
    except Err as error:
        raise _failure(error) from None
    with pending:
        # A write fails only if the exchange has, and the reply then tells why.
        with suppress(Err):
            with outgoing.write() as stream:
                for start in range(0, len(request.body), _LARGEST_WRITE):
                    stream.blocking_write_and_flush(request.body[start : start + _LARGEST_WRITE])
            types.OutgoingBody.finish(outgoing, None)
        with pending.subscribe() as ready:
            yield ready
        outcome = pending.get().value
    if isinstance(outcome, Err):
        raise _failure(outcome)
    with outcome.value as reply:
        with reply.headers() as fields:
            headers = fields.entries()
        return Reply(reply.status(), headers, (yield from _read(reply)))


def _prepare(request: Request) -> Any:
    schemes = {"http": types.Scheme_Http, "https": types.Scheme_Https}
    try:
        prepared = types.OutgoingRequest(types.Fields.from_list(request.headers))
        prepared.set_method(types.Method_Other(request.method))
        prepared.set_scheme(schemes[request.scheme]())
        prepared.set_authority(request.authority)
        prepared.set_path_with_query(request.path)
    except (Err, KeyError):
        raise InvalidRequest from None
    return prepared


def _read(reply: Any) -> Generator[Any, None, bytes]:
    chunks = []
    with reply.consume() as incoming, incoming.stream() as stream, stream.subscribe() as ready:
        try:
            while True:
                yield ready
                chunks.append(stream.read(1 << 16))
        except Err as end:
            if not isinstance(end.value, streams.StreamError_Closed):
                raise Failure("HttpResponseIncomplete") from None
    return b"".join(chunks)


def _failure(error: Any) -> Failure:
    return Failure(type(error.value).__name__.removeprefix("ErrorCode_"))
