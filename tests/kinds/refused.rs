//! Valid files that do not run. Each is named for what it is, with a way forward.

use crate::support::{Project, mentions};

fn exporting(name: &str) -> String {
    format!(r#"(component (instance $i) (export "{name}" (instance $i)))"#)
}

fn importing(module: &str, name: &str) -> String {
    format!(r#"(module (import "{module}" "{name}" (func)) (func (export "_start")))"#)
}

fn program_with(part: &str) -> String {
    format!(r#"(module {part} (func (export "_start")))"#)
}

#[test]
fn each_is_named_and_none_is_called_invalid() {
    let project = Project::with(&[]);
    let component =
        |import| format!(r#"(component (import "{import}" (instance (export "f" (func)))))"#);
    for (text, what, way_forward) in [
        (exporting("act:tools/tool-provider@0.1.0"), "an ACT component", "run it with"),
        (exporting("wasmcp:mcp-v20250618/tools@0.1.7"), "a wasmcp component", "compose it"),
        (exporting("wasi:http/incoming-handler@0.2.0"), "an HTTP handler", "wasmtime serve"),
        (
            exporting("near:agent/tool@0.9.0"),
            "IronClaw tool for `near:agent/tool@0.9.0`",
            "build it",
        ),
        (component("fermyon:spin/key-value@2.0.0"), "a Spin application", "spin up"),
        (component("wasi:cli/stdout@0.3.0"), "a WASI 0.3 component", "build it"),
        (component("other:thing/launch"), "other:thing/launch", "compose it"),
        ("(component)".into(), "a library with no entry point", "toolcell new"),
        (r#"(module (func (export "add")))"#.into(), "a library with no entry point", "build it"),
        (
            r#"(module (func (export "handle-http-request")))"#.into(),
            "a Spin application",
            "spin up",
        ),
        (
            importing("extism:host/user", "kv_read"),
            "Extism plugin that needs the host function `kv_read`",
            "build it",
        ),
        (
            importing("env", "emscripten_memcpy"),
            "`env.emscripten_memcpy`, a host function",
            "build it",
        ),
        (
            importing("wasi_snapshot_preview1", "sock_open"),
            "sock_open`, a host function",
            "build it",
        ),
        (importing("wasi_unstable", "fd_write"), "came before WASI 0.1", "build it"),
        (importing("wasi:cli/exit@0.2.0", "exit"), "not yet a component", "wasm-tools"),
        (program_with("(tag)"), "Wasm exceptions", "use a release"),
        (
            format!("(component (core {})", &program_with("(tag)")[1..]),
            "Wasm exceptions",
            "use a release",
        ),
        (program_with("(memory 1 1 shared)"), "Wasm threads", "build it"),
        (program_with("(memory i64 1)"), "memory64", "build it"),
        (program_with("(type (struct))"), "garbage collection", "build it"),
    ] {
        project.write("odd.wasm", wat::parse_str(&text).unwrap());
        for command in [&["inspect", "odd.wasm"][..], &["add", "odd.wasm", "--yes"]] {
            let said = project.run(command).exits(1).stderr;
            mentions(&said, what);
            mentions(&said, way_forward);
            assert!(!said.contains("invalid") && !said.contains("not a valid"), "{said}");
        }
    }
}

#[test]
fn a_damaged_module_is_called_so() {
    let project = Project::with(&[]);
    project.write("odd.wasm", wat::parse_str(program_with("(func (result i32))")).unwrap());
    project.run(&["inspect", "odd.wasm"]).exits(1).says("not a valid module");
}
