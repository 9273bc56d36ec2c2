//! An operation's parameters: which are arguments, and how each stays in its place.

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Found;
use super::document::{Unusable, follow, items, members};
use super::keys::Keys;
use super::schema::{self, Converter};
use super::style::{self, Pairs, Style};
use super::template;
use crate::egress::OVERRIDE_HEADERS;
use crate::policy::http::FRAMING_HEADERS;
use crate::policy::target::climbs;
use crate::service::error::ServiceError;
use crate::service::reply;
use crate::tool::text::clip;

const MAX_PARAMETERS: usize = 1000;
const MAX_NAME_BYTES: usize = 256;
/// Beside those that egress keeps for itself. OpenAPI says to ignore the first three.
const HOSTS_HEADERS: &[&str] = &[
    "accept",
    "authorization",
    "content-type",
    "accept-encoding",
    "cookie",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Location {
    Path,
    Query,
    Header,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Parameter {
    /// Its name, unless that is taken, or is one that providers refuse.
    pub argument: String,
    pub name: String,
    pub place: Location,
    style: Style,
    explode: bool,
    /// The fields that an object may have, where each becomes a parameter of the query.
    fields: Vec<String>,
    may_hold_a_slash: bool,
}

/// A parameter that is an argument.
pub(super) struct Declared {
    pub parameter: Parameter,
    pub schema: Value,
    pub is_required: bool,
}

impl Location {
    /// Whether a server could take the two names for one.
    pub fn confuses(self, one: &str, other: &str) -> bool {
        match self {
            Self::Path => one == other,
            Self::Query => one.eq_ignore_ascii_case(other),
            Self::Header => one.replace('_', "-").eq_ignore_ascii_case(&other.replace('_', "-")),
        }
    }
}

/// Keys, cookies and the headers that the host sets are left out.
pub(super) fn read<'a>(
    document: &'a Value,
    found: &Found<'a>,
    keys: &Keys<'_>,
    converter: &mut Converter<'a>,
) -> Result<Vec<Declared>, Unusable> {
    static UNDECLARED: std::sync::LazyLock<Value> =
        std::sync::LazyLock::new(|| json!({"schema": {"type": "string"}}));

    let path = template::without_fragment(&found.path);
    let mut all: IndexMap<_, &Value> =
        template::parameters(path).map(|name| ((Location::Path, name), &*UNDECLARED)).collect();
    let listed = items(&found.shared["parameters"]).chain(items(&found.own["parameters"]));
    for (count, parameter) in listed.enumerate() {
        if count == MAX_PARAMETERS {
            return Err(Unusable::TooLarge);
        }
        let parameter = follow(document, parameter)?;
        let name = parameter["name"].as_str().unwrap_or_default();
        let unusable = |fault| Unusable::Parameter { name: clip(name, 100).into(), fault };
        match Location::deserialize(&parameter["in"]) {
            _ if parameter["in"] == "cookie" => {}
            _ if name.is_empty() && parameter["required"] != true => {}
            _ if name.is_empty() || name.len() > MAX_NAME_BYTES => {
                return Err(unusable("has no name that can be sent"));
            }
            Err(_) => return Err(unusable("is not in the path, the query, a header or a cookie")),
            Ok(Location::Path) if !all.contains_key(&(Location::Path, name)) => {}
            // The operation's own takes the place of its path's.
            Ok(place) => drop(all.insert((place, name), parameter)),
        }
    }

    let is_a_key = |place: Location, name: &str| {
        keys.values().any(|key| key.place == place && place.confuses(&key.name, name))
    };
    let is_taken = |field: &str| {
        is_a_key(Location::Query, field) || all.contains_key(&(Location::Query, field))
    };
    let mut declared = Vec::new();
    for (&(place, name), parameter) in &all {
        let is_left_out =
            is_a_key(place, name) || (place == Location::Header && is_the_hosts(name));
        if !is_left_out {
            declared.extend(declare(name, place, parameter, converter, &is_taken)?);
        }
    }
    Ok(declared)
}

fn is_the_hosts(header: &str) -> bool {
    let mut own = HOSTS_HEADERS.iter().chain(FRAMING_HEADERS).chain(OVERRIDE_HEADERS);
    own.any(|name| Location::Header.confuses(name, header))
}

/// `None` for an optional one that cannot be sent. `is_taken` knows the query's other names.
fn declare<'a>(
    name: &str,
    place: Location,
    written: &'a Value,
    converter: &mut Converter<'a>,
    is_taken: &dyn Fn(&str) -> bool,
) -> Result<Option<Declared>, Unusable> {
    let is_required = place == Location::Path || written["required"] == true;
    let cannot = |fault| match is_required {
        true => Err(Unusable::Parameter { name: name.into(), fault }),
        false => Ok(None),
    };
    if place == Location::Header && name.parse::<HeaderName>().is_err() {
        return cannot("is not a header's name");
    }
    let content = members(&written["content"]).next();
    let style = match (content, Style::deserialize(&written["style"])) {
        (Some((media_type, _)), _) if reply::is_json(&reply::essence(media_type)) => Style::Json,
        (_, Ok(style)) => style,
        _ if place == Location::Query => Style::Form,
        _ => Style::Simple,
    };
    let explode = written["explode"].as_bool().unwrap_or(style == Style::Form);
    converter.spend(name.len())?;
    let mut schema = converter.convert(&content.map_or(written, |(_, media)| media)["schema"])?;
    if let Some(text) = written["description"].as_str() {
        schema["description"] = schema::description(text);
    }

    let mut fields = Vec::new();
    if place == Location::Query && style.spreads_fields(explode) {
        fields.extend(schema::field_names(&schema).filter(|field| !is_taken(field)).cloned());
        if schema["type"] == "object" && fields.is_empty() {
            return cannot("is an object of any fields, each of which would be a new parameter");
        }
    }
    let may_hold_a_slash = written["allowReserved"] == true || written["x-multi-segment"] == true;
    let (argument, name) = (name.into(), name.into());
    let parameter = Parameter { argument, name, place, style, explode, fields, may_hold_a_slash };
    Ok(Some(Declared { parameter, schema, is_required }))
}

