"""A loop of your own on the OpenAI SDK, with toolcell to run the tools."""

import json
import subprocess
import sys
from typing import Any

from openai import OpenAI

MAX_ROUNDS = 16


def toolcell(*words: str, arguments: str = "") -> str:
    """A failed call exits with 1, and prints the error object that the model should get."""
    command = ["toolcell", *words]
    ran = subprocess.run(command, input=arguments, stdout=subprocess.PIPE, encoding="utf-8")
    if ran.returncode not in (0, 1):
        sys.exit(ran.returncode)
    return ran.stdout.removesuffix("\n")


def main(model: str, question: str) -> None:
    client = OpenAI()
    tools = json.loads(toolcell("list", "--format", "openai"))
    messages: list[Any] = [{"role": "user", "content": question}]
    for _ in range(MAX_ROUNDS):
        completion = client.chat.completions.create(model=model, messages=messages, tools=tools)
        reply = completion.choices[0].message
        if not reply.tool_calls:
            print(reply.content)
            return
        messages.append(reply)
        for call in reply.tool_calls:
            assert call.type == "function"
            # After `--`, a name that the model made up cannot pass for a flag.
            text = toolcell(
                "call", "--", call.function.name, "-", arguments=call.function.arguments
            )
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    sys.exit("the model was still calling tools")


if __name__ == "__main__":
    main(*sys.argv[1:])
