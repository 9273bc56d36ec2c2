//! What gives way when a conversation is too long, and what stays.

use serde_json::{Value, json};

use super::model::{KEY, Model, Say, Step, Wire, calls, raw, status, text};
use crate::support::{Project, Ran, Running, mentions};

fn repeat(word: &str, times: usize) -> Step {
    calls(&[("repeat", &json!({"text": word, "times": times}).to_string())])
}

fn too_long() -> Step {
    status(400, json!({"message": "prompt is too long"}))
}

/// Makes the call that the result at this position names.
fn read_again(position: usize) -> Step {
    Step::Then(Box::new(move |results| {
        let error = serde_json::from_str::<Value>(&results[position]).unwrap_or_default();
        let note = error["message"].as_str().unwrap_or(&results[position]);
        let arguments = note.rsplit_once("toolcell__read_result with ").unwrap().1;
        calls(&[("toolcell__read_result", arguments.trim_end_matches(']'))])
    }))
}

fn chat(model: &Model, project: &Project, flags: &[&str], lines: &str) -> Ran {
    let mut chat = Running::start(model.command(project, &["chat"]).args(flags));
    chat.send(lines);
    chat.finish()
}

fn contents(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap();
    messages.iter().map(|message| message["content"].as_str().unwrap()).collect()
}

