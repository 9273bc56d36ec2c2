//! Components whose typed exports become tools.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use toolcell::Effect;

use crate::support::{Project, Server, guest, mentions};

fn any_json<T: Arbitrary + Into<Value> + 'static>() -> BoxedStrategy<Value> {
    any::<T>().prop_map(Into::into).boxed()
}

fn integer<T: Arbitrary + Into<Value> + Copy + 'static>(ends: [T; 2]) -> BoxedStrategy<Value> {
    prop_oneof![any_json::<T>(), prop::sample::select(ends.map(Into::into).to_vec())].boxed()
}

fn one_of(values: Value) -> BoxedStrategy<Value> {
    prop::sample::select(values.as_array().unwrap().clone()).boxed()
}

fn list(item: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    prop::collection::vec(item, 0..4).prop_map(Value::from).boxed()
}

fn record<const N: usize>(
    fields: [(&'static str, BoxedStrategy<Value>); N],
) -> BoxedStrategy<Value> {
    let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    values.prop_map(move |values| names.iter().copied().zip(values).collect()).boxed()
}

fn everything() -> BoxedStrategy<Value> {
    let numbers = record([
        ("a", integer([0, u8::MAX])),
        ("b", integer([0, u16::MAX])),
        ("c", integer([0, u32::MAX])),
        ("d", integer([0, u64::MAX])),
        ("e", integer([i8::MIN, i8::MAX])),
        ("f", integer([i16::MIN, i16::MAX])),
        ("g", integer([i32::MIN, i32::MAX])),
        ("h", integer([i64::MIN, i64::MAX])),
        (
            "i",
            prop_oneof![any::<f32>(), Just(f32::MAX)]
                .prop_map(|float| float.to_string().parse::<f64>().unwrap().into())
                .boxed(),
        ),
        ("j", any_json::<f64>()),
    ]);
    let tag = |name: &str| Just(json!(name)).boxed();
    let shape = prop_oneof![
        record([("tag", tag("point"))]),
        record([("tag", tag("circle")), ("val", any_json::<f64>())]),
        record([("tag", tag("named")), ("val", any_json::<Option<String>>())]),
    ];
    let colour = || one_of(json!(["red", "deep-blue"]));
    record([
        ("numbers", numbers),
        ("is-on", any_json::<bool>()),
        ("letter", any::<char>().prop_map(|letter| letter.to_string().into()).boxed()),
        ("text", any_json::<String>()),
        ("grid", list(list(any_json::<i16>()))),
        ("pair", any::<(u8, String)>().prop_map(|pair| json!(pair)).boxed()),
        ("colour", colour()),
        (
            "access",
            prop::sample::subsequence(vec!["read", "write", "run"], 0..=3)
                .prop_map(Value::from)
                .boxed(),
        ),
        ("shapes", list(shape.boxed())),
        (
            "maybe",
            prop_oneof![Just(Value::Null), record([("some", any_json::<Option<u32>>())])].boxed(),
        ),
        (
            "outcome",
            prop_oneof![record([("ok", any_json::<String>())]), record([("err", colour())])]
                .boxed(),
        ),
        ("bare-outcome", one_of(json!([{"ok": null}, {"err": null}]))),
    ])
}

#[tokio::test]
async fn values_of_every_type_come_back_the_same_and_fit_their_schemas() {
    let project = Project::with(&["typed"]);
    let toolbox = project.toolbox().await;
    let tool = toolbox.tool("mirror").unwrap();
    let [input, output] = [&tool.input_schema, &tool.output_schema.unwrap()]
        .map(|schema| jsonschema::validator_for(schema).unwrap());
    let (strategy, mut seeded) = (everything(), TestRunner::deterministic());
    for _ in 0..500 {
        let arguments = json!({"value": strategy.new_tree(&mut seeded).unwrap().current()});
        let returned = toolbox.call("mirror", arguments.to_string()).await.unwrap().json().unwrap();
        assert_eq!(returned, arguments["value"]);
        assert!(input.is_valid(&arguments) && output.is_valid(&returned), "{returned}");
    }

    let valid = json!({"value": strategy.new_tree(&mut seeded).unwrap().current()});
    let mut many = valid.clone();
    many["value"]["grid"] = json!([vec![0; 600_000]]);
    mentions(&toolbox.call("mirror", many).await.unwrap_err().message, "too many values");
    for (path, text) in [
        ("numbers/a", "256"),
        ("numbers/d", "18446744073709551616"),
        ("numbers/h", "9007199254740993.0"),
        ("numbers/i", "1e39"),
        ("letter", "\"ab\""),
    ] {
        let mut arguments = valid.clone();
        *arguments.pointer_mut(&format!("/value/{path}")).unwrap() = text.parse().unwrap();
        assert_eq!(
            toolbox.call("mirror", arguments).await.unwrap_err().error_code.as_str(),
            "invalid_arguments",
            "{path}"
        );
    }
}

#[tokio::test]
async fn results_names_and_limits_are_as_for_any_tool() {
    let project = Project::with(&["typed"]).policy("typed", "limits.fuel = 200_000_000");
    let toolbox = project.toolbox().await;
    let mut names: Vec<_> = toolbox
        .tools()
        .into_iter()
        .inspect(|tool| assert_eq!(tool.effect, Effect::Writes))
        .map(|tool| tool.name)
        .collect();
    names.sort();
    assert_eq!(names, ["divide", "maths_name", "mirror", "spin", "values_name", "zeros"]);
    project.run(&["list"]).exits(0).says("`open` is skipped: its type holds a resource");

    let text = async |tool, arguments| {
        toolbox
            .call(tool, arguments)
            .await
            .map_or_else(|error| error.to_string(), |output| output.text())
    };
    assert_eq!(text("maths_name", json!({})).await, "maths");
    assert_eq!(text("divide", json!({"dividend": 1, "divisor": 4})).await, "0.25");
    assert_eq!(text("divide", json!({"dividend": 1, "divisor": 0})).await, r#""inf""#);
    assert_eq!(text("divide", json!({"dividend": 1})).await, "tool_error: there is no divisor");
    assert_eq!(text("zeros", json!({"count": 2.0})).await, "[0,0]");
    mentions(&text("zeros", json!({"count": 50_000_000})).await, "limit_exceeded");
    mentions(&text("spin", json!({})).await, "fuel_exhausted");
}

#[tokio::test]
async fn descriptions_are_read_from_sections_that_strict_parsers_refuse() {
    let section = |content: &str| {
        let module = wat::parse_str(
            format!(r#"(module (@custom "package-docs" {content:?}))"#).replace("\\u{1}", "\\01"),
        )
        .unwrap();
        module[8..].to_vec()
    };
    let docs = json!({"newer": 1, "worlds": {"typed": {"func_exports": {"spin": {"docs": "Never ends.", "odd": []}}}}, "interfaces": {"maths": {"funcs": {"name": "Says maths."}}}});
    let project = Project::with(&[]);
    project.write(
        "plugins/typed.wasm",
        [
            std::fs::read(guest("typed")).unwrap(),
            section("{broken"),
            section(&format!("\u{1}{docs}")),
        ]
        .concat(),
    );
    let toolbox = project.toolbox().await;
    let described =
        ["spin", "maths_name", "values_name"].map(|name| toolbox.tool(name).unwrap().description);
    assert_eq!(described, ["Never ends.", "Says maths.", "The function `name`."]);
}

#[tokio::test]
async fn a_componentize_py_component_runs() {
    let project = Project::with(&["typed_py"]);
    let toolbox = project.toolbox().await;
    assert_eq!(toolbox.tools().len(), 1);
    assert_eq!(
        toolbox.call("split-words", json!({"text": "a 茶"})).await.unwrap().text(),
        r#"["a","茶"]"#
    );
    assert_eq!(
        toolbox.call("split-words", json!({"text": ""})).await.unwrap_err().message,
        "there is no text"
    );
}

#[tokio::test]
async fn a_jco_component_uses_a_secret_that_it_never_sees() {
    let server = Server::start(|request| format!("<{}>", request.header("authorization").unwrap()));
    let policy = format!("[[http]]\nurl = '{}'\nheaders.Authorization = '${{KEY}}'", server.url);
    let project = Project::with(&["typed_js"]).policy("typed_js", &policy);
    let toolbox = project.builder().variables(|_| Some("hunter-2".into())).build().await.unwrap();
    assert_eq!(
        toolbox.call("read-backwards", json!({"url": server.url})).await.unwrap().text(),
        ">********<"
    );
    assert_eq!(server.received()[0].header("authorization"), Some("hunter-2"));
}

#[test]
fn a_plugin_for_a_newer_host_says_what_to_do() {
    let project = Project::with(&[]);
    let text = r#"(component (instance $i) (export "toolcell:plugin/tools@0.2.0" (instance $i)))"#;
    project.write("odd.wasm", wat::parse_str(text).unwrap());
    project.run(&["inspect", "odd.wasm"]).exits(1).says("hint: upgrade toolcell");
}
