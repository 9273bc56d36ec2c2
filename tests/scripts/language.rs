//! What a script can do, and what the model gets of it.

use serde_json::json;

use super::{append, failure, printed, scripting};
use crate::support::{Project, Wat, mentions};

#[tokio::test]
async fn a_tool_is_a_function_with_or_without_await() {
    let project = scripting();
    let session = project.toolbox().await.session();
    for code in [
        "print(tools.add(a=2, b=3)['sum'])",
        "print((await tools.add(a=2, b=3))['sum'])",
        "print(await tools.add(a=2, b=3)['sum'])",
        "print(tools['fixture__add']({'a': 2}, b='3')['sum'])",
        "from tools import add\nprint(add(a=2, b=3)['sum'])",
        "call = tools.add(a=2, b=3)\nprint((await call)['sum'])",
        "async def main():\n  print(tools.add(a=2, b=3)['sum'])\nasyncio.run(main())",
        "def add(): return tools.add(a=2, b=3)\nprint((await add())['sum'])",
        "def add(): return tools.add(a=2, b=3)\nprint((await asyncio.gather(add()))[0]['sum'])",
        "async def add(): return await tools.add(a=2, b=3)\nprint(gather(add())[0]['sum'])",
        "if __name__ == '__main__':\r\n  print(tools.add(a=2, b=3)['sum'])\r\n  exit(0)\r\nprint(0)",
    ] {
        assert_eq!(printed(&session, code).await, "5\n", "{code}");
    }
    let kinds = "print([repr(tools.echo(text='7')), tools.add(a=2**62, b=1), tools.picture(media_type='image/png')])";
    assert_eq!(
        printed(&session, kinds).await,
        "[\"'7'\", {'sum': 4611686018427387905}, ['a picture', Blob(media_type='image/png', data=b'\\x89PNG\\r\\n\\x1a\\n')]]\n"
    );
    assert_eq!(printed(&session, "").await, "(the script printed nothing)");
    mentions(&failure(&session, "tools.add(2, 3)").await.message, "of `add` by name");
}

/// The first call ends only once the second has run.
#[tokio::test]
async fn each_usual_way_to_wait_runs_calls_side_by_side() {
    let project = scripting();
    let session = project.toolbox().await.session();
    let ways = [
        "gather(FIRST, SECOND)",
        "await gather([FIRST, SECOND])",
        "gather(FIRST if n == 0 else SECOND for n in range(2))",
        "await asyncio.gather(FIRST, SECOND)",
        "calls = [FIRST]\ncalls.append(SECOND)\nawait asyncio.gather(*calls)",
        "calls = {'a': FIRST}\ncalls['b'] = SECOND\nawait asyncio.gather(*calls.values())",
        "calls = [FIRST, SECOND]\ncalls = gather(calls)\nassert calls == ['done', 'done']",
        "assert gather({'a': FIRST, 'b': SECOND}) == {'a': 'done', 'b': 'done'}",
        "assert len(await asyncio.gather(FIRST if n == 0 else SECOND for n in range(2))) == 2",
        "asyncio.gather(FIRST, SECOND)",
        "asyncio.run(asyncio.gather(FIRST, SECOND))",
        "calls = []\ncalls += [FIRST, SECOND]\nif calls: gather(calls)",
        "calls = {'a': FIRST, 'b': SECOND}\nfor key, call in calls.items(): await call",
        "async def safe(call): return await call\ngather(safe(FIRST), safe(SECOND))",
        "calls = {'a': FIRST, 'b': SECOND}\ndict(zip(calls, await asyncio.gather(*calls.values())))",
        "calls = [FIRST, SECOND]\nif not calls: exit()\ngather(calls) if calls else []",
        "if tools: calls = [FIRST, SECOND]\nelse: calls = []\ngather(calls)",
        "calls = [FIRST, SECOND]\nfor n in [0]: await asyncio.gather(*calls[n:n + 2])",
        "assert gather(gather(FIRST, 1), SECOND) == [['done', 1], 'done']",
        "async def a(): await FIRST\nasync def b(): await SECOND\nboth = gather(a(), b())\nawait both",
        "a, b = FIRST, SECOND\nawait a\nawait b",
        "calls = [FIRST, SECOND]\nfor call in asyncio.as_completed(calls): await call",
        "async with asyncio.TaskGroup() as group:\n  group.create_task(FIRST)\n  group.create_task(SECOND)",
        "async def a(): await FIRST\nasync def b(): await SECOND\nasync def main(): await asyncio.gather(a(), b())\nasyncio.run(main())",
    ];
    for (number, way) in ways.into_iter().enumerate() {
        let code = way
            .replace("FIRST", &format!("tools.wait_for(path='/out/{number}')"))
            .replace("SECOND", &format!("tools.append(path='/out/{number}', line='')"));
        assert_eq!(printed(&session, &format!("{code}\nprint('both')")).await, "both\n", "{way}");
    }
    let many = "print(sum(r['sum'] for r in gather(tools.add(a=n, b=1) for n in range(1000))))";
    assert_eq!(printed(&session, many).await, "500500\n");
}

