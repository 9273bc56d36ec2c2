//! The languages that have an SDK.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    /// The file that marks a project in this language.
    pub fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }
}
