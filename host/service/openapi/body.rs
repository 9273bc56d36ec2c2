//! An operation's body: JSON, a form, a multipart form, or one text or file.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::document::{Unusable, follow, members};
use super::schema::{self, Converter};
use super::style::{self, Pairs, Style, TooLong};
use crate::json;
use crate::service::error::ServiceError;
use crate::service::reply::{essence, is_json};
use crate::tool::{Content, keywords};

pub(super) const ARGUMENT: &str = "body";
const MAX_FORM_BYTES: usize = 64 << 20;
const FILE_NOTE: &str =
    "A file: its text, or for other bytes `data:MEDIA/TYPE;name=FILE;base64,…`.";
/// What would end a quoted name in a part's header.
const ESCAPED_IN_NAME: &AsciiSet = &CONTROLS.add(b'"').add(b'\\');

/// In the order in which they are preferred, where an operation takes several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Format {
    Json,
    Multipart,
    Form,
    Text,
    File,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RequestBody {
    media_type: String,
    format: Format,
    /// A form's fields by name. Any other has the default.
    fields: HashMap<String, Field>,
    /// It takes no other field. Servers read a form's as they read parameters, `_method` among them.
    is_closed: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Field {
    style: Option<Style>,
    explode: Option<bool>,
    media_type: Option<String>,
    is_file: bool,
    /// The fields that it declares, if it is an object.
    inner: Vec<String>,
}

/// A body that is an argument.
pub(super) struct Declared {
    pub body: RequestBody,
    pub schema: Value,
    pub is_required: bool,
}

pub(super) fn read<'a>(
    document: &'a Value,
    operation: &'a Value,
    converter: &mut Converter<'a>,
) -> Result<Option<Declared>, Unusable> {
    let written = follow(document, &operation["requestBody"])?;
    let kinds = members(&written["content"]).map(|(name, media)| (format(name), name, media));
    let Some((mut format, media_type, media)) = kinds.min_by_key(|(format, ..)| *format) else {
        return Ok(None);
    };
    let mut schema = converter.convert(&media["schema"])?;
    let mut media_type = media_type.as_str();
    if media_type.contains('*') {
        (format, media_type) = match format == Format::Json || !is_file(&schema) {
            true => (Format::Json, "application/json"),
            false => (Format::File, Content::UNKNOWN_TYPE),
        };
    }
    if !is_media_type(&essence(media_type)) || HeaderValue::try_from(media_type).is_err() {
        return Err(Unusable::MediaType);
    }

    let mut fields = HashMap::new();
    match format {
        Format::Json => {}
        Format::Form | Format::Multipart => fields = form_fields(&mut schema, &media["encoding"]),
        Format::Text | Format::File => {
            schema = json!({"type": "string"});
            let note = if format == Format::File { FILE_NOTE } else { "The text to send." };
            schema::add_note(&mut schema, &format!("{note} Its type is {}.", essence(media_type)));
        }
    }
    if let Some(text) =
        written["description"].as_str().filter(|_| schema.get("description").is_none())
    {
        schema["description"] = schema::description(text);
    }
    let takes_others =
        |form: &&Value| form.get("additionalProperties").is_some_and(|more| *more != false);
    let is_closed = !fields.is_empty() && !schema::forms(&schema).iter().any(takes_others);
    let body = RequestBody { media_type: media_type.into(), format, fields, is_closed };
    Ok(Some(Declared { body, schema, is_required: written["required"] == true }))
}

fn format(media_type: &str) -> Format {
    match &*essence(media_type) {
        "application/x-www-form-urlencoded" => Format::Form,
        "multipart/form-data" => Format::Multipart,
        other if is_json(other) => Format::Json,
        other if other.starts_with("text/") || other.ends_with("xml") => Format::Text,
        _ => Format::File,
    }
}

fn is_media_type(text: &str) -> bool {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "/.+-_".contains(c);
    text.len() <= 255 && text.contains('/') && text.chars().all(is_token)
}

fn is_file(schema: &Value) -> bool {
    keywords::any(schema, &|keywords| {
        keywords.get("format").is_some_and(|format| format == "binary")
            || (keywords.contains_key("contentMediaType")
                && !keywords.contains_key("contentEncoding"))
    })
}

fn form_fields(schema: &mut Value, encodings: &Value) -> HashMap<String, Field> {
    let mut fields = HashMap::new();
    for (name, property) in
        schema::forms(schema).iter().flat_map(|form| members(&form["properties"]))
    {
        let encoding = &encodings[name];
        let media_type = encoding["contentType"].as_str().filter(|text| is_media_type(text));
        let field = Field {
            style: Style::deserialize(&encoding["style"]).ok(),
            explode: encoding["explode"].as_bool(),
            media_type: media_type.map(Into::into),
            is_file: is_file(property),
            inner: schema::field_names(property).cloned().collect(),
        };
        fields.insert(name.clone(), field);
    }
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return fields };
    for (_, property) in properties.iter_mut().filter(|(name, _)| fields[*name].is_file) {
        schema::add_note(property, FILE_NOTE);
    }
    fields
}

fn fault(fault: impl ToString) -> ServiceError {
    ServiceError::Argument { argument: ARGUMENT.into(), fault: fault.to_string() }
}

