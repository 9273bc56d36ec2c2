"""Tools for the OpenAI Agents SDK."""

from typing import Any

from agents import FunctionTool, Tool

from ._frameworks import OfferedTool, offered_tools
from ._toolbox import AsyncToolbox, Toolbox

__all__ = ["tools"]


def tools(toolbox: Toolbox | AsyncToolbox) -> list[Tool]:
    """The toolbox's tools, for `Agent(tools=...)`."""
    return [_adapted(tool) for tool in offered_tools(toolbox)]


def _adapted(tool: OfferedTool) -> FunctionTool:
    async def invoke(_context: Any, arguments: str) -> str:
        return await tool.call_async(arguments)

    return FunctionTool(
        name=tool.name,
        description=tool.description,
        params_json_schema=tool.parameters,
        on_invoke_tool=invoke,
        # In strict mode the model fills in every optional parameter.
        strict_json_schema=False,
    )
