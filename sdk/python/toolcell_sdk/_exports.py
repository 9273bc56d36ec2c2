"""The component's exports: `toolcell:plugin/tools`, over the registered tools."""

import importlib
import sys
import traceback
from typing import Any

from componentize_py_types import Err
from wit_world.exports import tools as wit

from ._errors import ToolError
from ._registry import TOOLS, Blob, Tool, result_json
from ._types import to_json

# A plugin holds only the modules imported at build time, and Python imports these on first use.
for _module in ("_strptime", "unicodedata", "copy"):
    importlib.import_module(_module)
for _encoding in (
    *("ascii", "idna", "latin_1", "utf_16", "utf_16_be", "utf_16_le", "utf_8_sig"),
    *("cp437", "cp866", "cp874", "koi8_r", "koi8_u", "tis_620"),
    *("big5", "gb18030", "gb2312", "gbk", "cp949", "euc_kr"),
    *("cp932", "euc_jp", "iso2022_jp", "shift_jis"),
    *(f"cp{page}" for page in range(1250, 1259)),
    *(f"iso8859_{part}" for part in range(2, 17) if part != 12),
):
    importlib.import_module(f"encodings.{_encoding}")

# Fuel bounds the work on a long integer, which is all that this limit is for.
sys.set_int_max_str_digits(0)


class Exports:
    """`toolcell build` makes a subclass that sets these."""

    version = "0.0.0"
    policy: str | None = None

    def describe(self) -> Any:
        declared = [_declare(name, tool) for name, tool in TOOLS.items()]
        return wit.Manifest(self.version, declared, self.policy, None)

    def call(self, name: str, arguments: str, _context: str) -> list[Any]:
        # It was seeded once, at build time, and would give every call the same numbers.
        if random := sys.modules.get("random"):
            random.seed()
        try:
            return [_content(TOOLS[name], TOOLS[name].run(arguments))]
        except ToolError as error:
            raise Err(wit.ToolError(error.code, error.message, error.retryable)) from None
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            for frame, line in traceback.walk_tb(error.__traceback__):
                print(f"{frame.f_code.co_filename}:{line}: {frame.f_code.co_name}", file=sys.stderr)
            if isinstance(error, ModuleNotFoundError):
                print(f"hint: put `import {error.name}` at the top of plugin.py", file=sys.stderr)
            raise Err(wit.ToolError("tool_error", message, False)) from None
        finally:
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
        meta=None,
    )


def _content(tool: Tool, value: Any) -> Any:
    if isinstance(value, Blob):
        return wit.Content_Blob(wit.Blob(value.media_type, value.data))
    if tool.output_schema is None and (value is None or isinstance(value, str)):
        # Some providers refuse an empty result.
        return wit.Content_Text("done" if value is None else value)
    return wit.Content_Json(result_json(value))
