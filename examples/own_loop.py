"""A loop of your own on the OpenAI SDK, with toolcell to run the tools."""

import sys
from typing import Any

from openai import OpenAI
from toolcell import Question, Toolbox

MAX_ROUNDS = 16


def ask(question: Question) -> bool:
    return input(f"{question.message}\nAllow it? [y/N] ") == "y"


def main(model: str, task: str) -> None:
    client = OpenAI()
    messages: list[Any] = [{"role": "user", "content": task}]
    with Toolbox(guard=True, approve=ask, approve_leak=ask) as toolbox:
        tools = toolbox.tools("openai")
        for _ in range(MAX_ROUNDS):
            completion = client.chat.completions.create(model=model, messages=messages, tools=tools)
            reply = completion.choices[0].message
            if not reply.tool_calls:
                print(reply.content)
                return
            messages.append(reply)
            for call in reply.tool_calls:
                assert call.type == "function"
                text = toolbox.call_for_model(call.function.name, call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    sys.exit("the model was still calling tools")


if __name__ == "__main__":
    main(*sys.argv[1:])
