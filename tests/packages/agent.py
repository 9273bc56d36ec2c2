"""An agent on the framework that its argument names."""

import asyncio
import sys

from toolcell import AsyncToolbox, Toolbox


def ask(question):
    print(question.kind, question.tool, question.arguments["target"])
    return question.arguments["target"] == "old" or "keep that one"


async def ask_later(question):
    await asyncio.sleep(0)
    return ask(question)


def openai_agents():
    from agents import Agent, Runner
    from toolcell.openai_agents import tools

    agent = Agent("helper", model="lenient", tools=tools(Toolbox("plugins", approve=ask)))
    return Runner.run_sync(agent, "the task").final_output


def pydantic_ai():
    from pydantic_ai import Agent
    from toolcell.pydantic_ai import tools

    agent = Agent("openai-chat:lenient", tools=tools(AsyncToolbox("plugins", approve=ask_later)))
    return agent.run_sync("the task").output


def langchain_agent(toolbox):
    from langchain.agents import create_agent
    from toolcell.langchain import tools

    return create_agent("openai:lenient", tools=tools(toolbox))


def langchain():
    agent = langchain_agent(Toolbox("plugins", approve=ask))
    return agent.invoke({"messages": "the task"})["messages"][-1].text


def langchain_async():
    agent = langchain_agent(AsyncToolbox("plugins", approve=ask_later))
    return asyncio.run(agent.ainvoke({"messages": "the task"}))["messages"][-1].text


print(globals()[sys.argv[1]]())
