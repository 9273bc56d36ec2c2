"""Checks recorded requests and replies against the types of the providers' own SDKs."""

import collections.abc
import functools
import json
import sys
import types
import typing

import anthropic.types as claude
import openai.types.chat as chat
import typing_extensions as extended
from google.genai import types as gemini
from openai.types import responses

# DeepSeek's addition to Chat Completions, which OpenAI's types lack.
EXTENSIONS = {"reasoning_content"}


class MismatchError(Exception):
    pass


@functools.cache
def fields_of(kind):
    """Each field's type, and the names of those that are required."""
    if extended.is_typeddict(kind):
        hints = extended.get_type_hints(kind, include_extras=True)
        required = {
            name for name, hint in hints.items() if typing.get_origin(hint) is extended.Required
        }
        return hints, required
    fields = kind.model_fields
    by_wire_name = {field.alias or name: field.annotation for name, field in fields.items()}
    return by_wire_name, {
        field.alias or name for name, field in fields.items() if field.is_required()
    }


def check(value, kind, path):
    """Unlike the SDKs' own parsing, this refuses unknown fields and converts nothing."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)

    def need(holds):
        if not holds:
            raise MismatchError(f"{path}: {value!r:.200} is not {kind!r:.200}")

    if kind is object or kind is typing.Any:
        return
    if isinstance(kind, extended.TypeAliasType):
        check(value, kind.__value__, path)
    elif origin in (typing.Annotated, extended.Required, extended.NotRequired):
        check(value, arguments[0], path)
    elif origin in (typing.Union, types.UnionType):
        faults = []
        for option in arguments:
            try:
                check(value, option, path)
                return
            except MismatchError as fault:
                faults.append(str(fault))
        raise MismatchError(max(faults, key=lambda fault: fault.index(":")))
    elif origin in (typing.Literal, extended.Literal):
        need(value in arguments)
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        need(isinstance(value, list))
        for position, item in enumerate(value):
            check(item, arguments[0], f"{path}[{position}]")
    elif origin in (dict, collections.abc.Mapping):
        need(isinstance(value, dict))
        for key, item in value.items():
            check(item, arguments[1], f"{path}.{key}")
    elif extended.is_typeddict(kind) or hasattr(kind, "model_fields"):
        need(isinstance(value, dict))
        hints, required = fields_of(kind)
        for name, item in value.items():
            if name in hints:
                check(item, hints[name], f"{path}.{name}")
        if wrong := (required - value.keys()) | (value.keys() - hints.keys() - EXTENSIONS):
            raise MismatchError(
                f"{path}.{sorted(wrong)}: missing from or unknown to {kind.__name__}"
            )
    else:
        need(type(value) is kind or (kind is float and type(value) is int))


def check_gemini(request, events):
    parts = {
        "contents": lambda contents: [
            gemini.Content.model_validate_json(json.dumps(c)) for c in contents
        ],
        "systemInstruction": gemini.Content.model_validate,
        "tools": lambda tools: [gemini.Tool.model_validate(tool) for tool in tools],
        "toolConfig": gemini.ToolConfig.model_validate,
    }
    for name, value in request.items():
        parts[name](value)
    for event in events:
        gemini.GenerateContentResponse.model_validate_json(json.dumps(event))


# The request, a whole reply, and an event of a stream.
TYPES = {
    "Chat": (chat.CompletionCreateParams, chat.ChatCompletion, chat.ChatCompletionChunk),
    "Responses": (
        responses.ResponseCreateParams,
        responses.Response,
        responses.ResponseStreamEvent,
    ),
    "Anthropic": (claude.MessageCreateParams, claude.Message, claude.RawMessageStreamEvent),
}

with open(sys.argv[1], encoding="utf-8") as file:
    exchanges = json.load(file)
for exchange in exchanges:
    wire = exchange["wire"]
    if wire == "Gemini":
        check_gemini(exchange["request"], exchange["events"])
        continue
    request, whole, streamed = TYPES[wire]
    check(exchange["request"], request, f"{wire} request")
    for event in exchange["events"]:
        check(event, streamed if exchange["stream"] else whole, f"{wire} reply")
    try:
        check({**exchange["request"], "tools": [{"nonsense": 1}]}, request, "control")
    except MismatchError:
        continue
    sys.exit(f"the check lets a wrong {wire} request through")
print(f"{len(exchanges)} exchanges fit")
