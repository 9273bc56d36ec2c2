//! The adapter from WASI 0.1 to 0.2, changed so that a module cannot see the memory that it uses.
//!
//! The adapter grows the module's memory by a page for its stack, and one for its state. Many
//! allocators take all of the memory for their own, and would overwrite those. So the module's
//! `memory.size` and `memory.grow` call the adapter, which leaves its pages out of the size and
//! moves them up as the memory grows.

use std::convert::Infallible;

use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER;
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, ExportKind, ExportSection, Function, FunctionSection,
    GlobalSection, GlobalType, Module, TypeSection, ValType,
};
use wasmparser::Parser;

use super::shape::Shape;

type Result<T> = std::result::Result<T, reencode::Error>;

pub(super) const HIDDEN_PAGES: u64 = 2;
pub(super) const MEMORY_SIZE: &str = "memory_size";
pub(super) const MEMORY_GROW: &str = "memory_grow";
const PAGE_BITS: i32 = 16;

// The adapter's globals, which is why its version is pinned. The last is ours.
const STACK_POINTER: u32 = 0;
const STATE_POINTER: u32 = 1;
const VISIBLE_PAGES: u32 = 3;

/// The names of WASI 0.1's functions.
pub(super) fn functions() -> Vec<&'static str> {
    let exports = Shape::read(ADAPTER).unwrap_or_default().exports.into_iter();
    exports.map(|(name, _)| name).filter(|name| !name.starts_with("cabi_")).collect()
}

/// The adapter for a module whose memory starts with this many pages.
pub(super) fn for_memory_of(pages: u32) -> Result<Vec<u8>> {
    let mut module = Module::new();
    let mut patch = Patch { shape: Shape::read(ADAPTER)?, pages };
    patch.parse_core_module(&mut module, Parser::new(0), ADAPTER)?;
    Ok(module.finish())
}

/// Adds the types of [`MEMORY_SIZE`] and [`MEMORY_GROW`], in that order.
pub(super) fn add_memory_types(types: &mut TypeSection) {
    types.ty().function([], [ValType::I32]);
    types.ty().function([ValType::I32], [ValType::I32]);
}

struct Patch {
    shape: Shape<'static>,
    pages: u32,
}

impl Reencode for Patch {
    type Error = Infallible;

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        old: wasmparser::TypeSectionReader<'_>,
    ) -> Result<()> {
        utils::parse_type_section(self, types, old)?;
        add_memory_types(types);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        old: wasmparser::FunctionSectionReader<'_>,
    ) -> Result<()> {
        utils::parse_function_section(self, functions, old)?;
        functions.function(self.shape.type_count()).function(self.shape.type_count() + 1);
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        old: wasmparser::GlobalSectionReader<'_>,
    ) -> Result<()> {
        utils::parse_global_section(self, globals, old)?;
        debug_assert_eq!(globals.len(), VISIBLE_PAGES);
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(ty, &ConstExpr::i32_const(self.pages as i32));
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        old: wasmparser::ExportSectionReader<'_>,
    ) -> Result<()> {
        utils::parse_export_section(self, exports, old)?;
        exports.export(MEMORY_SIZE, ExportKind::Func, self.shape.function_count());
        exports.export(MEMORY_GROW, ExportKind::Func, self.shape.function_count() + 1);
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        old: wasmparser::CodeSectionReader<'_>,
    ) -> Result<()> {
        utils::parse_code_section(self, code, old)?;
        let mut memory_size = Function::new([]);
        memory_size.instructions().global_get(VISIBLE_PAGES).end();
        code.function(&memory_size).function(&memory_grow());
        Ok(())
    }
}

/// The adapter never calls the module, so nothing of it is running while its pages move.
fn memory_grow() -> Function {
    let (pages, start, hidden, shift) = (0, 1, 2, 3);
    let mut function = Function::new([(3, ValType::I32)]);
    let mut code = function.instructions();

    // In bytes: where the hidden pages start, their size, and how far they are to move.
    code.global_get(VISIBLE_PAGES).i32_const(PAGE_BITS).i32_shl().local_set(start);
    code.memory_size(0).i32_const(PAGE_BITS).i32_shl().local_get(start).i32_sub().local_set(hidden);
    code.local_get(pages).i32_const(PAGE_BITS).i32_shl().local_set(shift);

    code.local_get(pages).memory_grow(0).i32_const(-1).i32_eq();
    code.if_(BlockType::Empty).i32_const(-1).return_().end();

    code.local_get(start).local_get(shift).i32_add();
    code.local_get(start).local_get(hidden).memory_copy(0, 0);
    // New memory is zeros. The length is the lesser of `shift` and `hidden`.
    code.local_get(start).i32_const(0);
    code.local_get(shift).local_get(hidden).local_get(shift).local_get(hidden).i32_lt_u().select();
    code.memory_fill(0);

    code.global_get(STACK_POINTER).local_get(shift).i32_add().global_set(STACK_POINTER);
    // The state is made at the first use of WASI.
    code.global_get(STATE_POINTER).if_(BlockType::Empty);
    code.global_get(STATE_POINTER).local_get(shift).i32_add().global_set(STATE_POINTER).end();

    // The result is the size before.
    code.global_get(VISIBLE_PAGES);
    code.global_get(VISIBLE_PAGES).local_get(pages).i32_add().global_set(VISIBLE_PAGES).end();
    function
}
