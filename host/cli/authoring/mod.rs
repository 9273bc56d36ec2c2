//! `toolcell new` and `toolcell build`.

mod build;
mod files;
mod new;
mod toolchain;

pub(super) use build::{BuildArgs, build};
pub(super) use new::{NewArgs, new};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    /// The file that marks a project in this language.
    fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }
}