impl RequestBody {
    /// The `Content-Type` and the bytes for the argument, which is JSON.
    pub fn encode(&self, value: &str) -> Result<(String, Vec<u8>), ServiceError> {
        let text = || style::text(value).unwrap_or_default();
        let bytes = match self.format {
            Format::Json => value.into(),
            Format::Text => text().into(),
            Format::File => File::of(text())?.bytes,
            Format::Form => self.form(value)?.into(),
            Format::Multipart => return self.multipart(value),
        };
        Ok((self.media_type.clone(), bytes))
    }

    /// Each field that is not `null`, with its value as JSON.
    fn given<'v>(&self, value: &'v str) -> Result<Vec<(String, &'v str, Field)>, ServiceError> {
        let given = json::fields(value).ok_or_else(|| fault("must be an object"))?;
        if self.is_closed {
            style::check_fields(value, |name| self.fields.contains_key(name)).map_err(fault)?;
        }
        let given = given.into_iter();
        let with_field = given.filter(|(_, value)| value.get() != "null").map(|(name, value)| {
            let field = self.fields.get(&name).cloned().unwrap_or_default();
            (name, value.get(), field)
        });
        Ok(with_field.collect())
    }

    fn form(&self, value: &str) -> Result<String, ServiceError> {
        let mut pairs = Pairs::new(MAX_FORM_BYTES);
        for (name, value, field) in self.given(value)? {
            let is_json = value.starts_with('{') && field.explode.is_none();
            let style = field.style.unwrap_or(if is_json { Style::Json } else { Style::Form });
            let explode = field.explode.unwrap_or(style == Style::Form);
            if style.spreads_fields(explode) {
                let is_its_own =
                    |name: &String| field.inner.contains(name) && !self.fields.contains_key(name);
                style::check_fields(value, is_its_own).map_err(fault)?;
            }
            pairs.add(&name, value, style, explode).map_err(fault)?;
        }
        Ok(pairs.text)
    }

    fn multipart(&self, value: &str) -> Result<(String, Vec<u8>), ServiceError> {
        // No part can hold its own digest, and a replay gets the same one.
        let boundary = hex::encode(Sha256::digest(value));
        let mut bytes = Vec::new();
        for (name, value, field) in self.given(value)? {
            let items =
                json::items(value).map(|items| items.iter().map(|item| item.get()).collect());
            for item in items.unwrap_or(vec![value]) {
                let Some((head, content)) = part(&name, item, &field)? else { continue };
                bytes.extend(format!("--{boundary}\r\n{head}\r\n\r\n").as_bytes());
                bytes.extend(content);
                bytes.extend(b"\r\n");
                if bytes.len() > MAX_FORM_BYTES {
                    return Err(fault(TooLong));
                }
            }
        }
        bytes.extend(format!("--{boundary}--\r\n").as_bytes());
        Ok((format!("multipart/form-data; boundary={boundary}"), bytes))
    }
}

/// A part's headers and its content, or `None` for `null`.
fn part(name: &str, value: &str, field: &Field) -> Result<Option<(String, Vec<u8>)>, ServiceError> {
    let Some(text) = style::text(value) else { return Ok(None) };
    let mut head = format!("Content-Disposition: form-data; name={}", in_quotes(name));
    let (media_type, bytes) = if field.is_file {
        let file = File::of(text)?;
        head += &format!("; filename={}", in_quotes(file.name.as_deref().unwrap_or(name)));
        let media_type = file.media_type.or(field.media_type.clone());
        (media_type.or(Some(Content::UNKNOWN_TYPE.into())), file.bytes)
    } else {
        let for_json = value.starts_with(['{', '[']).then(|| "application/json".into());
        (field.media_type.clone().or(for_json), text.into())
    };
    head.extend(media_type.map(|media_type| format!("\r\nContent-Type: {media_type}")));
    Ok(Some((head, bytes)))
}

/// As browsers write a name: in UTF-8, with only what could end it escaped.
fn in_quotes(name: &str) -> String {
    let spelled = name.chars().map(|c| match c.is_ascii() {
        true => percent_encoding::percent_encode(&[c as u8], ESCAPED_IN_NAME).to_string(),
        false => c.into(),
    });
    format!("\"{}\"", spelled.collect::<String>())
}

struct File {
    media_type: Option<String>,
    name: Option<String>,
    bytes: Vec<u8>,
}

impl File {
    /// From an argument: the file's text, or a `data:` URL with base64.
    fn of(text: String) -> Result<Self, ServiceError> {
        let parts = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let Some((head, data)) = parts.filter(|(head, _)| !head.contains('\n')) else {
            return Ok(Self { media_type: None, name: None, bytes: text.into() });
        };
        let name = head.split(';').find_map(|setting| setting.strip_prefix("name="));
        let name = name.map(|name| percent_decode_str(name).decode_utf8_lossy());
        Ok(Self {
            media_type: Some(essence(head)).filter(|essence| is_media_type(essence)),
            // A careless server would take a path for where to put the file.
            name: name.and_then(|name| name.rsplit(['/', '\\']).next().map(Into::into)),
            bytes: BASE64_STANDARD
                .decode(data)
                .map_err(|error| fault(format!("has a file that is not base64: {error}")))?,
        })
    }
}
