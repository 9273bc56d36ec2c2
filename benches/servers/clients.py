"""Times one round of calls for each line of input, which has its seconds and a client's name."""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from mcp import Client, StdioServerParameters
from toolcell import AsyncToolbox, Toolbox

ARGUMENTS = {"a": 2, "b": 3}
SERVER = StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("server.py"))]
)


async def main() -> None:
    blocking = Toolbox()
    async with AsyncToolbox() as toolbox, Client(SERVER) as official:

        async def call(name: str) -> object:
            if name == "Toolbox":
                return blocking.call("add", ARGUMENTS).json()
            if name == "AsyncToolbox":
                return (await toolbox.call("add", ARGUMENTS)).json()
            return (await official.call_tool("add", ARGUMENTS)).structured_content

        for line in sys.stdin:
            seconds, name = line.strip().split(" ", 1)
            end, times = time.perf_counter() + float(seconds), []
            while (start := time.perf_counter()) < end:
                assert await call(name) == {"sum": 5}
                times.append(time.perf_counter() - start)
            print(statistics.median(times) * 1e6, flush=True)


asyncio.run(main())
