//! What any command-line program should do.

use std::process::Stdio;

use crate::support::{Project, Running, mentions, repository};

#[test]
fn every_command_has_an_example_and_a_place_in_the_manual() {
    let project = Project::with(&[]);
    assert_eq!(
        project.run(&["--version"]).exits(0).stdout,
        format!("toolcell {}\n", env!("CARGO_PKG_VERSION"))
    );
    let (help, manual) = (
        project.run(&["--help"]).exits(0).stdout,
        std::fs::read_to_string(repository("docs/commands.md")).unwrap(),
    );
    let lines = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.starts_with("  help"));
    let commands: Vec<_> = lines.filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(commands.len(), 17);
    for command in commands {
        mentions(
            &project.run(&[command, "--help"]).exits(0).stdout,
            &format!(" toolcell {command}"),
        );
        mentions(&manual, &format!("`{command}"));
    }
}

#[test]
fn bash_completes_commands() {
    let script = r#"eval "$(toolcell completions bash)"; COMP_WORDS=(toolcell ins) COMP_CWORD=1; _toolcell toolcell ins toolcell; echo "${COMPREPLY[@]}""#;
    let project = Project::with(&[]);
    assert_eq!(
        Running::start(project.with_toolchains("bash").args(["-c", script]))
            .finish()
            .exits(0)
            .stdout,
        "inspect\n"
    );
}

#[test]
fn a_broken_pipe_ends_it_quietly() {
    let project = Project::with(&["fixture"]);
    for args in [
        &["list"][..],
        &["completions", "zsh"],
        &["call", "echo", r#"{"text": "x"}"#],
        &["inspect", "fixture"],
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let ran = project.command(args).stdout(closed).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((ran.status.code(), &*ran.stderr), (Some(0), &b""[..]), "{args:?}");
    }
}

#[test]
fn no_color_turns_colour_off() {
    let project = Project::with(&[]);
    for (value, is_coloured) in [("", true), ("1", false)] {
        let mut command = project.command(&["list"]);
        let ran =
            Running::start(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", value)).finish();
        assert_eq!(ran.stderr.contains('\x1b'), is_coloured);
    }
}
