//! `toolcell add` over a plugin that is installed: by a script, and with a kill.

use std::process::Stdio;

use super::{contents, digest, version};
use crate::support::{Project, mentions};

const RULE: &str = "[[http]]\nurl = 'https://a.test'\n";

fn pinned(bytes: &[u8]) -> String {
    format!("sha256 = \"{}\"\nsource = \"../p.wasm\"\n{RULE}", digest(bytes))
}

#[test]
fn a_script_hands_grants_to_the_code_that_it_names() {
    let (old, new) = (version("Runs.", ""), version("Runs more.", "[state]"));
    let project = Project::with(&[]).policy("p", &pinned(&old));
    project.write("plugins/p.wasm", &old);
    project.write("p.wasm", &new);
    let before = contents(&project);
    project.run(&["add", "p.wasm", "--yes"]).exits(2).says("--sha256");
    project.run(&["add", "p.wasm", "--yes", "--sha256", &digest(&old)]).exits(1);
    project.run(&["add", "p.wasm", "--sha256", &digest(&new)]).exits(2).says("--yes");
    assert_eq!(contents(&project), before);

    project.run(&["add", "p.wasm", "--yes", "--sha256", &digest(&new)]).exits(0).says("a.test");
    assert_eq!(project.read("policies/p.toml"), pinned(&new));
    mentions(&project.run(&["list"]).stdout, "Runs more.");
}

#[test]
fn a_list_of_digests_allows_each_and_no_other() {
    let [one, two, other] = ["One.", "Two.", "Other."].map(|text| version(text, ""));
    let list = format!("sha256 = ['{}', 'sha256:{}']", digest(&one), digest(&two).to_uppercase());
    let project = Project::with(&[]).policy("p", &list);
    for (bytes, code) in [(&one, 0), (&other, 1), (&two, 0)] {
        project.write("plugins/p.wasm", bytes);
        project.run(&["call", "run"]).exits(code);
    }
    project.write("p.wasm", &two);
    project.run(&["add", "p.wasm", "--yes"]).exits(0).says("names this file alone");
    assert_eq!(
        project.read("policies/p.toml").lines().next().unwrap(),
        format!("sha256 = \"{}\"", digest(&two))
    );

    for (list, fault) in [("[]", "empty list"), ("['abc']", "64 hexadecimal digits")] {
        project.write("policies/p.toml", format!("sha256 = {list}"));
        project.run(&["call", "run"]).exits(1).says(fault);
    }
}

/// The kill comes as soon as the update is seen to take its first, second or later step.
#[test]
fn an_update_that_is_killed_leaves_a_version_that_works_and_no_pile_of_files() {
    let (old, new) = (version("Runs.", ""), version("Runs more.", ""));
    let (project, pin) = (Project::with(&[]), digest(&new));
    project.write("p.wasm", &new);
    let update = ["add", "p.wasm", "--yes", "--sha256", &pin];
    let entries = || {
        let folders = ["plugins", "policies"].map(|name| project.path(name).read_dir().unwrap());
        folders.into_iter().flatten().count()
    };
    let progress = || (entries(), project.read("policies/p.toml"));
    for steps in (1..=7).cycle().take(21) {
        project.write("plugins/p.wasm", &old);
        project.write("policies/p.toml", pinned(&old));
        let (mut last, mut seen) = (progress(), 0);
        let mut add = project.command(&update).stderr(Stdio::null()).spawn().unwrap();
        while seen < steps && add.try_wait().unwrap().is_none() {
            let now = progress();
            seen += usize::from(now != last);
            last = now;
        }
        add.kill().unwrap();
        add.wait().unwrap();
        assert_eq!(project.run(&["call", "run"]).exits(0).stdout, "ok\n");
        mentions(&project.read("policies/p.toml"), "sha256");
        assert!(entries() <= 6, "{:?}", contents(&project));
    }
    project.write("plugins/.toolcell-staged-left", &new);
    project.run(&update).exits(0);
    assert_eq!((entries(), project.read("policies/p.toml")), (2, pinned(&new)));
}
