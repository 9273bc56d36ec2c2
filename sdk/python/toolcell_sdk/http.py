"""A blocking HTTP client. The host checks each request against the policy, and adds its secrets."""

import codecs
import json as _json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from ._errors import ToolError
from ._types import nearest_float, to_json

if sys.platform == "wasi":
    from ._guest.wasi_http import Failure, InvalidRequest, Request, send

# How much of a failed reply is put in its error.
_MAX_REASON_CHARS = 1000
# Other arguments, or a wait, can mend these.
_CORRECTABLE = (400, 409, 412, 413, 414, 416, 422, 423, 425, 428)
# On the web these names stand for larger charsets than Python's.
_WEB_CHARSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}


@dataclass(frozen=True)
class Response:
    """A whole reply. Header names are in lower case."""

    status: int
    headers: dict[str, str]
    body: bytes
    _only_read: bool = True

    @property
    def text(self) -> str:
        """The body as UTF-8 if it is that, or else by its byte order mark or `Content-Type`."""
        # UTF-8 is often labelled as something else.
        try:
            return self.body.decode("utf-8-sig")
        except UnicodeDecodeError:
            return self.body.decode(self._charset(), errors="replace")

    def json(self) -> Any:
        try:
            # Given bytes, it also reads UTF-16 that has no byte order mark.
            try:
                return _json.loads(self.body, parse_float=nearest_float)
            except UnicodeDecodeError:
                return _json.loads(self.text, parse_float=nearest_float)
        except ValueError as error:
            raise ToolError(
                "bad_response", f"the service's reply cannot be read as JSON: {error}"
            ) from error

    def raise_for_status(self) -> Self:
        """The reply if its status is 2xx, else a `ToolError` with the start of the body."""
        failed = self.status == 408 or self.status >= 500
        if 200 <= self.status < 300:
            return self
        # This is how a form says that it is done.
        if self.status in (302, 303) and not self._only_read:
            code, what = "outcome_unknown", "redirected, and may have acted on the request"
        elif self.status in (401, 403):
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
        message = f"the service {what} (HTTP {self.status})"
        if reason := self._reason():
            message += f": {reason}"
        retryable = code in ("rate_limited", "unavailable") or self.status in _CORRECTABLE
        raise ToolError(code, message, retryable=retryable)

    def _reason(self) -> str:
        """What the service says of a failure, on one line of bounded length."""
        named = [name for name in ("retry-after", "location") if name in self.headers]
        said = "".join(f"[{name}: {self.headers[name]}] " for name in named) + self.text
        line = " ".join(said.split(maxsplit=_MAX_REASON_CHARS))
        return line if len(line) <= _MAX_REASON_CHARS else line[:_MAX_REASON_CHARS] + "…"

    def _charset(self) -> str:
        if self.body.startswith(codecs.BOM_UTF8):
            return "utf-8-sig"
        if self.body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        label = re.search(r'charset="?([\w-]+)', self.headers.get("content-type", "").lower())
        try:
            name = codecs.lookup(label[1] if label else "utf-8").name
            # Python also has codecs that are no charsets, such as `base64` and `idna`.
            b"  ".decode(name, errors="replace")
        except (LookupError, UnicodeError):
            return "utf-8"
        return _WEB_CHARSETS.get(name, name)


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
        # A replay matches a body by its bytes, and recordings have these spaces.
        body, fields["content-type"] = to_json(json, (", ", ": ")), "application/json"
    fields |= {name.lower(): value for name, value in (headers or {}).items()}
    parameters = "&".join(filter(None, [parts.query, _encode(query or {})]))
    path = (parts.path or "/") + ("?" + parameters if parameters else "")
    target = (parts.scheme, parts.netloc, quote(path, safe="/?:@!$&'()*+,;=%"))
    only_reads = method in ("GET", "HEAD")
    try:
        content = body.encode() if isinstance(body, str) else body
        encoded = [(name, text.encode()) for name, text in fields.items()]
        reply = send(Request(method, *target, encoded, content))
    except InvalidRequest as error:
        raise ToolError("invalid_url", str(error)) from None
    except Failure as failure:
        if failure.never_sent or only_reads:
            message = f"the service could not be reached ({failure})"
            raise ToolError("unreachable", message, retryable=True) from None
        message = f"no reply came, and the request may have arrived ({failure})"
        raise ToolError("outcome_unknown", message) from None
    received = {name: value.decode(errors="replace") for name, value in reply.headers}
    return Response(reply.status, received, reply.body, only_reads)


def _encode(query: Mapping[str, Any]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    flags = {name: str(value).lower() for name, value in given.items() if isinstance(value, bool)}
    return urlencode(given | flags, doseq=True)
