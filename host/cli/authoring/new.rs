//! `toolcell new`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::files;
use super::language::Language;
use super::{python, rust};
use crate::cli::error::with_hint;
use crate::cli::status::Status;
use crate::cli::terminal;
use crate::tool::{BUILT_IN, is_portable_name};

const INTERPRETER_LIMITS: &str = "
# An interpreter needs far more for the same work than compiled code does.
[limits]
fuel = 500_000_000_000
memory = \"512MiB\"
timeout = \"2m\"
";

#[derive(Args)]
pub(in crate::cli) struct NewArgs {
    /// The plugin's name, which is also the folder to make
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    lang: Language,
}

pub(in crate::cli) fn new(NewArgs { folder, lang }: NewArgs) -> Result<Status> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    ensure!(
        is_portable_name(&name) && name.starts_with(char::is_alphabetic) && name != BUILT_IN,
        with_hint(
            format!("`{name}` cannot be a plugin's name"),
            format!(
                "use ASCII letters, digits, `_` and `-`, start with a letter, and avoid `{BUILT_IN}`"
            )
        )
    );
    let is_free =
        !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_free,
        with_hint(format!("`{}` already exists", folder.display()), "choose another name")
    );

    let (setup, test) = match lang {
        Language::Rust => (rust::ADD_TARGET.into(), "cargo test"),
        Language::Python => (format!("{} pytest", python::INSTALL), "pytest"),
        Language::Js | Language::Ts => ("node --version".into(), "npm test"),
    };
    let blanks = [
        ("@NAME@", &*name),
        ("@VERSION@", env!("CARGO_PKG_VERSION")),
        ("@SETUP@", &setup),
        ("@TEST@", test),
        ("@LIMITS@\n", if lang == Language::Rust { "" } else { INTERPRETER_LIMITS }),
    ];
    for (path, text) in [files::COMMON, files::template(lang)].concat() {
        let path = match path.trim_end_matches(".tmpl") {
            "gitignore" => ".gitignore",
            "ci.yml" => ".github/workflows/ci.yml",
            "lib.rs" => "src/lib.rs",
            path => path,
        };
        let mut text = text.to_owned();
        for (blank, value) in blanks {
            text = text.replace(blank, value);
        }
        files::write(&folder.join(path), &text)?;
    }
    files::write_sdk(&folder, lang)?;
    let folder = folder.display();
    terminal::note(format!(
        "made `{folder}`. Next:\ntoolcell dev {folder} call greet name=World\ntoolcell build {folder}"
    ));
    Ok(Status::Done)
}
