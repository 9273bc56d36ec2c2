"""Uses a server through the official client, and prints what it saw."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def accept(_context, _question):
    return ElicitResult(action="accept", content={})


async def main(mode, server):
    target = server.get("url") or StdioServerParameters(**server)
    async with Client(target, mode=mode, elicitation_callback=accept) as client:
        tools = (await client.list_tools()).tools
        added = await client.call_tool("add", {"a": 2, "b": 3})
        failed = await client.call_tool("add", {"a": 2})
        approved = await client.call_tool("destroy", {"target": "it"})
        seen = {
            "revision": client.protocol_version,
            "lists_add": any(tool.name == "add" for tool in tools),
            "sum": added.structured_content,
            "error": failed.is_error and json.loads(failed.content[0].text),
            "approved": approved.content[0].text,
        }
    print(json.dumps(seen))


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