#[tokio::test]
async fn a_call_whose_value_has_another_use_is_a_plain_one() {
    let project = scripting();
    let session = project.toolbox().await.session();
    for (code, expected) in [
        (
            "r = tools.echo(text='a')\nprint(r)\nr = [tools.echo(text='b')]\nprint(gather(r))",
            "a\n['b']\n",
        ),
        (
            "u = tools.echo(text='a')\nv = tools.echo(text=u + 'b')\nprint(gather(u, v))",
            "['a', 'ab']\n",
        ),
        (
            "rows = tools.echo(text='ab')\nfor t in rows: print(t)\nts = [tools.echo(text='c')]\nprint([await t for t in ts])",
            "a\nb\n['c']\n",
        ),
        (
            "jobs = (tools.echo(text=t) for t in 'ab')\njobs = gather(jobs)\nprint(jobs)",
            "['a', 'b']\n",
        ),
        (
            "def pair(): return [tools.echo(text='a')] * 2\nprint(gather(*[pair()]), await asyncio.gather(*[pair()]))",
            "[['a', 'a']] [['a', 'a']]\n",
        ),
        (
            "print(gather([tools.echo(text='a')], [tools.echo(text='b')]), gather(*[(1, tools.echo(text='c'))]))",
            "[['a'], ['b']] [(1, 'c')]\n",
        ),
        (
            "r = tools.add(a=1, b=1)\nprint(r, await asyncio.gather(r), gather(tools.add(a=1, b=2)))",
            "{'sum': 2} [{'sum': 2}] [{'sum': 3}]\n",
        ),
        (
            "r = tools.echo(text='a')\nprint(r, await asyncio.wait_for(r, 1), await asyncio.create_task(r))\n\
             print([await each for each in asyncio.as_completed([r])])",
            "a a a\n['a']\n",
        ),
        (
            "run = asyncio.new_event_loop().run_until_complete\nasync def f(): return 1\n\
             print(run(tools.echo(text='a')), run(asyncio.gather(f(), f())))",
            "a [1, 1]\n",
        ),
        (
            "async def main(): return gather(gather(tools.echo(text='a'), 1), 2)\nprint(await main())",
            "[['a', 1], 2]\n",
        ),
        ("def gather(text): print(text)\ngather(tools.echo(text='own'))", "own\n"),
        (
            "calls = []\ncalls.append(calls)\ncalls.append(tools.echo(text='a'))\nprint(gather(calls[1:]))",
            "['a']\n",
        ),
    ] {
        assert_eq!(printed(&session, code).await, expected, "{code}");
    }
    let reused = format!(
        "r = tools.fail(code='gone', retryable=False)\n{}r = [tools.echo(text='')]\ngather(r)",
        append("after", 0)
    );
    assert_eq!(failure(&session, &reused).await.error_code.as_str(), "gone");
    assert_eq!(project.read("out/calls"), "");
}

#[tokio::test]
async fn an_error_can_be_caught_and_none_goes_unseen() {
    let project = scripting();
    let session = project.toolbox().await.session();
    let fail = "tools.fail(code='sold_out', retryable=True)";
    let caught = format!(
        "try: {fail}\nexcept ToolError as e: print(e.error_code, e.message, e.retryable)\n\
         print(gather({fail}, tools.echo(text='kept'), return_exceptions=True))"
    );
    assert_eq!(
        printed(&session, &caught).await,
        "sold_out it failed as asked True\n[ToolError('sold_out: it failed as asked'), 'kept']\n"
    );
    let in_a_helper = "def fail(code): return tools.fail(code=code, retryable=False)\n\
        errors = gather((fail(code) for code in 'ab'), return_exceptions=True)\n\
        print([e.error_code for e in errors if isinstance(e, tools.ToolError)])";
    assert_eq!(printed(&session, in_a_helper).await, "['a', 'b']\n");
    // One error must not pass for the outcomes of all three.
    let in_a_list =
        format!("gather(list(map(lambda n: {fail}, range(3))), return_exceptions=True)");
    assert_eq!(failure(&session, &in_a_list).await.error_code.as_str(), "sold_out");
    let uncaught = failure(&session, &format!("gather({fail}, tools.echo(text=''))")).await;
    assert_eq!((uncaught.error_code.as_str(), uncaught.retryable), ("sold_out", true));

    let write = append("made", 0);
    let forgotten = format!(
        "async def main():\n  asyncio.create_task({fail})\n  asyncio.create_task({write})\nasyncio.run(main())"
    );
    mentions(&printed(&session, &forgotten).await, "A call to fail failed, and nothing waited");
    assert_eq!(project.read("out/calls"), "made\n");

    let given_up = "try: await asyncio.wait_for(tools.wait(milliseconds=3_000_000), 0.01)\nexcept TimeoutError: print('late')";
    assert_eq!(printed(&session, given_up).await, "late\n");
}

