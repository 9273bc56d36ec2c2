//! What is made of a description: its syntax, its schemas, its names and its faults.

use serde_json::{Value, json};

use super::{all_of, api, description, names};
use crate::support::{Project, Server, mentions};

fn posting(schema: Value, schemas: Value) -> Value {
    let body = json!({"required": true, "content": {"application/json": {"schema": schema}}});
    let mut all = description(json!({"/": {"post": {"operationId": "post", "requestBody": body}}}));
    all["components"] = json!({"schemas": schemas});
    all
}

fn to(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

async fn assert_takes(description: &Value, good: &[Value], bad: &[Value]) {
    let (project, server) = api(description);
    let toolbox = project.toolbox().await;
    for body in good {
        let result = toolbox.call("post", json!({"body": body})).await;
        assert_eq!(result.map(|_| server.received().pop().unwrap().json()).as_ref(), Ok(body));
    }
    for body in bad {
        let error = toolbox.call("post", json!({"body": body})).await.unwrap_err();
        assert_eq!(error.error_code.as_str(), "invalid_arguments", "{body}");
    }
}

#[tokio::test]
async fn nullable_read_only_and_all_of_mean_what_they_do_in_a_request() {
    let schemas = json!({
        "Id": {"type": "integer", "readOnly": true},
        "Base": {"type": "object", "additionalProperties": false, "properties": {"id": to("Id"), "name": {"type": "string"}}},
        "Pet": {"allOf": [to("Base"), {"required": ["id", "name"], "properties": {
            "size": {"type": "string", "enum": ["s"], "nullable": true},
            "age": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
            "mother": {"nullable": true, "allOf": [to("Pet")]},
            "readOnly": {"type": "boolean", "required": true},
        }}]},
    });
    let description = posting(to("Pet"), schemas);
    let good = [
        json!({"name": "a", "size": null, "mother": null, "readOnly": true}),
        json!({"name": "a", "age": 0.5, "mother": {"name": "b", "mother": {"name": "c", "size": "s"}}}),
    ];
    let bad = [
        json!({}),
        json!({"name": null}),
        json!({"name": "a", "id": 1}),
        json!({"name": "a", "age": 0}),
        json!({"name": "a", "size": "m"}),
        json!({"name": "a", "mother": {"name": "b", "mother": {"name": 3}}}),
    ];
    assert_takes(&description, &good, &bad).await;
}

#[tokio::test]
async fn a_parent_that_lists_its_children_takes_each_of_them() {
    let child =
        |field: &str| json!({"allOf": [to("Pet"), {"properties": {field: {"type": "integer"}}}]});
    let schemas = json!({
        "Pet": {"type": "object", "required": ["kind"], "oneOf": [to("Cat"), to("Dog")]},
        "Cat": child("lives"),
        "Dog": child("tricks"),
    });
    let good = [json!({"kind": "cat", "lives": 9}), json!({"kind": "dog"})];
    assert_takes(&posting(to("Pet"), schemas), &good, &[json!({"lives": 9})]).await;
}

#[tokio::test]
async fn a_schema_that_is_too_large_or_has_a_bad_pattern_keeps_what_it_can() {
    let mut schemas = json!({"S40": {"type": "string", "pattern": "("}});
    for level in 0..40 {
        let next = to(&format!("S{}", level + 1));
        let fields = (0..12).map(|field| (format!("f{field}"), next.clone()));
        schemas[format!("S{level}")] =
            json!({"type": "object", "properties": Value::from_iter(fields)});
    }
    let deep = json!({"f0": {"f1": {"f2": {"f3": {}}}}});
    assert_takes(&posting(to("S0"), schemas.clone()), &[deep], &[json!({"f0": {"f1": 1}})]).await;
    assert_takes(&posting(to("S40"), schemas), &[json!("a")], &[json!(1)]).await;
}

#[tokio::test]
async fn names_are_valid_and_do_not_depend_on_the_order_of_the_file() {
    let long = "a_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_and_on_and_on";
    let ids = [
        ("/a", json!("pets/list")),
        ("/b", json!("pets.list")),
        ("/c", json!("pets_list")),
        ("/d", json!(format!("{long}_one"))),
        ("/e", json!(format!("{long}_two"))),
        ("/f", json!("twice")),
        ("/g", json!("twice")),
        ("/h", json!("2fa__check")),
        ("/pets/{petId}", Value::Null),
        ("/i", json!("一覧")),
    ];
    let mut paths = ids.map(|(path, id)| (path, json!({"get": {"operationId": id}})));
    let forwards = names(&api(&description(paths.iter().cloned().collect())).0.toolbox().await);
    paths.reverse();
    let mut backwards = names(&api(&description(paths.into_iter().collect())).0.toolbox().await);
    backwards.reverse();
    assert_eq!(forwards, backwards);
    // Policies and logs hold these.
    let expected = [
        "pets_list_f302dfbc",
        "pets_list_db789e7b",
        "pets_list",
        "a_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_f0d2111f",
        "a_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_c7c8a10a",
        "twice_915fa4b8",
        "twice_b474b1f1",
        "_2fa_check",
        "get_pets_petId",
        "get_i",
    ];
    assert_eq!(forwards, expected);
}

#[test]
fn an_operation_that_cannot_be_a_tool_is_skipped_with_a_note_and_nothing_is_fetched() {
    let trap = Server::start(|_| "{}");
    let body =
        |reference: &str| json!({"content": {"application/json": {"schema": {"$ref": reference}}}});
    let mut description = description(json!({
        "/good": {"get": {"operationId": "good", "servers": [{"url": trap.url}]}, "trace": {"operationId": "trace"}},
        "/outside": {"post": {"operationId": "outside", "requestBody": body(&format!("{}/schema", trap.url))}},
        "/file": {"post": {"operationId": "file", "requestBody": body("../policies/api.toml")}},
        "/broken": {"post": {"operationId": "broken", "requestBody": body("#/nothing")}},
        "/circle": {"get": {"operationId": "circle", "parameters": [{"$ref": "#/paths/~1circle/get/parameters/0"}]}},
        "/a/../admin": {"get": {"operationId": "climbs"}},
        "@elsewhere.test/": {"get": {"operationId": "elsewhere"}},
        "/f": {"get": {"operationId": "twice"}},
        "/g": {"get": {"operationId": "twice"}, "delete": {"operationId": "twice_915fa4b8"}},
        "/shared": {"$ref": "other.yaml"},
    }));
    description["servers"] = json!([{"url": trap.url}]);
    let (project, server) = api(&description);
    let listed = project.run(&["list", "--format", "mcp"]).exits(0);
    assert_eq!(listed.json().as_array().unwrap().len(), 2);
    for skipped in [
        "trace",
        "outside",
        "file",
        "broken",
        "circle",
        "climbs",
        "elsewhere",
        "/shared",
        "twice_915fa4b8",
    ] {
        mentions(&listed.stderr, &format!("api: `{skipped}` is skipped: "));
    }
    project.run(&["call", "good"]).exits(0);
    assert_eq!((server.received().len(), trap.received().len()), (1, 0));
}

const YAML: &str = "\
openapi: 3.1
info: {title: API, version: 1.5}
x-shared: &country
  name: country
  in: query
  schema: {type: [string, 'null'], enum: [NO, on, 2024-01-01]}
paths:
  /towns:
    get:
      operationId: towns
      summary: Lists Køge and other towns
      parameters:
        - <<: *country
          required: true
      responses:
        200: {description: Fine}
";

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let schema = json!({"type": ["string", "null"], "enum": ["NO", "on", "2024-01-01"]});
    let parameter = json!({"name": "country", "in": "query", "required": true, "schema": schema});
    let towns = json!({"operationId": "towns", "summary": "Lists Køge and other towns", "parameters": [parameter]});
    let clean = description(json!({"/towns": {"get": towns}}));
    let expected = api(&clean).0.toolbox().await.tools();
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [(&str, Vec<u8>); 5] = [
        ("yaml", YAML.into()),
        ("yml", format!("\u{feff}---\n{YAML}").replace('\n', "\r\n").into()),
        ("yaml", clean.to_string().into()),
        ("json", format!("\u{feff}{clean:#}\r\n").into()),
        ("json", utf16(&clean.to_string())),
    ];
    for (ending, bytes) in saved {
        let project = Project::with(&[]).policy("api", &all_of("https://api.test"));
        project.write(&format!("plugins/api.openapi.{ending}"), bytes);
        assert_eq!(project.toolbox().await.tools(), expected);
    }
}

