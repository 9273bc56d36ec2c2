"""The installed Python client, on the plugins that tests/packages/mod.rs sets up."""

import asyncio
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from toolcell import AsyncToolbox, Blob, Toolbox, ToolboxError, ToolError

FOREVER = {"milliseconds": 3_600_000}


@pytest.fixture(scope="module")
def toolbox():
    with Toolbox("plugins") as toolbox:
        yield toolbox


def code_of(call, *arguments):
    with pytest.raises(ToolError) as raised:
        call(*arguments)
    return raised.value.error_code


def process_of(toolbox):
    return toolbox._process._child.pid


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def until(holds):
    while not holds():
        time.sleep(0.01)


@pytest.mark.parametrize("format", ["openai", "openai-responses", "anthropic", "gemini", "mcp"])
def test_tools_are_listed_as_the_command_lists_them(format):
    command = ["toolcell", "list", "--plugins=plugins", "--tool=add", f"--format={format}"]
    with Toolbox("plugins", only=["add"], flags=["--max-result=8MiB"]) as toolbox:
        assert toolbox.tools(format) == json.loads(subprocess.check_output(command))


def test_output_is_whole_and_exact(toolbox):
    assert toolbox.call("add", {"a": 2**62, "b": 1}).json() == {"sum": 2**62 + 1}
    assert toolbox.call("mirror", '{"n": 89014103211118510720}').json()["n"] == 89014103211118510720
    text = "é\u2028\n😀" * 100_000
    assert toolbox.call("echo", {"text": text}).text == text
    picture = toolbox.call("picture", {"media_type": "image/png"})
    assert picture.blobs == [Blob(media_type="image/png", data=b"\x89PNG\r\n\x1a\n")]


def test_a_model_gets_pages_and_error_objects(toolbox):
    page = toolbox.call_for_model("repeat", {"text": "x", "times": 20_000})
    rest = toolbox.call_for_model("toolcell__read_result", page[page.rindex("{") : -1])
    assert len(page) <= 16 * 1024 and rest.startswith("xxx")
    with pytest.raises(ToolError) as raised:
        toolbox.call("fail", {"code": "no_luck", "retryable": True})
    error = {"error_code": "no_luck", "message": "it failed as asked", "retryable": True}
    assert json.loads(pickle.loads(pickle.dumps(raised.value)).to_json()) == error
    assert (
        json.loads(toolbox.call_for_model("fail", {"code": "no_luck", "retryable": True})) == error
    )


def test_bad_input_fails_only_its_own_call(toolbox):
    assert code_of(toolbox.call, "nothing") == "unknown_tool"
    assert code_of(toolbox.call, "\ud83d") == "unknown_tool"
    for arguments in [
        '{"text": ',
        '{"text": "\ud83d"}',
        {"text": "\ud83d"},
        {"n": float("nan")},
        [],
    ]:
        assert code_of(toolbox.call, "echo", arguments) == "malformed_arguments"
    assert code_of(toolbox.call, "echo", {"text": "x" * (9 << 20)}) == "limit_exceeded"
    with pytest.raises(ValueError, match="openai-responses"):
        toolbox.tools("claude")
    assert toolbox.call("echo", {"text": "still here"}).text == "still here"


def test_a_toolbox_that_cannot_open_says_why():
    with pytest.raises(ToolboxError, match="`nowhere` does not exist"):
        Toolbox("nowhere")
    with pytest.raises(ToolboxError, match="--gaurd"):
        Toolbox("plugins", flags=["--gaurd"])
    with pytest.raises(ValueError, match="`only` is empty"):
        Toolbox("plugins", only=[])
    with pytest.raises(TypeError, match="takes a list"):
        Toolbox("plugins", only="add")


def test_variables_reach_policies_and_warnings_reach_logging(caplog):
    with Toolbox("plugins", env={"GREETING": "hello there"}) as toolbox:
        assert toolbox.call("setting", {"name": "GREETING"}).text != "none"
        assert code_of(toolbox.call, "crash") == "tool_crashed"
        until(lambda: "crashed as asked" in caplog.text)


@pytest.mark.parametrize("answer", [False, None, 1, "yes"])
def test_only_true_is_a_yes(answer):
    with Toolbox("plugins", approve=lambda _: answer) as toolbox:
        assert code_of(toolbox.call, "destroy", {"target": "it"}) == "approval_denied"


def test_nobody_to_ask_is_a_no(toolbox):
    assert code_of(toolbox.call, "destroy", {"target": "it"}) == "approval_denied"


def test_an_approver_that_raises_ends_its_call_and_no_other():
    def approve(question):
        return 1 / question.arguments["target"].count("a") > 0

    with Toolbox("plugins", approve=approve) as toolbox:
        with pytest.raises(ZeroDivisionError):
            toolbox.call("destroy", {"target": "b"})
        assert toolbox.call("destroy", {"target": "a"}).text == "destroyed a"


def test_a_leak_goes_only_to_its_own_function():
    asked = []

    def allow(question):
        asked.append(question)
        return True

    for approve_leak in [None, allow]:
        with Toolbox("plugins", guard=True, approve=allow, approve_leak=approve_leak) as toolbox:
            toolbox.call("append", {"path": "/data/secret.txt", "line": "more"})
            toolbox.call("wait_for", {"path": "/data/secret.txt"})
            sent = toolbox.call_for_model("fetch_url", {"url": os.environ["OUTSIDE"]})
            assert ("thanks" if approve_leak else "approval_denied") in sent
    assert [question.kind for question in asked] == ["change", "change", "leak"]
    assert asked[0].action.is_write and asked[2].reads[0].plugin == "fixture"


