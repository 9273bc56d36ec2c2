"""One exchange over `wasi:http`. The bindings exist only in a built plugin."""

from contextlib import suppress
from typing import Any

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams, types

from ._errors import ToolError

_LARGEST_WRITE = 4096


class Failure(Exception):
    @property
    def never_sent(self) -> bool:
        return str(self) in ("DnsError", "ConnectionRefused", "TlsCertificateError")


def send(
    method: str, target: tuple[str, str, str], headers: dict[str, str], body: bytes
) -> tuple[int, dict[str, str], bytes]:
    request = _prepare(method, target, headers)
    outgoing = request.body()
    try:
        pending = outgoing_handler.handle(request, None)
    except Err as error:
        raise _failure(error) from None
    # A write fails only if the exchange has, and the reply then tells why.
    with suppress(Err):
        with outgoing.write() as stream:
            for start in range(0, len(body), _LARGEST_WRITE):
                stream.blocking_write_and_flush(body[start : start + _LARGEST_WRITE])
        types.OutgoingBody.finish(outgoing, None)
    with pending:
        with pending.subscribe() as ready:
            ready.block()
        outcome = pending.get().value
    if isinstance(outcome, Err):
        raise _failure(outcome)
    with outcome.value as reply:
        with reply.headers() as fields:
            received = {name: value.decode(errors="replace") for name, value in fields.entries()}
        return reply.status(), received, _read(reply)


def _prepare(method: str, target: tuple[str, str, str], headers: dict[str, str]) -> Any:
    scheme, authority, path = target
    try:
        fields = types.Fields.from_list([(name, text.encode()) for name, text in headers.items()])
        request = types.OutgoingRequest(fields)
        request.set_method(types.Method_Other(method))
        request.set_scheme({"http": types.Scheme_Http, "https": types.Scheme_Https}[scheme]())
        request.set_authority(authority)
        request.set_path_with_query(path)
    except (Err, KeyError):
        raise ToolError("invalid_url", "the URL or a header cannot be sent over HTTP") from None
    return request


def _read(reply: Any) -> bytes:
    chunks = []
    with reply.consume() as incoming, incoming.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(1 << 16))
        except Err as end:
            if not isinstance(end.value, streams.StreamError_Closed):
                raise Failure("HttpResponseIncomplete") from None
    return b"".join(chunks)


def _failure(error: Any) -> Failure:
    return Failure(type(error.value).__name__.removeprefix("ErrorCode_"))