#[tokio::test]
async fn a_failure_has_the_line_the_exception_the_print_and_the_calls() {
    let project = scripting();
    let session = project.toolbox().await.session();
    let code = format!("print('so far')\n{}def half(n):\n  return 1 / n\nhalf(0)", append("a", 0));
    let error = failure(&session, &code).await;
    assert_eq!((error.error_code.as_str(), error.retryable), ("tool_error", false));
    assert_eq!(
        error.message,
        "line 5: half(0)\nline 4, in half: return 1 / n\nZeroDivisionError: division by zero\n\n\
         It printed:\nso far\n\n\
         Calls already made: 1 to append. They are not undone, so do not repeat one that changed something.\n\
         - append {\"path\":\"/out/calls\",\"line\":\"a\",\"wait\":0}: ok"
    );

    let reads = failure(&session, "for n in range(30): tools.add(a=n, b=0)\nexit(3)").await;
    assert!(reads.retryable);
    mentions(&reads.message, "SystemExit: 3\n\nCalls already made: 30 to add. They only read.");
    mentions(&reads.message, "- and 20 more that only read");

    let writes = "for n in range(400): tools.append(path='/out/many', line=str(n))\nassert False";
    let whole = session.toolbox().call("run_python", super::script(writes)).await.unwrap_err();
    assert_eq!(whole.message.matches("\n- append").count(), 400);
    mentions(&failure(&session, writes).await.message, "To read on, call toolcell__read_result");

    mentions(&failure(&session, "print(1)\nprint(2").await.message, "line 2\n    print(2");
    mentions(&failure(&session, "import numpy").await.message, "only the standard library");
    let long = failure(&session, "raise ValueError('x' * 10**6)").await;
    assert!(long.message.starts_with("line 1: ") && long.message.len() < 4096);
}

#[tokio::test]
async fn a_nested_result_is_not_cut_and_a_cut_one_can_be_had_whole() {
    let project = scripting();
    let toolbox = project.toolbox().await;
    let (session, other) = (toolbox.session(), toolbox.session());
    assert_eq!(
        printed(&session, "print(len(tools.repeat(text='ab', times=500_000)))").await,
        "1000000\n"
    );

    let cut = session.call("repeat", json!({"text": "ab", "times": 100_000})).await.unwrap().text();
    let id = &cut.split_once(r#"{"id":""#).unwrap().1[..16];
    let code = format!("print(read_result('{id}') == 'ab' * 100_000)");
    assert_eq!(printed(&session, &code).await, "True\n");
    mentions(&failure(&other, &code).await.message, "no result is kept under this `id`");
}

#[tokio::test]
async fn a_name_that_is_no_identifier_can_be_called() {
    let project = scripting();
    project.write(
        "plugins/odd.wasm",
        Wat::declaring(json!({"tools": [{"name": "get-user"}]})).bytes(),
    );
    let session = project.toolbox().await.session();
    let code = "print('get-user' in dir(tools), tools['get-user'](**{'from': 1}) is not None)";
    assert_eq!(printed(&session, code).await, "True True\n");
    mentions(&failure(&session, "tools.get_user()").await.message, "the nearest is `get-user`");
}

#[tokio::test]
async fn with_no_calls_it_only_computes_and_reads_what_is_granted() {
    let policy = "[tmp]\n[[dirs]]\npath = '../data'\nmount = '/data'";
    let project = Project::with(&["python", "fixture"]).policy("python", policy);
    project.write("data/sales.csv", "city,total\nOslo,3\n西安,4\n");
    let session = project.toolbox().await.session();
    let tool = session.tools().into_iter().find(|tool| tool.name == "run_python").unwrap();
    assert!(tool.read_only && !tool.description.contains("tools."), "{tool:?}");

    let code = "import csv\nopen('scratch', 'w').write('x')\nprint([row['city'] for row in csv.DictReader(open('/data/sales.csv'))])";
    assert_eq!(printed(&session, code).await, "['Oslo', '西安']\n");
    assert_eq!(
        printed(&session, "import os\nprint(os.listdir('/tmp'), dir(tools))").await,
        "[] []\n"
    );
    for code in ["tools.add(a=1, b=2)", "open('/data/new', 'w')"] {
        let error = failure(&session, code).await;
        assert_eq!(error.error_code.as_str(), "permission_denied");
        mentions(&error.message, &format!("line 1: {code}"));
    }
}

#[tokio::test]
async fn the_standard_library_imports() {
    let code = "import importlib, sys\n\
        for name in sorted(sys.stdlib_module_names - {'this', 'antigravity'}):\n\
        \x20 try: name.startswith('_') or importlib.import_module(name)\n\
        \x20 except ImportError: print(name, end=' ')";
    let project = super::scripting_under("[limits]\nfuel = 1_000_000_000_000\ntimeout = '10m'");
    assert_eq!(
        printed(&project.toolbox().await.session(), code).await,
        "bz2 ctypes curses fcntl grp idlelib lzma mmap msvcrt nt pty pwd readline resource syslog \
         termios tkinter tty turtle turtledemo winreg winsound "
    );
}
