//! The SDKs and templates. They are in no registry, so the binary carries them.

use std::path::Path;

use anyhow::{Context, Result};

use super::language::Language;

/// Paths and texts.
pub(super) type Files = &'static [(&'static str, &'static str)];

/// Where a project keeps what `toolcell build` writes.
pub(super) const WORK_DIR: &str = ".toolcell";

macro_rules! embed {
    ($folder:literal: $($path:literal),+) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $path)))),+]
    };
}

const WIT: Files = embed!("wit": "host.wit", "plugin.wit");

pub(super) const COMMON: Files = embed!("templates/common": "policy.toml", "gitignore", "ci.yml");

pub(super) fn template(language: Language) -> Files {
    match language {
        Language::Rust => embed!("templates/rust": "Cargo.toml.tmpl", "lib.rs.tmpl"),
        Language::Python => {
            embed!("templates/python": "pyproject.toml.tmpl", "plugin.py", "test_plugin.py")
        }
        Language::Js => embed!("templates/js": "package.json.tmpl", "plugin.js", "plugin.test.js"),
        Language::Ts => {
            embed!("templates/ts": "package.json.tmpl", "tsconfig.json.tmpl", "plugin.ts", "plugin.test.ts")
        }
    }
}

pub(super) fn sdk(language: Language) -> Files {
    match language {
        Language::Rust => embed!("templates/rust-sdk":
            "Cargo.toml.tmpl", "macros/Cargo.toml.tmpl", "macros/src/lib.rs", "src/error.rs",
            "src/exact.rs", "src/export.rs", "src/finite.rs", "src/http/mod.rs", "src/http/wasi.rs",
            "src/lib.rs", "src/output.rs", "src/registry.rs", "src/tools.rs"),
        Language::Python => embed!("sdk/python":
            "toolcell_entry.py", "toolcell_sdk/__init__.py", "toolcell_sdk/_docstring.py",
            "toolcell_sdk/_errors.py", "toolcell_sdk/_pydantic.py", "toolcell_sdk/_registry.py",
            "toolcell_sdk/_types.py", "toolcell_sdk/http.py", "toolcell_sdk/py.typed",
            "toolcell_sdk/tools.py", "toolcell_sdk/_guest/calls.py",
            "toolcell_sdk/_guest/__init__.py", "toolcell_sdk/_guest/archive.py",
            "toolcell_sdk/_guest/exports.py", "toolcell_sdk/_guest/http_client.py",
            "toolcell_sdk/_guest/httpx_transport.py", "toolcell_sdk/_guest/interpreter.py",
            "toolcell_sdk/_guest/loop.py", "toolcell_sdk/_guest/ssl.py",
            "toolcell_sdk/_guest/tracebacks.py", "toolcell_sdk/_guest/wasi_http.py",
            "wit/world.wit"),
        Language::Js | Language::Ts => embed!("sdk/js":
            "error.js", "http.js", "index.d.ts", "index.js", "json.js", "package.json",
            "registry.js", "schema.d.ts", "settings.js", "tools.js",
            "build/bundle.js", "build/componentize.js",
            "build/lines.js", "build/node-modules.js", "guest/descriptors.js", "guest/exports.js",
            "guest/fs.js", "guest/fs-promises.js", "guest/globals.js", "guest/host.js",
            "guest/interpreter.js", "guest/locale.js", "guest/missing.js", "guest/buffer.js", "guest/mounts.js", "guest/path.js", "guest/stack.js",
            "wit/world.wit"),
    }
}

pub(super) fn write_sdk(project: &Path, language: Language) -> Result<()> {
    let folder = project.join(WORK_DIR).join("sdk");
    let wit_folder = folder.join(if language == Language::Rust { "wit" } else { "wit/deps" });
    for (folder, files) in [(folder, sdk(language)), (wit_folder, WIT)] {
        for (path, text) in files {
            write(&folder.join(path.trim_end_matches(".tmpl")), text)?;
        }
    }
    Ok(())
}

/// A file that already has this content is left alone, so that nothing is rebuilt for it.
pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, content))
        .with_context(|| format!("cannot write `{}`", path.display()))
}
