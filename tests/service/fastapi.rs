//! A FastAPI application, through the description that it generates.

use serde_json::json;
use toolcell::{Content, Effect, Toolbox};

use super::{names, run_with, verdict};
use crate::support::{Project, Served, mentions, tool};

const KEY: &str = "shop-key-0123456789";

/// Added from its own URL, and granted as it asks.
fn shop() -> (Project, Served) {
    let (project, shop) =
        (Project::with(&[]), Served::start(tool("python").arg(Served::script("shop.py"))));
    let description = format!("{}/openapi.json", shop.url);
    project
        .run(&["add", &description, "--name", "shop", "--yes"])
        .exits(0)
        .says("toolcell grant shop");
    run_with(
        &project,
        &["grant", "shop", "--url", "${SHOP_URL}", "--yes"],
        &[("SHOP_URL", &shop.url)],
    )
    .exits(0)
    .says("SHOP_API_KEY, SHOP_URL");
    let policy = project.read("policies/shop.toml").replace("\"changes\"", "false");
    (project.policy("shop", &policy), shop)
}

async fn toolbox(project: &Project, shop: &Served, key: &'static str) -> Toolbox {
    let url = shop.url.clone();
    let variables =
        move |name: &str| Some(if name == "SHOP_URL" { url.clone() } else { key.into() });
    project.builder().variables(variables).build().await.unwrap()
}

#[tokio::test]
async fn each_operation_is_a_tool_that_works() {
    let (project, shop) = shop();
    let toolbox = toolbox(&project, &shop, KEY).await;
    let expected = [
        "get_item",
        "remove_item",
        "search_search_get",
        "add_item",
        "review",
        "upload",
        "get_logo",
    ];
    assert_eq!(names(&toolbox), expected);
    let tool = |name| toolbox.tool(name).unwrap();
    assert!(tool("get_item").read_only && !tool("add_item").read_only);
    assert_eq!(tool("remove_item").effect, Effect::Destructive);
    let call = async |name, arguments| toolbox.call(name, arguments).await.unwrap();

    let asked = json!({"tags": ["a&b", "c d"], "limit": null, "x-language": "fr"});
    let found = call("search_search_get", asked).await.json();
    assert_eq!(found, Some(json!({"tags": ["a&b", "c d"], "limit": null, "language": "fr"})));

    let lid = json!({"name": "lid", "price": 1.0, "note": null, "parts": []});
    let pot = json!({"name": "tea pot?", "price": 9.5, "note": "茶", "parts": [lid]});
    assert_eq!(call("add_item", json!({"body": pot})).await.json().as_ref(), Some(&pot));
    assert_eq!(call("get_item", json!({"name": "tea pot?"})).await.json(), Some(pot));
    assert_eq!(
        call("remove_item", json!({"name": "tea pot?"})).await.text(),
        "HTTP 204 No Content"
    );

    let review = json!({"stars": 5, "words": ["very good", "stars=1&a"]});
    assert_eq!(call("review", json!({"body": review})).await.json(), Some(review));

    let files = ["a\r\n--b", "data:image/png;name=..%2Flogo%22.png;base64,iVBO/w=="];
    let uploaded = call("upload", json!({"body": {"title": "Two", "files": files}})).await.json();
    let files = [
        ["files", "application/octet-stream", "610d0a2d2d62"],
        ["logo%22.png", "image/png", "89504eff"],
    ];
    assert_eq!(uploaded, Some(json!({"title": "Two", "files": files})));

    let logo = Content::Blob { media_type: "image/png".into(), bytes: b"\x89PNG\xff".into() };
    assert_eq!(call("get_logo", json!({})).await.content, [logo]);
}

#[tokio::test]
async fn a_failure_has_the_services_reason_and_not_its_key() {
    let (project, shop) = shop();
    let good = toolbox(&project, &shop, KEY).await;
    let missing = good.call("get_item", json!({"name": "milk"})).await.unwrap_err();
    assert_eq!(verdict(&missing), ("not_found", false));
    mentions(&missing.message, "(HTTP 404): {\"detail\":\"the shop has no milk\"}");
    let twice = good.call("add_item", json!({"body": {"name": "tea", "price": 1}})).await;
    assert_eq!(verdict(&twice.unwrap_err()), ("request_refused", true));
    let nested = json!({"name": "a", "price": 1, "parts": [{"name": "b", "price": 1, "parts": [{"name": "c", "price": 0}]}]});
    let free = good.call("add_item", json!({"body": nested})).await.unwrap_err();
    assert_eq!(verdict(&free), ("invalid_arguments", true));
    mentions(&free.message, "`body.parts.0.parts.0.price`");

    let bad = toolbox(&project, &shop, "a-key-that-has-expired").await;
    let refused = bad.call("get_item", json!({"name": "tea"})).await.unwrap_err();
    assert_eq!(verdict(&refused), ("unauthorized", false));
    mentions(&refused.message, "********************** is not a key of this shop");
}

/// It decodes `%2F` before it routes.
#[tokio::test]
async fn an_argument_cannot_reach_a_route_below_its_own() {
    let (project, shop) = shop();
    let toolbox = toolbox(&project, &shop, KEY).await;
    let error = toolbox.call("get_item", json!({"name": "tea/cost"})).await.unwrap_err();
    assert_eq!(verdict(&error), ("invalid_arguments", true));
    let error = toolbox.call("get_item", json!({"name": "tea%2Fcost"})).await.unwrap_err();
    assert_eq!(verdict(&error), ("not_found", false));
}

#[test]
fn its_calls_replay_with_no_service_and_no_variable() {
    let (project, shop) = shop();
    let variables = [("SHOP_URL", &*shop.url), ("SHOP_API_KEY", KEY)];
    let calls = [
        ("get_item", r#"{"name": "tea"}"#, 0),
        ("get_item", r#"{"name": "milk"}"#, 1),
        ("upload", r#"{"body": {"title": "One", "files": ["text"]}}"#, 0),
    ];
    for (tool, arguments, status) in calls {
        let args = ["call", tool, arguments, "--log", "calls.jsonl", "--record"];
        run_with(&project, &args, &variables).exits(status);
    }
    drop(shop);
    assert!(!project.read("calls.jsonl").contains(KEY));
    mentions(
        &project.run(&["replay", "calls.jsonl"]).exits(0).stdout,
        "3 same, 0 different, 0 skipped",
    );
}