#[test]
fn a_file_that_cannot_be_used_says_why_and_costs_no_other_plugin() {
    let mut laughs = "openapi: 3.0.0\na0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..20 {
        laughs += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(8));
    }
    let zeros = json!({"name": "q", "in": "query", "schema": {"default": vec![0; 30_000]}});
    let paths = (0..300).map(|path| (format!("/{path}"), json!({"$ref": "#/shared"})));
    let mut multiplied = description(paths.collect());
    multiplied["shared"] = json!({"get": {"parameters": [zeros]}});
    let slow = posting(
        json!({"allOf": vec![to("A"); 5000]}),
        json!({"A": {"required": vec![0; 1_000_000]}}),
    );
    let files = [
        ("openapi.json", multiplied.to_string(), "4000000 values in all of its tools"),
        ("openapi.json", slow.to_string(), "its schemas are too large"),
        ("openapi.json", r#"{"swagger": "2.0"}"#.into(), "npx swagger2openapi"),
        ("openapi.json", "{\n\"openapi\": ".into(), "EOF while parsing a value at line 2"),
        ("openapi.json", "[".repeat(100_000), "recursion limit"),
        ("openapi.json", "[0]".into(), "it has no `openapi` with a version"),
        ("openapi.json", r#"{"openapi": "4.0.0"}"#.into(), "its version is 4.0.0"),
        ("openapi.json", r#"{"openapi": "3.0.0", "paths": 1}"#.into(), "it lists no tool"),
        ("openapi.json", format!("[{}0]", "0,".repeat(4_000_000)), "limit of 4000000 values"),
        ("openapi.yaml", "a: [\nb: 1".into(), "not a valid OpenAPI description"),
        ("openapi.yaml", laughs, "not a valid OpenAPI description"),
        ("mcp.json", r#"{"mcpServers": {}}"#.into(), "`toolcell add --mcp` makes such a file"),
        ("mcp.json", r#"{"tools": [{}]}"#.into(), "a tool has no `name`"),
    ];
    for (ending, text, cause) in files {
        let project = Project::with(&["calculate"]);
        project.write(&format!("plugins/bad.{ending}"), text);
        mentions(&project.run(&["list"]).exits(0).says(cause).stdout, "calculate");
    }
}

#[tokio::test]
async fn it_takes_no_name_from_a_wasm_plugin() {
    let project = Project::with(&["calculate"]).policy("api", &all_of("https://api.test"));
    let text = description(json!({"/": {"get": {"operationId": "calculate"}}})).to_string();
    project.write("plugins/api.openapi.json", &text);
    assert_eq!(names(&project.toolbox().await), ["api__calculate", "calculate"]);

    project.write("plugins/calculate.openapi.json", &text);
    let toolbox = project.builder().build().await.unwrap();
    assert_eq!(names(&toolbox), ["api__calculate", "calculate"]);
    mentions(&toolbox.warnings().concat(), "calculate.openapi.json` is not loaded, since");
}
