"""What calls return and raise, and what an approver is asked."""

import base64
import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Format = Literal["openai", "openai-responses", "anthropic", "gemini", "mcp"]


class ToolError(Exception):
    """A call that failed, with the fields of the error object."""

    def __init__(self, error_code: str, message: str, retryable: bool) -> None:
        super().__init__(error_code, message, retryable)
        self.error_code = error_code
        self.message = message
        #: Calling again, with corrected arguments or after a wait, is safe and can succeed.
        self.retryable = retryable

    def __str__(self) -> str:
        return f"{self.error_code}: {self.message}"

    def to_json(self) -> str:
        """The error object, as a model should get it."""
        error = {
            "error_code": self.error_code,
            "message": self.message,
            "retryable": self.retryable,
        }
        return json.dumps(error, ensure_ascii=False)


class ToolboxError(ToolError):
    """The toolbox could not be opened, is closed, or has lost its process: a `host_error`."""


def toolbox_error(message: str) -> ToolboxError:
    return ToolboxError("host_error", message, False)


@dataclass(frozen=True, kw_only=True)
class Blob:
    """Bytes that a tool returned, such as an image."""

    media_type: str
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Output:
    """All that a call returned."""

    #: Its pieces, one to a line. A blob is a short note.
    text: str
    blobs: list[Blob] = field(default_factory=list)
    _json: str | None = field(default=None, repr=False)

    def json(self) -> Any:
        """Its first JSON piece, parsed; with none, its text is parsed."""
        return json.loads(self.text if self._json is None else self._json)

    def __str__(self) -> str:
        return self.text


def read_output(sent: dict[str, Any]) -> Output:
    pieces = (piece["blob"] for piece in sent["blobs"])
    blobs = [
        Blob(media_type=blob["media_type"], data=base64.b64decode(blob["bytes"])) for blob in pieces
    ]
    return Output(text=sent["text"], blobs=blobs, _json=sent["json"])


@dataclass(frozen=True, kw_only=True)
class Place:
    """One grant of one plugin, such as a folder or a host."""

    plugin: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Action:
    """What a running call is about to send or write."""

    what: str
    to: Place
    is_write: bool
    host: str | None
    headers: list[str]
    #: The first MiB of the body, or of the bytes to be written.
    content: str
    content_bytes: int


@dataclass(frozen=True, kw_only=True)
class Question:
    """A call that waits for approval. A model or a plugin chose much of its text."""

    kind: Literal["call", "change", "leak"]
    plugin: str
    tool: str
    arguments: dict[str, Any]
    #: What the policy allows the plugin, a line each.
    grants: list[str]
    plugin_sha256: str
    policy_sha256: str | None
    #: The tools that led to a nested call.
    chain: list[str]
    #: For a change or a leak.
    action: Action | None
    #: For a leak: the sensitive places that were read.
    reads: list[Place]
    #: All of that for a person, with control characters escaped.
    message: str


def read_question(sent: dict[str, Any]) -> Question:
    values = {known.name: sent[known.name] for known in fields(Question)}
    values["reads"] = [Place(**place) for place in sent["reads"]]
    if action := sent["action"]:
        values["action"] = Action(**{**action, "to": Place(**action["to"])})
    return Question(**values)
