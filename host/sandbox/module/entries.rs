//! The functions by which a core module is entered: which they are, and how its component is called.
//!
//! The component exports one interface. It has `setup`, and each entry under its name in hex, since
//! a module may call a function anything and WIT may not.

use wasmparser::ValType;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{ComponentExportIndex, InstancePre, Val};

use super::imports::HostFunction;
use super::shape::Shape;
use crate::backend::Unsupported;
use crate::sandbox::context::Context;
use crate::tool::manifest::MAX_TOOLS;

const MAIN: &str = "_start";
const SETUP: &str = "setup";
const MAX_NAME_BYTES: usize = 200;
/// How the names start of what toolchains export for themselves.
const RUNTIME_EXPORTS: &[&str] = &["_", "asyncify_", "go_scheduler", "hs_exit", "wizer"];

#[derive(Clone, Copy, PartialEq)]
pub(in crate::sandbox) enum Flavour {
    Program,
    Extism,
}

impl Flavour {
    fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Extism => "extism",
        }
    }

    fn interface(self) -> String {
        format!("toolcell:entries/{}", self.name())
    }
}

/// What a module's component is to export.
pub(super) struct Exported {
    flavour: Flavour,
    /// Each entry's name in WIT, its index, and whether it returns a status.
    entries: Vec<(String, u32, bool)>,
    /// The functions that `setup` calls, each with the number of zeros that it is passed.
    pub setup: Vec<(u32, usize)>,
}

impl Exported {
    pub fn choose(shape: &Shape<'_>, imports: &[HostFunction]) -> Result<Self, Unsupported> {
        let is_extism = imports.iter().any(HostFunction::is_extism);
        let entry = |&(name, function): &(&str, u32)| {
            let has_status = shape.has_type(function, &[], &[ValType::I32]);
            let fits =
                name.len() <= MAX_NAME_BYTES && (has_status || shape.has_type(function, &[], &[]));
            fits.then(|| (format!("x{}", hex::encode(name)), function, has_status))
        };
        let is_own = |name: &str| !RUNTIME_EXPORTS.iter().any(|start| name.starts_with(start));
        let own = shape.exports.iter().filter(|(name, _)| is_extism && is_own(name));
        let mut entries: Vec<_> = own.filter_map(entry).take(MAX_TOOLS + 1).collect();

        // A module's own start function cannot call the host until its component is whole.
        let mut setup: Vec<_> = shape.start.iter().map(|&start| (start, 0)).collect();
        if entries.is_empty() {
            let main = shape.exports.iter().find(|(name, _)| *name == MAIN);
            entries.push(main.and_then(entry).ok_or(Unsupported::Library)?);
        } else {
            let initializers = ["_initialize", "__wasm_call_ctors"];
            let initializer = initializers.iter().find_map(|name| shape.procedure(name, &[]));
            setup.extend(initializer.map(|function| (function, 0)));
            let haskell = shape.procedure("hs_init", &[ValType::I32; 2]);
            setup.extend(haskell.map(|function| (function, 2)));
        }
        let flavour = if is_extism { Flavour::Extism } else { Flavour::Program };
        Ok(Self { flavour, entries, setup })
    }

    /// The core exports that stand for the interface. `setup` is the index of that function.
    pub fn core_exports(&self, setup: u32) -> impl Iterator<Item = (String, u32)> {
        let entries = self.entries.iter().map(|(name, function, _)| (name.as_str(), *function));
        let all = entries.chain([(SETUP, setup)]);
        all.map(|(name, function)| (format!("{}#{name}", self.flavour.interface()), function))
    }

    pub fn wit(&self) -> String {
        let name = self.flavour.name();
        let mut functions = format!("{SETUP}: func();");
        for (entry, _, has_status) in &self.entries {
            functions += &format!("{entry}: func(){};", if *has_status { " -> s32" } else { "" });
        }
        format!(
            "package toolcell:entries;
             interface {name} {{ {functions} }}
             world module {{ include toolcell:module/imports; export {name}; }}"
        )
    }
}

/// A linked component that was made from a module.
pub(in crate::sandbox) struct Entries {
    pub flavour: Flavour,
    pub all: Vec<Entry>,
    linked: InstancePre<Context>,
    setup: ComponentExportIndex,
}

pub(in crate::sandbox) struct Entry {
    /// As the module exports it.
    pub name: String,
    index: ComponentExportIndex,
    has_status: bool,
}

impl Entries {
    /// `None` for any other component.
    pub fn find(linked: &InstancePre<Context>) -> Option<Self> {
        let component = linked.component();
        let (flavour, (item, parent)) =
            [Flavour::Program, Flavour::Extism].into_iter().find_map(|flavour| {
                Some((flavour, component.get_export(None, flavour.interface())?))
            })?;
        let ComponentItem::ComponentInstance(interface) = item else { return None };
        let all = interface.exports(linked.engine()).filter_map(|(name, export)| {
            let ComponentItem::ComponentFunc(signature) = export.ty else { return None };
            Some(Entry {
                name: String::from_utf8(hex::decode(name.strip_prefix('x')?).ok()?).ok()?,
                index: component.get_export_index(Some(&parent), name)?,
                has_status: signature.results().len() == 1,
            })
        });
        let setup = component.get_export_index(Some(&parent), SETUP)?;
        Some(Self {
            flavour,
            all: all.take(MAX_TOOLS + 1).collect(),
            linked: linked.clone(),
            setup,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.all.iter().any(|entry| entry.name == name)
    }

    /// Runs a program, and returns its status.
    pub async fn run_main(&self, store: &mut Store<Context>) -> wasmtime::Result<i32> {
        self.run(store, MAIN).await
    }

    /// Runs one entry of a new instance, and returns its status. To exit is not a trap.
    pub async fn run(&self, store: &mut Store<Context>, name: &str) -> wasmtime::Result<i32> {
        let missing = || wasmtime::format_err!("the function is not exported");
        let entry = self.all.iter().find(|entry| entry.name == name).ok_or_else(missing)?;
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let setup = instance.get_typed_func::<(), ()>(&mut *store, &self.setup)?;
        let function = instance.get_func(&mut *store, entry.index).ok_or_else(missing)?;
        let mut status = vec![Val::S32(0); entry.has_status.into()];
        let ended = async {
            setup.call_async(&mut *store, ()).await?;
            function.call_async(&mut *store, &[], &mut status).await
        };
        match ended.await {
            Ok(()) => Ok(if let [Val::S32(status)] = status[..] { status } else { 0 }),
            Err(trap) => trap.downcast().map(|wasmtime_wasi::I32Exit(status)| status),
        }
    }
}
