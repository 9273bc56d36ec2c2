//! The languages that have an SDK.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
}

impl Language {
    /// As their manifests tell them apart. A TypeScript project builds as a JavaScript one does.
    pub const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    /// The file that marks a project in this language.
    pub fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js | Self::Ts => "package.json",
        }
    }
}
