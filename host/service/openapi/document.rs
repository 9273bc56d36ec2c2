//! A description's text as one value, and the references within it.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::backend::PluginError;
use crate::tool::keywords;
use crate::tool::text::{clip, size};

const MAX_BYTES: u64 = 128 << 20;
/// A value takes some 70 bytes of memory, and as few as 2 of text.
pub(super) const MAX_VALUES: usize = 4_000_000;
const MAX_REFERENCE_BYTES: usize = 4096;
const MAX_REFERENCES_IN_A_ROW: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

/// Why an operation cannot be a tool. Its text calls the operation "it".
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it refers to `{0}`, outside the file, which is never read; bundle the description")]
    OutsideReference(String),
    #[error("it refers to `{0}`, which leads to nothing")]
    BrokenReference(String),
    #[error("its path {0}")]
    Path(String),
    #[error("another operation has its name")]
    NameTaken,
    #[error("no policy can allow its method")]
    Method,
    #[error("its parameter `{name}` {fault}")]
    Parameter { name: String, fault: &'static str },
    #[error("its body has no media type that can be sent")]
    MediaType,
    #[error("its schemas are too large")]
    TooLarge,
    #[error("{0}")]
    Refused(#[from] crate::tool::manifest::DeclarationError),
}

pub(super) fn invalid(cause: impl ToString) -> PluginError {
    let cause = clip(&cause.to_string(), 300).into();
    PluginError::Invalid { what: "OpenAPI description", cause }
}

/// Refuses anything but OpenAPI 3.
pub(super) fn parse(file: &[u8], syntax: Syntax) -> Result<Value, PluginError> {
    if file.len() as u64 > MAX_BYTES {
        return Err(PluginError::Over(size(MAX_BYTES)));
    }
    let text = crate::service::text_of(file);
    let document = match syntax {
        Syntax::Json => json(&text)?,
        Syntax::Yaml => yaml(&text)?,
    };
    if document.get("swagger").is_some() {
        return Err(PluginError::Swagger);
    }
    match text_or_number(&document["openapi"]) {
        version if version.starts_with('3') => Ok(document),
        version if version.is_empty() => Err(invalid("it has no `openapi` with a version")),
        version => Err(invalid(format!("its version is {version}, and this host reads 3"))),
    }
}

/// No fewer than the values in this JSON.
pub(super) fn most_values(json: &str) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).count()
}

fn json(text: &str) -> Result<Value, PluginError> {
    if most_values(text) > MAX_VALUES {
        return Err(PluginError::Over(format!("{MAX_VALUES} values")));
    }
    text.parse().map_err(invalid)
}

fn yaml(text: &str) -> Result<Value, PluginError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_total_scalar_bytes: MAX_BYTES as usize,
            enforce_alias_anchor_ratio: false,
        },
        // `NO` is a country and `on` is a state, as in YAML 1.2, which OpenAPI asks for.
        strict_booleans: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(invalid)
}

/// YAML makes a number of a version such as `1.0`.
pub(super) fn text_or_number(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

pub(super) fn resolve<'a>(document: &'a Value, reference: &str) -> Result<&'a Value, Unusable> {
    let shown = || clip(reference, 200).into_owned();
    if !reference.starts_with('#') {
        return Err(Unusable::OutsideReference(shown()));
    }
    if reference.len() > MAX_REFERENCE_BYTES {
        return Err(Unusable::BrokenReference(shown()));
    }
    keywords::resolve(document, &reference.into()).ok_or_else(|| Unusable::BrokenReference(shown()))
}

/// The path, parameter, body or security scheme that `value` is, or refers to.
pub(super) fn follow<'a>(document: &'a Value, mut value: &'a Value) -> Result<&'a Value, Unusable> {
    for _ in 0..MAX_REFERENCES_IN_A_ROW {
        let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
        value = resolve(document, reference)?;
    }
    Err(Unusable::BrokenReference(clip(value["$ref"].as_str().unwrap_or_default(), 200).into()))
}

/// An object's members, or none if it is no object.
pub(super) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// An array's items, or none if it is no array.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
