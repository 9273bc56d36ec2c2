//! The local model of `make run`, with stand-ins for Conda, Ollama and the model's host.

use std::path::Path;

use crate::support::{Project, Ran, Running, Server, mentions, repository, tool};

/// So that a real Ollama or Conda is never found, the path holds only these and the stand-ins.
const PROGRAMS: &str =
    "bash cat cmp cp curl dirname grep mkdir mktemp mv rm sed seq sha256sum sleep tail tr";

const CONDA: &str = r#"#!/usr/bin/env bash
set -eu
packages=${CONDA_PKGS_DIRS:-$HOME/.conda/pkgs}
mkdir -p "$packages" "$4/bin"
echo archive >"$packages/ollama.conda"
cp "$HOME/../ollama" "$4/bin/"
"#;

/// An import stores its input, a conversion and the quantised model, and names only the last.
const OLLAMA: &str = r#"#!/usr/bin/env bash
set -eu
if [ "$1" = serve ]; then
  echo "Listening on 127.0.0.1:9"
  exec sleep 600
fi
mkdir -p "$OLLAMA_MODELS"/{blobs,manifests/library}
store() {
  digest=$(sha256sum <<<"$1" | sed 's/ .*//')
  echo "$1" >"$OLLAMA_MODELS/blobs/sha256-$digest"
}
store "$(cat "$HOME/weights/model.safetensors")"
store converted
store quantised
echo "{\"layers\":[{\"digest\":\"sha256:$digest\"}]}" >"$OLLAMA_MODELS/manifests/library/$2"
"#;

fn run(project: &Project, server: &Server) -> Ran {
    let mut script = tool("bash");
    script.env_clear().env("PATH", project.path("bin")).env("HOME", project.path("user"));
    script.env("HF_ENDPOINT", &server.url);
    script.arg(repository("scripts/with-model.sh")).args(["echo", "run"]);
    Running::start(&mut script).finish().exits(0)
}

/// Each file's path from `folder`, or for a blob its text.
fn files_in(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.parent().unwrap().ends_with("blobs") {
            files.push(std::fs::read_to_string(path).unwrap());
        } else if path.is_file() {
            files.push(path.strip_prefix(folder).unwrap().display().to_string());
        }
    }
    files
}

#[test]
fn only_the_model_and_ollama_are_kept() {
    let server = Server::start(|_| "weights");
    let project = Project::with(&[]);
    project.write("bin/micromamba", CONDA);
    project.write("ollama", OLLAMA);
    let set_up = r#"mkdir user; chmod +x ollama bin/micromamba
        for name in $0; do ln -s "$(command -v "$name")" bin/; done"#;
    let mut shell = tool("sh");
    shell.args(["-ec", set_up, PROGRAMS]).current_dir(project.path(""));
    Running::start(&mut shell).finish().exits(0);

    let first = run(&project, &server).says("1.8 GB is kept");
    mentions(&first.stdout, "run --tool calculate");
    let kept = [
        ".cache/toolcell/demo/Modelfile",
        ".cache/toolcell/demo/imported",
        "quantised\n",
        ".cache/toolcell/demo/models/manifests/library/toolcell-demo",
        ".cache/toolcell/demo/ollama/bin/ollama",
    ];
    assert_eq!(files_in(&project.path("user")), kept);

    // What an earlier version left goes too, and nothing is fetched again.
    let downloads = server.received().len();
    project.write("user/.cache/toolcell/demo/models/blobs/sha256-00", "left over");
    assert!(!run(&project, &server).stderr.contains("To download"));
    assert_eq!(files_in(&project.path("user")), kept);
    assert_eq!(server.received().len(), downloads);
}
