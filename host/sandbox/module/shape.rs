//! What a valid core module imports and exports.

use wasmparser::{ExternalKind, FuncType, Import, Parser, Payload, TypeRef, ValType};

#[derive(Default)]
pub(super) struct Shape<'a> {
    pub imports: Vec<Import<'a>>,
    /// The exported functions, each with its index.
    pub exports: Vec<(&'a str, u32)>,
    /// The function that runs when the module is instantiated.
    pub start: Option<u32>,
    pub memory: Option<Memory>,
    types: Vec<FuncType>,
    /// The type of each function, the imported ones first.
    functions: Vec<u32>,
}

/// The memory that WASI's pointers are into.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub index: u32,
    /// Its size at the start.
    pub pages: u32,
}

impl<'a> Shape<'a> {
    pub fn read(module: &'a [u8]) -> wasmparser::Result<Self> {
        let (mut shape, mut memories, mut index) = (Self::default(), Vec::new(), 0);
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(types) => {
                    shape.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                }
                Payload::ImportSection(imports) => {
                    shape.imports = imports.into_imports().collect::<Result<_, _>>()?;
                    for import in &shape.imports {
                        if let TypeRef::Func(ty) = import.ty {
                            shape.functions.push(ty);
                        }
                    }
                }
                Payload::FunctionSection(functions) => {
                    for ty in functions {
                        shape.functions.push(ty?);
                    }
                }
                Payload::MemorySection(section) => {
                    memories = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        match export.kind {
                            ExternalKind::Func => shape.exports.push((export.name, export.index)),
                            ExternalKind::Memory if export.name == "memory" => index = export.index,
                            _ => {}
                        }
                    }
                }
                Payload::StartSection { func, .. } => shape.start = Some(func),
                _ => {}
            }
        }
        let memory = memories.get(index as usize);
        shape.memory = memory.map(|memory| Memory { index, pages: memory.initial as u32 });
        Ok(shape)
    }

    pub fn type_count(&self) -> u32 {
        self.types.len() as u32
    }

    pub fn function_count(&self) -> u32 {
        self.functions.len() as u32
    }

    pub fn has_type(&self, function: u32, params: &[ValType], results: &[ValType]) -> bool {
        let ty = self.functions.get(function as usize).and_then(|&ty| self.types.get(ty as usize));
        ty.is_some_and(|ty| ty.params() == params && ty.results() == results)
    }

    /// The exported function of this name, if it takes these parameters and returns nothing.
    pub fn procedure(&self, name: &str, params: &[ValType]) -> Option<u32> {
        let &(_, function) = self.exports.iter().find(|(exported, _)| *exported == name)?;
        self.has_type(function, params, &[]).then_some(function)
    }
}
