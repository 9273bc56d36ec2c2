//! A user's folder of plugins and policies, in a home of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;
use toolcell::{Runtime, Toolbox, ToolboxBuilder};

use super::{Ran, Running, guest};

pub const BINARY: &str = env!("CARGO_BIN_EXE_toolcell");

/// All that a run compiles fits, so that no test loses what another has just compiled.
pub const SHARED_CACHE_BYTES: u64 = 4 << 30;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let cache = Runtime::builder().cache(shared_cache()).cache_size(SHARED_CACHE_BYTES);
    cache.compile_in_child(BINARY).build()
});

pub fn shared_cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

pub struct Project(TempDir);

impl Project {
    /// A project with these guests, each under its own name.
    pub fn with(guests: &[&str]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for folder in ["plugins", "policies"] {
            std::fs::create_dir(project.path(folder)).unwrap();
        }
        guests.iter().fold(project, |project, name| project.plugin(name, name))
    }

    pub fn plugin(self, name: &str, guest_name: &str) -> Self {
        self.write(&format!("plugins/{name}.wasm"), std::fs::read(guest(guest_name)).unwrap());
        self
    }

    pub fn policy(self, name: &str, text: &str) -> Self {
        self.write(&format!("policies/{name}.toml"), text);
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Another process writes the file. If this one did, a child that another test was starting
    /// could still have it open, and it would be too busy to run.
    pub fn write_program(&self, relative: &str, script: &str) {
        let source = format!("{relative}.sh");
        self.write(&source, script);
        let mut install = Command::new("install");
        install.arg(self.path(&source)).arg(self.path(relative));
        assert!(install.status().unwrap().success());
    }

    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap()
    }

    /// The real binary, with none of the developer's keys, proxies or folders.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(self.0.path()).env_clear().env("HOME", self.path("home"));
        command.env("TOOLCELL_PLUGINS", self.path("plugins")).env("TOOLCELL_CACHE", shared_cache());
        command.env("TOOLCELL_CACHE_SIZE", SHARED_CACHE_BYTES.to_string());
        command
    }

    /// A program with this project's folders, and with toolcell and the toolchains on its path.
    pub fn with_toolchains(&self, program: &str) -> Command {
        let mut command = super::tool(program);
        command.current_dir(self.0.path()).env("XDG_STATE_HOME", self.path("home/.local/state"));
        command
            .env("TOOLCELL_PLUGINS", self.path("plugins"))
            .env("TOOLCELL_CACHE", shared_cache())
            .env("TOOLCELL_CACHE_SIZE", SHARED_CACHE_BYTES.to_string())
            .env_remove("TOOLCELL_POLICIES");
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Running::start(&mut self.command(args)).finish()
    }

    /// The same folder through the library.
    pub fn builder(&self) -> ToolboxBuilder {
        Toolbox::builder().runtime(&RUNTIME).folder(self.path("plugins")).variables(|_| None)
    }

    pub async fn toolbox(&self) -> Toolbox {
        let toolbox = self.builder().build().await.unwrap();
        assert_eq!(toolbox.warnings(), [""; 0]);
        toolbox
    }
}
