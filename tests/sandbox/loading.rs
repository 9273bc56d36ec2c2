//! Files that must not load, and a cache that must not be believed.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use toolcell::Runtime;

use super::watched::Watched;
use super::{hostile, mentions};
use crate::support::Wat;
use crate::support::alone;
use crate::support::{Project, Running, guest};

#[test]
fn a_bad_file_is_left_out_with_its_cause_and_the_rest_work() {
    alone(async {
        let project = hostile("");
        let host = Watched::new(project.builder()).await;
        let whole = std::fs::read(guest("hostile")).unwrap();
        let with = |module| Wat { module, ..Wat::default() }.bytes();
        let import = r#"(import "other:thing/launch" (instance (export "now" (func))))"#;
        let many_tools = "(i32.store (i32.const 108) (i32.const 8192)) (i32.store (i32.const 112) (i32.const 300))";
        let files = [
            (b"(component)".to_vec(), "not a WebAssembly component"),
            (Vec::new(), "it is empty"),
            (wat::parse_str("(module)").unwrap(), "a library with no entry point"),
            (whole[..whole.len() / 2].to_vec(), "not a valid component"),
            (wat::parse_str("(component)").unwrap(), "does not export"),
            (Wat { imports: import, ..Wat::default() }.bytes(), "other:thing/launch"),
            (Wat { describe: many_tools, ..Wat::default() }.bytes(), "300 tools"),
            (with("(memory 1 1 shared)"), "threads"),
            (with("(memory i64 1)"), "memory64"),
            (with("(type (struct))"), "gc"),
            (with(&"(memory 0)".repeat(9)), "memories"),
        ];
        let left_out = async |cause: &str| {
            host.toolbox.reload().await;
            let [warning] = &host.toolbox.warnings()[..] else { panic!("no warning of {cause}") };
            mentions(warning, "bad.wasm` is left out");
            mentions(warning, cause);
            host.recovers().await;
            std::fs::remove_file(project.path("plugins/bad.wasm")).unwrap();
            host.toolbox.reload().await;
        };
        for (bytes, cause) in files {
            project.write("plugins/bad.wasm", bytes);
            left_out(cause).await;
        }
        let sparse = std::fs::File::create(project.path("plugins/bad.wasm"));
        sparse.unwrap().set_len((256 << 20) + 1).unwrap();
        left_out("256 MiB").await;
    });
}

#[test]
fn a_slow_compilation_is_killed() {
    alone(async {
        let project = hostile("");
        project.toolbox().await.call("count", "{}").await.unwrap();
        let runtime = Runtime::builder()
            .cache(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
            .cache_size(u64::MAX)
            .compile_in_child(env!("CARGO_BIN_EXE_toolcell"))
            .compile_timeout(Duration::from_millis(200));
        let branches = "(if (local.get $n) (then (local.set $n (i32.load (local.get $n)))))";
        Wat { call: &branches.repeat(100_000), ..Wat::default() }.install(&project, "slow");
        let host = Watched::new(project.builder().runtime(&runtime.build())).await;
        mentions(&host.toolbox.warnings()[0], "took more than 200ms to compile");
        crate::support::eventually("the compiler to be gone", || {
            let mut tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            tasks.all(|task| {
                std::fs::read(task.path().join("children")).unwrap_or_default().is_empty()
            })
        });
        host.recovers().await;
    });
}

#[test]
fn a_damaged_swapped_or_shared_cache_entry_is_compiled_again() {
    let project = Project::with(&[]);
    let call = || {
        let mut command = project.command(&["call", "run"]);
        Running::start(command.env("TOOLCELL_CACHE", project.path("cache"))).finish()
    };
    let entries = || {
        std::fs::read_dir(project.path("cache/code")).unwrap().map(|entry| entry.unwrap().path())
    };
    Wat { call: "unreachable", ..Wat::default() }.install(&project, "text");
    call().exits(1);
    let other = entries().next().unwrap();
    Wat::default().install(&project, "text");
    call().exits(0);
    let entry = entries().find(|entry| *entry != other).unwrap();
    let good = std::fs::read(&entry).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for (bytes, mode) in [
        (flipped, 0o600),
        (Vec::new(), 0o600),
        (std::fs::read(other).unwrap(), 0o600),
        (good.clone(), 0o666),
    ] {
        std::fs::write(&entry, bytes).unwrap();
        std::fs::set_permissions(&entry, PermissionsExt::from_mode(mode)).unwrap();
        let replaced = entry.metadata().unwrap().ino();
        assert_eq!(call().exits(0).stdout, "ok\n");
        assert_ne!(entry.metadata().unwrap().ino(), replaced);
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