impl Parameter {
    pub fn fault(&self, fault: impl ToString) -> ServiceError {
        ServiceError::Argument { argument: self.argument.clone(), fault: fault.to_string() }
    }

    /// A slash is escaped, but many servers decode a path before they route it. So it is refused,
    /// unless the description says that the parameter may hold one.
    pub fn in_path(&self, value: &str) -> Result<String, ServiceError> {
        if value.len() > style::MAX_URL_BYTES {
            return Err(self.fault(style::TooLong));
        }
        let text = style::in_path(&self.name, value, self.style, self.explode);
        if text.contains("%2F") && !self.may_hold_a_slash {
            return Err(self.fault("cannot hold a `/`, since it is one segment of a path"));
        }
        if text.split("%2F").any(str::is_empty) || climbs(&text) {
            return Err(
                self.fault("cannot make an empty segment, `.` or `..`, or hold a backslash")
            );
        }
        Ok(text)
    }

    pub fn add_to_query(&self, value: &str, query: &mut Pairs) -> Result<(), ServiceError> {
        if self.style.spreads_fields(self.explode) {
            let checked = style::check_fields(value, |field| self.fields.contains(field));
            checked.map_err(|fault| self.fault(fault))?;
        }
        query.add(&self.name, value, self.style, self.explode).map_err(|fault| self.fault(fault))
    }

    pub fn as_header(&self, value: &str) -> Result<(HeaderName, HeaderValue), ServiceError> {
        let text = style::in_header(value, self.style, self.explode);
        match (self.name.parse(), text.parse()) {
            (Ok(name), Ok(value)) => Ok((name, value)),
            _ => Err(self.fault("cannot hold a line break or a control character")),
        }
    }
}
