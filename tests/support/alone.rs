//! Tests that count what a process holds, and so need one to themselves.

use std::process::Command;
use std::time::Duration;

use super::{Running, mentions};

const ALONE: &str = "TOOLCELL_TEST_ALONE";
pub const WORKERS: usize = 2;

pub fn is_alone() -> bool {
    std::env::var_os(ALONE).is_some()
}

/// Runs the calling test again in a new process, and `test` there.
pub fn alone(test: impl Future<Output = ()>) {
    if is_alone() {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(WORKERS).thread_keep_alive(Duration::from_millis(5)).enable_all();
        return runtime.build().unwrap().block_on(test);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(ALONE, "1");
    mentions(&Running::start(&mut command).finish().exits(0).stdout, "1 passed");
}
