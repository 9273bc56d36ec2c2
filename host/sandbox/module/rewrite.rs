//! Gives a core module the imports and exports that a component is made from.

use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    CodeSection, ElementSection, EntityType, ExportKind, ExportSection, Function, FunctionSection,
    GlobalSection, ImportSection, Instruction, MemorySection, Module, RawSection, TypeSection,
    ValType,
};
use wasmparser::{BinaryReader, CodeSectionReader, KnownCustom, Operator, Parser, Payload};

use super::adapter::{self, HIDDEN_PAGES, MEMORY_GROW, MEMORY_SIZE};
use super::entries::Exported;
use super::imports::{HostFunction, WASI};
use super::shape::{Memory, Shape};

type Result<T> = std::result::Result<T, reencode::Error>;

const MAX_PAGES: u64 = 1 << 16;

struct Rewriter<'a> {
    shape: &'a Shape<'a>,
    imports: &'a [HostFunction],
    exported: &'a Exported,
    /// The memory that the module shares with the adapter, if it needs that.
    shared_memory: Option<u32>,
}

pub(super) fn rewrite(
    wasm: &[u8],
    shape: &Shape<'_>,
    imports: &[HostFunction],
    exported: &Exported,
    shared_memory: Option<Memory>,
) -> Result<Vec<u8>> {
    let shared_memory = shared_memory.map(|memory| memory.index);
    let mut rewriter = Rewriter { shape, imports, exported, shared_memory };
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        rewriter.copy(wasm, payload?, &mut module)?;
    }
    Ok(module.finish())
}

impl Rewriter<'_> {
    fn copy(&mut self, wasm: &[u8], payload: Payload<'_>, module: &mut Module) -> Result<()> {
        match payload {
            Payload::TypeSection(old) => {
                let mut types = TypeSection::new();
                self.parse_type_section(&mut types, old)?;
                adapter::add_memory_types(&mut types);
                types.ty().function::<[ValType; 0], [ValType; 0]>([], []);
                module.section(&types).section(&self.new_imports());
            }
            Payload::FunctionSection(old) => {
                let mut functions = FunctionSection::new();
                self.parse_function_section(&mut functions, old)?;
                module.section(functions.function(self.shape.type_count() + 2));
            }
            Payload::MemorySection(old) => {
                let mut memories = MemorySection::new();
                self.parse_memory_section(&mut memories, old)?;
                module.section(&memories);
            }
            Payload::GlobalSection(old) => {
                let mut globals = GlobalSection::new();
                self.parse_global_section(&mut globals, old)?;
                module.section(&globals);
            }
            Payload::ExportSection(_) => _ = module.section(&self.new_exports()?),
            Payload::ElementSection(old) => {
                let mut elements = ElementSection::new();
                self.parse_element_section(&mut elements, old)?;
                module.section(&elements);
            }
            Payload::CodeSectionStart { range, .. } => {
                let old = BinaryReader::new(&wasm[range.clone()], range.start);
                let mut code = CodeSection::new();
                self.parse_code_section(&mut code, CodeSectionReader::new(old)?)?;
                module.section(code.function(&self.setup()?));
            }
            // Only the names are kept, for backtraces. A faulty custom section is no error.
            Payload::CustomSection(custom) => {
                if let KnownCustom::Name(names) = custom.as_known()
                    && let Ok(names) = self.custom_name_section(names)
                {
                    module.section(&names);
                }
            }
            // `setup` calls the start function.
            Payload::ImportSection(_) | Payload::StartSection { .. } => {}
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &wasm[range] });
                }
            }
        }
        Ok(())
    }

    fn new_imports(&self) -> ImportSection {
        let mut section = ImportSection::new();
        for import in self.imports {
            section.import(&import.module(), &import.name, EntityType::Function(import.ty));
        }
        if self.shared_memory.is_some() {
            for (name, ty) in [MEMORY_SIZE, MEMORY_GROW].into_iter().zip(self.shape.type_count()..)
            {
                section.import(WASI, name, EntityType::Function(ty));
            }
        }
        section
    }

    fn new_exports(&mut self) -> Result<ExportSection> {
        let mut section = ExportSection::new();
        if let Some(memory) = self.shared_memory {
            section.export("memory", ExportKind::Memory, memory);
        }
        for (name, function) in self.exported.core_exports(self.shape.function_count()) {
            section.export(&name, ExportKind::Func, self.function_index(function)?);
        }
        // `ref.func` may rely on an export. The old name could mean something to the encoder.
        for (position, &(_, function)) in self.shape.exports.iter().enumerate() {
            let name = format!("kept{position}");
            section.export(&name, ExportKind::Func, self.function_index(function)?);
        }
        Ok(section)
    }

    fn setup(&mut self) -> Result<Function> {
        let mut setup = Function::new([]);
        for &(function, zeros) in &self.exported.setup {
            for _ in 0..zeros {
                setup.instructions().i32_const(0);
            }
            setup.instructions().call(self.function_index(function)?);
        }
        setup.instructions().end();
        Ok(setup)
    }
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32> {
        let is_moved = self.shared_memory.is_some() && function as usize >= self.imports.len();
        Ok(if is_moved { function.saturating_add(2) } else { function })
    }

    fn memory_type(&mut self, old: wasmparser::MemoryType) -> Result<wasm_encoder::MemoryType> {
        let mut memory = utils::memory_type(self, old);
        if self.shared_memory.is_some() {
            memory.maximum = memory.maximum.map(|pages| (pages + HIDDEN_PAGES).min(MAX_PAGES));
        }
        Ok(memory)
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>> {
        let memory_size = self.imports.len() as u32;
        match operator {
            Operator::MemorySize { mem } if Some(mem) == self.shared_memory => {
                Ok(Instruction::Call(memory_size))
            }
            Operator::MemoryGrow { mem } if Some(mem) == self.shared_memory => {
                Ok(Instruction::Call(memory_size + 1))
            }
            other => utils::instruction(self, other),
        }
    }
}
