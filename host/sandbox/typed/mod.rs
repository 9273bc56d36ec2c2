//! Components that know nothing of toolcell: each exported function is a tool.

pub(super) mod docs;
mod schema;
mod values;

use serde_json::Value;
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{ComponentExportIndex, InstancePre, Type, Val};

use self::docs::Docs;
use self::schema::{Direction, Schemas, TypeError};
use super::context::Context;
use super::linked::Returned;
use crate::backend::{Failure, PluginError};
use crate::json::{Json, tokens};
use crate::offload;
use crate::tool::manifest::{
    DeclarationError, DeclaredTool, Kind, MAX_DESCRIPTION_BYTES, MAX_TOOLS, Manifest, ManifestError,
};
use crate::tool::schema::Schema;
use crate::tool::text::{clip, size};
use crate::tool::{Content, Effect, ErrorCode, ToolError};

const MAX_ARGUMENT_MEMORY: usize = 16 << 20;

pub(super) struct Typed {
    linked: InstancePre<Context>,
    functions: Vec<Function>,
}

struct Function {
    tool: String,
    /// Such as `example:weather/forecast@1.0.0`; empty for an export of the world itself.
    interface: String,
    name: String,
    index: ComponentExportIndex,
    signature: ComponentFunc,
}

/// Why an exported function is not offered as a tool.
#[derive(Debug, thiserror::Error)]
enum SkipReason {
    #[error("it belongs to a resource")]
    ResourceMethod,
    #[error(transparent)]
    Type(#[from] TypeError),
    #[error(transparent)]
    Declaration(#[from] DeclarationError),
}

impl Typed {
    pub fn new(linked: InstancePre<Context>) -> Self {
        let (component, engine) = (linked.component(), linked.engine());
        let function = |interface: &str, name: &str, item| {
            let ComponentItem::ComponentFunc(signature) = item else { return None };
            let parent = component.get_export_index(None, interface);
            let index = component.get_export_index(parent.as_ref(), name)?;
            let (interface, name) =
                (clip(interface, 200).into_owned(), clip(name, 200).into_owned());
            Some(Function { tool: name.clone(), interface, name, index, signature })
        };
        let mut functions = Vec::new();
        for (name, export) in component.component_type().exports(engine) {
            match export.ty {
                // These are entry points for a toolchain or another kind of host.
                _ if name == "exports" || name.starts_with("wasi:") => {}
                ComponentItem::ComponentInstance(instance) => {
                    functions.extend(
                        instance
                            .exports(engine)
                            .filter_map(|(inner, export)| function(name, inner, export.ty)),
                    );
                }
                item => functions.extend(function("", name, item)),
            }
            functions.truncate(MAX_TOOLS + 1);
        }
        qualify_clashes(&mut functions, |interface| short_name(interface).into());
        qualify_clashes(&mut functions, |interface| {
            interface.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
        });
        Self { linked, functions }
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn manifest(&self, wasm: &[u8]) -> Result<Manifest, PluginError> {
        if self.functions.len() > MAX_TOOLS {
            return Err(ManifestError::TooManyFunctions.into());
        }
        let (docs, mut manifest) =
            (Docs::read(wasm), Manifest { kind: Kind::Typed, ..Manifest::default() });
        for function in &self.functions {
            match function.declare(&docs) {
                Ok(tool) => manifest.tools.push(tool),
                Err(why) => manifest.skipped.push(format!("`{}` is skipped: {why}", function.name)),
            }
        }
        if manifest.tools.is_empty() {
            return Err(PluginError::NoTools { skipped: manifest.skipped });
        }
        Ok(manifest)
    }

    pub async fn call(
        &self,
        store: &mut Store<Context>,
        tool: &str,
        arguments: &Json,
    ) -> wasmtime::Result<Returned> {
        let missing = || wasmtime::format_err!("the function is not exported");
        let function =
            self.functions.iter().find(|function| function.tool == tool).ok_or_else(missing)?;
        let (signature, json) = (function.signature.clone(), arguments.clone());
        let parameters =
            match offload::by_size(json.len(), move || parameters(&signature, &json)).await {
                Ok(parameters) => parameters,
                Err(failure) => return Ok(Err(failure)),
            };
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let export = instance.get_func(&mut *store, function.index).ok_or_else(missing)?;
        let mut results = vec![Val::Bool(false); function.signature.results().len()];
        export.call_async(store, &parameters, &mut results).await?;
        Ok(match results.pop() {
            Some(Val::Result(Ok(value))) => Ok(vec![content(value.map(|value| *value))].into()),
            Some(Val::Result(Err(value))) => {
                let message = match value.map(|value| values::to_json(*value)) {
                    Some(Value::String(text)) => text,
                    other => {
                        other.map_or_else(|| "the tool failed".into(), |value| value.to_string())
                    }
                };
                Err(Failure::tool_error(message))
            }
            value => Ok(vec![content(value)].into()),
        })
    }
}

impl Function {
    fn declare(&self, docs: &Docs) -> Result<DeclaredTool, SkipReason> {
        if self.name.starts_with('[') {
            return Err(SkipReason::ResourceMethod);
        }
        let input = Schemas::new(Direction::In).record(self.signature.params())?;
        let mut schemas = Schemas::new(Direction::Out);
        let returned = match self.signature.results().next() {
            Some(Type::Result(result)) => {
                // The error's type needs a JSON form too, though no schema tells of it.
                if let Some(error) = result.err() {
                    schemas.of(&error)?;
                }
                result.ok()
            }
            other => other,
        };
        let output = returned
            .filter(|ty| !matches!(ty, Type::String))
            .map(|ty| schemas.of(&ty))
            .transpose()?;
        let description = docs.of(short_name(&self.interface), &self.name);
        let tool = DeclaredTool {
            name: self.tool.clone(),
            id: None,
            description: description.map_or_else(
                || format!("The function `{}`.", self.name),
                |text| clip(text, MAX_DESCRIPTION_BYTES - 4).into_owned(),
            ),
            input: Schema::new(input),
            output: output.map(Schema::new),
            examples: Vec::new(),
            runs_scripts: false,
            effect: Effect::Writes,
        };
        tool.check(&mut 0)?;
        Ok(tool)
    }
}

/// The arguments as a function's parameters.
fn parameters(signature: &ComponentFunc, arguments: &Json) -> Result<Vec<Val>, Failure> {
    let too_many = || {
        let limit = size(MAX_ARGUMENT_MEMORY as u64);
        let message = format!(
            "the arguments hold too many values: as WIT values they are over the limit of {limit}"
        );
        Failure::Limit { code: ErrorCode::LIMIT_EXCEEDED, message }
    };
    // Reading them would take more still. A record's keys are tokens too.
    if tokens::scan(arguments.as_str()).count() > 4 * MAX_ARGUMENT_MEMORY / size_of::<Val>() {
        return Err(too_many());
    }
    let arguments = arguments.to_value();
    let mut room = MAX_ARGUMENT_MEMORY;
    let mut parameters = Vec::new();
    for (name, ty) in signature.params() {
        values::spend(&arguments[name], &ty, &mut room).ok_or_else(too_many)?;
        parameters.push(values::from_json(&arguments[name], &ty).ok_or_else(|| {
            let message = format!("`{name}` does not fit its type exactly; keep numbers in range, and write whole ones in plain digits");
            ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, message)
        })?);
    }
    Ok(parameters)
}

/// `forecast`, of `example:weather/forecast@1.0.0`.
fn short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or(interface);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}

/// WIT names have no `_`, so a qualified name cannot meet a plain one.
fn qualify_clashes(functions: &mut [Function], prefix: impl Fn(&str) -> String) {
    let names: Vec<_> = functions.iter().map(|function| function.tool.clone()).collect();
    for function in functions.iter_mut().filter(|function| !function.interface.is_empty()) {
        if names.iter().filter(|name| **name == function.tool).count() > 1 {
            function.tool = format!("{}_{}", prefix(&function.interface), function.name);
        }
    }
}

fn content(value: Option<Val>) -> Content {
    match value {
        Some(Val::String(text)) => Content::Text(text),
        Some(value) => Content::Json(values::to_json(value).to_string()),
        // Some providers refuse an empty result.
        None => Content::Text("done".into()),
    }
}
