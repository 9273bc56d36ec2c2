"""The benchmark's tool with no sandbox, on the official Python SDK. A port selects HTTP."""

import sys
from dataclasses import dataclass

from mcp.server import MCPServer

server = MCPServer("bench", log_level="ERROR")


@dataclass
class Sum:
    sum: int


@server.tool()
async def add(a: int, b: int) -> Sum:
    """Adds two integers."""
    return Sum(a + b)


if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]), json_response=True, stateless_http=True)
else:
    server.run()
