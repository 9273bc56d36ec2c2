"""Puts `httpx` on `wasi:http`, by way of the transports that its clients make by default."""

import importlib
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .wasi_http import Failure, InvalidRequest, Reply, Request, send, send_async


def install() -> None:
    for name in ("httpx", "httpx2"):
        if importlib.util.find_spec(name):
            _install_in(importlib.import_module(name))


def _install_in(httpx: Any) -> None:
    @contextmanager
    def errors_of_httpx() -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise httpx.ReadTimeout("timed out") from error
        except Failure as failure:
            kind = httpx.ConnectError if failure.never_sent else httpx.ReadError
            raise kind(str(failure)) from None
        except InvalidRequest as error:
            raise httpx.LocalProtocolError(str(error)) from None

    def response(reply: Reply) -> Any:
        return httpx.Response(
            reply.status, headers=reply.headers, stream=httpx.ByteStream(reply.body)
        )

    def handle(_self: Any, request: Any) -> Any:
        with errors_of_httpx():
            return response(send(_converted(request, request.read()), _timeout(request)))

    async def handle_async(_self: Any, request: Any) -> Any:
        converted = _converted(request, await request.aread())
        with errors_of_httpx():
            return response(await send_async(converted, _timeout(request)))

    def set_up(_self: Any, *_arguments: Any, **options: Any) -> None:
        if options.get("cert") or options.get("proxy") or options.get("uds"):
            raise ValueError("the host makes a plugin's connections: no `cert`, `proxy` or `uds`")

    for transport, base, method, handler in [
        (httpx.HTTPTransport, httpx.BaseTransport, "handle_request", handle),
        (httpx.AsyncHTTPTransport, httpx.AsyncBaseTransport, "handle_async_request", handle_async),
    ]:
        # The rest are about a pool of connections, which there is none of.
        for name in ("__enter__", "__exit__", "close", "__aenter__", "__aexit__", "aclose"):
            if hasattr(base, name):
                setattr(transport, name, getattr(base, name))
        transport.__init__ = set_up
        setattr(transport, method, handler)


def _converted(request: Any, body: bytes) -> Request:
    url, headers = request.url, [(name.decode(), value) for name, value in request.headers.raw]
    target = url.scheme, url.netloc.decode(), url.raw_path.decode()
    return Request(request.method, *target, headers, body).for_host()


def _timeout(request: Any) -> float | None:
    seconds: float | None = request.extensions.get("timeout", {}).get("read")
    return seconds
