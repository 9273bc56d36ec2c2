//! Whether a tool's schema and examples will serve every provider.

use serde_json::Value;

use super::finding::Finding::{self, Error, Warning};
use crate::tool::is_portable_parameter;
use crate::tool::keywords::resolve;
use crate::tool::manifest::DeclaredTool;
use crate::tool::portable::{REFUSED_AT_ROOT, is_anchored};
use crate::tool::schema::Mismatch;

pub(super) fn check(tool: &DeclaredTool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (number, example) in (1..).zip(&tool.examples) {
        match tool.input.validate_here(&example.into()) {
            Ok(()) => {}
            Err(Mismatch::Faults(faults)) => {
                findings.push(Error(format!("example {number} fails the schema: {faults}")))
            }
            Err(Mismatch::TooCostly) => {
                findings.push(Error(format!("example {number} is too costly to check")))
            }
        }
    }
    let root = &*tool.input.value;
    for keyword in REFUSED_AT_ROOT.into_iter().filter(|keyword| root.get(keyword).is_some()) {
        findings.push(Warning(format!("OpenAI and Anthropic take no `{keyword}` at a schema's root, so their models are not told of it")));
    }
    for (name, parameter) in root["properties"].as_object().into_iter().flatten() {
        if !is_portable_parameter(name) {
            findings.push(Error(format!("Anthropic refuses the parameter name `{name}`; use up to 64 ASCII letters, digits, `_`, `.` and `-`")));
        }
        let target = resolve(root, &parameter["$ref"]);
        let is_described = |schema: &Value| {
            schema["description"].as_str().is_some_and(|text| !text.trim().is_empty())
        };
        if !is_described(parameter) && !target.is_some_and(is_described) {
            findings.push(Warning(format!("the parameter `{name}` has no description")));
        }
        portability(parameter, name, &mut findings);
    }
    for name in root["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if root["properties"].get(name).is_none() {
            findings.push(Error(format!("`{name}` is required, but is not among the properties")));
        }
    }
    findings
}

fn portability(schema: &Value, path: &str, findings: &mut Vec<Finding>) {
    let mut warn = |fault: &str| findings.push(Warning(format!("`{path}` {fault}")));
    if schema["type"] == "array" && schema.get("items").or(schema.get("prefixItems")).is_none() {
        warn("is an array without `items`, so the model must guess what it holds");
    }
    if schema["pattern"].as_str().is_some_and(|pattern| !is_anchored(pattern)) {
        warn("has a `pattern` without `^` and `$`, which is left out for Chat Completions servers");
    }
    if !["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
    {
        warn("has no type");
    }
    let fields = schema["properties"].as_object().into_iter().flatten();
    for (name, field) in fields {
        portability(field, &format!("{path}.{name}"), findings);
    }
    let forms =
        ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    for form in forms {
        portability(form, path, findings);
    }
    if let Some(items) = schema.get("items").filter(|items| items.is_object()) {
        portability(items, &format!("{path}[]"), findings);
    }
}
