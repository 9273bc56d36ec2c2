//! One operation as a tool: its arguments' schema, and the request that arguments make.

use std::collections::HashSet;
use std::time::Instant;

use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::api::Found;
use super::body::{self, RequestBody};
use super::document::{Unusable, members};
use super::keys::Keys;
use super::parameter::{self, Location, Parameter};
use super::routes::Routes;
use super::schema::{Converter, DETAILS};
use super::style::{MAX_URL_BYTES, Pairs};
use super::template::{self, Piece};
use crate::egress::Request;
use crate::json::{self, Json};
use crate::policy::Settings;
use crate::policy::http::{only_reads, rule_for};
use crate::policy::target::Target;
use crate::service::error::ServiceError;
use crate::service::reply;
use crate::tool::manifest::DeclaredTool;
use crate::tool::text::clip;
use crate::tool::{Effect, is_parameter_char, is_portable_parameter};

const MAX_PROSE_BYTES: usize = 4096;
/// For an argument's name, with room for what tells two apart.
const MAX_ARGUMENT_BYTES: usize = 56;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Operation {
    method: String,
    /// As the description has it, which is how a server routes.
    route: String,
    /// The same, but with a rule's own text where that has a secret.
    pub path: String,
    description: String,
    pub input: Value,
    pub parameters: Vec<Parameter>,
    body: Option<RequestBody>,
    /// It can answer in JSON, so that is asked for.
    answers_in_json: bool,
}

type Arguments<'a> = IndexMap<String, &'a RawValue>;

impl Operation {
    /// Keeps as much of its schemas as a tool may have.
    pub fn read(
        document: &Value,
        found: &Found<'_>,
        name: &str,
        keys: &Keys<'_>,
        deadline: Instant,
    ) -> Result<Self, Unusable> {
        check_place(found)?;
        let mut outcome = Err(Unusable::TooLarge);
        for detail in DETAILS {
            let converter = Converter::new(document, detail, deadline);
            outcome = Self::read_in(converter, document, found, keys).and_then(|operation| {
                operation.tool(name).check_foreign(&mut 0)?;
                Ok(operation)
            });
            if !matches!(outcome, Err(Unusable::TooLarge | Unusable::Refused(_))) {
                break;
            }
        }
        outcome
    }

    fn read_in<'a>(
        mut converter: Converter<'a>,
        document: &'a Value,
        found: &Found<'a>,
        keys: &Keys<'_>,
    ) -> Result<Self, Unusable> {
        let mut declared = parameter::read(document, found, keys, &mut converter)?;
        let body = body::read(document, found.own, &mut converter)?;
        name_arguments(declared.iter_mut().map(|one| &mut one.parameter), body.is_some());

        let (mut properties, mut required) = (Map::new(), Vec::new());
        let arguments =
            declared.iter().map(|one| (&*one.parameter.argument, &one.schema, one.is_required));
        let of_body = body.iter().map(|body| (body::ARGUMENT, &body.schema, body.is_required));
        for (name, schema, is_required) in arguments.chain(of_body) {
            properties.insert(name.into(), schema.clone());
            required.extend(is_required.then_some(name));
        }
        let mut input = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        let definitions = converter.definitions()?;
        if !definitions.is_empty() {
            input["$defs"] = definitions.into();
        }
        Ok(Self {
            method: found.method.clone(),
            route: template::without_fragment(&found.path).into(),
            path: template::without_fragment(&found.path).into(),
            description: description(found),
            input,
            parameters: declared.into_iter().map(|one| one.parameter).collect(),
            body: body.map(|declared| declared.body),
            answers_in_json: answers_in_json(found.own),
        })
    }

    fn method(&self) -> Method {
        self.method.parse().expect("it is one of OpenAPI's methods")
    }

    pub fn tool(&self, name: &str) -> DeclaredTool {
        let effect = match self.method() {
            method if only_reads(&method) => Effect::ReadOnly,
            Method::DELETE => Effect::Destructive,
            _ => Effect::Writes,
        };
        DeclaredTool {
            effect,
            ..DeclaredTool::foreign(name, &self.description, self.input.clone())
        }
    }

    /// Takes out the parameters that the policy has a value for.
    pub fn remove_parameters(&mut self, is_given: impl Fn(&Parameter) -> bool) {
        for parameter in self.parameters.extract_if(.., |parameter| is_given(parameter)) {
            if let Some(properties) = self.input["properties"].as_object_mut() {
                properties.shift_remove(&parameter.argument);
            }
            if let Some(required) = self.input["required"].as_array_mut() {
                required.retain(|name| *name != parameter.argument);
            }
        }
    }

    pub fn request(
        &self,
        settings: &Settings,
        routes: &Routes,
        arguments: &Json,
    ) -> Result<Request, ServiceError> {
        let base = settings.service.as_ref().ok_or(ServiceError::NoService)?;
        let arguments = json::fields(arguments.as_str()).unwrap_or_default();
        let path = self.filled_path(&arguments)?;
        if self.path.contains('{') && routes.is_anothers(&self.method, &self.route, &path) {
            return Err(ServiceError::Url("is another operation's"));
        }
        let mut url = template::joined(&base.url, &path);
        check_slashes(&url, settings)?;

        let (mut query, mut headers) = (Pairs::new(MAX_URL_BYTES), HeaderMap::new());
        for parameter in &self.parameters {
            match (parameter.place, value_of(parameter, &arguments)) {
                (Location::Query, Some(value)) => parameter.add_to_query(value, &mut query)?,
                (Location::Header, Some(value)) => headers.extend([parameter.as_header(value)?]),
                _ => {}
            }
        }
        if !query.text.is_empty() {
            url = format!("{url}?{}", query.text);
        }
        if url.len() > MAX_URL_BYTES {
            return Err(ServiceError::Url("is too long to send"));
        }
        let accepted = if self.answers_in_json { "application/json, */*;q=0.5" } else { "*/*" };
        headers.insert(ACCEPT, HeaderValue::from_static(accepted));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));

        let mut bytes = Vec::new();
        if let Some(body) = &self.body
            && let Some(value) = arguments.get(body::ARGUMENT)
        {
            let media_type;
            (media_type, bytes) = body.encode(value.get())?;
            headers
                .insert(CONTENT_TYPE, media_type.parse().expect("it was checked when it was read"));
        }
        Ok(Request { method: self.method(), url, headers, body: bytes.into() })
    }

    fn filled_path(&self, arguments: &Arguments<'_>) -> Result<String, ServiceError> {
        let mut path = String::new();
        for piece in template::pieces(&self.path) {
            match piece {
                Piece::Literal(text) => path += text,
                Piece::Parameter(name) => {
                    let is_it = |one: &&Parameter| one.place == Location::Path && one.name == name;
                    let parameter = self.parameters.iter().find(is_it);
                    let parameter = parameter.ok_or(ServiceError::Url("has a stray `{`"))?;
                    let value = value_of(parameter, arguments);
                    path +=
                        &parameter.in_path(value.ok_or_else(|| parameter.fault("is required"))?)?;
                }
            }
        }
        Ok(path)
    }
}

