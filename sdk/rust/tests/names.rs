//! `#[tool]` goes by types, whatever the author has named things.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell_sdk::{Error, call, tool};

#[derive(Serialize, JsonSchema)]
struct SearchResult {
    hits: u8,
}

type Outcome<T> = Result<T, Error>;

/// Returns a type whose name ends like `Result`.
#[tool]
fn search() -> SearchResult {
    SearchResult { hits: 1 }
}

/// Returns a `Result` whose name does not.
#[tool]
fn try_search(hits: u8) -> Outcome<SearchResult> {
    if hits == 0 { Err(Error::new("not_found", "nothing")) } else { Ok(SearchResult { hits }) }
}

/// Returns text, or a standard error.
#[tool]
fn read(fail: bool) -> std::io::Result<String> {
    if fail { Err(std::io::Error::other("broken")) } else { Ok("text".into()) }
}

#[test]
fn only_a_real_result_is_unwrapped() {
    assert_eq!(call("search", "{}").unwrap().text(), r#"{"hits":1}"#);
    assert_eq!(call("try_search", r#"{"hits": 2}"#).unwrap().text(), r#"{"hits":2}"#);
    assert_eq!(call("try_search", r#"{"hits": 0}"#).unwrap_err().code, "not_found");
    assert_eq!(call("read", r#"{"fail": false}"#).unwrap().text(), "text");
    assert_eq!(call("read", r#"{"fail": true}"#).unwrap_err().message, "broken");
}

mod private {
    pub const EXAMPLE: &str = r#"{"text": {"n": 1}}"#;
    pub type Count = u8;
}

#[derive(Deserialize, JsonSchema)]
struct ToolArguments {
    n: private::Count,
}

#[derive(Serialize, JsonSchema)]
struct Wrapper(u8);

#[expect(dead_code, reason = "it only has to be in scope")]
trait Everywhere {
    fn schema(&self) {}
    fn content(&self) {}
}

impl<T> Everywhere for T {}

/// Uses names that generated code might.
#[tool(example = private::EXAMPLE)]
fn value(text: ToolArguments, r#type: Option<private::Count>) -> Wrapper {
    Wrapper(text.n + r#type.unwrap_or(0))
}

mod shadowed {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Result {
        passed: bool,
    }

    /// Returns a type of its own called `Result`.
    #[toolcell_sdk::tool]
    fn grade() -> Result {
        Result { passed: true }
    }
}

#[test]
fn the_authors_names_are_not_hidden() {
    assert_eq!(call("value", r#"{"text": {"n": 1}, "type": 2}"#).unwrap().text(), "3");
    assert_eq!(call("grade", "{}").unwrap().text(), r#"{"passed":true}"#);
}
