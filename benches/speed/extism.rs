//! An Extism plugin through `Toolbox::call`, beside the same file in Extism's own runtime.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Project, guest, repository, tool};
use crate::table::{ROUND, at_most, compare, median_time};

const FUNCTION: &str = "count_vowels";
const INPUT: &str = "Hello, World!";

pub fn run() {
    let mut extism = tool("python");
    extism.arg(repository("benches/servers/extism_calls.py")).arg(guest("extism_plain"));
    extism.args([FUNCTION, INPUT]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut extism = extism.spawn().unwrap();
    let mut ask = extism.stdin.take().unwrap();
    let mut medians = BufReader::new(extism.stdout.take().unwrap()).lines();
    let theirs = move || {
        writeln!(ask, "{}", ROUND.as_secs_f64()).unwrap();
        medians.next().expect("Extism's runtime has ended").unwrap().parse().unwrap()
    };

    let (runtime, project) =
        (tokio::runtime::Runtime::new().unwrap(), Project::with(&["extism_plain"]));
    let toolbox = runtime.block_on(project.toolbox());
    let arguments = serde_json::json!({"input": INPUT}).to_string();
    let call = || drop(runtime.block_on(toolbox.call(FUNCTION, &*arguments)).unwrap());
    let times = compare(
        "A small Extism call, in a new instance",
        "µs",
        vec![
            ("Toolbox::call", Box::new(|| median_time(call))),
            ("Extism's runtime", Box::new(theirs)),
        ],
    );
    at_most("ratio", times[0].to(&times[1]), 1.0);
    extism.wait().unwrap();
}
