"""A program on the first Python client."""

import asyncio

from toolcell import AsyncToolbox, Toolbox, ToolError

with Toolbox("plugins", approve=lambda question: question.tool == "destroy", guard=True) as toolbox:
    assert any(tool["name"] == "add" for tool in toolbox.tools("anthropic"))
    assert toolbox.call("add", {"a": 2, "b": 3}).json() == {"sum": 5}
    assert toolbox.call_for_model("destroy", '{"target": "it"}') == "destroyed it"
    try:
        toolbox.call("add")
    except ToolError as error:
        print(error.error_code, error.retryable)


async def main():
    async with AsyncToolbox(plugins="plugins", only=["echo"]) as toolbox:
        print((await toolbox.call("echo", {"text": "done"})).text)


asyncio.run(main())
