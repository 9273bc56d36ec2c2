//! Builds the guests and samples from source, so that no test can run a stale one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static BUILT: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--locked", "--profile", "guest", "--target", "wasm32-wasip2"])
        .args(["--workspace", "--exclude", "toolcell", "--target-dir"])
        .arg(&target)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    if !built.status.success() {
        let log = String::from_utf8_lossy(&built.stderr);
        return Err(format!("{log}\nhint: guests need `rustup target add wasm32-wasip2`"));
    }
    Ok(target.join("wasm32-wasip2/guest"))
});

/// The component that this crate of the workspace builds.
pub fn guest(name: &str) -> PathBuf {
    BUILT.as_ref().unwrap_or_else(|log| panic!("{log}")).join(format!("{name}.wasm"))
}
