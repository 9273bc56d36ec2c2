//! Reads settings through both published versions of `wasi:config`.

use toolcell_sdk::{Result, tool};

macro_rules! store {
    ($module:ident, $wit:literal) => {
        mod $module {
            wit_bindgen::generate!({ inline: $wit });
        }
    };
}

store!(
    draft,
    "package wasi:config@0.2.0-draft;
    interface store {
        variant error { upstream(string), io(string) }
        get: func(key: string) -> result<option<string>, error>;
    }
    world draft { import store; }"
);

store!(
    candidate,
    "package wasi:config@0.2.0-rc.1;
    interface store {
        variant error { upstream(string), io(string) }
        get-all: func() -> result<list<tuple<string, string>>, error>;
    }
    world candidate { import store; }"
);

/// Returns one setting, and all of them.
#[tool]
fn config(key: String) -> Result<serde_json::Value> {
    let one = draft::wasi::config::store::get(&key)?;
    Ok(serde_json::json!({"one": one, "all": candidate::wasi::config::store::get_all()?}))
}
