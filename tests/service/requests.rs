//! The request that an operation's arguments make, and what comes of its reply.

use axum::http::StatusCode;
use serde_json::{Value, json};
use toolcell::Content;

use super::{all_of, api, description, verdict};
use crate::support::{Server, mentions};

fn taking(parameters: Value) -> Value {
    json!({"get": {"operationId": "get", "parameters": parameters}})
}

/// The examples in OpenAPI's table of styles, for a text, an array and an object.
#[tokio::test]
async fn each_style_is_spelled_as_openapi_says() {
    let styles = [
        ("path", "simple", false, ["/blue", "/blue,black", "/R,100,G,200"]),
        ("path", "simple", true, ["/blue", "/blue,black", "/R=100,G=200"]),
        ("path", "label", false, ["/.blue", "/.blue,black", "/.R,100,G,200"]),
        ("path", "label", true, ["/.blue", "/.blue.black", "/.R=100.G=200"]),
        ("path", "matrix", false, ["/;c=blue", "/;c=blue,black", "/;c=R,100,G,200"]),
        ("path", "matrix", true, ["/;c=blue", "/;c=blue;c=black", "/;R=100;G=200"]),
        ("query", "form", false, ["/?c=blue", "/?c=blue,black", "/?c=R,100,G,200"]),
        ("query", "form", true, ["/?c=blue", "/?c=blue&c=black", "/?R=100&G=200"]),
        (
            "query",
            "spaceDelimited",
            false,
            ["/?c=blue", "/?c=blue%20black", "/?c=R%20100%20G%20200"],
        ),
        (
            "query",
            "pipeDelimited",
            false,
            ["/?c=blue", "/?c=blue%7Cblack", "/?c=R%7C100%7CG%7C200"],
        ),
        (
            "query",
            "deepObject",
            true,
            ["/?c=blue", "/?c%5B0%5D=blue&c%5B1%5D=black", "/?c%5BR%5D=100&c%5BG%5D=200"],
        ),
        ("header", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
    ];
    for (place, style, explode, expected) in styles {
        let schema = json!({"properties": {"R": {}, "G": {}}});
        let parameter =
            json!({"name": "c", "in": place, "style": style, "explode": explode, "schema": schema});
        let path = if place == "path" { "/{c}" } else { "/" };
        let (project, server) = api(&description(json!({path: taking(json!([parameter]))})));
        let toolbox = project.toolbox().await;
        for value in [json!("blue"), json!(["blue", "black"]), json!({"R": 100, "G": 200})] {
            toolbox.call("get", json!({"c": value})).await.unwrap();
        }
        let sent = server.received().into_iter();
        let sent =
            sent.map(|request| request.header("c").map_or(request.uri.to_string(), Into::into));
        assert_eq!(Vec::from_iter(sent), expected, "{place} {style} {explode}");
    }
}

#[tokio::test]
async fn an_argument_stays_in_its_place() {
    let parameters = json!([
        {"name": "id", "in": "path", "schema": {}},
        {"name": "q", "in": "query", "schema": {}},
        {"name": "filter", "in": "query", "schema": {"type": "object", "properties": {"year": {}, "q": {}}}},
        {"name": "anything", "in": "query", "schema": {"type": "object"}},
        {"name": "X-Note", "in": "header", "schema": {}},
    ]);
    let (project, server) = api(&description(json!({"/items/{id}/notes": taking(parameters)})));
    let toolbox = project.toolbox().await;
    let refused = [
        json!({"id": "a/b"}),
        json!({"id": ["a", "/b"]}),
        json!({"id": ".."}),
        json!({"id": "%2e%2e"}),
        json!({"id": "..;x"}),
        json!({"id": "a\\b"}),
        json!({"id": ""}),
        json!({"id": []}),
        json!({"id": null}),
        json!({"id": "a", "admin": true}),
        json!({"id": "a", "q": {"admin": true}}),
        json!({"id": "a", "filter": {"admin": true}}),
        json!({"id": "a", "filter": {"q": "twice"}}),
        json!({"id": "a", "anything": {"admin": true}}),
        json!({"id": "a", "X-Note": "a\r\nX-Admin: 1"}),
        json!({"id": "a", "q": vec![1; 100_000]}),
    ];
    for arguments in refused {
        let error = toolbox.call("get", arguments.clone()).await.unwrap_err();
        assert_eq!(verdict(&error), ("invalid_arguments", true), "{arguments}");
    }
    assert_eq!(server.received().len(), 0);

    let arguments =
        r#"{"id": "a?b=1#c;d é", "q": "x&admin=1#", "filter": {"year": 12345678901234567890123}}"#;
    toolbox.call("get", arguments).await.unwrap();
    let expected =
        "/items/a%3Fb%3D1%23c%3Bd%20%C3%A9/notes?q=x%26admin%3D1%23&year=12345678901234567890123";
    assert_eq!(server.received()[0].uri, expected);
}

#[tokio::test]
async fn a_parameter_that_may_hold_a_slash_cannot_get_past_a_narrower_rule() {
    let file = json!([{"name": "file", "in": "path", "x-multi-segment": true, "schema": {}}]);
    let (project, server) = api(&description(json!({"/files/{file}": taking(file)})));
    let closed = format!("[[http]]\nurl = '{}/files/private'\nmethods = []", server.url);
    let toolbox = project.policy("api", &(all_of(&server.url) + &closed)).toolbox().await;
    toolbox.call("get", json!({"file": "docs/a.md"})).await.unwrap();
    for file in ["private/a.md", "docs/../private", "/private/a.md", "private"] {
        toolbox.call("get", json!({"file": file})).await.unwrap_err();
    }
    let sent = Vec::from_iter(server.received().iter().map(|request| request.uri.to_string()));
    assert_eq!(sent, ["/files/docs%2Fa.md"]);
}

#[tokio::test]
async fn keys_come_from_the_policy_and_are_not_parameters() {
    let header = |name: &str| json!({"name": name, "in": "header", "required": true, "schema": {}});
    let query = |name: &str| json!({"name": name, "in": "query", "required": true, "schema": {}});
    let parameters = json!([
        header("Authorization"), header("Host"), header("X_API_Key"), header("X-Tenant"),
        header("X-HTTP-Method-Override"), query("api_key"), query("version"), query("kept"),
        {"name": "session", "in": "cookie", "required": true, "schema": {}},
    ]);
    let mut description = description(json!({"/bot{token}/me": taking(parameters)}));
    description["components"] = json!({"securitySchemes": {
        "one": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        "two": {"type": "apiKey", "in": "query", "name": "api_key"},
    }});
    let (project, server) = api(&description);
    let policy = format!(
        "[service]\nurl = '{0}'\n[[http]]\nurl = '{0}/bot{{TOKEN}}'\npath_secrets.TOKEN = '${{KEY}}'\n\
         headers = {{ x-api-key = '${{KEY}}', x-tenant = 'ours' }}\nquery.version = '2'",
        server.url
    );
    let project = project.policy("api", &policy);
    let toolbox =
        project.builder().variables(|_| Some("key-0123456789".into())).build().await.unwrap();
    let schema = toolbox.tool("get").unwrap().input_schema;
    assert_eq!(
        (&schema["properties"], &schema["required"]),
        (&json!({"kept": {}}), &json!(["kept"]))
    );
    toolbox.call("get", json!({"kept": 1})).await.unwrap();
    let sent = &server.received()[0];
    assert_eq!(sent.uri, "/botkey-0123456789/me?kept=1&version=2");
    assert_eq!(
        (sent.header("x-api-key"), sent.header("x-tenant")),
        (Some("key-0123456789"), Some("ours"))
    );
}

#[tokio::test]
async fn parameters_whose_names_clash_or_are_refused_by_providers_get_others() {
    let parameter = |name: &str, place: &str| json!({"name": name, "in": place, "schema": {}});
    let names = [("id", "query"), ("page[size]", "query"), ("$top", "query"), ("body", "query")];
    let mut operation =
        taking(names.map(|(name, place)| parameter(name, place)).into())["get"].take();
    operation["requestBody"] = json!({"content": {"application/json": {}}});
    let (project, server) = api(&description(json!({"/{id}": {"put": operation}})));
    let arguments =
        json!({"id": "a", "id_query": "b", "page_size": 1, "top": 2, "body_query": 3, "body": [4]});
    project.toolbox().await.call("get", arguments).await.unwrap();
    let sent = &server.received()[0];
    assert_eq!(
        (sent.uri.to_string(), sent.json()),
        ("/a?id=b&page%5Bsize%5D=1&%24top=2&body=3".into(), json!([4]))
    );
}

#[tokio::test]
async fn a_body_is_sent_in_its_media_type() {
    let form = json!({
        "schema": {"type": "object", "properties": {"to": {}, "meta": {}, "extra": {}}},
        "encoding": {"meta": {"style": "deepObject", "explode": true}},
    });
    let cases = [
        ("application/vnd.api+json", json!({}), r#"{"n": 1.10}"#, &br#"{"n":1.10}"#[..]),
        ("text/markdown", json!({}), r##""# Hi\n""##, b"# Hi\n"),
        ("application/octet-stream", json!({}), r#""data:;base64,AP8=""#, b"\x00\xff"),
        (
            "application/x-www-form-urlencoded",
            form,
            r#"{"to": ["a", "b"], "meta": {"k": {"l": 1}}, "extra": {"m": 2}}"#,
            b"to=a&to=b&meta%5Bk%5D%5Bl%5D=1&extra=%7B%22m%22%3A2%7D",
        ),
    ];
    for (media_type, media, body, expected) in cases {
        let post = json!({"operationId": "post", "requestBody": {"content": {media_type: media}}});
        let (project, server) = api(&description(json!({"/": {"post": post}})));
        let toolbox = project.toolbox().await;
        toolbox.call("post", format!(r#"{{"body": {body}}}"#)).await.unwrap();
        let sent = &server.received()[0];
        assert_eq!((sent.header("content-type"), &sent.body[..]), (Some(media_type), expected));
    }
}

#[tokio::test]
async fn a_status_has_the_code_that_the_sdks_give_it() {
    let operations = json!({"get": {"operationId": "read"}, "post": {"operationId": "write"}});
    let (project, _) = api(&description(json!({"/{status}": operations})));
    let server = Server::start(|request| {
        let status: StatusCode = request.uri.path()[1..].parse().unwrap();
        (status, [("retry-after", "7")], "it is\n  \u{1b}late")
    });
    let toolbox = project.policy("api", &all_of(&server.url)).toolbox().await;
    let (refused, unknown) = ("request_refused", ("outcome_unknown", false));
    let cases = [
        (302, (refused, false), unknown),
        (400, (refused, true), (refused, true)),
        (403, ("unauthorized", false), ("unauthorized", false)),
        (404, ("not_found", false), ("not_found", false)),
        (405, (refused, false), (refused, false)),
        (422, (refused, true), (refused, true)),
        (429, ("rate_limited", true), ("rate_limited", true)),
        (503, ("unavailable", true), unknown),
    ];
    for (status, read, write) in cases {
        for (tool, expected) in [("read", read), ("write", write)] {
            let error =
                toolbox.call(tool, json!({"status": status.to_string()})).await.unwrap_err();
            assert_eq!(verdict(&error), expected, "{tool} {status}");
            mentions(
                &error.message,
                &format!("(HTTP {status}): [retry-after: 7] it is \u{1b}late"),
            );
        }
    }
}

#[tokio::test]
async fn a_reply_is_held_to_the_limits_and_a_redirect_to_the_rules() {
    let (project, elsewhere) =
        api(&description(json!({"/{what}": {"get": {"operationId": "get"}}})));
    let outside = elsewhere.url.clone();
    let server = Server::start(move |request| {
        let json = ("content-type", "application/json".to_owned());
        match request.uri.path() {
            "/large" => (StatusCode::OK, [json], "1".repeat(2000)),
            "/moved" => {
                (StatusCode::MOVED_PERMANENTLY, [("location", "/broken".into())], String::new())
            }
            "/away" => (StatusCode::FOUND, [("location", outside.clone())], String::new()),
            _ => (StatusCode::OK, [json], "{not json".into()),
        }
    });
    let policy = format!("limits.output = 1000\n{}", all_of(&server.url));
    let toolbox = project.policy("api", &policy).toolbox().await;
    let call = async |what| toolbox.call("get", json!({"what": what})).await;
    assert_eq!(call("moved").await.unwrap().content, [Content::Text("{not json".into())]);
    assert_eq!(verdict(&call("large").await.unwrap_err()), ("limit_exceeded", false));
    assert_eq!(verdict(&call("away").await.unwrap_err()), ("permission_denied", false));
    assert_eq!(elsewhere.received().len(), 0);
}

#[tokio::test]
async fn a_write_that_was_taken_is_not_retryable_whatever_comes_of_its_redirect() {
    let (project, _) = api(&description(json!({"/orders": {"post": {"operationId": "order"}}})));
    let server = Server::start(|request| match request.uri.path() {
        "/orders" => (StatusCode::SEE_OTHER, [("location", "/orders/7")]),
        _ => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]),
    });
    let toolbox = project.policy("api", &all_of(&server.url)).toolbox().await;
    assert_eq!(
        verdict(&toolbox.call("order", "{}").await.unwrap_err()),
        ("outcome_unknown", false)
    );
}

#[tokio::test]
async fn a_path_argument_cannot_lead_to_another_operation() {
    let id = json!([{"name": "id", "in": "path", "allowReserved": true, "schema": {}}]);
    let (project, server) = api(&description(json!({
        "/items/{id}": taking(id),
        "/items/purge": {"get": {}},
        "/items/{id}:cancel": {"get": {}},
        "/items/{id}/cost": {"get": {}},
        "/items/{from}...{to}": {"get": {}},
        "/items/new": {"post": {}},
    })));
    let toolbox = project.toolbox().await;
    for id in ["purge", "Purge", "7:cancel", "7/cost", "1...2"] {
        let error = toolbox.call("get", json!({"id": id})).await.unwrap_err();
        assert_eq!(verdict(&error), ("invalid_arguments", true), "{id}");
    }
    for id in ["purged", "new", "7/8"] {
        toolbox.call("get", json!({"id": id})).await.unwrap();
    }
    assert_eq!(server.received().len(), 3);
}

#[tokio::test]
async fn a_form_gets_no_field_that_is_not_declared() {
    let meta = json!({"type": "object", "properties": {"colour": {}, "role": {}}});
    let forms = json!([{"properties": {"role": {"enum": ["user"]}, "meta": meta}}]);
    let media = json!({"schema": {"oneOf": forms}, "encoding": {"meta": {"style": "form"}}});
    let body = json!({"content": {"application/x-www-form-urlencoded": media}});
    let (project, server) =
        api(&description(json!({"/": {"post": {"operationId": "post", "requestBody": body}}})));
    let toolbox = project.toolbox().await;
    for body in [
        json!({"_method": "DELETE"}),
        json!({"meta": {"_method": "DELETE"}}),
        json!({"meta": {"role": "admin"}}),
    ] {
        let error = toolbox.call("post", json!({"body": body})).await.unwrap_err();
        assert_eq!(verdict(&error), ("invalid_arguments", true), "{body}");
    }
    toolbox
        .call("post", json!({"body": {"role": "user", "meta": {"colour": "red"}}}))
        .await
        .unwrap();
    assert_eq!(server.received()[0].body, "role=user&colour=red");
}

#[tokio::test]
async fn a_path_argument_is_held_in_its_place_however_the_rules_are_written() {
    let id = json!([{"name": "id", "in": "path", "allowReserved": true, "schema": {}}]);
    let (project, server) = api(&description(json!({
        "/bot{token}/items/{id}": taking(id),
        "/bot{token}/items/purge": {"get": {}},
        "/bot{/{odd}": {"get": {"operationId": "odd"}},
    })));
    let rule = |more: &str, methods: &str| {
        let url = format!("{}/bot{{TOKEN}}{more}", server.url);
        format!("{{ url = '{url}', methods = {methods}, path_secrets.TOKEN = 'key' }}")
    };
    let (open, closed) = (rule("", "['GET']"), rule("/items/private", "[]"));
    let policy = format!("service.url = '{}'\nhttp = [{open}, {closed}]", server.url);
    let toolbox = project.policy("api", &policy).toolbox().await;
    for (tool, arguments) in
        [("get", json!({"id": "purge"})), ("get", json!({"id": "private/a"})), ("odd", json!({}))]
    {
        let error = toolbox.call(tool, arguments.clone()).await.unwrap_err();
        assert_eq!(verdict(&error), ("invalid_arguments", true), "{arguments}");
    }
    toolbox.call("get", json!({"id": "7"})).await.unwrap();
    let sent = Vec::from_iter(server.received().iter().map(|request| request.uri.to_string()));
    assert_eq!(sent, ["/botkey/items/7"]);
}
