//! Plugins in WebAssembly text, for what Rust cannot express.

use serde_json::{Value, json};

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
    /// What it declares in place of `run`: `{tools: [{name, description, input, output, examples}], policy}`.
    pub manifest: Value,
}

impl Wat<'_> {
    pub fn declaring(manifest: Value) -> Self {
        Self { manifest, ..Self::default() }
    }

    /// Its tool, `mirror`, returns the text of its arguments as JSON.
    pub fn mirror(input_schema: Value) -> Self {
        Self {
            // The name, the arguments and the context each get a place of their own.
            module: "(global $next (mut i32) (i32.const 65536))",
            realloc: "(drop (memory.grow (i32.add (i32.shr_u (local.get 3) (i32.const 16)) (i32.const 1))))
                (global.set $next (i32.add (global.get $next) (local.get 3)))
                (return (i32.sub (global.get $next) (local.get 3)))",
            call:
                "(i32.store (i32.const 400) (i32.const 1))
                (i32.store (i32.const 404) (local.get 2)) (i32.store (i32.const 408) (local.get 3))",
            ..Self::declaring(
                json!({"tools": [{"name": "mirror", "input": input_schema, "output": {"type": "object"}}]}),
            )
        }
    }

    /// Adds it to the project as the plugin `name`.
    pub fn install(&self, project: &Project, name: &str) {
        project.write(&format!("plugins/{name}.wasm"), self.bytes());
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Self { imports, module, start, describe, realloc, call, post_return, manifest } = self;
        let (declared, manifest) =
            if manifest.is_null() { (String::new(), 100) } else { Layout::of(manifest) };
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
{declared}
    (func $start (local $n i32) {start})
    (start $start)
    (func (export "describe") (result i32) {describe} (i32.const {manifest}))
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

/// Values as the canonical ABI lays them out.
struct Layout(Vec<u8>);

impl Layout {
    const START: usize = 4096;

    /// A data segment, and the manifest's address in it.
    fn of(manifest: &Value) -> (String, u32) {
        let mut layout = Self(Vec::new());
        let tools = manifest["tools"].as_array().unwrap();
        let records: Vec<_> = tools.iter().flat_map(|tool| layout.tool(tool)).collect();
        let list = [layout.words(&records), tools.len() as u32];
        let (version, policy) = (layout.text("1.0.0"), manifest["policy"].as_str());
        let policy =
            [&[policy.is_some().into()], &layout.text(policy.unwrap_or_default())[..]].concat();
        let address = layout.words(&[&version[..], &list, &policy, &[0; 3]].concat());
        let bytes: String = layout.0.iter().map(|byte| format!("\\{byte:02x}")).collect();
        (format!(r#"(data (i32.const {}) "{bytes}")"#, Self::START), address)
    }

    fn tool(&mut self, tool: &Value) -> Vec<u32> {
        let input = tool.get("input").map_or(r#"{"type":"object"}"#.into(), Value::to_string);
        let texts = [
            tool["name"].as_str().unwrap(),
            tool["description"].as_str().unwrap_or_default(),
            &input,
        ];
        let texts = texts.map(|text| self.text(text)).concat();
        let examples = tool["examples"].as_array().into_iter().flatten();
        let examples: Vec<_> =
            examples.flat_map(|example| self.text(&example.to_string())).collect();
        let output = tool.get("output").map_or([0; 3], |schema| {
            let [address, length] = self.text(&schema.to_string());
            [1, address, length]
        });
        [&texts[..], &output, &[self.words(&examples), examples.len() as u32 / 2], &[0; 4]].concat()
    }

    fn text(&mut self, text: &str) -> [u32; 2] {
        [self.put(text.as_bytes()), text.len() as u32]
    }

    fn words(&mut self, words: &[u32]) -> u32 {
        self.put(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    fn put(&mut self, bytes: &[u8]) -> u32 {
        let start = self.0.len().next_multiple_of(4);
        self.0.resize(start, 0);
        self.0.extend(bytes);
        (Self::START + start) as u32
    }
}
