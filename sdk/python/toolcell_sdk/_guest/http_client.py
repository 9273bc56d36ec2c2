"""Puts `http.client` on `wasi:http`, and with it `urllib`, `urllib3` and `requests`."""

import http.client
import importlib
import importlib.util
import io
import urllib.error
import urllib.request
from typing import Any

from .wasi_http import Failure, Reply, Request, send


class _Socket:
    """Takes one request as HTTP/1.1, and sends it when the reply is first read."""

    def __init__(self, scheme: str, authority: str, timeout: Any) -> None:
        self._scheme, self._authority, self._sent = scheme, authority, io.BytesIO()
        self.settimeout(timeout)

    def settimeout(self, timeout: Any) -> None:
        self._timeout = timeout if isinstance(timeout, int | float) else None

    def sendall(self, data: bytes) -> None:
        self._sent.write(data)

    def makefile(self, _mode: str) -> io.BufferedReader[Any]:
        return io.BufferedReader(_Replying(self._request(), self._timeout))

    def close(self, *_how: int) -> None:
        pass

    shutdown = close

    def _request(self) -> Request:
        sent = self._sent
        sent.seek(0)
        method, path, _version = sent.readline().decode("ascii").split()
        fields = http.client.parse_headers(sent)
        headers = [(name, value.encode("latin-1")) for name, value in fields.items()]
        body = _unchunked(sent) if fields.get("transfer-encoding") == "chunked" else sent.read()
        return Request(method, self._scheme, self._authority, path, headers, body).for_host()


class _Replying(io.RawIOBase):
    def __init__(self, request: Request, timeout: float | None) -> None:
        self._request, self._timeout = request, timeout
        self._reply: io.BytesIO | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._reply = self._reply or io.BytesIO(_written(send(self._request, self._timeout)))
        return self._reply.readinto(buffer)


def _unchunked(sent: io.BytesIO) -> bytes:
    chunks = []
    while size := int(sent.readline(), 16):
        chunks.append(sent.read(size))
        sent.readline()
    return b"".join(chunks)


def _written(reply: Reply) -> bytes:
    """With no length, a body runs to the connection's end."""
    lines = [f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, '')}".encode()]
    lines += [name.encode() + b": " + value for name, value in reply.headers]
    return b"\r\n".join([*lines, b"connection: close", b"", reply.body])


def _connect(connection: Any) -> None:
    scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
    host = connection.host.encode("idna").decode()
    authority = f"[{host}]" if ":" in host else host
    if connection.port not in (None, connection.default_port):
        authority += f":{connection.port}"
    connection.sock = _Socket(scheme, authority, connection.timeout)
    # urllib3 warns otherwise.
    connection.is_verified = True


def install() -> None:
    connections: list[Any] = [http.client.HTTPConnection, http.client.HTTPSConnection]
    if importlib.util.find_spec("urllib3"):
        urllib3 = importlib.import_module("urllib3.connection")
        connections += [urllib3.HTTPConnection, urllib3.HTTPSConnection]
    for connection in connections:
        connection.connect = _connect

    handler: Any = urllib.request.AbstractHTTPHandler
    do_open = handler.do_open

    # urllib expects a connection to fail before it asks for the reply.
    def do_open_or_url_error(*arguments: Any, **options: Any) -> Any:
        try:
            return do_open(*arguments, **options)
        except Failure as failure:
            raise urllib.error.URLError(failure) from None

    handler.do_open = do_open_or_url_error