/// `null` stands for one that is left out.
fn value_of<'a>(parameter: &Parameter, arguments: &Arguments<'a>) -> Option<&'a str> {
    arguments.get(&parameter.argument).map(|value| value.get()).filter(|value| *value != "null")
}

/// A server that decodes a slash must not find a path that another rule is for.
fn check_slashes(url: &str, settings: &Settings) -> Result<(), ServiceError> {
    let rule = |url: &str| rule_for(&settings.http, &Target::parse(url).ok()?);
    if url.contains("%2F") && rule(url) != rule(&url.replace("%2F", "/")) {
        return Err(ServiceError::Url("leads, by a `/`, to where another rule applies"));
    }
    Ok(())
}

fn check_place(found: &Found<'_>) -> Result<(), Unusable> {
    let path = template::without_fragment(&found.path);
    if found.method == "TRACE" {
        return Err(Unusable::Method);
    }
    if !path.starts_with('/') || path.contains('?') {
        return Err(Unusable::Path("must start with `/`, and have no `?`".into()));
    }
    let parsed = Target::parse(&format!("https://service.invalid{path}"));
    parsed.map(drop).map_err(|fault| Unusable::Path(fault.to_string()))
}

/// Anthropic refuses a whole request for one argument such as `page[size]` or `$top`.
fn name_arguments<'a>(parameters: impl Iterator<Item = &'a mut Parameter>, has_body: bool) {
    let mut taken: HashSet<_> = has_body.then(|| body::ARGUMENT.to_owned()).into_iter().collect();
    let mut renamed = Vec::new();
    for parameter in parameters {
        if !is_portable_parameter(&parameter.name) || !taken.insert(parameter.name.clone()) {
            renamed.push(parameter);
        }
    }
    for parameter in renamed {
        let words = parameter.name.split(|c| !is_parameter_char(c)).filter(|word| !word.is_empty());
        let mut name = Vec::from_iter(words).join("_");
        name.truncate(MAX_ARGUMENT_BYTES - "_header".len());
        if name.is_empty() || taken.contains(&name) {
            name += match parameter.place {
                Location::Path => "_path",
                Location::Query => "_query",
                Location::Header => "_header",
            };
        }
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let free = [name.clone()].into_iter().chain(numbered).find(|name| !taken.contains(name));
        parameter.argument = free.expect("there is no end to numbers");
        taken.insert(parameter.argument.clone());
    }
}

fn description(found: &Found<'_>) -> String {
    let text =
        |key: &str| clip(found.own[key].as_str().unwrap_or_default().trim(), MAX_PROSE_BYTES);
    let (summary, details) = (text("summary"), text("description"));
    let sentence = format!("{}.", summary.trim_end_matches('.'));
    let parts = [
        if details.starts_with(&*summary) { "" } else { &sentence },
        &details,
        if found.own["deprecated"] == true { "It is deprecated." } else { "" },
        &format!("({} {})", found.method, found.path),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" ")
}

fn answers_in_json(operation: &Value) -> bool {
    let mut successes =
        members(&operation["responses"]).filter(|(status, _)| status.starts_with('2'));
    successes.any(|(_, response)| {
        members(&response["content"]).any(|(name, _)| reply::essence(name) == "application/json")
    })
}
