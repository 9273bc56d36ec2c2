//! The packages of `make dist`, made from the binary under test and two of the samples.

use std::path::PathBuf;

use super::project::BINARY;
use super::{Project, Running, guest, repository, tool};

/// Makes the `wheel`, the `npm` package or the `archive` in the project's folder.
pub fn package(project: &Project, kind: &str) -> PathBuf {
    for name in ["calculate", "files"] {
        project.write(&format!("built/{name}.wasm"), std::fs::read(guest(name)).unwrap());
    }
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
    let target = format!("{}-{system}", std::env::consts::ARCH);
    let (built, out) = (project.path("built"), project.path(&format!("dist/{kind}")));
    let mut pack = tool("python");
    pack.arg(repository("scripts/package.py"));
    pack.args(["--only", kind, "--binary", BINARY, "--target", &target]);
    Running::start(pack.arg("--plugins").arg(built).arg("--out").arg(&out)).finish().exits(0);
    out.read_dir().unwrap().next().unwrap().unwrap().path()
}
