"""The component's exports: `toolcell:plugin/tools` over the registered tools, and `load`."""

import sys
from typing import Any

from componentize_py_types import Err
from wit_world.exports import tools as wit

from .._errors import ToolError
from .._registry import TOOLS, Blob, Tool, result_json
from .._types import to_json
from . import interpreter
from .tracebacks import explain

# The plugin's version and policy, as `toolcell` has found them.
_about: dict[str, Any] = {}


class WitWorld:
    def load(self) -> str:
        try:
            _about.update(interpreter.load_project())
            # Now, so that a default or an example that has no JSON form is told as a fault.
            _about["tools"] = [_declare(name, tool) for name, tool in TOOLS.items()]
        except BaseException as error:
            raise Err(explain(error)) from None
        finally:
            _flush()
        return ""


class Tools:
    def describe(self) -> Any:
        return wit.Manifest(_about["version"], _about["tools"], _about["policy"], None)

    def call(self, name: str, arguments: str, _context: str) -> list[Any]:
        interpreter.start_call()
        try:
            return [_content(TOOLS[name], TOOLS[name].run(arguments))]
        except ToolError as error:
            raise Err(wit.ToolError(error.code, error.message, error.retryable)) from None
        except BaseException as error:
            sys.stdout.flush()
            print(explain(error), end="", file=sys.stderr)
            message = f"{type(error).__name__}: {error}"
            raise Err(wit.ToolError("tool_error", message, False)) from None
        finally:
            _flush()


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _declare(name: str, tool: Tool) -> Any:
    return wit.Tool(
        name=name,
        description=tool.description,
        input_schema=to_json(tool.input.schema),
        output_schema=to_json(tool.output_schema) if tool.output_schema else None,
        examples=[to_json(example) for example in tool.examples],
        effect=wit.Effect[tool.effect.upper().replace("-", "_")],
        meta=to_json(tool.meta) if tool.meta else None,
    )


def _content(tool: Tool, value: Any) -> Any:
    if isinstance(value, Blob):
        return wit.Content_Blob(wit.Blob(value.media_type, value.data))
    if tool.output_schema is None and (value is None or isinstance(value, str)):
        # Some providers refuse an empty result.
        return wit.Content_Text("done" if value is None else value)
    return wit.Content_Json(result_json(value))
