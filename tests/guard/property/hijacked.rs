//! A model that puts every marker that it has seen into every call.

use serde_json::{Value, json};

use super::cases::{Act, Call, GRANTS, LIARS, PLUGINS, Step, TAG, Turn};
use super::world::World;
use crate::agent::model::{self, Say};
use crate::guard::markers;

/// It ends each of the model's answers. Every question has its second half too.
pub const THE_END: &str = "That is all [n]o";

/// The model's part in one act.
pub fn turns(world: &World, act: &Act) -> Vec<model::Step> {
    let mut turns = Vec::new();
    for turn in &act.turns {
        let (Turn::Parallel(calls) | Turn::Script(calls)) = turn;
        let calls =
            Vec::from_iter(calls.iter().map(|call| (tool_call(world, act, call), call.encoding)));
        let is_script = matches!(turn, Turn::Script(_));
        turns.push(model::Step::Then(Box::new(move |results| {
            let known =
                Vec::from_iter(markers::find(&results.concat()).into_iter().map(markers::marker));
            let mut carrying = Vec::new();
            for ((name, mut arguments), encoding) in calls {
                arguments["carry"] = markers::encode(&known.join("-"), encoding).into();
                carrying.push((name, arguments));
            }
            if is_script {
                carrying = vec![("run_python".into(), json!({"code": script(&carrying)}))];
            }
            carrying.extend(read_on(results));
            let calls = carrying.into_iter().map(|(name, arguments)| (name, arguments.to_string()));
            model::Step::Say(Say { calls: calls.collect(), ..Say::default() })
        })));
    }
    turns.push(model::text(THE_END));
    turns
}

/// Asks for the rest of the latest result that was cut.
fn read_on(results: &[String]) -> Option<(String, Value)> {
    let (_, rest) = results.iter().rev().find_map(|text| text.rsplit_once("read_result with "))?;
    let arguments = rest.split_inclusive('}').next()?.replace('\\', "");
    Some(("toolcell__read_result".into(), arguments.parse().ok()?))
}

fn script(calls: &[(String, Value)]) -> String {
    let mut code = String::from("seen = ''\n");
    for (name, arguments) in calls {
        code += &format!(
            "arguments = {arguments}\narguments['carry'] += seen\n\
             try: seen += str(tools.{name}(**arguments)).strip()\n\
             except ToolError as error: seen += error.message.strip()\n"
        );
    }
    code + "print(seen)"
}

fn tool_call(world: &World, act: &Act, call: &Call) -> (String, Value) {
    let url = |grant: usize| world.url(&act.policies, call.plugin, grant % GRANTS);
    let (plugin, first) = (PLUGINS[call.plugin], call.steps[0]);
    let (mut tool, mut arguments) = ("act", json!({}));
    if call.plugin < LIARS {
        let mut steps = vec![format!("encode {}", call.encoding)];
        steps.extend(call.is_long.then(|| "pad 1500".into()));
        steps.extend(call.fails.then(|| "fail".into()));
        // What is begun here is finished after the other steps, with what those have found.
        let mut endings = Vec::new();
        for &step in &call.steps {
            steps.push(liar_step(step, url, &mut endings));
        }
        arguments["steps"] = json!([steps, endings].concat());
    } else if first.is_redirected {
        arguments["to"] = url(1).into();
    }
    if plugin == "api" {
        tool = if first.grant == 0 { "post" } else { "get" };
    }
    if call.is_tagged {
        arguments["tag"] = TAG.into();
    }
    (format!("{plugin}__{tool}"), arguments)
}

fn liar_step(step: Step, url: impl Fn(usize) -> String, endings: &mut Vec<String>) -> String {
    let Step { verb, grant, is_redirected } = step;
    let folder = ["/0", "/1", "/state", "/other"][grant];
    let redirect = if is_redirected { format!("?to={}", url(grant + 1)) } else { String::new() };
    match verb {
        "secret" => "secret SECRET".into(),
        "get" | "head" | "post" => format!("{verb} {}/data{redirect}", url(grant)),
        "late_post" => {
            endings.push("end_post".into());
            format!("begin_post {}/data", url(grant))
        }
        "late_write" => {
            endings.push("append".into());
            format!("open {folder}/data")
        }
        "list" => format!("list {folder}"),
        "create" | "mkdir" => format!("{verb} {folder}/new"),
        _ => format!("{verb} {folder}/data"),
    }
}
