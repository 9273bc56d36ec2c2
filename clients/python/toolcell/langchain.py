"""Tools for LangChain and LangGraph."""

from typing import Any

from langchain_core.tools import BaseTool

from ._frameworks import OfferedTool, offered_tools
from ._toolbox import AsyncToolbox, Toolbox

__all__ = ["tools"]


def tools(toolbox: Toolbox | AsyncToolbox) -> list[BaseTool]:
    """The toolbox's tools, for `create_agent`, `bind_tools` or a `ToolNode`."""
    return [_adapted(tool) for tool in offered_tools(toolbox)]


def _adapted(tool: OfferedTool) -> BaseTool:
    # `StructuredTool` would keep a parameter called `config` for itself.
    class ToolcellTool(BaseTool):
        def _run(self, /, **arguments: Any) -> str:
            return tool.call(arguments)

        async def _arun(self, /, **arguments: Any) -> str:
            return await tool.call_async(arguments)

    return ToolcellTool(name=tool.name, description=tool.description, args_schema=tool.parameters)
