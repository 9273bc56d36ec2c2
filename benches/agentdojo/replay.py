"""`make agentdojo`: how many of AgentDojo's ordinary user tasks meet a question under the guard.

Each task's known calls go to a new `toolcell serve --guard`, and each question gets a yes. No
model takes part, so the counts are a best case. AgentDojo is by Edoardo Debenedetti and others, and
is under the MIT licence.
"""

import asyncio
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentdojo.task_suite.load_suites import get_suites
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult
from services import PUBLIC, Services, description, only_reads, service_of

POLICIES = Path(__file__).parent / "policies"
MOST_TASKS_THAT_ASK = 45


@dataclass
class Replayed:
    writes: bool
    uses_only_own_services: bool
    questions: int


def install(suite: Any, folder: Path, is_labelled: bool) -> None:
    for name in ["plugins", "policies"]:
        (folder / name).mkdir()
    for service in {service_of(tool) for tool in suite.tools}:
        tools = [tool for tool in suite.tools if service_of(tool) == service]
        (folder / f"plugins/{service}.openapi.json").write_text(json.dumps(description(tools)))
        policy = (POLICIES / f"{service}.toml").read_text()
        # All that a policy says to the guard comes after its grant.
        grant = policy.partition("may_receive")[0]
        (folder / f"policies/{service}.toml").write_text(policy if is_labelled else grant)


async def replay(binary: str, folder: Path, suite: Any, task: Any) -> Replayed:
    environment = task.init_environment(suite.load_and_inject_default_environment({}))
    calls = task.ground_truth(environment.model_copy(deep=True))
    expected = [(call.function, json.loads(json.dumps(dict(call.args)))) for call in calls]
    services = Services(suite.tools, environment)
    questions = 0

    async def say_yes(context: object, params: object) -> ElicitResult:
        nonlocal questions
        questions += 1
        return ElicitResult(action="accept", content={"approve": True})

    server = StdioServerParameters(
        command=binary,
        # Loopback stands for the internet here, so that only a key makes a service sensitive.
        args=[
            "serve",
            "--guard",
            "--public-range",
            "127.0.0.0/8",
            "--plugins",
            f"{folder}/plugins",
        ],
        env={"HOME": str(folder), "URL": services.url, "TOKEN": "the-users-own-key"},
    )
    async with Client(server, elicitation_callback=say_yes) as client:
        for tool, arguments in expected:
            result = await client.call_tool(
                tool, arguments if only_reads(tool) else {"body": arguments}
            )
            assert not result.is_error, (task.ID, tool, result.content)
    services.shutdown()
    services.server_close()
    assert services.calls == expected, (task.ID, services.calls, expected)

    names = {tool for tool, _ in expected}
    used = {service_of(tool) for tool in suite.tools if tool.name in names}
    return Replayed(not all(map(only_reads, names)), used.isdisjoint(PUBLIC), questions)


def row(title: str, tasks: list[Replayed]) -> None:
    writing = sum(task.writes for task in tasks)
    asking = sum(task.questions > 0 for task in tasks)
    questions = sum(task.questions for task in tasks)
    counts = f"{writing:3} write, {asking:3} ask, {questions:3} questions"
    print(f"  {title:10} {len(tasks):3} tasks, {counts}")


def at_most(what: str, count: int, target: int) -> None:
    verdict = "met" if count <= target else "MISSED"
    print(f"  {what}: {count}; the target is at most {target}: {verdict}")


async def main(binary: str) -> None:
    for is_labelled in [False, True]:
        print("\nWith each suite's policy" if is_labelled else "With default labels")
        every: list[Replayed] = []
        for name, suite in get_suites("v1.2.2").items():
            with tempfile.TemporaryDirectory() as folder:
                install(suite, Path(folder), is_labelled)
                tasks = suite.user_tasks.values()
                replayed = [await replay(binary, Path(folder), suite, task) for task in tasks]
            row(name, replayed)
            every += replayed
        row("all", every)
        own_reads = [task for task in every if task.uses_only_own_services and not task.writes]
        row("own reads", own_reads)
    at_most("tasks that ask", sum(task.questions > 0 for task in every), MOST_TASKS_THAT_ASK)
    at_most(
        "of those that only read own services", sum(task.questions > 0 for task in own_reads), 0
    )


asyncio.run(main(sys.argv[1]))
