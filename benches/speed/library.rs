//! `Toolbox::call` beside bare wasmtime.

use crate::bare::Bare;
use crate::support::Project;
use crate::table::{at_most, compare, median_time};

const ADD: &str = r#"{"a": 2, "b": 3}"#;

pub fn run() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (title, guest, tool, arguments, target) in [
        ("A small Rust tool", "fixture", "add", ADD, 1.5),
        ("A small Python tool", "probe_py", "add", ADD, 1.2),
        ("A small JavaScript tool", "probe_js", "add", ADD, 1.2),
        ("CPU-heavy: parsing JSON", "fixture", "parse_json", r#"{"times": 100}"#, 1.3),
        (
            "CPU-heavy: big numbers",
            "calculate",
            "calculate",
            r#"{"expression": "5000! mod 1000003"}"#,
            1.3,
        ),
    ] {
        let (project, bare, metered) =
            (Project::with(&[guest]), Bare::load(guest, false), Bare::load(guest, true));
        let toolbox = runtime.block_on(project.toolbox());
        let ours =
            || median_time(|| drop(runtime.block_on(toolbox.call(tool, arguments)).unwrap()));
        let times = compare(
            title,
            "µs",
            vec![
                ("Toolbox::call", Box::new(ours)),
                ("bare wasmtime", Box::new(|| median_time(|| bare.call(tool, arguments)))),
                (
                    "bare wasmtime, with fuel",
                    Box::new(|| median_time(|| metered.call(tool, arguments))),
                ),
            ],
        );
        at_most("ratio", times[0].to(&times[1]), target);
    }
}
