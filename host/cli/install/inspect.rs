//! `toolcell inspect`: what a plugin offers, imports, asks for and is granted.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::{allowances, installed, section};
use crate::cli::setup::Setup;
use crate::cli::{Status, terminal};
use crate::policy::Policy;
use crate::policy::http::rule_for;
use crate::tool::manifest::{DeclaredTool, Manifest};
use crate::tool::text::clip;
use crate::toolbox::kinds::PluginFile;

const HTTP: &str = "send HTTP requests";
const FILES: &str = "use files";
const SOCKETS: &str = "open raw sockets";
const ABILITIES: [(&str, &str); 9] = [
    ("wasi:http/outgoing-handler", HTTP),
    ("wasi:filesystem/", FILES),
    ("wasi:sockets/", SOCKETS),
    ("wasi:cli/environment", "read settings"),
    ("wasi:config/", "read settings"),
    ("wasi:clocks/", "read the clock"),
    ("wasi:random/", "get random numbers"),
    ("wasi:cli/stdout", "print"),
    ("wasi:cli/stderr", "print"),
];

#[derive(Args)]
pub(in crate::cli) struct InspectArgs {
    /// An installed plugin's name, or a .wasm file
    plugin: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
pub(super) struct Report {
    name: String,
    sha256: String,
    version: String,
    tools: Vec<Value>,
    skipped: Vec<String>,
    imports: Vec<String>,
    abilities: Vec<String>,
    requested_policy: Option<String>,
    requested: Vec<String>,
    granted: Vec<String>,
    will_fail: Vec<String>,
}

pub(in crate::cli) async fn inspect(setup: &Setup, args: InspectArgs) -> Result<Status> {
    let file = Path::new(&args.plugin);
    let (name, path) = if file.is_file() || file.components().count() > 1 {
        (file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), file.into())
    } else {
        installed(setup, &args.plugin).map(|name| (name.into(), setup.plugin_file(name)))?
    };
    let component = match setup.open(&path, None).await {
        Ok(component) => component,
        Err(error) => return Ok(Status::failed(&format!("{error:#}"))),
    };
    let is_installed = path.canonicalize().ok() == setup.plugin_file(&name).canonicalize().ok();
    let policy = if is_installed { setup.policy(&name) } else { Ok(Policy::default()) };
    let mut report =
        Report::new(setup, &name, &component, policy.as_ref().unwrap_or(&Policy::default()));
    if let Err(fault) = policy {
        report.will_fail = vec![format!("everything, until its policy is mended: {fault}")];
    }
    terminal::out_line(&match args.json {
        true => serde_json::to_string_pretty(&report)?,
        false => {
            report.offer()
                + &section("Is granted", &report.granted)
                + &section("Will fail", &report.will_fail)
        }
    });
    Ok(Status::Done)
}

impl Report {
    pub fn new(setup: &Setup, name: &str, component: &PluginFile, policy: &Policy) -> Self {
        let manifest = component.backend.manifest();
        let imported = ABILITIES
            .iter()
            .filter(|(prefix, _)| manifest.imports.iter().any(|import| import.starts_with(prefix)));
        let mut abilities: Vec<_> = imported.map(|(_, ability)| ability.to_string()).collect();
        abilities.dedup();
        let request =
            Policy::parse(manifest.requested_policy.as_deref().unwrap_or_default(), "".as_ref());
        let mut will_fail = load_faults(setup, component, policy);
        will_fail.extend(request.iter().flat_map(|request| unmet(request, policy)));
        for (ability, is_granted) in [
            (HTTP, !policy.http.is_empty()),
            (FILES, !policy.dirs.is_empty() || policy.state_size.is_some()),
            (SOCKETS, false),
        ] {
            if !is_granted && abilities.iter().any(|known| known == ability) {
                will_fail
                    .push(format!("any attempt to {ability}, which it imports but may never use"));
            }
        }
        Self {
            name: name.into(),
            sha256: component.digest.clone(),
            version: manifest.version.clone(),
            tools: manifest.tools.iter().map(declared).collect(),
            skipped: manifest.skipped.clone(),
            imports: manifest.imports.clone(),
            abilities,
            requested_policy: manifest.requested_policy.clone(),
            requested: request.map_or_else(
                |fault| vec![fault.in_file("an invalid policy")],
                |request| allowances(&request),
            ),
            granted: allowances(policy),
            will_fail,
        }
    }

    /// What the plugin itself brings.
    pub fn offer(&self) -> String {
        let line = |tool: &Value| {
            let [name, effect, description] =
                ["name", "effect", "description"].map(|key| tool[key].as_str().unwrap_or_default());
            format!("{name} ({effect}): {description}")
        };
        let tools: Vec<_> = self.tools.iter().map(line).chain(self.skipped.clone()).collect();
        let title = terminal::one_line(format!("{} {}", self.name, self.version).trim_end());
        let sections = [
            section("Tools", &tools),
            section("Imports the means to", &self.abilities),
            section("Asks to", &self.requested),
        ];
        format!("{title}\nsha256 {}\n{}", self.sha256, sections.concat())
    }
}

fn declared(tool: &DeclaredTool) -> Value {
    json!({
        "name": tool.name,
        "description": tool.description,
        "effect": tool.effect,
        "input_schema": tool.input,
        "output_schema": tool.output,
        "examples": tool.examples,
    })
}

pub(super) fn tool_names(manifest: &Manifest) -> Vec<&str> {
    manifest.tools.iter().map(|tool| &*tool.name).collect()
}

fn load_faults(setup: &Setup, component: &PluginFile, policy: &Policy) -> Vec<String> {
    let faults = [
        (!component.matches(policy.sha256.as_deref()))
            .then(|| "its policy is pinned to another file".into()),
        policy
            .tools
            .check_names(&tool_names(component.backend.manifest()))
            .err()
            .map(|fault| fault.in_file("its policy")),
        setup.check_dirs(policy).err().map(|fault| fault.to_string()),
    ];
    let unset =
        policy.templates().filter_map(|(template, _)| template.expand(&*setup.variables).err());
    let faults = faults
        .into_iter()
        .flatten()
        .chain(unset.map(|name| format!("the variable {name} is not set")));
    faults.map(|fault| format!("every call: {}", clip(&fault, 500))).collect()
}

/// What is asked for and not granted.
fn unmet(request: &Policy, policy: &Policy) -> Vec<String> {
    let http = request.http.iter().filter(|asked| {
        !rule_for(&policy.http, &asked.prefix)
            .is_some_and(|rule| asked.methods.iter().all(|method| rule.methods.contains(method)))
    });
    let dirs = request.dirs.iter().filter(|asked| {
        !policy.dirs.iter().any(|dir| dir.mount == asked.mount && dir.write >= asked.write)
    });
    let env =
        request.env.iter().filter(|asked| !policy.env.iter().any(|entry| entry.name == asked.name));
    let state =
        (request.state_size.is_some() && policy.state_size.is_none()).then(|| "keep state".into());
    let unmet = http.map(|rule| rule.summary()).chain(
        dirs.map(|dir| format!("{} in {}", if dir.write { "write" } else { "read" }, dir.mount)),
    );
    let unmet =
        unmet.chain(state).chain(env.map(|entry| format!("see the setting {}", entry.name)));
    unmet.map(|what| format!("whatever needs to {what}")).collect()
}
