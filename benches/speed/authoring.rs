//! From an edit to its result, in a project from `toolcell new`.

use std::cell::Cell;

use crate::support::{Project, Running, repository};
use crate::table::{Contender, at_most, compare_slow, time};

struct Language {
    name: &'static str,
    source: &'static str,
    /// A project of a few lines, and the command with which the language's own tools build it.
    plain: (&'static str, &'static str),
}

const LANGUAGES: [Language; 2] = [
    Language {
        name: "python",
        source: "hello/plugin.py",
        plain: ("tests/python/typed", "componentize-py -d world.wit componentize app --output"),
    },
    Language {
        name: "ts",
        source: "hello/plugin.ts",
        plain: ("tests/js/typed", "jco componentize app.js --wit world.wit --out"),
    },
];

fn toolcell(project: &Project, words: &str) -> String {
    let mut command = project.with_toolchains("toolcell");
    command.args(words.split(' ')).env("TOOLCELL_CACHE", project.path("cache"));
    Running::start(&mut command).finish().exits(0).stdout
}

/// Makes a component and compiles all of it, as a build must if it keeps nothing from the last.
fn whole_build(language: &Language) {
    let (project, (folder, build)) = (Project::with(&[]), language.plain);
    let mut shell = project.with_toolchains("sh");
    shell.args(["-c", &format!(r#"{build} "$0""#)]).arg(project.path("plugins/plain.wasm"));
    Running::start(shell.current_dir(repository(folder))).finish().exits(0);
    let mut list = project.command(&["list"]);
    // Functions that are kept for later plugins would only slow this down.
    Running::start(list.env("TOOLCELL_CACHE", "/dev/null/none")).finish().exits(0);
}

fn measure(language: &Language) {
    let project = Project::with(&[]);
    toolcell(&project, &format!("new hello --lang {}", language.name));
    println!(
        "\n{}: the first build took {:.0} ms",
        language.name,
        time(|| _ = toolcell(&project, "build hello"))
    );
    let (source, edits) = (project.read(language.source), Cell::new(0));
    let edit = || {
        let word = format!("Hello{}", edits.replace(edits.get() + 1));
        project.write(language.source, source.replace("Hello", &word));
        format!("{word}, World!\n")
    };

    let dev = || {
        let expected = edit();
        time(|| assert_eq!(toolcell(&project, "dev hello call greet name=World"), expected))
    };
    let build = || {
        let expected = edit();
        let call = "call greet name=World";
        time(|| {
            toolcell(&project, "build hello");
            assert_eq!(toolcell(&project, call), expected);
        })
    };
    let contenders: Vec<Contender<'_>> = vec![
        ("a whole build", Box::new(|| time(|| whole_build(language)))),
        ("an edit, then `dev call`", Box::new(dev)),
        ("an edit, `build` and `call`", Box::new(build)),
        ("`build`, with no edit", Box::new(|| time(|| _ = toolcell(&project, "build hello")))),
    ];
    let times = compare_slow(&format!("Writing a tool in {}", language.name), contenders);
    at_most("`dev` to a fifteenth of a whole build", 15.0 * times[1].to(&times[0]), 1.0);
    at_most("`build` after an edit to a whole build", times[2].to(&times[0]), 0.5);
    at_most("seconds for `build` with no edit", times[3].median() / 1e3, 1.0);
}

pub fn run() {
    LANGUAGES.iter().for_each(measure);
}
