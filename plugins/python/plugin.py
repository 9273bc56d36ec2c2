"""Runs the model's Python, in which other tools are functions."""

import ast
import asyncio
import contextlib
import importlib
import io
import json
import os
import sys
import types

import awaiting
import functions
import gathering
import tasks
from failures import FILE, as_tool_error
from toolcell_sdk import ToolError, tool

# Any other module is compiled by the script that imports it.
COMMON = """
    bisect cmath difflib graphlib heapq html.parser ipaddress pickle pprint queue shlex struct
    tomllib concurrent.futures.thread
"""

for name in COMMON.split():
    importlib.import_module(name)
tasks.patch_asyncio()
# The host keeps each line as it comes, so that the model gets it even if a limit ends the script.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")


@tool(effect="read-only", meta={"script": "python"})
def run_python(code: str) -> str:
    """Runs a Python 3 script, and returns what it prints. It has the standard library, but no
    other packages, threads or processes. Nothing is kept from one script to the next.

    Args:
        code: The script.
    """
    # The policy may have no `[tmp]`.
    with contextlib.suppress(OSError):
        os.chdir("/tmp")
    try:
        run(code)
    except SystemExit as end:
        if end.code not in (None, 0):
            raise as_tool_error(end, code) from None
    except BaseException as error:
        raise as_tool_error(error, code) from None
    functions.report_unseen_failures()
    return ""


def run(code: str) -> None:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    tools = sys.modules["tools"] = functions.Tools("tools")
    vars(main).update(
        tools=tools,
        gather=gathering.gather,
        read_result=functions.read_result,
        ToolError=ToolError,
        asyncio=asyncio,
        json=json,
        exit=sys.exit,
    )
    source: str | ast.Module = code
    if any(word in code for word in ("await", "asyncio", "gather")):
        source = awaiting.rewrite(ast.parse(code, FILE), vars(main))
    compiled = compile(source, FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    if waits := eval(compiled, vars(main)):
        asyncio.run(waits)
