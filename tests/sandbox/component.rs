//! Plugins in WebAssembly text, for what Rust cannot express.

use crate::support::Project;

/// Spends fuel quickly, since a fill is charged by the byte.
pub const ENDLESS: &str =
    "(loop $again (memory.fill (i32.const 8192) (i32.const 0) (i32.const 16384)) (br $again))";

/// A plugin whose one tool, `run`, returns `ok`. Each field is code that goes in that place.
#[derive(Default)]
pub struct Wat<'a> {
    pub imports: &'a str,
    pub module: &'a str,
    pub start: &'a str,
    pub describe: &'a str,
    pub realloc: &'a str,
    /// The text that is returned has its address at 404 and its length at 408.
    pub call: &'a str,
    pub post_return: &'a str,
}

impl Wat<'_> {
    /// Adds it to the project as the plugin `name`.
    pub fn install(&self, project: &Project, name: &str) {
        project.write(&format!("plugins/{name}.wasm"), self.bytes());
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Self { imports, module, start, describe, realloc, call, post_return } = self;
        let text = format!(
            r#"(component {imports}
  (core module $guest
    (memory (export "memory") 1)
    {module}
    (data (i32.const 16) "run")
    (data (i32.const 24) "ok")
    (data (i32.const 32) "{{\"type\":\"object\"}}")
    ;; The manifest, its tool, a call's result and that result's text.
    (data (i32.const 100) "\10\00\00\00\03\00\00\00\c8\00\00\00\01")
    (data (i32.const 200) "\10\00\00\00\03\00\00\00\10\00\00\00\03\00\00\00\20\00\00\00\11")
    (data (i32.const 300) "\00\00\00\00\90\01\00\00\01")
    (data (i32.const 400) "\00\00\00\00\18\00\00\00\02")
    (func $start (local $n i32) {start})
    (start $start)
    (func (export "describe") (result i32) {describe} (i32.const 100))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) {realloc} (i32.const 1024))
    (func $call (export "call") (param i32 i32 i32 i32 i32 i32) (result i32) (local $n i32)
      {call} (i32.const 300))
    (func (export "post-return") (param i32) {post_return}))
  (core instance $guest (instantiate $guest))
  (alias core export $guest "memory" (core memory $memory))
  (type $effect (enum "read-only" "writes" "destructive"))
  (type $tool (record (field "name" string) (field "description" string)
    (field "input-schema" string) (field "output-schema" (option string))
    (field "examples" (list string)) (field "effect" $effect) (field "meta" (option string))))
  (type $manifest (record (field "version" string) (field "tools" (list $tool))
    (field "requested-policy" (option string)) (field "meta" (option string))))
  (type $blob (record (field "media-type" string) (field "bytes" (list u8))))
  (type $content (variant (case "text" string) (case "json" string) (case "blob" $blob)))
  (type $error (record (field "error-code" string) (field "message" string) (field "retryable" bool)))
  (func $describe (result $manifest) (canon lift (core func $guest "describe") (memory $memory)))
  (func $call (param "name" string) (param "arguments" string) (param "context" string)
    (result (result (list $content) (error $error)))
    (canon lift (core func $guest "call") (memory $memory)
      (realloc (core func $guest "realloc")) (post-return (core func $guest "post-return"))))
  (instance $tools
    (export "effect" (type $effect)) (export "tool" (type $tool))
    (export "manifest" (type $manifest)) (export "blob" (type $blob))
    (export "content" (type $content)) (export "tool-error" (type $error))
    (export "describe" (func $describe)) (export "call" (func $call)))
  (export "toolcell:plugin/tools@0.1.0" (instance $tools)))"#
        );
        wat::parse_str(text).unwrap()
    }
}
