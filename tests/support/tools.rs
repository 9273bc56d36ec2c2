//! Other people's programs, which `make test-tools` installs under `target/`.

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// A command such as `python`, with the installed tools first on its path.
pub fn tool(name: &str) -> Command {
    let installed = repository("target/tools");
    assert!(installed.join("ready").exists(), "this test needs `make test-tools`");
    let ours =
        ["python/bin", "node/bin", "debian/usr/bin", "debian/usr/sbin", "../../node_modules/.bin"]
            .map(|bin| installed.join(bin));
    let built = Path::new(super::project::BINARY).parent().map(Into::into);
    let theirs = std::env::var_os("PATH").unwrap();
    let mut command = Command::new(name);
    command.env(
        "PATH",
        std::env::join_paths(ours.into_iter().chain(built).chain(std::env::split_paths(&theirs)))
            .unwrap(),
    );
    command.env("NO_PROXY", "127.0.0.1,localhost").env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// The first shell block under a heading of the manual.
pub fn commands_in(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(repository(page)).unwrap();
    let (_, section) = text.split_once(&format!("# {heading}\n")).unwrap();
    section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0.into()
}
