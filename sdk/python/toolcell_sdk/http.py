"""A blocking HTTP client. The host checks each request against the policy, and adds its secrets."""

import json as _json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from ._errors import ToolError

if sys.platform == "wasi":
    from ._wasi_http import Failure, send


@dataclass(frozen=True)
class Response:
    """A whole reply. Header names are in lower case."""

    status: int
    headers: dict[str, str]
    body: bytes
    _only_read: bool = True

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        try:
            return _json.loads(self.body)
        except ValueError as error:
            raise ToolError("bad_response", f"the service's reply is not JSON: {error}") from error

    def raise_for_status(self) -> Self:
        """The reply if its status is 2xx, else a `ToolError` whose code fits the status."""
        failed = self.status == 408 or self.status >= 500
        if 200 <= self.status < 300:
            return self
        if self.status in (401, 403):
            code, what = "unauthorized", "refused access"
        elif self.status in (404, 410):
            code, what = "not_found", "has no such thing"
        elif self.status == 429:
            code, what = "rate_limited", "has had too many requests; try later"
        elif failed and self._only_read:
            code, what = "unavailable", "failed; try later"
        elif failed:
            code, what = "outcome_unknown", "failed, and may have acted on the request"
        else:
            code, what = "request_refused", "refused the request"
        retryable = code in ("rate_limited", "unavailable")
        raise ToolError(code, f"the service {what} (HTTP {self.status})", retryable=retryable)


def get(url: str, **options: Any) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Any) -> Response:
    return request("POST", url, **options)


def request(
    method: str,
    url: str,
    *,
    query: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
    body: bytes | str = b"",
    json: Any = None,
) -> Response:
    """Sends a request and reads the whole reply, whatever its status. It follows no redirect."""
    if sys.platform != "wasi":
        raise ToolError("unreachable", "HTTP works only in a built plugin")
    method, parts = method.upper(), urlsplit(url)
    fields = {"user-agent": "toolcell-plugin"}
    if json is not None:
        body, fields["content-type"] = _json.dumps(json, ensure_ascii=False), "application/json"
    fields |= {name.lower(): value for name, value in (headers or {}).items()}
    parameters = "&".join(filter(None, [parts.query, _encode(query or {})]))
    path = (parts.path or "/") + ("?" + parameters if parameters else "")
    target = (parts.scheme, parts.netloc, quote(path, safe="/?:@!$&'()*+,;=%"))
    only_reads = method in ("GET", "HEAD")
    try:
        reply = send(method, target, fields, body.encode() if isinstance(body, str) else body)
    except Failure as failure:
        if failure.never_sent or only_reads:
            message = f"the service could not be reached ({failure})"
            raise ToolError("unreachable", message, retryable=True) from None
        message = f"no reply came, and the request may have arrived ({failure})"
        raise ToolError("outcome_unknown", message) from None
    return Response(*reply, only_reads)


def _encode(query: Mapping[str, Any]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    flags = {name: str(value).lower() for name, value in given.items() if isinstance(value, bool)}
    return urlencode(given | flags, doseq=True)
