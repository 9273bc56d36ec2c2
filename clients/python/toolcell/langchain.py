"""Tools for LangChain and LangGraph."""

from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ._frameworks import OfferedTool, offered_tools
from ._process import logger
from ._toolbox import AsyncToolbox, Toolbox

__all__ = ["tools"]


def tools(toolbox: Toolbox | AsyncToolbox) -> list[BaseTool]:
    """The toolbox's tools, for `create_agent`, `bind_tools` or a `ToolNode`."""
    usable = []
    for tool in map(_adapted, offered_tools(toolbox)):
        # One plugin's schema must not stop the whole agent, as a property called `$ref` would.
        try:
            convert_to_openai_tool(tool)
        except Exception as error:
            logger.warning(
                "`%s` is left out: LangChain cannot read its schema: %r", tool.name, error
            )
        else:
            usable.append(tool)
    return usable


def _adapted(tool: OfferedTool) -> BaseTool:
    # `StructuredTool` would keep a parameter called `config` for itself.
    class ToolcellTool(BaseTool):
        def _run(self, /, **arguments: Any) -> str:
            return tool.call(arguments)

        async def _arun(self, /, **arguments: Any) -> str:
            return await tool.call_async(arguments)

    return ToolcellTool(name=tool.name, description=tool.description, args_schema=tool.parameters)
