//! Many scripts, with too few slots or one `[state]` between them.

use serde_json::json;

use super::chains::relay;
use super::{script, scripting};
use crate::mcp::client::{Stdio, call, outcome};
use crate::support::{Project, eventually};

fn with_notes() -> Project {
    scripting().plugin("notes", "notes").policy("notes", "limits.timeout = '10m'\n[state]")
}

#[test]
fn sixty_four_scripts_finish_on_one_slot() {
    let project = scripting();
    let mut client = Stdio::start(&project, &["--max-concurrent", "1"]);
    let mut ids = Vec::new();
    for number in 0..64 {
        let code = format!(
            "print(sum(r['sum'] for r in gather(tools.add(a={number}, b=b) for b in range(3))))"
        );
        ids.push(client.begin("tools/call", call("run_python", script(&code))));
    }
    for (number, id) in ids.into_iter().enumerate() {
        assert_eq!(outcome(&client.reply(id)), format!("{}\n", 3 * number + 3));
    }
}

#[test]
fn two_scripts_take_turns_at_a_plugins_state_and_lose_no_write() {
    let project = with_notes();
    let mut client = Stdio::start(&project, &[]);
    // Each goes on only once the other is running.
    let ids = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let code = format!(
            "tools.append(path='/out/{own}', line='')\ntools.wait_for(path='/out/{other}')\n\
             print(set(gather(tools.save_note(title=f'{own}{{n}}', text='') for n in range(20))))"
        );
        client.begin("tools/call", call("run_python", script(&code)))
    });
    for id in ids {
        assert_eq!(outcome(&client.reply(id)), "{'saved'}\n");
    }
    assert_eq!(
        client.call("run_python", script("print(len(tools.list_notes()['titles']))")),
        "40\n"
    );
}

#[test]
fn a_call_that_waits_for_the_scripts_slot_does_not_keep_the_state_from_it() {
    let project = with_notes();
    let mut client = Stdio::start(&project, &["--max-concurrent", "1"]);
    client.call("list_notes", json!({}));
    let code = "tools.append(path='/out/calls', line='')\ntools.wait(milliseconds=500)\nprint(tools.save_note(title='a', text=''))";
    let scripted = client.begin("tools/call", call("run_python", script(code)));
    eventually("the script", || project.read("out/calls") == "\n");
    let direct = client.begin("tools/call", call("save_note", json!({"title": "b", "text": ""})));
    assert_eq!([scripted, direct].map(|id| outcome(&client.reply(id))), ["saved\n", "saved"]);
}

#[test]
fn calls_that_wait_for_a_parents_state_leave_a_slot_for_its_own_calls() {
    let calls = "calls.tools = ['*']\nlimits.timeout = '10m'";
    let project = scripting().policy("python", &format!("{calls}\n[state]"));
    let project =
        project.plugin("a", "probe").policy("a", calls).plugin("b", "probe").policy("b", calls);
    let mut client = Stdio::start(&project, &["--max-concurrent", "2"]);
    let code = "tools.append(path='/out/calls', line='')\nimport time\ntime.sleep(2)\nprint(tools.echo(text='had a slot'))";
    let holder = client.begin("tools/call", call("run_python", script(code)));
    eventually("the script", || project.read("out/calls") == "\n");
    let waiters = relay(&["b__relay"; 2], relay(&["run_python"], script("print(1)")));
    assert_eq!(client.call("a__relay", waiters), "[[1],[1]]");
    assert_eq!(outcome(&client.reply(holder)), "had a slot\n");
}