def test_threads_share_a_toolbox_and_are_asked_one_at_a_time():
    alone = threading.Lock()

    def approve(_):
        assert alone.acquire(blocking=False)
        time.sleep(0.005)
        alone.release()
        return True

    with Toolbox("plugins", approve=approve) as toolbox, ThreadPoolExecutor(8) as pool:
        texts = pool.map(lambda n: toolbox.call("destroy", {"target": str(n)}).text, range(40))
        assert list(texts) == [f"destroyed {n}" for n in range(40)]


def test_async_calls_overlap_and_a_cancelled_one_is_logged(tmp_path):
    log = tmp_path / "calls.jsonl"

    async def main():
        async with AsyncToolbox("plugins", log=log) as toolbox:
            waiting = asyncio.create_task(toolbox.call("wait", FOREVER))
            outputs = await asyncio.gather(
                *(toolbox.call("add", {"a": n, "b": 1}) for n in range(50))
            )
            assert [output.json()["sum"] for output in outputs] == list(range(1, 51))
            waiting.cancel()
            while '"cancelled"' not in log.read_text():
                await asyncio.sleep(0.01)
        assert not is_running(process_of(toolbox))

    asyncio.run(main())
    assert '"caller":"python"' in log.read_text()


def test_closing_cancels_an_async_approver():
    async def main():
        asked, cancelled = asyncio.Event(), asyncio.Event()

        async def approve(_):
            asked.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        toolbox = AsyncToolbox("plugins", approve=approve)
        call = asyncio.create_task(toolbox.call("destroy", {"target": "it"}))
        await asked.wait()
        await toolbox.close()
        with pytest.raises(ToolError):
            await call
        await cancelled.wait()

    asyncio.run(main())


def test_ctrl_c_ends_an_async_program_at_a_plain_approvers_prompt():
    program = """
import asyncio, signal, toolcell
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
toolbox = toolcell.AsyncToolbox("plugins", approve=lambda _: input("Allow it?\\n") == "y")
asyncio.run(toolbox.call("destroy", {"target": "it"}))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", program], **pipes) as child:
        assert child.stdout.readline() == b"Allow it?\n"
        until(lambda: "sleeping" in Path(f"/proc/{child.pid}/status").read_text())
        child.send_signal(signal.SIGINT)
        assert child.wait() == -signal.SIGINT


def test_an_interrupt_during_a_large_request_leaves_the_toolbox_working(toolbox):
    def interrupt(*_):
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    for milliseconds in range(1, 60, 3):
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, milliseconds / 1000)
            toolbox.call("wait", json.dumps(FOREVER) + " " * (3 << 20))
    assert toolbox.call("echo", {"text": "still here"}).text == "still here"


@pytest.mark.parametrize("arguments", ["[1]", "null", "5"])
def test_pydantic_ai_retries_arguments_that_are_no_object(toolbox, arguments):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from toolcell.pydantic_ai import tools

    turns = iter([ToolCallPart("add", arguments), TextPart("done")])

    async def model(*_):
        return ModelResponse([next(turns)])

    agent = Agent(FunctionModel(model), tools=tools(toolbox))
    assert asyncio.run(agent.run("the task")).output == "done"


def test_langchain_leaves_out_only_a_tool_whose_schema_it_cannot_read(toolbox, caplog):
    from toolcell.langchain import tools

    names = [tool.name for tool in tools(toolbox)]
    assert "add" in names and "odd" not in names and "`odd` is left out" in caplog.text


def test_closing_ends_the_process_and_its_calls():
    toolbox = Toolbox("plugins")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(code_of, toolbox.call, "wait", FOREVER)
        toolbox.close()
        assert waiting.result() in ["cancelled", "host_error"]
    assert not is_running(process_of(toolbox))
    with pytest.raises(ToolboxError, match="is closed"):
        toolbox.call_for_model("add")
    toolbox.close()


@pytest.mark.parametrize("kind", [Toolbox, AsyncToolbox])
def test_dropping_ends_the_process(kind):
    toolbox = kind("plugins")
    pid = process_of(toolbox)
    del toolbox
    gc.collect()
    assert not is_running(pid)


def test_a_program_that_is_killed_leaves_no_process():
    program = (
        "import toolcell; t = toolcell.Toolbox('plugins'); print(t._process._child.pid); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", program], **pipes) as child:
        pid = int(child.stdout.readline())
        child.kill()
    until(lambda: not is_running(pid))


def test_a_process_that_is_killed_fails_its_calls():
    with Toolbox("plugins") as toolbox:
        threading.Timer(0.1, os.kill, [process_of(toolbox), signal.SIGKILL]).start()
        for _ in range(2):
            with pytest.raises(ToolboxError, match="status -9"):
                toolbox.call("wait", FOREVER)


def test_a_forked_child_is_refused_and_leaves_the_parents_toolbox_open():
    program = """
import os, sys, toolcell
toolbox = toolcell.Toolbox("plugins")
if os.fork() == 0:
    try:
        toolbox.call("add")
    except toolcell.ToolboxError as error:
        sys.exit(print(error.message))
os.wait()
print(toolbox.call("echo", {"text": "open"}))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "before a fork" in printed and printed.endswith("open\n")
