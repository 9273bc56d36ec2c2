//! The fuzz target: a description's tools, and the requests that odd arguments make of them.

use std::time::Duration;

use serde_json::{Value, json};

use super::allowed::Offer;
use super::{Api, Syntax, document, keys};
use crate::policy::{Policy, Settings};

const POLICY: &str =
    "service.url = 'https://a.test/v1'\n[[http]]\nurl = 'https://a.test/v1/a'\nquery.q = '1'";

pub(crate) fn fuzz(file: &[u8]) {
    let Ok(api) = Api::read(file, Syntax::Json, Duration::MAX) else { return };
    let policy = Policy::parse(POLICY, "".as_ref()).expect("it is valid");
    let settings = Settings::resolve(&policy, &|_| None).expect("it has no variable");
    keys::request(&api, "api", api.server.as_deref().unwrap_or("https://a.test"));
    let values = [json!("é ?&"), json!([1, null, [2]]), json!({"a": {"b": "data:;base64,AA=="}})];
    for Offer { manifest, operations, routes } in [Offer::whole(&api), Offer::under(&api, &policy)]
    {
        for (tool, value) in
            manifest.tools.iter().flat_map(|tool| values.iter().map(move |value| (tool, value)))
        {
            let names = document::members(&tool.input.value["properties"]);
            let arguments: Value = names.map(|(name, _)| (name, value.clone())).collect();
            if let Ok(request) =
                operations[&tool.name].request(&settings, &routes, &(&arguments).into())
            {
                assert!(
                    request.url.starts_with("https://a.test/v1/") && !request.url.contains('#')
                );
            }
        }
    }
}