#[test]
fn each_servers_way_to_say_too_long_is_known() {
    let project = Project::with(&["fixture"]);
    let said = |code, message: &str| status(code, json!({"message": message}));
    let wrapped =
        json!({"raw": r#"{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}"#});
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded", "message": "No."}}});
    let full = json!({"content": [{"type": "text", "text": "Ha"}], "stop_reason": "model_context_window_exceeded", "usage": {"input_tokens": 3900, "output_tokens": 9}});
    let refusals = [
        (Wire::Chat, said(400, "prompt too long; exceeded max context length by 12 tokens")),
        (Wire::Chat, status(500, json!("the input length exceeds the context length"))),
        (
            Wire::Chat,
            status(
                500,
                json!({"code": 500, "message": "the request exceeds the available context size, try increasing it", "type": "exceed_context_size_error"}),
            ),
        ),
        (
            Wire::Chat,
            said(
                400,
                "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
            ),
        ),
        (
            Wire::Chat,
            said(
                400,
                "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens (9000 of text input, 0 of image input).",
            ),
        ),
        (
            Wire::Chat,
            status(400, json!({"message": "Provider returned error", "metadata": wrapped})),
        ),
        (Wire::Chat, raw((axum::http::StatusCode::PAYLOAD_TOO_LARGE, "<html>413</html>"))),
        (Wire::Responses, raw(format!("data: {failed}\n\n"))),
        (Wire::Anthropic, said(400, "Input is too long for requested model.")),
        (Wire::Anthropic, raw(full.to_string())),
    ];
    for (number, (wire, refusal)) in refusals.into_iter().enumerate() {
        let model =
            Model::start(wire, [repeat("a", 9000), repeat("b", 2000), refusal, text("Done.")]);
        model.run(&project, &[]).exits(0).says("requests are kept under about");
        let results = model.results();
        assert!(results[0].starts_with("[Left out"), "{number}: {:.50}", results[0]);
        assert_eq!(results[1], "b".repeat(2000));
    }
}

#[test]
fn a_reply_that_fills_the_window_by_itself_trims_nothing() {
    let usage = json!({"input_tokens": 200, "output_tokens": 7800});
    let full = json!({"content": [{"type": "text", "text": "Ha"}], "stop_reason": "model_context_window_exceeded", "usage": usage});
    let model = Model::start(Wire::Anthropic, [raw(full.to_string())]);
    let summary = model.run(&Project::with(&["fixture"]), &["--json"]).exits(1).json();
    assert_eq!((&summary["stop"], &summary["answer"]), (&json!("token_limit"), &json!("Ha")));
}

#[test]
fn a_reply_that_is_cut_at_a_round_total_has_met_the_window_unless_it_met_our_own_limit() {
    let project = Project::with(&["fixture"]);
    let usage = json!({"prompt_tokens": 3596, "completion_tokens": 500});
    let cut = json!({"choices": [{"message": {"content": "Ha"}, "finish_reason": "length"}], "usage": usage});
    for (limit, stop) in [(900, "answered"), (500, "token_limit")] {
        let script = [repeat("a", 9000), repeat("b", 2000), raw(cut.to_string()), text("Done.")];
        let model = Model::start(Wire::Chat, script);
        let mut command =
            model.command(&project, &["run", "go", "--provider=openai-chat", "--json"]);
        command.arg(format!("--param=max_tokens={limit}")).env("TOOLCELL_API_KEY", KEY);
        assert_eq!(Running::start(&mut command).finish().json()["stop"], stop);
    }
}

#[test]
fn a_rate_limit_that_speaks_of_tokens_trims_nothing() {
    let busy =
        status(429, json!({"message": "Too many tokens: this model's context length is costly"}));
    let model = Model::start(Wire::Chat, [repeat("a", 9000), repeat("b", 9), busy, text("Done.")]);
    model.run(&Project::with(&["fixture"]), &[]).exits(0);
    assert_eq!(model.requests()[2], model.requests()[3]);
}

#[test]
fn a_note_can_be_read_again_even_where_no_result_is_ever_cut() {
    let project = Project::with(&["fixture"]);
    let invalid =
        json!({"a": "x", "b": "y", "c".repeat(99): 1, "d".repeat(99): 1, "e".repeat(99): 1})
            .to_string();
    for wire in Wire::ALL {
        let first = calls(&[
            ("repeat", r#"{"text": "old", "times": 400}"#),
            ("add", &invalid),
            ("picture", r#"{"media_type": "image/png"}"#),
        ]);
        let filler = || repeat("b", 9000);
        let script =
            [first, filler(), filler(), too_long(), read_again(0), read_again(1), text("Done.")];
        let model = Model::start(wire, script);
        let summary = model.run(&project, &["--max-result=1GiB", "--json"]).exits(0).json();
        let (outcomes, requests) = (model.outcomes(), model.requests());
        assert_eq!(outcomes[1..3], ["invalid_arguments", "a picture\n[image/png, 8 bytes]"]);
        assert_eq!(outcomes[5], "old".repeat(400));
        assert_eq!(outcomes[6], summary["calls"][1]["error"]["message"].as_str().unwrap());
        let has = |position: usize, text| requests[position].to_string().contains(text);
        assert!(has(3, "iVBORw0KGgo=") && !has(4, "iVBORw0KGgo="));
        assert!(!has(3, "Reads on in a tool result") && has(4, "Reads on in a tool result"));
    }
}

#[test]
fn the_note_for_a_cut_result_leads_to_all_of_it_after_a_resume() {
    let project = Project::with(&["fixture"]);
    let script = [
        repeat("a", 50_000),
        repeat("b", 300),
        too_long(),
        text("Done."),
        read_again(0),
        text("Again."),
    ];
    let model = Model::start(Wire::Chat, script);
    model.run(&project, &[]).exits(0);
    model.run(&project, &["--resume=last"]).exits(0);
    mentions(&model.results()[2], "of 50000. To read on");
}

#[test]
fn what_cannot_give_way_is_named() {
    let (project, long) = (Project::with(&["fixture"]), "word ".repeat(20_000));
    let model = Model::start(Wire::Chat, [too_long()]);
    let tools = "the list of tools alone is too long";
    model
        .run(&project, &["--context=300"])
        .exits(1)
        .says(tools)
        .says("`--context` is 300\nhint: offer fewer");
    let flags = ["--context=9000", "--system", &long];
    model.run(&project, &flags).exits(1).says("the system prompt alone is too long");
    assert_eq!(model.requests().len(), 0);
    let summary =
        model.run(&project, &["--json"]).exits(1).says(tools).says("prompt is too long").json();
    assert_eq!((model.requests().len(), &summary["stop"]), (1, &json!("model_error")));
}

#[test]
fn once_the_server_has_counted_more_than_the_context_nothing_more_is_sent() {
    let call = json!({"id": "a", "function": {"name": "echo", "arguments": "{}"}});
    let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
    let dense = json!({"choices": [choice], "usage": {"prompt_tokens": 5000}});
    let model = Model::start(Wire::Chat, [raw(dense.to_string()), text("Never.")]);
    model
        .run(&Project::with(&["fixture"]), &["--context=3000"])
        .exits(1)
        .says("`--context` is 3000");
}

#[test]
fn a_server_that_finds_everything_too_long_costs_the_run_nothing() {
    let project = Project::with(&["fixture"]);
    let rounds = (0..8).map(|_| repeat("a", 9000));
    let model = Model::start(Wire::Chat, rounds.chain(std::iter::repeat_with(too_long).take(99)));
    model.run(&project, &[]).exits(1).says("too long");
    assert!(model.requests().len() < 40);

    let roomy = Model::start(Wire::Chat, [text("Done.")]);
    Running::start(&mut roomy.command(&project, &["run", "--resume=last"])).finish().exits(0);
    assert_eq!(roomy.requests()[0], model.requests()[8]);
}

#[test]
fn a_message_that_is_too_long_does_not_end_a_chat() {
    let model = Model::start(Wire::Chat, [text("One."), text("Three.")]);
    let lines = format!("first\n{}\nthird\n", "word ".repeat(20_000));
    let ran = chat(&model, &Project::with(&["fixture"]), &["--context=9000"], &lines).exits(1);
    assert_eq!(ran.says("the user's message alone is too long").stdout, "One.\nThree.\n");
    let last = model.requests().pop().unwrap();
    assert_eq!(contents(&last)[..2], ["first", "One."]);
    mentions(contents(&last)[2], "To read on");
}

#[test]
fn a_round_that_is_too_long_loses_no_more_than_it_must() {
    let mut turn = vec![("repeat", r#"{"text": "a", "times": 16000}"#)];
    turn.extend([("repeat", r#"{"text": "b", "times": 300}"#); 10]);
    turn.extend([("picture", r#"{"media_type": "image/png"}"#); 5]);
    let model = Model::start(Wire::Anthropic, [calls(&turn), text("Done.")]);
    let flags = ["--context=10000", "--max-result=16KiB"];
    model.run(&Project::with(&["fixture"]), &flags).exits(0).says("the 16 results of one round");
    let results = model.results();
    assert!(results[0].len() > 8000 && results[0].contains("To read on"));
    assert_eq!(results[1], "b".repeat(300));
    let shown = model.requests()[1].to_string().matches("iVBORw0KGgo=").count();
    let told = results.iter().filter(|result| result.contains("no room to show")).count();
    assert!(shown > 0 && told > 0 && shown + told == 5, "{shown} and {told}");
}

#[test]
fn a_chat_of_many_questions_is_summed_up_seldom_and_keeps_its_first_words() {
    let model =
        Model::start(Wire::Chat, std::iter::repeat_with(|| text(&"answer ".repeat(40))).take(400));
    let lines =
        format!("Always be brief.\n{}", format!("{}\n", "question ".repeat(24)).repeat(150));
    chat(&model, &Project::with(&["fixture"]), &["--context=4000", "--tool=echo"], &lines).exits(0);
    let requests = model.requests();
    assert!(requests.len() < 151 + 20, "{} requests", requests.len());
    assert!(contents(requests.last().unwrap())[0].starts_with("Always be brief."));
}

#[test]
fn an_earlier_message_can_give_way_after_a_summary_too() {
    let echo = |bytes| calls(&[("echo", &json!({"text": "x".repeat(bytes)}).to_string())]);
    let script = [text("One."), echo(2000), echo(9)];
    let project = Project::with(&["fixture"]);
    let model = Model::start(Wire::Chat, script);
    let long = "word ".repeat(4000);
    chat(&model, &project, &["--token-budget=330"], &format!("{long}\nshort question\n")).exits(1);
    let model = Model::start(Wire::Chat, [text("My notes."), text("Done.")]);
    chat(&model, &project, &["--resume=last"], "/compact\n").exits(0);
    let mut resume = model.command(&project, &["run", "--resume=last", "--context=4000"]);
    Running::start(&mut resume).finish().exits(0).says("earlier words leave too little room");
    let last = model.requests().pop().unwrap();
    mentions(contents(&last)[0], "To read on");
    assert_eq!(contents(&last)[2], "short question");
}

#[test]
fn a_list_of_turns_stands_in_for_a_summary_that_fails() {
    let long = json!({"text": "x".repeat(3000)}).to_string();
    let turn = Say { text: "Next.".into(), calls: vec![("echo".into(), long)], ..Say::default() };
    let rounds = (0..6).map(|_| Step::Say(turn.clone()));
    let script = rounds.chain([too_long(), status(400, json!("no")), text("Done.")]);
    let model = Model::start(Wire::Chat, script);
    model.run(&Project::with(&["fixture"]), &[]).exits(0).says("stands in for a summary");
    let last = model.requests().pop().unwrap();
    for line in ["I said: Next.", "it succeeded (id "] {
        assert_eq!(contents(&last)[1].matches(line).count(), 5);
    }
}

#[test]
fn compact_keeps_the_users_words_and_the_latest_round_and_a_resume_does_too() {
    let project = Project::with(&["fixture"]);
    let script = [
        repeat("finding ", 500),
        text("One."),
        text("Two."),
        text("Three."),
        text("My notes."),
        text("Four."),
        text("Five."),
    ];
    let model = Model::start(Wire::Chat, script);
    let lines = "/compact\nfirst\nsecond\nthird\n/compact\n/compact\nfourth\n/usage\n";
    let ran =
        chat(&model, &project, &["--system=Be brief.", r#"--param=tool_choice="auto""#], lines)
            .exits(0);
    let ran = ran.says("nothing to compact").says("compacted the conversation");
    mentions(&ran.stdout, "Three.\nFour.\nso far: 5 rounds, 1 call, 660 tokens (600 in, 60 out)\n");
    chat(&model, &project, &["--resume=last"], "fifth\n").exits(0);

    let requests = model.requests();
    assert_eq!(requests[4].get("tools"), None);
    mentions(contents(&requests[4])[1], "): finding finding");
    let sent = contents(&requests[6]);
    assert!(sent[2].ends_with("My notes."));
    assert!(sent[1].starts_with("first\n\nsecond\n\n") && sent[1].ends_with("Sum them up."));
    assert_eq!(sent[3..], ["third", "Three.", "fourth", "Four.", "fifth"]);
    assert_eq!(sent[..6], contents(&requests[5]));
    let timeline = project.run(&["log", "last"]).exits(0).stdout;
    for part in
        ["old rounds gave way to a summary", "│ My notes.", "gave no turn: 100 tokens in", "│ One."]
    {
        mentions(&timeline, part);
    }
}

#[test]
fn a_compact_that_fails_changes_nothing() {
    let script = [repeat("a", 900), text("One."), status(400, json!("no")), text("Two.")];
    let model = Model::start(Wire::Anthropic, script);
    chat(&model, &Project::with(&["fixture"]), &[], "first\n/compact\nsecond\n")
        .exits(1)
        .says("400: no");
    assert_eq!(model.results(), ["a".repeat(900)]);
}

#[test]
fn compact_asks_nothing_once_the_budget_is_spent() {
    let model = Model::start(Wire::Chat, [repeat("a", 9), text("One."), text("Never.")]);
    let ran =
        chat(&model, &Project::with(&["fixture"]), &["--token-budget=200"], "first\n/compact\n");
    ran.exits(1).says("the token budget is spent");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn clear_starts_afresh_and_a_resume_does_not_bring_it_back() {
    let project = Project::with(&["fixture"]);
    let model =
        Model::start(Wire::Chat, [repeat("a", 9), text("One."), text("Two."), text("Three.")]);
    chat(&model, &project, &["--system=Be brief."], "first\n/clear\nsecond\n").exits(0);
    chat(&model, &project, &["--resume=last"], "third\n").exits(0);
    assert_eq!(contents(&model.requests()[3]), ["Be brief.", "second", "Two.", "third"]);
}

#[test]
fn a_window_that_was_learned_does_not_bind_another_model() {
    let project = Project::with(&["fixture"]);
    for (flag, is_cut) in
        [("--model=scripted", true), ("--model=larger", false), ("--context=99000", false)]
    {
        let script = [
            repeat("a", 9000),
            repeat("b", 9),
            too_long(),
            text("One."),
            repeat("c", 9000),
            text("Two."),
        ];
        let model = Model::start(Wire::Chat, script);
        model.run(&project, &[]).exits(0);
        model.run(&project, &["--resume=last", flag]).exits(0);
        assert_eq!(model.results()[2].contains("[Cut at"), is_cut, "{flag}");
    }
}

#[test]
fn a_server_that_drops_messages_in_silence_is_pointed_out() {
    let call = json!({"id": "a", "function": {"name": "repeat", "arguments": r#"{"text": "a", "times": 9000}"#}});
    let counted = |tokens: u64| {
        let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
        raw(json!({"choices": [choice], "usage": {"prompt_tokens": tokens}}).to_string())
    };
    let model = Model::start(Wire::Chat, [counted(900), counted(3900), text("Done.")]);
    let ran = model.run(&Project::with(&["fixture"]), &[]).exits(0).says("hint: pass `--context`");
    assert_eq!(ran.stderr.matches("seems to drop").count(), 1);
}
