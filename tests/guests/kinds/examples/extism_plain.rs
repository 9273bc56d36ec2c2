//! An Extism plugin whose functions are its tools.
#![expect(missing_docs, reason = "the kit's macro drops them")]

use extism_pdk::{Error, FnResult, plugin_fn};
use kinds::extism::Extism;

#[plugin_fn]
pub fn act(input: String) -> FnResult<String> {
    Ok(kinds::act::<Extism>(&input).map_err(|error| Error::msg(error.to_string()))?)
}

/// The small call that the benchmark times.
#[plugin_fn]
pub fn count_vowels(input: String) -> FnResult<String> {
    Ok(input.matches(['a', 'e', 'i', 'o', 'u']).count().to_string())
}
