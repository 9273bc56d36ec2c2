//! Builds the guests and samples from source, so that no test can run a stale one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Once};

use super::project::{SHARED_CACHE_BYTES, shared_cache};
use super::{Running, repository, tool};

type Built = LazyLock<Result<PathBuf, String>>;

static BUILT: Built = LazyLock::new(|| build("wasm32-wasip2", "--workspace --exclude toolcell"));
static MODULES: Built = LazyLock::new(|| {
    let extism = "--example extism_plain --example extism_v1 --example extism_v2";
    build("wasm32-wasip1", &format!("--package kinds --example program {extism}"))
});
static COMPONENTS: Built = LazyLock::new(|| {
    let ironclaw = "--example ironclaw_v3 --example ironclaw_v4";
    build("wasm32-wasip2", &format!("--package kinds --example program {ironclaw}"))
});

fn build(target: &str, selection: &str) -> Result<PathBuf, String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--locked", "--profile", "guest", "--target", target])
        .args(selection.split(' '))
        .arg("--target-dir")
        .arg(&folder)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    if !built.status.success() {
        let log = String::from_utf8_lossy(&built.stderr);
        return Err(format!("{log}\nhint: guests need `rustup target add {target}`"));
    }
    Ok(folder.join(target).join("guest"))
}

/// Those in Python and JavaScript, with their projects.
static FOREIGN: [(&str, &str, Once); 11] = [
    ("typed_py", "tests/python/typed", Once::new()),
    ("typed_js", "tests/js/typed", Once::new()),
    ("python", "plugins/python", Once::new()),
    ("sql", "plugins/sql", Once::new()),
    ("web_search", "plugins/web_search", Once::new()),
    ("probe_py", "tests/python/probe", Once::new()),
    ("probe_js", "tests/js/probe", Once::new()),
    ("orders", "tests/python/orders", Once::new()),
    ("sales", "tests/js/sales", Once::new()),
    ("frozen_py", "tests/frozen/v1/python", Once::new()),
    ("frozen_js", "tests/frozen/v1/js", Once::new()),
];

/// Each build differs and takes seconds to compile, so one that is newer than its sources is kept.
fn build_foreign(project: &Path, built: &Path) {
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let folders =
        [project.into(), repository("sdk"), repository("wit"), repository("host/cli/authoring")];
    let is_source = |entry: &walkdir::DirEntry| {
        entry.file_name() != "node_modules" && entry.file_name() != ".toolcell"
    };
    let sources = folders
        .iter()
        .flat_map(|folder| walkdir::WalkDir::new(folder).into_iter().filter_entry(is_source))
        .flatten();
    if sources
        .filter(|entry| entry.path().is_file())
        .any(|entry| modified(entry.path()) >= modified(built))
    {
        let script = match built.file_stem().unwrap().to_str().unwrap() {
            "typed_py" => r#"componentize-py --wit-path world.wit componentize app --output "$0""#,
            "typed_js" => r#"jco componentize app.js --wit world.wit --out "$0""#,
            // In a copy, since a build may rewrite a lock file.
            "frozen_py" | "frozen_js" => {
                r#"cp -R . "$0.source" && toolcell build "$0.source" --plugins "$(dirname "$0")""#
            }
            _ => r#"toolcell build --plugins "$(dirname "$0")""#,
        };
        std::fs::create_dir_all(built.parent().unwrap()).unwrap();
        let mut build = tool("sh");
        build.args(["-c", script]).arg(built).current_dir(project);
        build.env("TOOLCELL_CACHE_SIZE", SHARED_CACHE_BYTES.to_string());
        Running::start(build.env("TOOLCELL_CACHE", shared_cache())).finish().exits(0);
    }
}

/// The plugin of this name: a sample or a test guest.
pub fn guest(name: &str) -> PathBuf {
    if let Some((_, project, once)) = FOREIGN.iter().find(|(known, ..)| *known == name) {
        let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("foreign/{name}.wasm"));
        once.call_once(|| build_foreign(&repository(project), &built));
        return built;
    }
    let (built, file) = match name {
        "program_p1" => (&MODULES, "examples/program".into()),
        "program_p2" => (&COMPONENTS, "examples/program".into()),
        _ if name.starts_with("extism_") => (&MODULES, format!("examples/{name}")),
        _ if name.starts_with("ironclaw_") => (&COMPONENTS, format!("examples/{name}")),
        _ => (&BUILT, name.into()),
    };
    built.as_ref().unwrap_or_else(|log| panic!("{log}")).join(file + ".wasm")
}
