"""Tools for pydantic-ai."""

from typing import Any

from pydantic_ai import Tool
from pydantic_core import SchemaValidator, core_schema

from ._frameworks import OfferedTool, offered_tools
from ._toolbox import AsyncToolbox, Toolbox

__all__ = ["tools"]


def tools(toolbox: Toolbox | AsyncToolbox) -> list[Tool[Any]]:
    """The toolbox's tools, for `Agent(tools=...)`."""
    return [_adapted(tool) for tool in offered_tools(toolbox)]


def _adapted(tool: OfferedTool) -> Tool[Any]:
    async def call(**arguments: Any) -> str:
        return await tool.call_async(arguments)

    adapted: Tool[Any] = Tool.from_schema(call, tool.name, tool.description, tool.parameters)
    # Otherwise arguments that are no object would end the run, and not get a retry.
    adapted.function_schema.validator = SchemaValidator(core_schema.dict_schema())
    # In strict mode the model fills in every optional parameter.
    adapted.strict = False
    return adapted
